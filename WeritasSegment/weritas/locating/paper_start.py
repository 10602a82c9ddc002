"""The papers' own ways of placing the first shape."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from weritas.arrays import Floats
from weritas.geometry.raster import Raster
from weritas.locating.placement import Placement

TEMPLATE_PIXELS = {2: 25, 3: 17}
TEMPLATE_REACH = 1.6
"""The template's side, as a multiple of the box's."""
_SCALES = (0.7, 0.84, 1.0, 1.19, 1.41)


def template_spacing(extent: Floats) -> Floats:
    """`(d,)`: the template's pixel size for a box of sides `extent`, mm."""
    return extent * TEMPLATE_REACH / TEMPLATE_PIXELS[len(extent)]


@dataclass(frozen=True, eq=False)
class PaperStart:
    """Stands in for the learned locator.

    Attributes:
        extent: `(d,)`, the sides of the usual box round the structures, mm.
        template: the training images' mean round their boxes, which KNN-ASM matches. With None the box
            goes in the middle of the image, as in WERITAS.
    """

    extent: Floats
    template: Floats | None

    def locate(self, image: Raster, near: Floats | None = None) -> Generator[None, None, Placement]:
        """The box round the organ. A template is matched close to any boundary points `near` `(p, d)`."""
        best, placement = -np.inf, Placement(image.bounds.mean(axis=0), self.extent)
        if self.template is None:
            return placement
        for scale in _SCALES:
            yield
            extent = self.extent * scale
            coarse = image.resampled(template_spacing(extent))
            likeness = _correlation(coarse.values, self.template).ravel()
            centres = coarse.centres().reshape(-1, len(extent))
            if near is not None:
                likeness -= (np.abs(centres - near.mean(axis=0)) > 0.7 * extent).any(axis=1)
            if likeness.max() > best:
                best, placement = likeness.max(), Placement(centres[likeness.argmax()], extent)
        return placement

    def measure_at(self, image: Raster, centre: Floats) -> Floats:
        """`(d,)`: the usual sides, wherever the organ is."""
        return self.extent


def _correlation(image: Floats, template: Floats) -> Floats:
    """The normalised cross-correlation of the template, centred on each pixel. Outside the image is zero."""
    pattern = (template - template.mean()) / max(float(template.std()), 1e-9) / template.size
    sizes, axes = tuple(np.add(image.shape, template.shape)), range(image.ndim)
    products = np.fft.irfftn(
        np.fft.rfftn(image, sizes, axes) * np.fft.rfftn(np.flip(pattern), sizes, axes), sizes, axes
    )
    centred = tuple(
        slice(side // 2, side // 2 + size) for side, size in zip(template.shape, image.shape, strict=True)
    )
    mean, square = (ndimage.uniform_filter(v, template.shape, mode="constant") for v in (image, image**2))
    return products[centred] / np.sqrt(np.maximum(square - mean**2, 0.05))
