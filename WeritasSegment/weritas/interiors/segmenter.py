"""A U-Net that says which inner structure each place in an organ belongs to.

Zones are thin, share walls and have no typical shape, so they are classes of voxels, not surfaces. The
network's answer goes on beyond the organ's wall. A zone therefore ends exactly where the wall does, with no
gap or rim, and follows the wall when that is corrected.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from weritas.arrays import Floats
from weritas.features.patches import centred
from weritas.geometry.raster import Raster
from weritas.nn.network import Network


@dataclass(frozen=True, eq=False)
class InteriorSegmenter:
    """The trained network. It reads the scan's own slices, so that thick ones are not blurred together.

    Attributes:
        structures: the index on the card of the structure that each output stands for.
        pixels: the rows and columns that it reads.
        field: what those span, in sides of the organ's box.
        slices: about how many slices it reads through the organ, if the scan has more.
        flips: whether it also reads the scan mirrored along the columns, as test-time augmentation.
        sliver: a rim between an inner structure and the wall that is thinner than this, mm, is its own.
    """

    network: Network
    structures: tuple[int, ...]
    pixels: tuple[int, int]
    field: float
    slices: int
    flips: bool
    sliver: float

    def inputs(self, intensities: Floats, heights: Floats) -> Floats:
        """`[slice, row, column, 2]`: the `intensities`, and how near each voxel is to the organ's middle.

        `heights` `(slices,)` are from the middle of the organ, in its lengths.
        """
        rows, columns = (centred(count, self.field / count) for count in self.pixels)
        centrality = 2 - 4 * np.sqrt(heights[:, None, None] ** 2 + rows[:, None] ** 2 + columns**2)
        return np.stack([intensities, centrality], axis=-1, dtype=np.float32)

    def predict(self, image: Raster, box: Floats) -> Generator[None, None, tuple[Raster, ...]]:
        """The logit of each of `structures`, in and round the organ's `box` `(2, d)`, view coordinates."""
        volume, (low, high) = as_volume(image), as_volume_box(box)
        sides, thickness = high - low, volume.spacing[0]
        spacing = np.append(thickness * max(round(sides[0] / self.slices / thickness), 1), sides[1:])
        spacing[1:] *= self.field / np.array(self.pixels)
        origin = (low + high) / 2 - spacing * (np.array([1, *self.pixels]) - 1) / 2
        origin[0] = np.ceil(low[0] / thickness) * thickness - spacing[0]
        count = int((high[0] - origin[0]) / spacing[0]) + 2
        heights = (origin[0] + np.arange(count) * spacing[0] - (low[0] + high[0]) / 2) / sides[0]
        intensities = volume.on_lattice(origin, spacing, (count, *self.pixels)).values
        inputs = self.inputs(intensities, heights)
        logits = yield from self.network.steps(inputs)
        if self.flips:
            logits = (logits + (yield from self.network.steps(inputs[:, :, ::-1]))[:, :, ::-1]) / 2
        # The last layer writes blocks of pixels, whose seams would leave specks along a faint border.
        logits = ndimage.gaussian_filter(logits, (0, 1.5, 1.5, 0))
        maps = [Raster(own, origin, spacing) for own in np.moveaxis(logits, -1, 0)]
        return tuple(own if image.values.ndim == 3 else own.slice(1) for own in maps)


def as_volume(raster: Raster) -> Raster:
    """A single slice as a volume that is one slice of 1 mm, at 0."""
    if raster.values.ndim == 3:
        return raster
    return Raster(raster.values[None], np.append(0, raster.origin), np.append(1, raster.spacing))


def as_volume_box(box: Floats) -> Floats:
    """`(2, 3)`: a box `(2, d)` as it lies in `as_volume`'s raster."""
    return box if box.shape[1] == 3 else np.column_stack([(-0.5, 0.5), box])
