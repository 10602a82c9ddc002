"""Moving a surface to where the user says that it is, by Gaussian process regression of its error."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Floats
from weritas.fitting.correcting.depth import DepthMap
from weritas.fitting.correcting.edges import towards_edges
from weritas.geometry.raster import Raster

# The covariance of the error. Lengths are in reaches.
_ACROSS_SLICES = 1.6  # errors are shared less between slices than within one
_ALONG_NORMAL = 0.4  # and more along a normal than along the surface
_TIP, _TAIL = 0.2, 0.05  # round the exponential's peak, and shorten its tail
_AT_ENDS = 0.6  # more error where the surface lies along the slices, since those are thick
_GROWTH = 1.0  # a large miss is a peak, and says less of its neighbours
# The share of each kind of observation's variance that is its own.
_CLICK_NOISE, _LINE_NOISE, _END_NOISE = 0.003, 0.1, 0.3
_MARGIN = 0.15  # by which an inside or outside point is cleared
_OVERSHOOT = 1.15  # no shift is larger than the largest miss by more
_LEAST_SHIFT = 0.02  # below which the surface stays exactly as it was
_MOST_ON_LINES = 250
_PAIRS_AT_ONCE = 200_000


@dataclass
class Evidence:
    """What is known of one surface. Points are `(d,)`, in view coordinates.

    Attributes:
        clicks, lines: on it. Those of lines are evenly spaced.
        ends: the heights, mm, of the outer faces of its first and last slice, by direction: -1 or 1.
    """

    clicks: list[Floats] = field(default_factory=list)
    lines: list[Floats] = field(default_factory=list)
    inside: list[Floats] = field(default_factory=list)
    outside: list[Floats] = field(default_factory=list)
    ends: dict[int, float] = field(default_factory=dict)

    @property
    def points(self) -> list[Floats]:
        return [*self.clicks, *self.lines, *self.inside, *self.outside]


def bent(surface: DepthMap, evidence: Evidence, image: Raster) -> DepthMap:
    """The surface given the evidence, and settled on the edges of the prepared `image` where it has moved."""
    depth, reach = surface.depth, surface.reach
    lines = evidence.lines[:: len(evidence.lines) // _MOST_ON_LINES + 1]
    tips = [_tip(depth, direction, height) for direction, height in evidence.ends.items()]
    groups = (evidence.clicks, lines, tips, evidence.inside, evidence.outside)
    counts = list(map(len, groups))
    if not sum(counts):
        return surface
    on_slices, shares = _on_slices(np.array([point for group in groups for point in group]), depth)
    known = surface.features_at(on_slices)
    sides = np.repeat([0, 0, 0, 1, -1], counts)
    noise = np.repeat([_CLICK_NOISE, _LINE_NOISE, _END_NOISE, _CLICK_NOISE, _CLICK_NOISE], counts)
    misses = sides * _MARGIN * reach - shares @ known[:, -2]
    places, spreads = _embedded(known, depth, reach)
    loadings = shares * spreads
    covariance = loadings @ _correlation(places, places) @ loadings.T
    weights = _weights(covariance + np.diag(noise * covariance.diagonal()), misses, sides)
    counted = (sides == 0) | (weights != 0)
    if not counted.any():
        return surface
    weights, used = weights @ loadings, shares[counted].any(axis=0)
    most = _OVERSHOOT * np.abs(misses[counted]).max()
    band = np.flatnonzero(np.abs(depth.values) < most + 0.4 * reach)
    shift, settled = np.zeros((2, depth.values.size), np.float32)
    sources, weights = places[used].astype(np.float32), weights[used].astype(np.float32)
    for part in np.array_split(band, len(band) * len(sources) // _PAIRS_AT_ONCE + 1):
        own, spread = _embedded(surface.features[part], depth, reach)
        correlation = _correlation(sources, own)
        shift[part], settled[part] = weights @ correlation * spread, correlation.max(axis=0)
    shift, settled = shift.clip(-most, most).reshape(depth.values.shape), settled.reshape(depth.values.shape)
    shift *= np.clip(np.abs(shift) / (_LEAST_SHIFT * reach) - 1 + 2 * settled**4, 0, 1)
    moved = replace(depth, values=depth.values + shift)
    shift += towards_edges(moved, np.abs(shift) * (1 - settled**2), image, reach) * (1 - settled**2)
    values = _without_islands(depth.values + shift, depth, known[used, : depth.values.ndim])
    return DepthMap(replace(depth, values=values), surface.error * (1 - 0.9 * settled**2), reach)


def _on_slices(points: Floats, lattice: Raster) -> tuple[Floats, Floats]:
    """Places `(m, d)` on the lattice's slices, and each one's share `(p, m)` in each of `points` `(p, d)`.

    The boundary between two slices is only ever interpolated, so a point there speaks of both.
    """
    if points.shape[1] == 2:
        return points, np.eye(len(points))
    heights = lattice.to_index(points)[:, 0].round(3)
    slices = np.floor(heights) + np.array([[0], [1]])
    places = np.tile(points, (2, 1))
    places[:, 0] = slices.ravel() * lattice.spacing[0] + lattice.origin[0]
    shares = np.hstack([np.diag(1 - np.abs(heights - own)) for own in slices])
    return places[shares.any(axis=0)], shares[:, shares.any(axis=0)]


def _without_islands(values: Floats, before: Raster, points: Floats) -> Floats:
    """Depths without any new piece or cavity that lies apart, unless one of `points` is beside it."""
    corners = np.indices((2,) * values.ndim).reshape(values.ndim, -1).T
    beside = (np.floor(before.to_index(points))[:, None] + corners).clip(0, np.array(values.shape) - 1)
    for side in (1, -1):
        pieces, count = ndimage.label(side * values > 0)
        if count > 1:
            held = np.zeros(count + 1, bool)
            held[0] = held[pieces[tuple(beside.astype(int).T)]] = True
            held[pieces[(side * before.values > 0) & (values == before.values)]] = True
            held[np.bincount(pieces.ravel())[1:].argmax() + 1] = True
            values = np.where(held[pieces], values, -values)
    return values


def _tip(depth: Raster, direction: int, height: float) -> Floats:
    """`(3,)`: the point at `height` over the middle of the surface's end in that `direction`."""
    filled = np.flatnonzero((depth.values > 0).any(axis=(1, 2)))
    end = depth.values[filled[-(direction > 0)] if len(filled) else 0]
    place = np.array(np.unravel_index(end.argmax(), end.shape)) * depth.spacing[1:] + depth.origin[1:]
    return np.append(height, place)


def _embedded(features: Floats, depth: Raster, reach: float) -> tuple[Floats, Floats]:
    """From a depth map's features: places whose distances give the correlation, and each error's spread.

    The normal is part of the place, so the far wall of a thin structure is not near.
    """
    count = depth.values.ndim
    points, normals, depths, errors = np.split(features, [count, 2 * count, -1], axis=1)
    feet = points - depth.bounds.mean(axis=0).astype(np.float32) + (1 - _ALONG_NORMAL) * depths * normals
    places = np.hstack([feet * np.array([_ACROSS_SLICES, 1, 1][-count:], np.float32) / reach, normals])
    at_ends = np.exp(_AT_ENDS * np.abs(normals[:, 0])) if count == 3 else 1
    return places, (errors[:, 0] + 1e-3) * at_ends * (1 + _GROWTH * np.abs(depths[:, 0]) / reach)


def _correlation(first: Floats, second: Floats) -> Floats:
    """`(m, n)`, between places `(m, c)` and `(n, c)`: an exponential with a rounded tip."""
    values = (-2 * first) @ second.T
    values += np.einsum("mc,mc->m", first, first)[:, None] + _TIP**2
    values += np.einsum("nc,nc->n", second, second)
    return np.exp(_TIP + _TAIL * _TIP**2 - np.sqrt(values) - _TAIL * values)


def _weights(covariance: Floats, misses: Floats, sides: Floats) -> Floats:
    """`(p,)`, that make up each miss. One with a side, 1 or -1, counts only once it is on the wrong side."""
    weights, active = np.zeros(len(misses)), sides == 0
    while True:
        weights[active] = np.linalg.solve(covariance[np.ix_(active, active)], misses[active])
        wrong = ~active & (sides * (misses - covariance @ weights) > 0)
        if not wrong.any():
            return weights
        active |= wrong
