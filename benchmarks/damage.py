"""Ways to spoil a labelled scan, to cut it, or to take its organ away. Each draws its own strength."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.special import expit
from weritas.arrays import Bools, Floats
from weritas.core.cases import Example
from weritas.core.scan import Scan
from weritas.geometry.boxes import bounding_box, size_of
from weritas.geometry.grid import Grid
from weritas.geometry.view import View

Random = np.random.Generator


@dataclass(frozen=True, eq=False)
class Specimen:
    """A scan and its organ, both upright: `[slice, row, column]`.

    Attributes:
        true_size: the organ's volume before any damage, in mm³; 0 if the scan is not one to outline.
    """

    voxels: Floats
    organ: Bools
    grid: Grid
    true_size: float

    @classmethod
    def of(cls, example: Example) -> "Specimen":
        grid = example.scan.grid
        view = View.of(grid)
        voxels, organ = (
            view.upright(own).reshape(-1, *view.shape[-2:])
            for own in (example.scan.voxels.astype(np.float32), example.labels.masks.any(axis=0))
        )
        matrix = np.eye(4)
        matrix[:3, :3] = (grid.steps[list(view.order)] * np.where(view.flipped, -1, 1)[:, None])[::-1].T
        upright = Grid(voxels.shape, matrix, grid.unit)
        return cls(voxels - voxels.min(), organ, upright, organ.sum() * grid.voxel_volume)

    @property
    def scan(self) -> Scan:
        return Scan(self.voxels, self.grid)

    @property
    def level(self) -> float:
        return float(self.voxels[self.organ].mean())

    @property
    def size(self) -> float:
        """The organ's, mm."""
        sides = np.array([side.stop - side.start for side in bounding_box(self.organ)]) * self.grid.spacing
        return float(size_of(sides[-self.grid.dimensions :]))

    def offsets(self) -> Floats:
        """`[slice, row, column, 3]`, mm, from the organ's centre."""
        indices = np.moveaxis(np.indices(self.grid.shape, np.float32), 0, -1)
        return (indices - indices[self.organ].mean(axis=0)) * self.grid.spacing.astype(np.float32)

    def showing(self, voxels: Floats) -> "Specimen":
        return replace(self, voxels=np.abs(voxels).astype(np.float32))

    def spaced(self, spacing: Floats) -> "Specimen":
        matrix = self.grid.ijk_to_ras.copy()
        matrix[:3, :3] *= (spacing / self.grid.spacing)[::-1]
        return replace(self, grid=replace(self.grid, ijk_to_ras=matrix))


def _noisy(own: Specimen, voxels: Floats, sigma: float, random: Random) -> Specimen:
    noise = sigma * own.level * random.standard_normal((2, *voxels.shape), np.float32)
    return own.showing(np.hypot(voxels + noise[0], noise[1]))


def void(own: Specimen, random: Random) -> Specimen:
    """No signal in a ball 50 mm to one side, as round a hip implant; sometimes with its bright rim."""
    distance = np.linalg.norm(own.offsets() - [0, 0, random.choice([-50, 50])], axis=-1)
    beyond = (distance - random.uniform(20, 45)) / random.uniform(0.5, 4)
    rim = random.choice([0, 1.5]) * np.exp(-((beyond - 2) ** 2))
    return _noisy(own, own.voxels * (expit(beyond) + rim), random.choice([0, 0.02]), random)


def reset(axes: int, own: Specimen, random: Random) -> Specimen:
    """The header says 1 mm along the last so many axes."""
    return own.spaced(np.where(np.arange(3) < 3 - axes, own.grid.spacing, 1.0))


def noise(own: Specimen, random: Random) -> Specimen:
    return _noisy(own, own.voxels, np.exp(random.uniform(np.log(0.15), np.log(1.2))), random)


def ghosts(own: Specimen, random: Random) -> Specimen:
    """The patient moves between the lines of k-space."""
    axis, spectrum = random.integers(1, 3), np.fft.fft2(own.voxels)
    count = own.voxels.shape[axis]
    shifts = random.normal(0, random.uniform(0.03, 0.25) * own.size / own.grid.spacing[axis], count)
    phases = np.exp(2j * np.pi * np.fft.fftfreq(count) * shifts)
    return own.showing(np.fft.ifft2(spectrum * np.expand_dims(phases, 2 - axis)))


def bias(own: Specimen, random: Random) -> Specimen:
    direction = random.standard_normal(3)
    slope = direction / np.linalg.norm(direction) * random.uniform(0.5, 3) / own.size
    return _noisy(own, own.voxels * np.exp(2 * np.tanh(own.offsets() @ slope / 2)), 0.03, random)


def blur(own: Specimen, random: Random) -> Specimen:
    sigma = random.uniform(0.02, 0.07) * own.size / own.grid.spacing
    return own.showing(ndimage.gaussian_filter(own.voxels, sigma * [random.integers(2), 1, 1]))


def stripes(own: Specimen, random: Random) -> Specimen:
    """A spike in k-space."""
    angle, wavelength = random.uniform(0, np.pi), random.uniform(0.1, 0.4) * own.size
    wave = np.sin(own.offsets() @ [0, np.sin(angle), np.cos(angle)] * 2 * np.pi / wavelength)
    return own.showing(own.voxels + random.uniform(0.2, 1) * own.level * wave)


def fold_over(own: Specimen, random: Random) -> Specimen:
    axis = random.integers(1, 3)
    shift = round(random.uniform(0.25, 0.5) * own.voxels.shape[axis])
    return own.showing(own.voxels + random.uniform(0.4, 1.2) * np.roll(own.voxels, shift, axis))


def saturation(own: Specimen, random: Random) -> Specimen:
    """Exported through too narrow a window."""
    low, high = np.quantile(own.voxels[own.organ], [random.uniform(0, 0.2), random.uniform(0.2, 0.8)])
    return own.showing(np.clip(own.voxels, low * random.uniform(), high))


def lost_slices(own: Specimen, random: Random) -> Specimen:
    """A run of slices through the organ holds only noise."""
    filled, kept = np.flatnonzero(own.organ.any(axis=(1, 2))), np.ones((len(own.voxels), 1, 1))
    first = random.choice(filled)
    kept[first : first + max(round(random.uniform(0.1, 0.4) * len(filled)), 1)] = 0
    return _noisy(own, own.voxels * kept, 0.03, random)


def shuffled_slices(own: Specimen, random: Random) -> Specimen:
    """Stacked in the wrong order."""
    count = len(own.voxels)
    order = np.argsort(np.arange(count) + random.normal(0, random.uniform(0.05, 0.3) * count, count))
    return replace(own, voxels=own.voxels[order], organ=own.organ[order])


def flipped(own: Specimen, random: Random) -> Specimen:
    """The header has head and foot, or front and back, the wrong way round."""
    axis = random.integers(3 - own.grid.dimensions, 2)
    return replace(own, voxels=np.flip(own.voxels, axis), organ=np.flip(own.organ, axis))


def few_grey_levels(own: Specimen, random: Random) -> Specimen:
    """Rounded to whole numbers on too small a scale."""
    step = random.uniform(0.2, 1.2) * own.level
    return own.showing(np.rint(own.voxels / step) * step)


def dark_band(own: Specimen, random: Random) -> Specimen:
    """A saturation band that was laid across the organ."""
    angle, width = random.uniform(0, np.pi), random.uniform(0.1, 0.3) * own.size
    across = own.offsets() @ [0, np.sin(angle), np.cos(angle)] - random.uniform(-0.5, 0.5) * own.size
    return _noisy(
        own, own.voxels * (1 - random.uniform(0.6, 1) * expit(width - np.abs(across))), 0.03, random
    )


def ringing(own: Specimen, random: Random) -> Specimen:
    """Too few lines of k-space."""
    axis = random.integers(1, 3)
    frequencies = np.fft.fftfreq(own.voxels.shape[axis], own.grid.spacing[axis])
    kept = np.abs(frequencies) * own.size < random.uniform(2, 8)
    return own.showing(np.fft.ifft2(np.fft.fft2(own.voxels) * np.expand_dims(kept, 2 - axis)))


def interleaved_motion(own: Specimen, random: Random) -> Specimen:
    """The patient moves between the odd slices and the even ones."""
    axis, voxels, organ = random.integers(1, 3), own.voxels.copy(), own.organ.copy()
    shift = round(random.uniform(0.05, 0.3) * own.size / own.grid.spacing[axis])
    for values in (voxels, organ):
        values[1::2] = np.roll(values[1::2], shift, axis)
    return replace(own, voxels=voxels, organ=organ)


def uneven_slices(own: Specimen, random: Random) -> Specimen:
    """Each slice has its own scale, as when an export drops the rescale slopes."""
    return own.showing(own.voxels * random.lognormal(0, random.uniform(0.1, 0.7), (len(own.voxels), 1, 1)))


def cut(share: float, own: Specimen, random: Random) -> Specimen:
    """Blank from one side through that share of the organ's length."""
    axis = random.integers(3 - own.grid.dimensions, 3)
    span, voxels = bounding_box(own.organ)[axis], own.voxels.copy()
    length = round(share * (span.stop - span.start))
    blank = slice(span.start + length) if random.integers(2) else slice(span.stop - length, None)
    np.moveaxis(voxels, axis, 0)[blank] = 0
    return replace(own, voxels=voxels, true_size=own.true_size * (share < 1))


def inverted(own: Specimen, random: Random) -> Specimen:
    """The right anatomy in quite another contrast."""
    top = np.quantile(own.voxels, random.uniform(0.9, 0.99))
    return replace(own.showing(top - np.minimum(own.voxels, top)), true_size=0)


Damage = Callable[[Specimen, Random], Specimen]
# Each kind, and how many times it is drawn for a scan.
SPOILT: dict[str, tuple[Damage, int]] = {
    "void": (void, 3),
    "1 mm in three axes": (partial(reset, 3), 1),
    "1 mm in two axes": (partial(reset, 2), 1),
    "noise": (noise, 2),
    "ghosts": (ghosts, 2),
    "bias": (bias, 1),
    "blur": (blur, 1),
    "stripes": (stripes, 1),
    "fold-over": (fold_over, 1),
    "saturation": (saturation, 1),
    "lost slices": (lost_slices, 1),
    "shuffled slices": (shuffled_slices, 1),
    "flipped": (flipped, 1),
    "a third cut off": (partial(cut, 1 / 3), 2),
    "two thirds cut off": (partial(cut, 2 / 3), 1),
}
WRONG: dict[str, tuple[Damage, int]] = {"organ cut off": (partial(cut, 1), 5), "inverted": (inverted, 1)}
# No feature, weight or limit of the rule was chosen with these in view. Keep it so.
UNTAUGHT: dict[str, tuple[Damage, int]] = {
    "few grey levels": (few_grey_levels, 1),
    "a dark band": (dark_band, 1),
    "ringing": (ringing, 1),
    "interleaved motion": (interleaved_motion, 1),
    "uneven slices": (uneven_slices, 1),
}
