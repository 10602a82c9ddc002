"""From the plane in which a method reads a volume to that of its own slices, in which the user corrects."""

from dataclasses import dataclass, replace

import numpy as np

from weritas.features.prepared import PreparedImage
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.shapes.shape import Shape


@dataclass(frozen=True, eq=False)
class Turn:
    """Takes what is in the view coordinates of `source` to those of `target`, another view of its grid."""

    source: View
    target: View

    def shape(self, shape: Shape) -> Shape:
        """Its normals still point outwards."""
        points = shape.points[:, self._axes]
        ends = (np.array(self.target.shape) - 1) * self.target.spacing
        mirrored = np.linalg.det(np.eye(3)[self._axes]) * (-1) ** sum(self._backwards) < 0
        faces = shape.faces[:, ::-1] if mirrored else shape.faces
        return replace(shape, points=np.where(self._backwards, ends - points, points), faces=faces)

    def raster(self, raster: Raster) -> Raster:
        """It shares memory."""
        values = np.flip(raster.values.transpose(self._axes), tuple(np.flatnonzero(self._backwards)))
        spacing, high = raster.spacing[self._axes], raster.bounds[1, self._axes]
        ends = (np.array(self.target.shape) - 1) * self.target.spacing
        return Raster(
            values, np.where(self._backwards, ends - high + spacing / 2, raster.origin[self._axes]), spacing
        )

    def image(self, image: PreparedImage) -> PreparedImage:
        content = image.content[:, self._axes]
        content = np.where(self._backwards, np.array(self.target.shape) - content[::-1], content)
        return replace(image, view=self.target, raster=self.raster(image.raster), content=content)

    @property
    def _axes(self) -> list[int]:
        """The source's axis that becomes each of the target's."""
        return [self.source.order.index(axis) for axis in self.target.order]

    @property
    def _backwards(self) -> list[bool]:
        return [self.source.flipped[n] != own for n, own in zip(self._axes, self.target.flipped, strict=True)]
