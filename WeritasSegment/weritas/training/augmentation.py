"""Ways in which another scanner or patient might have shown the same thing."""

import numpy as np

from weritas.arrays import Floats
from weritas.shapes.procrustes import rotation_by

CASES_PER_DRAW = 32


def turns(random: np.random.Generator, count: int, dimensions: int, degrees: float) -> Floats:
    """`(count, d, d)`: random rotations, each angle with a standard deviation of `degrees`."""
    return rotation_by(random.normal(0, np.radians(degrees), (count, 1 if dimensions == 2 else 3)))


def mirror_signs(random: np.random.Generator, count: int, dimensions: int, axis: int | None) -> Floats:
    """`(count, d)` of ones, with -1 along `axis` in half of the rows."""
    signs = np.ones((count, dimensions))
    if axis is not None:
        signs[:, axis] = random.choice([-1.0, 1.0], count)
    return signs


def field_of_view(random: np.random.Generator, box: Floats) -> Floats | None:
    """Now and then a box `(2, d)` for a scan that ends close to the organ's `box`, or cuts it."""
    if random.random() > 0.3:
        return None
    dimensions = box.shape[1]
    visible = np.array([[-np.inf] * dimensions, [np.inf] * dimensions])
    # A stack of slices is nearly always tight; the field within a slice, seldom.
    for axis in np.flatnonzero(random.random(dimensions) < [0.9, 0.25, 0.25][-dimensions:]):
        margins = random.uniform(-0.15, 0.45, 2) * (box[1, axis] - box[0, axis])
        visible[:, axis] = box[:, axis] + margins * [-1, 1]
    return visible


class Appearance:
    """Random changes of contrast, brightness and noise, for patches of given points `(points, d)`."""

    def __init__(self, random: np.random.Generator, offsets: Floats, strength: float = 1.0) -> None:
        self._random = random
        self._strength = strength
        ramps = offsets / np.abs(offsets).max(axis=0)
        self._shading = np.vstack([np.ones(len(offsets)), ramps.T]).astype(np.float32)
        # Drawing noise afresh would take longer than reading the patches.
        self._noise = random.standard_normal((1024, len(offsets)), np.float32)

    def vary(self, patches: Floats) -> Floats:
        """Change float32 `(patches, points)` in place. Missing voxels, which are zero, stay so."""
        count, random, strength = len(patches), self._random, self._strength
        present = patches != 0
        gain, bend, noise = random.standard_normal((3, count, 1), np.float32) * strength
        patches *= np.exp(0.2 * gain) + 0.08 * bend * patches
        patches += (
            random.standard_normal((count, len(self._shading)), np.float32) * (0.2 * strength) @ self._shading
        )
        first = random.integers(len(self._noise) - count + 1)
        patches += self._noise[first : first + count] * (0.25 * noise)
        patches *= present
        return patches
