"""Moving a surface to where the user says that it is, by Gaussian process regression of its error."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.fitting.correcting.depth import DepthMap
from weritas.fitting.correcting.edges import towards_edges
from weritas.geometry.raster import Raster

# The covariance of the error. Lengths are in reaches.
_ACROSS_SLICES = 1.6  # errors are shared less between slices than within one
_BY_SLICE = 0.23  # the share of the error that is its slice's own, as where a reader goes slice by slice
_WIDE, _FLAT = 0.55, 4.0  # that part reaches farther within the slice, and hardly beyond it
_ALONG_NORMAL = 0.4  # and more along a normal than along the surface
_TIP, _TAIL = 0.2, 0.05  # round the exponential's peak, and shorten its tail
_AT_ENDS = 0.6  # more error where the surface lies along the slices, since those are thick
_GROWTH = 1.0  # a large miss is a peak, and says less of its neighbours
# The share of each kind of observation's variance that is its own.
_POINT_NOISE, _LINE_NOISE, _END_NOISE = 0.003, 1.0, 0.003
_MARGIN = 0.15  # by which an inside or outside point is cleared
_LEAST_SHIFT = 0.015  # below which the surface stays exactly as it was
_SHORTFALL = 0.08  # by which a click between two slices may be missed
_FOLLOWS, _MOST_FOLLOWED = 0.5, 0.4  # the share of an end's move by which its slices follow, and the most
_HOLD = 5  # the higher, the less far round a point the image has no say
_MOST_CLICKS, _MOST_ON_LINES = 600, 120
_PAIRS_AT_ONCE = 60_000


@dataclass
class Evidence:
    """What is known of one surface. Points are `(d,)`, in view coordinates.

    Attributes:
        clicks: on it, also along strokes.
        lines: round drawn slices. Those are imposed later, so here they only guide their neighbours.
        ends: the heights, mm, of the outer faces of its first and last slice, by direction: -1 or 1.
    """

    clicks: list[Floats] = field(default_factory=list)
    lines: list[Floats] = field(default_factory=list)
    inside: list[Floats] = field(default_factory=list)
    outside: list[Floats] = field(default_factory=list)
    ends: dict[int, float] = field(default_factory=dict)


def bent(surface: DepthMap, evidence: Evidence, image: Raster) -> DepthMap:
    """The surface given the evidence, and settled on the edges of the prepared `image` where it has moved."""
    surface = _stretched(surface, evidence.ends)
    depth, reach = surface.depth, surface.reach
    clicks = evidence.clicks[:: len(evidence.clicks) // _MOST_CLICKS + 1]
    lines = evidence.lines[:: len(evidence.lines) // _MOST_ON_LINES + 1]
    tips = [_tip(depth, direction, height) for direction, height in evidence.ends.items()]
    outside = [point for point in evidence.outside if np.array_equal(point, point.clip(*depth.bounds))]
    groups = (clicks, lines, tips, evidence.inside, outside)
    counts = list(map(len, groups))
    if not sum(counts):
        return surface
    points = np.array([point for group in groups for point in group])
    known, sides = surface.features_at(points), np.repeat([0, 0, 0, 1, -1], counts)
    noise = np.repeat([_POINT_NOISE, _LINE_NOISE, _END_NOISE, _POINT_NOISE, _POINT_NOISE], counts)
    misses = sides * _MARGIN * reach - known[:, -2]
    places, spreads = _embedded(known, depth, reach)
    misses[: len(clicks)] = _between_slices(misses[: len(clicks)], points[: len(clicks)], depth, reach)
    weights = _weights(_correlation(places, places) + np.diag(noise), misses / spreads, sides)
    used = (sides == 0) | (weights != 0)
    if not used.any():
        return surface
    most = np.abs(misses[used]).max()
    band = np.flatnonzero(np.abs(depth.values) < most + 0.4 * reach)
    shift, settled = np.zeros((2, depth.values.size), np.float32)
    sources, weights = places[used].astype(np.float32), weights[used].astype(np.float32)
    places, spreads = _embedded(surface.features[band], depth, reach)
    step = _PAIRS_AT_ONCE // len(sources)
    for part in (slice(start, start + step) for start in range(0, len(band), step)):
        correlation = _correlation(sources, places[part])
        shift[band[part]], settled[band[part]] = (
            weights @ correlation * spreads[part],
            correlation.max(axis=0),
        )
    shift, settled = shift.clip(-most, most).reshape(depth.values.shape), settled.reshape(depth.values.shape)
    shift *= np.clip(np.abs(shift) / (_LEAST_SHIFT * reach) - 1 + 2 * settled**4, 0, 1)
    moved = replace(depth, values=depth.values + shift)
    shift += towards_edges(moved, np.abs(shift) * (1 - settled**2), image, reach) * (1 - settled**_HOLD)
    if shift.ndim == 3:
        beyond = _beyond_all(depth, points)
        shift[beyond] = np.minimum(shift[beyond], 0)
    values = _without_islands(depth.values + shift, depth, points[used])
    return DepthMap(replace(depth, values=values), surface.error * (1 - 0.9 * settled**2), reach)


def _stretched(surface: DepthMap, ends: dict[int, float]) -> DepthMap:
    """With the slices near each of the `ends` drawn out or pushed together, so that it tapers as it did."""
    depth = surface.depth
    if not ends or not len(filled := np.flatnonzero((depth.values > 0).any(axis=(1, 2)))):
        return surface
    slices, reach = np.arange(len(depth.values)), surface.reach / depth.spacing[0]
    sources = slices.astype(np.float32)
    for direction, height in ends.items():
        last = (height - depth.origin[0]) / depth.spacing[0] - direction / 2
        added = int(round((last - filled[-(direction > 0)]) * direction, 3))
        share = np.clip(1 - (last - slices) * direction / (reach + max(added, 0)), 0, 1)
        sources -= (
            direction * share * np.clip(_FOLLOWS * added, -_MOST_FOLLOWED * reach, _MOST_FOLLOWED * reach)
        )
    if np.array_equal(sources := sources.clip(0, slices[-1]), slices):
        return surface
    below, above, weights = sources.astype(int), np.ceil(sources).astype(int), sources[:, None, None] % 1
    values, error = (
        own[below] + weights * (own[above] - own[below]) for own in (depth.values, surface.error)
    )
    return DepthMap(replace(depth, values=values), error, surface.reach)


def _between_slices(misses: Floats, clicks: Floats, depth: Raster, reach: float) -> Floats:
    """The `misses` `(p,)` of `clicks` `(p, d)`, enlarged where the slices on each side get only a part."""
    if clicks.shape[1] == 2:
        return misses
    above = depth.to_index(clicks)[:, 0] % 1
    gaps = np.zeros((2 * len(clicks), 6))
    gaps[:, 0] = np.append(above, 1 - above) * depth.spacing[0] * _ACROSS_SLICES / reach
    lower, upper = _correlation(gaps, np.zeros((1, 6))).reshape(2, -1)
    needed = (np.abs(misses) - _SHORTFALL * reach) / ((1 - above) * lower + above * upper)
    return np.copysign(np.maximum(np.abs(misses), needed), misses)


def _beyond_all(depth: Raster, points: Floats) -> Bools:
    """`(slices,)`: those past both the surface and `points` `(p, 3)`. No correction adds a slice unasked."""
    heights = np.append(np.flatnonzero((depth.values > 0).any(axis=(1, 2))), depth.to_index(points)[:, 0])
    slices = np.arange(len(depth.values))
    return (slices < heights.min() - 0.25) | (slices > heights.max() + 0.25)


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
    across = np.array([_ACROSS_SLICES, 1, 1][-count:], np.float32)
    feet = points - depth.bounds.mean(axis=0).astype(np.float32) + (1 - _ALONG_NORMAL) * depths * normals
    places = np.hstack([feet / reach * across, normals * across])
    at_ends = np.exp(_AT_ENDS * np.abs(normals[:, 0])) if count == 3 else 1
    return places, (errors[:, 0] + 1e-3) * at_ends * (1 + _GROWTH * np.abs(depths[:, 0]) / reach)


def _correlation(first: Floats, second: Floats) -> Floats:
    """`(m, n)`, between places `(m, c)` and `(n, c)`: two exponentials, one of them nearly slice by slice."""
    squares = (-2 * first) @ second.T
    squares += np.einsum("mc,mc->m", first, first)[:, None]
    squares += np.einsum("nc,nc->n", second, second)
    if first.shape[1] == 4:
        return _decay(squares)
    by_slice = np.square(_FLAT**0.5 * first[:, :1] - _FLAT**0.5 * second[:, 0])
    by_slice += _WIDE**2 * squares
    total = _decay(squares, 1 - _BY_SLICE)
    total += _decay(by_slice, _BY_SLICE)
    return total


def _decay(squares: Floats, peak: float = 1) -> Floats:
    """Overwrites `squares`, since a correction spends most of its time here."""
    exponents = np.sqrt(squares + _TIP**2)
    squares *= -_TAIL
    squares += _TIP + math.log(peak)
    squares -= exponents
    return np.exp(squares, out=squares)


def _weights(covariance: Floats, misses: Floats, sides: Floats) -> Floats:
    """`(p,)`, that make up each miss. One with a side, 1 or -1, counts only once it is on the wrong side."""
    weights, active = np.zeros(len(misses)), sides == 0
    while True:
        weights[active] = np.linalg.solve(covariance[np.ix_(active, active)], misses[active])
        wrong = ~active & (sides * (misses - covariance @ weights) > 0)
        if not wrong.any():
            return weights
        active |= wrong
