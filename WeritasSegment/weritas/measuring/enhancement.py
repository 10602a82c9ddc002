"""A phase after contrast, aligned with the one before, and how much brighter tissue is in it.

The alignment is Lucas and Kanade's (1981) in wide Gaussian windows, coarse to fine. Each breast moves by
itself and is soft, so the displacement is a smooth field. ITK's deformable methods take many times longer.
Positions are array indices times the voxel size, mm.
"""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, product

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.geometry.boxes import bounding_box, box_round
from weritas.geometry.raster import Raster

_LEVELS = ((10.0, 60.0, 6), (5.5, 35.0, 4), (3.0, 22.0, 3))  # spacing and window, mm, and iterations
_MARGIN = 12.0  # mm round the outlines
_MOST_SAMPLES = 60_000
_LEAST_COVERED = 0.9
_LEAST_CORRELATION = 0.5
_DARKER = 0.96  # noise and movement explain no more
_DARK = 0.2  # of the tissue's median: a ratio to less is noise


@dataclass(frozen=True, eq=False)
class Enhancement:
    """Two phases of one exam.

    Attributes:
        shift: along each axis, what takes a position in `before` to the same tissue in `after`, mm.
        movement: the mean length of that within the outlines, mm.
    """

    before: Scan
    after: Scan
    shift: tuple[Raster, ...]
    movement: float

    @classmethod
    def aligning(cls, before: Scan, after: Scan, outlines: Bools) -> Generator[None, None, "Enhancement"]:
        """Align the phases in and round `outlines` `[k, j, i]`, on the grid of `before`, in short steps.

        Raises an error unless `after` shows the same tissue.
        """
        spacing = before.grid.spacing
        box = bounding_box(outlines, margin=int(_MARGIN / spacing.min()))
        if box is None or before.grid.dimensions != 3 or after.grid.dimensions != 3:
            raise WeritasError("Enhancement needs two volumes, and an outline in them.")
        finest = _LEVELS[-1][0]
        fixed = _raster(before).part(box).in_whole_voxels(finest)
        inside = Raster(outlines, np.zeros(3), spacing).on_lattice(
            fixed.origin, fixed.spacing, fixed.values.shape
        )
        places = fixed.centres()[inside.values >= inside.values.max() / 2]
        if _covered(_raster(after), _in_other(before, after, places)).mean() < _LEAST_COVERED:
            raise WeritasError(
                "The phase after contrast does not cover the outline, so it is of another scan."
            )
        yield
        moving = _raster(after).in_whole_voxels(finest)
        shift: tuple[Raster, ...] = ()
        for step, window, iterations in _LEVELS:
            level = fixed.in_whole_voxels(step) if step > finest else fixed
            smooth = replace(moving, values=moving.blurred((step - finest) / 2.45))
            grid, target = level.centres(), _detail(level)
            field = np.stack([own.sample(grid) for own in shift], -1) if shift else np.zeros_like(grid)
            for _ in range(iterations):
                yield
                places = _in_other(before, after, grid + field)
                warped = _detail(replace(level, values=smooth.sample(places)))
                field += _update(level, target, warped, _covered(_raster(after), places), window)
            shift = tuple(replace(level, values=own) for own in np.moveaxis(field, -1, 0))
        near = inside.blurred(finest) > 0.05 * inside.values.max()
        if not np.corrcoef(target[near], warped[near])[0, 1] > _LEAST_CORRELATION:
            raise WeritasError(
                "The phase after contrast does not match the one before: it is of another exam or sequence."
            )
        if smooth.sample(places[near]).mean() < _DARKER * level.values[near].mean():
            raise WeritasError("The phase after contrast is darker than the one before. Are they swapped?")
        return cls(before, after, shift, float(np.linalg.norm(field[near], axis=-1).mean()))

    @property
    def note(self) -> str:
        """A sentence on what was compared."""
        source, phase = self.after.source, self.after.phase
        name = "the phase after contrast"
        if source:
            name = f"series {source.series}" if source.series else source.path.name
        which = name if phase is None else f"phase {phase} of {name}"
        return f"Enhancement is from {which}, aligned for a movement of {self.movement:.1f} mm."

    def percent(self, tissue: Bools) -> float | None:
        """The mean of (after - before) / before over `tissue` `[k, j, i]`, in per cent; None if empty."""
        if not len(flat := np.flatnonzero(tissue)):
            return None
        indices = np.unravel_index(flat[:: len(flat) // _MOST_SAMPLES + 1], tissue.shape)
        before = self.before.voxels[indices].astype(float)
        own = np.column_stack(indices) * self.before.grid.spacing
        shifts = np.column_stack([along.sample(own) for along in self.shift])
        places = _in_other(self.before, self.after, own + shifts)
        spline = self._spline
        used = _covered(spline, places) & (before > max(_DARK * np.median(before), 0))
        if not used.any():
            return None
        there = spline.to_index(places[used]).T
        after = ndimage.map_coordinates(spline.values, there, float, mode="mirror", prefilter=False)
        return float(100 * (after / before[used] - 1).mean())

    @cached_property
    def _spline(self) -> Raster:
        """Cubic, of the part of `after` that was aligned. Linear interpolation would dim thin strands."""
        corners = np.array([*product(*self.shift[0].bounds.T)])
        part = _raster(self.after).cropped(box_round(_in_other(self.before, self.after, corners)))
        return replace(part, values=ndimage.spline_filter(part.values, output=np.float32, mode="mirror"))


def _raster(scan: Scan) -> Raster:
    return Raster(scan.voxels, np.zeros(3), scan.grid.spacing)


def _in_other(own: Scan, other: Scan, places: Floats) -> Floats:
    """Positions `(..., 3)` in one scan as positions in another, by the headers."""
    return other.grid.to_index(own.grid.to_ras(places / own.grid.spacing)) * other.grid.spacing


def _covered(image: Raster, places: Floats) -> Bools:
    low, high = image.bounds
    return np.logical_and.reduce([(places[..., n] > low[n]) & (places[..., n] < high[n]) for n in range(3)])


def _detail(image: Raster) -> Floats:
    """Brightness against the surroundings, which contrast changes less than it does brightness."""
    values = np.maximum(image.values, 0)
    nearby = replace(image, values=values).blurred(2.5 * image.spacing)
    return np.log((values + 0.3 * values.mean() + 1e-9) / (nearby + 0.3 * values.mean() + 1e-9))


def _update(level: Raster, target: Floats, warped: Floats, known: Bools, window: float) -> Floats:
    """`[k, j, i, 3]`: the further shift that best explains the difference, within each window."""
    gradients = [
        np.gradient(target + warped, 2 * step, axis=axis) if target.shape[axis] > 1 else np.zeros_like(target)
        for axis, step in enumerate(level.spacing.tolist())
    ]
    misfit = target - warped
    # What takes up contrast differs without having moved.
    weights = known / (1 + (misfit / (3 * np.abs(misfit).mean() + 1e-6)) ** 2)

    def windowed(values: Floats) -> Floats:
        coarse = replace(level, values=weights * values).resampled(window / 2)
        return coarse.blurred(window)

    lattice = level.resampled(window / 2)
    matrix = np.empty((*lattice.values.shape, 3, 3))
    for a, b in combinations_with_replacement(range(3), 2):
        matrix[..., a, b] = matrix[..., b, a] = windowed(gradients[a] * gradients[b])
    matrix += (0.02 * np.einsum("...ii", matrix).mean() + 1e-12) * np.eye(3)
    steps = np.linalg.solve(matrix, np.stack([windowed(own * misfit) for own in gradients], -1)[..., None])
    return np.stack(
        [
            replace(lattice, values=own)
            .extended(1)
            .on_lattice(level.origin, level.spacing, target.shape)
            .values
            for own in np.moveaxis(steps[..., 0].clip(-level.spacing, level.spacing), -1, 0)
        ],
        -1,
    )
