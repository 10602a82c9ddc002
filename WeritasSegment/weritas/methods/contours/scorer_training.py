"""Learning how the image looks round each landmark, at one level."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.core.settings import Settings
from weritas.features.texture import FEATURE_NAMES, INTENSITY
from weritas.geometry.raster import Raster
from weritas.methods.contours.discs import DiscScorer, disc_descriptors, texture_round
from weritas.methods.contours.mahalanobis import Gaussians, Moments
from weritas.methods.contours.profiles import ProfileScorer, profiles_along
from weritas.methods.contours.responses import crop_round, disc, nearest_pixels, tangents
from weritas.methods.contours.selection import running_correlations, second_trials, select_features
from weritas.methods.contours.training_slices import SampledSlice
from weritas.parallel import Tick
from weritas.shapes.shape import Shape

SLIDES = (0.0, -1.5, 1.5)
"""Pixels along the boundary: the places beside a landmark look like it, and count as true points too."""
CANDIDATES = 20  # places tried round each landmark of a slice
SELECTION_FRACTION = 0.4  # of the draws, whose maps are kept for choosing features
_BATCH = 16
_GAINS = np.geomspace(0.05, 8, 24)


def true_points(shape: Shape, spacing: Floats, paper_mode: bool) -> Floats:
    """`(n, slides, 2)`: each landmark, and unless `paper_mode` the places beside it on the boundary."""
    slides = np.array(SLIDES[:1] if paper_mode else SLIDES)
    return shape.points[:, None] + slides[:, None] * (tangents(shape.normals()) * spacing)[:, None]


def train_profiles(
    draws: Sequence[SampledSlice], template: Shape, pixel: float, settings: Settings
) -> ProfileScorer:
    """The mean and covariance of each landmark's profile."""
    radius, paper_mode = settings.radius, settings.as_written
    moments, lines = Moments(), []
    for draw in draws:
        shape = template.at(draw.slice.points)
        crop = crop_round(draw.slice.image, shape.points, pixel * draw.zoom, 2 * radius + 3)
        lines.append(profiles_along(crop, shape.points, shape.normals(), radius, paper_mode))
        moments.add(lines[-1][:, radius, None])
    gaussians = moments.gaussians(paper_mode)
    costs = np.stack([gaussians.distances(line) for line in lines], axis=1)
    return ProfileScorer(pixel, radius, paper_mode, gaussians, *_calibration(np.roll(costs, -radius, axis=2)))


def train_discs(
    draws: Sequence[SampledSlice],
    template: Shape,
    pixel: float,
    method: str,
    settings: Settings,
    random: np.random.Generator,
    tick: Tick,
) -> DiscScorer:
    """Model every feature's discs at every landmark, and keep those that `method` chooses."""
    radius, paper_mode = settings.radius, settings.as_written
    count = len(template.points)
    pool = np.array([INTENSITY]) if method == "intensity" else np.arange(len(FEATURE_NAMES))
    selecting = max(min(len(draws), 8), round(SELECTION_FRACTION * len(draws)))

    moments = Moments()
    kept: list[tuple[Raster, Shape]] = []
    for first in range(0, len(draws), _BATCH):
        batch = []
        for draw in draws[first : first + _BATCH]:
            shape = template.at(draw.slice.points)
            selected = len(kept) < selecting
            margin = 2 * radius if selected else radius + 2
            maps = texture_round(draw.slice.image, shape.points, pixel * draw.zoom, margin, pool)
            pixels = nearest_pixels(maps, true_points(shape, maps.spacing, paper_mode), radius)
            batch.append(_discs_at(maps, pixels, settings))
            if selected:
                kept.append((maps, shape))
        moments.add(np.concatenate(batch, axis=2))
        tick(0.6 * first / len(draws))
    gaussians = moments.gaussians(paper_mode)

    # The first candidate is the landmark itself.
    costs = np.empty((count, len(pool), len(kept), CANDIDATES), np.float32)
    distances = np.empty((count, len(kept), CANDIDATES))
    for index, (maps, shape) in enumerate(kept):
        offsets = random.choice(disc(radius), (count, CANDIDATES))
        offsets[:, 0] = 0
        pixels = nearest_pixels(maps, shape.points[:, None] + offsets * maps.spacing, radius)
        costs[:, :, index] = gaussians.distances(_discs_at(maps, pixels, settings)).swapaxes(0, 1)
        gaps = pixels - maps.to_index(shape.points)[:, None]
        # An image seldom tells where along the boundary a place lies, so only the distance across it counts.
        across = np.abs(np.einsum("ncd,nd->nc", gaps, shape.normals()))
        distances[:, index] = np.linalg.norm(gaps, axis=2) if paper_mode else across
        tick(0.6 + 0.4 * index / len(kept))

    picks = [_pick(*pair, method, settings, random) for pair in zip(costs, distances, strict=True)]
    chosen, weights, correlations, trials, trial_moments = map(np.array, zip(*picks, strict=True))
    own = np.arange(count)[:, None]
    whiteners = gaussians.whiteners[chosen, own]
    return DiscScorer(
        pixel,
        radius,
        paper_mode,
        pool[chosen],
        Gaussians(gaussians.means[chosen, own], whiteners if paper_mode else whiteners.astype(np.float16)),
        weights,
        *_calibration(np.einsum("nm,nmsc->nsc", weights, costs[own, chosen])),
        correlations,
        pool[trials],
        trial_moments,
    )


def _discs_at(maps: Raster, pixels: Ints, settings: Settings) -> Floats:
    """`[feature, landmark, candidate, value]` for `pixels` `(n, candidates, 2)`."""
    strides = [maps.values.shape[2], 1]
    places = (pixels @ strides)[..., None] + disc(settings.radius) @ strides
    discs = maps.values.reshape(len(maps.values), -1).take(places, axis=1)
    return disc_descriptors(discs, settings.radius, settings.as_written)


def _pick(
    costs: Floats, distances: Floats, method: str, settings: Settings, random: np.random.Generator
) -> tuple[Ints, Floats, Floats, Ints, Floats]:
    """One landmark's features, from `costs` `[feature, slice, candidate]` and `distances` to the truth."""
    values = np.concatenate([costs, distances[None]])
    if not settings.as_written:
        # A search compares places within one image, so what differs between images is only noise.
        values -= values.mean(axis=2, keepdims=True)
    covariance = np.cov(values.reshape(len(values), -1))
    count = min(settings.features, len(costs))
    if method == "weritas":
        chosen, weights = select_features(covariance, count, signed=settings.as_written)
    else:
        chosen, weights = random.choice(len(costs), count, replace=False), np.ones(count)
    correlations = running_correlations(covariance, chosen, weights)
    return chosen, weights, correlations, *second_trials(covariance, chosen[0], signed=settings.as_written)


def _calibration(costs: Floats) -> tuple[Floats, Floats]:
    """Each landmark's gain and usual cost, from `[landmark, slice, candidate]` with the true point first.

    The gain is the one under which the soft minimum finds the true points most probable.
    """
    spreads = np.maximum(costs.std(axis=2).mean(axis=1), 1e-6)
    excess = (costs - costs.min(axis=2, keepdims=True)) / spreads[:, None, None]
    losses = [
        (gain * excess[..., 0] + np.log(np.exp(-gain * excess).sum(axis=2))).mean(axis=1) for gain in _GAINS
    ]
    return _GAINS[np.argmin(losses, axis=0)] / spreads, costs[..., 0].mean(axis=1)
