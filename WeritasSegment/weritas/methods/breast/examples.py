"""What the breast's networks learn from: a user's case cut to each one's needs, and varied."""

from dataclasses import dataclass, replace

import numpy as np

from weritas.arrays import Array, Bools, Floats
from weritas.core.anatomy import BREAST, FIBROGLANDULAR
from weritas.core.cases import Example
from weritas.core.labels import Labels, on_any_of
from weritas.features.prepared import Scales, plain_signal
from weritas.geometry.boxes import bounding_box
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.methods.breast.outliner import BreastOutliner
from weritas.methods.breast.refiner import ALONG, Profiles
from weritas.methods.breast.sides import separated
from weritas.shapes.surface_nets import surface_nets
from weritas.stepping import finish
from weritas.training_data.augmentation import smooth_noise

_EDGE = 4.0  # mm: nearer to the scan's edge, a surface only closes
_BESIDE = 15.0  # mm to each side of a filled mask, where its breast may yet be
_UNDRAWN = 0.01  # the weight of the model's own answer, where nothing was drawn
_OUTLINED = 0.2  # of a breast that the model finds: with less in the mask, it was left out and is not absent
_PART = np.array([60.0, 95.0, 80.0])  # mm, of which the tissue's network learns at once
_PARTS, _PROFILES = 32, 20_000  # that are kept of all cases together


@dataclass(frozen=True, eq=False)
class Volume:
    """An axial `signal`, and for each of its voxels the `truth` and its weight, from 0 to 1."""

    signal: Raster
    truth: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class CaseExamples:
    """One case: the `whole` scan coarsely, parts of its `tissue`, and the refiner's inputs and targets."""

    whole: Volume
    tissue: tuple[Volume, ...]
    profiles: tuple[Floats, Floats]

    @classmethod
    def of(
        cls,
        example: Example,
        start: BreastOutliner,
        scales: Scales,
        share: float,
        random: np.random.Generator,
    ) -> "CaseExamples":
        """`share`: this case's of all that is kept, so that many cases take little more memory than one."""
        image, labels = finish(plain_signal(example.scan, "axial", scales)), example.labels
        signal, view = image.raster, image.view

        def on(lattice: Raster, mask: Array) -> Raster:
            own = Raster(view.upright(mask), np.zeros(3), view.spacing)
            return own.on_lattice(lattice.origin, lattice.spacing, lattice.values.shape)

        def volume(lattice: Raster, mask: Bools, known: Bools) -> Volume:
            shares = on(lattice, known).values
            truth = on(lattice, mask & known).values / np.maximum(shares, 1e-6)
            return Volume(lattice, truth, shares / max(shares.max(), 1e-6))

        glands, glands_drawn = _of(labels, FIBROGLANDULAR, view)
        breasts, drawn = _of(labels, BREAST, view)
        breasts |= glands
        lattice = start.coarse(signal)
        whole = _with_own_answer(volume(lattice, breasts, drawn), start)

        tissue = []
        places = np.argwhere(view.upright(glands & glands_drawn)) * view.spacing
        for centre in random.choice(places, max(round(share * _PARTS), 2)) if len(places) else ():
            box = centre + random.uniform(-0.3, 0.3, 3) * _PART + np.outer([-0.5, 0.5], _PART)
            own = volume(
                start.gland.lattice(signal.cropped(box), exact=False), glands, glands_drawn & breasts
            )
            tissue.append(own)

        # Between drawn slices the model's own outline stands in, to give the surface its direction.
        filled = replace(lattice, values=whole.truth).extended(1)
        filled = filled.on_lattice(signal.origin, signal.spacing, signal.values.shape)
        known, truth = on(signal, drawn), on(signal, breasts & drawn)
        truth = replace(truth, values=truth.values + (1 - known.values) * filled.values)
        points, inputs, targets = refiner_examples(signal, truth, start.breast.spacing, random)
        rows = random.permutation(np.flatnonzero(known.sample(points) > 0.99))[: int(share * _PROFILES)]
        return cls(whole, tuple(tissue), (inputs[rows], targets[rows]))


def _of(labels: Labels, anatomy: str, view: View) -> tuple[Bools, Bools]:
    """`[k, j, i]`: all structures of one anatomy together, and where that was drawn and not filled in."""
    together, drawn = np.zeros(labels.grid.shape, bool), np.ones(labels.grid.shape, bool)
    for own, mask in zip(labels.structures, labels.masks, strict=True):
        if own.anatomy != anatomy:
            continue
        together |= mask
        slices = () if own.name in labels.unannotated else labels.annotated_slices.get(own.name)
        if slices is not None:
            # The other side may be drawn on other slices.
            box = bounding_box(view.upright(mask), margin=int(_BESIDE / view.spacing[2]))
            side = np.s_[..., box[2] if box else slice(None)]
            view.upright(drawn)[side] &= view.upright(on_any_of(slices, mask.shape))[side]
    return together, drawn


def _with_own_answer(drawn: Volume, start: BreastOutliner) -> Volume:
    """Where nothing was drawn the model keeps to what it knows, as for a breast that was left out."""
    found, weights = finish(start.breast.probabilities(drawn.signal)), drawn.weights.copy()
    for breast in separated(found, start.least_ml):
        if (breast.values * weights * (drawn.truth - _OUTLINED)).sum() < 0:
            weights[..., (breast.values > 0.5).any(axis=(0, 1))] = 0
    total = weights + _UNDRAWN * (1 - weights)
    return Volume(drawn.signal, found.values + (drawn.truth - found.values) * weights / total, total)


def varied(volume: Volume, random: np.random.Generator) -> Volume:
    """Of another size, side and field of view, and with another shading, contrast and noise."""
    signal = volume.signal
    steps = signal.spacing * np.exp(random.normal(0, 0.06) + random.normal(0, 0.05, 3))
    extent = np.ptp(signal.bounds, axis=0)
    counts = np.maximum((extent * random.uniform(0.8, 1, 3) / steps).astype(int), 1)
    origin = signal.bounds[0] + steps / 2 + random.random(3) * (extent - counts * steps)
    values, truth, weights = (
        replace(signal, values=own).on_lattice(origin, steps, tuple(counts)).values
        for own in (signal.values, volume.truth * volume.weights, volume.weights)
    )
    truth /= np.maximum(weights, 1e-6)
    values = (values / (values.mean() + 1e-9)) ** np.float32(np.exp(random.normal(0, 0.15)))
    values *= np.exp(random.uniform(0, 0.25) * smooth_noise(random, values.shape, 4))
    values = np.abs(values + random.uniform(0, 0.1) * random.standard_normal(values.shape, np.float32))
    side = np.s_[..., :: random.choice([-1, 1])]
    return Volume(Raster(values[side], origin, steps), truth[side], weights[side])


def refiner_examples(
    signal: Raster, truth: Raster, spacing: float, random: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Points `(n, 3)` of a surface as wrong as one found at `spacing` mm, their inputs, and targets `(n, 1)`.

    `truth` is the share of each voxel that is breast. A target is how far outwards its boundary lies, mm.
    """
    coarse = truth.in_whole_voxels(spacing)
    coarse = replace(coarse, values=coarse.blurred(random.uniform(0.3, 1.1) * spacing))
    surface = surface_nets(coarse, 0.5)
    if not len(surface.points):
        return surface.points, np.zeros((0, 0), np.float32), np.zeros((0, 1), np.float32)
    profiles = Profiles.of(surface)
    knots = int(np.ptp(coarse.bounds, axis=0).mean() / random.uniform(12, 40)) + 2
    errors = replace(coarse, values=smooth_noise(random, coarse.values.shape, knots)).sample(surface.points)
    errors = random.uniform(0.4, 2.8) * errors + random.normal(0, 1.3)
    profiles = replace(profiles, points=surface.points + errors[:, None] * profiles.normals)

    shares = profiles.sampled(truth) - 0.5
    leaving = (shares[:, :-1] > 0) & (shares[:, 1:] <= 0)
    crossings = ALONG[:-1] + np.diff(ALONG) * shares[:, :-1] / np.where(leaving, -np.diff(shares), 1)
    nearest = np.where(leaving, np.abs(crossings), np.inf).argmin(axis=1)[:, None]
    low, high = coarse.bounds
    used = leaving.any(axis=1) & ((surface.points > low + _EDGE) & (surface.points < high - _EDGE)).all(
        axis=1
    )
    targets = np.take_along_axis(crossings, nearest, axis=1).astype(np.float32)
    return surface.points[used], profiles.inputs(signal)[used], targets[used]
