"""The three diameters of a prostate, as PI-RADS v2.1 takes them, along the gland's own axes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from weritas.arrays import Bools, Floats, Point
from weritas.errors import WeritasError
from weritas.geometry.grid import Grid
from weritas.geometry.view import Plane

# A nearly round gland has no axes of its own, so its diameters stay near the patient's. For each pair of
# axes, this is how firmly. Glands lean forwards far more often than sideways.
_DAMPING = (([0, 1], 0.25), ([0, 2], 0.25), ([1, 2], 0.08))
# In RAS, the directions to the right of the screen and out of it, as a radiologist sees each plane.
_RIGHT_AND_OUT = {"axial": ((-1, 0, 0), (0, 0, -1)), "sagittal": ((0, -1, 0), (-1, 0, 0))}
_UNMOVED_MM = 0.01


@dataclass(frozen=True)
class Diameter:
    """A straight line across the gland: a caliper.

    Attributes:
        name: "transverse", "anteroposterior" or "craniocaudal".
        start, end: RAS, mm.
        normal: of the plane in which it was taken, RAS. None stands for the patient's own axis.
        automatic: the ends that it had before a person moved them; None if nobody has.
    """

    name: str
    start: Point
    end: Point
    normal: Point | None = None
    automatic: tuple[Point, Point] | None = None

    @property
    def length(self) -> float:
        """In millimetres."""
        return float(np.linalg.norm(np.subtract(self.end, self.start)))

    @property
    def edited(self) -> bool:
        return self.automatic is not None

    @property
    def plane(self) -> Plane:
        """The plane in which PI-RADS takes it. `section` is that plane, tilted as the gland is."""
        return "axial" if self.name == "transverse" else "sagittal"

    @property
    def section(self) -> Floats:
        """`(4, 4)`, from a picture's (right, up, out, 1) in mm to RAS, like Slicer's SliceToRAS.

        The picture is upright, holds both ends, and has the caliper's middle at its origin.
        """
        right, out = np.array(_RIGHT_AND_OUT[self.plane], float)
        if self.normal is not None:
            out = np.copysign(1, out @ self.normal) * np.array(self.normal)
        along = np.subtract(self.end, self.start) / (self.length or 1)
        out = _square_to(along, out, right)
        right = _square_to(out, right, along)
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([right, np.cross(out, right), out, np.add(self.start, self.end) / 2])
        return matrix

    def moved(self, start: ArrayLike, end: ArrayLike) -> "Diameter":
        """With the ends, RAS, mm, that a person chose. Back at its automatic ends, it is not edited."""
        ends, original = np.array([start, end], float), self.reset()
        if ends.shape != (2, 3) or not np.isfinite(ends).all():
            raise WeritasError("Each end of a caliper is three numbers: R, A and S in millimetres.")
        if np.allclose(ends, [original.start, original.end], rtol=0, atol=_UNMOVED_MM):
            return original
        first, last = ends.tolist()
        return replace(self, start=tuple(first), end=tuple(last), automatic=(original.start, original.end))

    def reset(self) -> "Diameter":
        """As it was measured."""
        return self if self.automatic is None else Diameter(self.name, *self.automatic, self.normal)


def _square_to(axis: Floats, *directions: Floats) -> Floats:
    """`(3,)`: the unit vector at right angles to `axis` that is nearest the first direction not along it."""
    rests = (direction - (direction @ axis) * axis for direction in directions)
    return next(rest / length for rest in rests if (length := np.linalg.norm(rest)) > 1e-6)


def prostate_diameters(crop: Bools, corner: Floats, grid: Grid) -> tuple[Diameter, ...]:
    """The widest line from left to right, and the two longest in the mid-sagittal plane.

    Args:
        crop: `[k, j, i]`, the gland's bounding box.
        corner: `(3,)`, the crop's first index on `grid`.
    """
    strides = np.maximum(np.array(crop.shape) // 24, 1)
    sparse = crop[tuple(slice(None, None, stride) for stride in strides)]
    points = grid.to_ras(np.argwhere(sparse) * strides + corner)
    if len(points) < 8:
        return ()
    centre = points.mean(axis=0)
    axes = _own_axes(np.cov(points.T))
    offsets = (points - centre) @ axes.T
    margin = 1.5 * (strides * grid.spacing).max()
    low, high = offsets.min(axis=0) - margin, offsets.max(axis=0) + margin

    # Blurring takes off the steps between thick slices, whose corners would win every search for a maximum.
    sigmas = 0.4 * grid.spacing.max() / grid.spacing
    padding = np.ceil(2 * sigmas).astype(int) + 1
    padded = np.pad(crop, np.column_stack([padding, padding])).astype(np.float32)
    inside = ndimage.gaussian_filter(padded, sigmas, truncate=2.5)

    diameters = []
    for axis, name in enumerate(("transverse", "anteroposterior", "craniocaudal")):
        across = [np.linspace(low[n], high[n], 17) if n else np.zeros(1) for n in range(3)]
        across[axis] = np.zeros(1)
        feet = centre + np.stack(np.meshgrid(*across), axis=-1).reshape(-1, 3) @ axes
        reach = np.linspace(low[axis], high[axis], 64)
        first = grid.to_index(feet) - corner + padding
        along = np.outer(reach, axes[axis] @ np.linalg.inv(grid.steps))
        values = ndimage.map_coordinates(inside, np.moveaxis(first[:, None] + along, -1, 0), order=1)
        if values.max() <= 0.5:
            return ()
        entries, exits = _first_crossing(values, reach), _first_crossing(values[:, ::-1], reach[::-1])
        lengths = np.where(values.max(axis=1) > 0.5, exits - entries, -1)
        # The flat ends of thick slices make many lines equally long: take the one nearest the middle.
        best = int((lengths - 0.01 * np.linalg.norm(feet - centre, axis=1)).argmax())
        start, end = (feet[best] + np.outer([entries[best], exits[best]], axes[axis])).tolist()
        normal = axes[0 if axis else 2].tolist()
        diameters.append(Diameter(name, tuple(start), tuple(end), tuple(normal)))
    return tuple(diameters)


def _own_axes(covariance: Floats) -> Floats:
    """`(3, 3)`: rows are the R, A and S directions, turned towards the gland's principal axes."""
    axes = np.eye(3)
    for plane, damping in _DAMPING:
        (first, mixed), (_, second) = axes[plane] @ covariance @ axes[plane].T
        gap = first - second + np.copysign(damping * (first + second) / 2 + 1e-9, first - second)
        angle = np.arctan(2 * mixed / gap) / 2
        axes[plane] = (
            np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) @ axes[plane]
        )
    return axes


def _first_crossing(values: Floats, reach: Floats) -> Floats:
    """`(lines,)`: where along `reach` `(n,)` each row of `values` `(lines, n)` first passes one half."""
    after = np.maximum((values > 0.5).argmax(axis=1), 1)
    below, above = (values[np.arange(len(values)), index] for index in (after - 1, after))
    fraction = np.clip((0.5 - below) / np.maximum(above - below, 1e-6), 0, 1)
    return reach[after - 1] + fraction * (reach[1] - reach[0])
