"""Ways in which another scanner or patient might have shown the same thing."""

from dataclasses import replace
from functools import cache

import numpy as np

from weritas.arrays import Floats
from weritas.geometry.mirror import Mirror
from weritas.geometry.raster import Raster, along_each_axis
from weritas.shapes.procrustes import rotation_by

CASES_PER_DRAW = 32


def some_cases(random: np.random.Generator, count: int) -> list[int]:
    """The cases of one draw, out of `count`; all of them, and again, if there are few."""
    return np.resize(random.permutation(count), CASES_PER_DRAW).tolist()


def turns(random: np.random.Generator, count: int, dimensions: int, degrees: float) -> Floats:
    """`(count, d, d)`: random rotations, each angle with a standard deviation of `degrees`."""
    return rotation_by(random.normal(0, np.radians(degrees), (count, 1 if dimensions == 2 else 3)))


def mirror_signs(random: np.random.Generator, count: int, dimensions: int, mirror: Mirror | None) -> Floats:
    """`(count, d)` of ones, with -1 along the mirror's axis in half of the rows."""
    signs = np.ones((count, dimensions))
    if mirror:
        signs[:, mirror.axis] = random.choice([-1.0, 1.0], count)
    return signs


def field_of_view(random: np.random.Generator, box: Floats) -> Floats | None:
    """Now and then a box `(2, d)` for a scan that ends close to the organ's `box`, or cuts it."""
    if random.random() > 0.35:
        return None
    dimensions = box.shape[1]
    visible = np.array([[-np.inf] * dimensions, [np.inf] * dimensions])
    # A stack of slices is nearly always tight; the field within a slice, seldom.
    for axis in np.flatnonzero(random.random(dimensions) < np.array([0.85, 0.3, 0.3])[-dimensions:]):
        margins = random.uniform(0, 0.45, 2)
        if random.random() < 0.4:
            margins[random.integers(2)] = random.uniform(-0.55, 0)
        visible[:, axis] = box[:, axis] + margins * [-1, 1] * (box[1, axis] - box[0, axis])
    return visible


def field_beside(random: np.random.Generator, box: Floats) -> Floats:
    """A box `(2, d)` for a scan that just misses the organ's `box`."""
    visible = np.array([[-np.inf] * box.shape[1], [np.inf] * box.shape[1]])
    side, axis = random.integers(2), random.integers(box.shape[1])
    visible[side, axis] = box[1 - side, axis]
    return visible


def with_softened(image: Raster, size: float) -> tuple[Raster, Raster]:
    """An image, and how it would look from a smoother reconstruction with thicker slices."""
    sigma = size / 60 * np.array([2.0, 1.0, 1.0])[-len(image.spacing) :]
    return image, replace(image, values=(1.1 * image.blurred(sigma)).clip(-4, 4).astype(np.float16))


def smooth_noise(random: np.random.Generator, shape: tuple[int, ...], knots: int) -> Floats:
    """Float32 of that `shape` and a spread of one, which varies between so many `knots` along each axis."""
    return along_each_axis(random.standard_normal((knots,) * len(shape)), [_bumps(n, knots) for n in shape])


@cache
def _bumps(size: int, knots: int) -> Floats:
    bumps = np.exp(-np.minimum((np.linspace(0, knots - 1, size)[:, None] - np.arange(knots)) ** 2, 20))
    return (bumps / np.linalg.norm(bumps, axis=1, keepdims=True)).astype(np.float32)


def other_surroundings(random: np.random.Generator, offsets: Floats) -> Floats:
    """Offsets `(points, d)` in organ sizes, with those beyond the organ drawn in or pushed out.

    The body does not grow with the organ, so an enlarged one has its neighbours nearer.
    """
    beyond = np.maximum(2 * np.linalg.norm(offsets, axis=1, keepdims=True), 1)
    return offsets * beyond ** random.normal(0, 0.3)


def false_edges(random: np.random.Generator, offsets: Floats, count: int) -> Floats:
    """`(count, points)`: at offsets `(points, d)` in steps, normal first: a step and a dark line, or none.

    They run beside the boundary as the edge of an inner zone does, so the boldest edge need not be the one.
    """
    depth, bend = random.uniform(-8, 8, (count, 1)), random.uniform(0.005, 0.04, (count, 1))
    width = random.uniform(2, 10, (count, 1))
    sideways, tilt = offsets[:, 1:], random.normal(0, 0.15, (count, offsets.shape[1] - 1))
    across = offsets[:, 0] - depth + bend * (sideways**2).sum(axis=1) + tilt @ sideways.T
    step, line = random.standard_normal((2, count, 1)) * (random.random((count, 1)) < 0.5)
    steps = step * np.tanh(across / 0.8) * np.exp(-((across / width) ** 2) / 2)
    return (steps - np.abs(line) * np.exp(-(across**2) / 1.5)).astype(np.float32)


class Appearance:
    """Random changes of contrast, brightness, noise and clutter, for patches of points `(points, d)`.

    Each patch also gains one of the `overlays` `(count, points)`, if there are any.
    """

    def __init__(self, random: np.random.Generator, offsets: Floats, overlays: Floats | None = None) -> None:
        self._random, self._overlays = random, overlays
        ramps = offsets / np.abs(offsets).max(axis=0)
        self._shading = np.vstack([np.ones(len(offsets)), ramps.T]).astype(np.float32)
        # Drawing noise afresh would take longer than reading the patches.
        self._noise = random.standard_normal((1024, len(offsets)), np.float32)
        self._earlier: Floats | None = None

    def vary(self, patches: Floats) -> Floats:
        """Changed copies of float32 `(patches, points)`. Missing voxels, which are zero, stay so."""
        count, random = len(patches), self._random
        gain, bend, noise, clutter = random.standard_normal((4, count, 1), np.float32)
        varied = patches * (np.exp(0.2 * gain) + 0.08 * bend * patches)
        varied += 0.2 * random.standard_normal((count, len(self._shading)), np.float32) @ self._shading
        first = random.integers(len(self._noise) - count + 1)
        varied += self._noise[first : first + count] * (0.25 * noise)
        if self._overlays is not None:
            varied += random.choice(self._overlays, count)
        # A ghost of unrelated anatomy keeps the network from learning a few patients by heart.
        if self._earlier is not None:
            varied += 0.4 * clutter * self._earlier
        self._earlier = patches
        varied *= patches != 0
        return varied
