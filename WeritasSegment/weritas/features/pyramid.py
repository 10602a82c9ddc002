"""The image round one organ, and its roughness, at several pixel sizes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from weritas.arrays import Floats
from weritas.features.patches import PatchSource
from weritas.geometry.raster import Raster


class Pyramid:
    """Levels double in pixel size from `finest`, mm. Each is made when first needed, round `box` `(2, d)`."""

    def __init__(self, image: Raster, box: Floats, finest: float) -> None:
        self.box = box
        self._image, self._finest = image, finest
        self._size = float(np.ptp(box, axis=0).mean())
        self._levels: dict[tuple[int, bool], PatchSource] = {}

    def source(self, step: float, roughness: bool = False) -> PatchSource:
        """The level for samples that are `step` mm apart."""
        level = max(int(np.log2(step / self._finest) + 0.25), 0)
        if (level, roughness) not in self._levels:
            pixel = self._finest * 2**level
            image = self._roughness if roughness else self._image
            self._levels[level, roughness] = PatchSource.of(image, pixel, self._around(14 * pixel))
        return self._levels[level, roughness]

    def keep_only(self, sources: Iterable[tuple[float, bool]]) -> None:
        """Make the `source` for each pair of arguments, and let go of the images, which are far larger."""
        for step, roughness in sources:
            self.source(step, roughness)
        del self._image
        vars(self).pop("_roughness", None)

    def _around(self, margin: float) -> Floats:
        return np.clip(self.box + (margin + 0.3 * self._size) * np.array([[-1], [1]]), *self._image.bounds)

    @cached_property
    def _roughness(self) -> Raster:
        """How much fine detail there is within the slices, against the neighbourhood, on a log scale."""
        within_slice = np.arange(len(self._image.spacing)) >= len(self._image.spacing) - 2
        pixel = np.where(within_slice, self._finest, np.maximum(self._image.spacing, self._finest))
        part = self._image.resampled(pixel, self._around(0.4 * self._size))
        fine = within_slice * self._finest
        detail = replace(part, values=np.abs(part.values - part.blurred(fine)))
        logs = replace(part, values=np.log(detail.blurred(fine) + 0.05))
        return replace(part, values=np.clip(2 * (logs.values - logs.blurred(15 * self._finest)), -4, 4))
