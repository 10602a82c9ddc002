"""The smooth, closed shape through the outlines on a few slices."""

import numpy as np
from scipy import ndimage

from weritas.arrays import Bools, Floats
from weritas.core.labels import Slices
from weritas.geometry.raster import Raster

_BLUNT = 0.12  # An organ's last slice has about this much of the area of its largest.
_LONGEST_END = 0.75  # of the outermost outline's depth
_FAR = 1e4  # mm
_SAMPLES = 900
_COARSE_VOXELS = 20_000
_FIRM = 2  # of a pixel's longer side: the depth, either side of a drawn outline, that is enough


def section_depth(section: Bools, spacing: Floats) -> Floats:
    """`[row, column]`: the distance to the edge of a mask that is not empty, mm, positive inside."""
    distances = sum(ndimage.distance_transform_edt(side, spacing) for side in (section, ~section))
    return (np.where(section, 1, -1) * (distances - spacing.min() / 2)).astype(np.float32)


def depth_through(mask: Raster, slices: Slices, lattice: Raster, flat_ends: bool = False) -> Floats:
    """On the `lattice`: about how deep each voxel lies in the shape, mm, positive inside.

    The shape follows the `mask` on its `slices`, none of which is empty. Unless it has `flat_ends`, it closes
    beyond the outermost as an ellipsoid would.
    """
    axes = {axis for axis, _ in slices}
    if len(axes) > 1:
        return _through_crossing(mask, slices, lattice)
    return _through_parallel(mask, axes.pop(), sorted(index for _, index in slices), lattice, flat_ends)


def bend_to_slices(depth: Floats, mask: Raster, slices: Slices, reach: float) -> None:
    """Change a `depth`, mm on the voxels of `mask`, in place, to be zero at the outlines on `slices`.

    Each slice's change fades smoothly over `reach` mm, or up to the next parallel slice, so it leaves no fin
    or groove. Only a shortfall is made up, since outlines that cross disagree on how deep a voxel lies.
    """
    for axis in sorted({axis for axis, _ in slices}):
        numbers = sorted(index for along, index in slices if along == axis)
        stack, spacing = np.moveaxis(depth, axis, 0), np.delete(mask.spacing, axis)
        drawn = np.array([section_depth(mask.values.take(number, axis), spacing) for number in numbers])
        firm = _FIRM * float(spacing.max())
        shortfall = drawn.clip(-firm, firm) - stack[numbers]
        places = np.arange(len(stack))
        nearness = np.minimum(
            [np.interp(places, numbers, one) for one in np.eye(len(numbers))],
            1 - np.abs(np.subtract.outer(numbers, places)) * mask.spacing[axis] / reach,
        )
        fading = np.sin(np.pi / 2 * nearness.clip(0), dtype=np.float32) ** 2
        stack += np.tensordot(fading, np.where(shortfall * drawn > 0, shortfall, 0), (0, 0))


def _through_parallel(mask: Raster, axis: int, numbers: list[int], lattice: Raster, flat: bool) -> Floats:
    from scipy.interpolate import PchipInterpolator

    within = [other for other in range(3) if other != axis]
    sections = np.moveaxis(mask.values, axis, 0)[numbers]
    origin, spacing, thickness = mask.origin[within], mask.spacing[within], mask.spacing[axis]
    target = lattice.origin[within], lattice.spacing[within], [lattice.values.shape[n] for n in within]
    depths = np.array(
        [
            Raster(section_depth(own, spacing), origin, spacing).extended(1).on_lattice(*target).values
            for own in sections
        ]
    )
    drawn = mask.origin[axis] + thickness * np.array(numbers)
    heights = lattice.origin[axis] + lattice.spacing[axis] * np.arange(lattice.values.shape[axis])
    field = np.empty((len(heights), *depths.shape[1:]), np.float32)
    field[:] = depths[0]
    areas = np.count_nonzero(sections, axis=(1, 2))
    if numbers[1:]:
        field[:] = PchipInterpolator(drawn, depths)(heights.clip(*drawn[[0, -1]]))
        # Blending two outlines that lie apart shrinks them, so each slice is grown back to its share of area.
        pixels = PchipInterpolator(drawn, areas * spacing.prod() / target[1].prod())
        # A pixel counts in parts. Whole ones would step by half a pixel next to a drawn slice.
        parts = spacing.min() * np.linspace(-0.4, 0.4, 5)
        for number in np.flatnonzero((heights > drawn[0]) & (heights < drawn[-1])):
            outside = max(1 - pixels(heights[number]) / depths[0].size, 0)
            field[number] -= np.quantile(field[number, ..., None] + parts, outside)
    for end, beyond in ((0, drawn[0] - heights), (-1, heights - drawn[-1])):
        outer, from_widest = beyond > thickness / 2, abs(drawn[end] - drawn[areas.argmax()])
        shrinking = _shrinking(depths[end], areas[end] / areas.max(), from_widest, beyond[outer])
        field[outer] -= _FAR if flat else shrinking[:, None, None]
    return np.moveaxis(field, 0, axis)


def _shrinking(depth: Floats, area: float, from_widest: float, beyond: Floats) -> Floats:
    """How much to take off the outermost outline at distances `beyond` it, mm.

    Its `area` is a fraction of the largest, which lies `from_widest` mm before it. Those two give the
    parabola along which the area falls, though never more slowly than on a flattened ball.
    """
    inside = np.sort(np.append(depth[depth > 0], 0))
    on_ball = 1 - (beyond / (_LONGEST_END * inside[-1] + 1e-6)) ** 2
    on_ellipsoid = (1 - (1 - area) * (1 + beyond / (from_widest or 1)) ** 2) / area
    left = np.minimum(on_ball, on_ellipsoid)
    there = left * area > _BLUNT
    past = beyond - beyond[there].max(initial=0)
    return np.where(there, np.quantile(inside, (1 - left).clip(0, 1)), inside[-1] + past)


def _through_crossing(mask: Raster, slices: Slices, lattice: Raster) -> Floats:
    """A variational implicit surface (Turk and O'Brien, 1999). Slices that cross close each other's ends."""
    from scipy.interpolate import RBFInterpolator

    places, values = [], []
    for axis, index in slices:
        section = mask.values.take(index, axis)
        # Where two outlines disagree, the wider leaves a spur one voxel thick on the other's slice.
        opened = ndimage.binary_opening(section, np.ones((2, 2)))
        values.append(
            section_depth(opened if opened.any() else section, np.delete(mask.spacing, axis)).ravel()
        )
        places.append(np.insert(np.argwhere(np.ones_like(section)), axis, index, axis=1))
    points, depths = np.concatenate(places) * mask.spacing + mask.origin, np.concatenate(values)
    weights = 1 / (np.abs(depths).astype(float) + 0.1 * depths.max()) ** 2
    count = min(_SAMPLES, len(depths))
    chosen = np.random.default_rng(0).choice(len(depths), count, replace=False, p=weights / weights.sum())
    surface = RBFInterpolator(
        points[chosen], depths[chosen], kernel="linear", smoothing=0.3 * mask.spacing.min()
    )
    sides = np.ptp(lattice.bounds, axis=0)
    step = np.maximum(lattice.spacing, (sides.prod() / _COARSE_VOXELS) ** (1 / 3))
    shape = np.ceil(sides / step).astype(int) + 2
    centres = np.indices(shape).reshape(3, -1).T * step + lattice.origin - step
    coarse = Raster(surface(centres).reshape(shape), lattice.origin - step, step)
    return coarse.on_lattice(lattice.origin, lattice.spacing, lattice.values.shape).values
