"""The filled and interpolated outlines, shown as they will be trained on."""

from collections.abc import Sequence

import numpy as np
from weritas.core import Outline
from weritas.reporting import structure_colour
from WeritasLib.segments import Segmentation, passing_segmentation
from WeritasLib.shape_display import remove_nodes
from WeritasLib.volumes import Volume, grid_of

from WeritasTrainLib.annotating.landmarks import filled


class Preview:
    """A segmentation that is neither listed nor saved."""

    def __init__(self) -> None:
        self.node: Segmentation | None = None
        self._shown: object = None

    def show(self, outlines: Sequence[Outline], volume: Volume) -> None:
        """Show outlines that are given in the volume's own frame. Unchanged ones cost nothing."""
        points = [(outline.structure, np.round(outline.points, 3).tobytes()) for outline in outlines]
        wanted = points, volume.GetID(), volume.GetTransformNodeID()
        if wanted == self._shown and self.node is not None and self.node.GetScene() is not None:
            return
        self.remove()
        if not outlines:
            return
        labels = filled(outlines, grid_of(volume))
        masks = {own.name: mask for own, mask in zip(labels.structures, labels.masks, strict=True)}
        colours = [tuple(np.divide(structure_colour(index), 255)) for index in range(len(masks))]
        self.node, self._shown = passing_segmentation(masks, colours, volume), wanted
        self.node.GetDisplayNode().SetOpacity2DFill(0.15)
        self.node.GetDisplayNode().SetOpacity2DOutline(0.4)

    def remove(self) -> None:
        node, self.node = self.node, None
        remove_nodes(node)
