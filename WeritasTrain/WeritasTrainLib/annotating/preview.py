"""The filled and interpolated outlines, shown as they will be trained on."""

from collections.abc import Sequence

import numpy as np
from weritas.core.cases import Outline
from weritas.reporting.drawing import structure_colour
from WeritasLib.segments import Segmentation, lay_on, write_mask
from WeritasLib.shape_display import passing_node, remove_nodes
from WeritasLib.volumes import Volume, grid_of

from WeritasTrainLib.annotating.landmarks import filled


class Preview:
    """A segmentation that is neither listed nor saved."""

    def __init__(self) -> None:
        self.node: Segmentation | None = None
        self._shown: list[tuple[str, bytes]] = []

    def show(self, outlines: Sequence[Outline], volume: Volume) -> None:
        """Show outlines that are given in the volume's own frame. Unchanged ones cost nothing."""
        wanted = [(outline.structure, np.round(outline.points, 3).tobytes()) for outline in outlines]
        if wanted == self._shown and self.node is not None and self.node.GetScene() is not None:
            return
        self.remove()
        if not outlines:
            return
        labels = filled(outlines, grid_of(volume))
        self.node = node = passing_node("vtkMRMLSegmentationNode")
        node.SetAndObserveDisplayNodeID(passing_node("vtkMRMLSegmentationDisplayNode").GetID())
        lay_on(node, volume)
        node.SetSelectable(False)
        node.GetDisplayNode().SetOpacity2DFill(0.15)
        node.GetDisplayNode().SetOpacity2DOutline(0.4)
        for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
            colour = [part / 255 for part in structure_colour(index)]
            write_mask(node, node.GetSegmentation().AddEmptySegment("", structure.name, colour), mask, volume)
        self._shown = wanted

    def remove(self) -> None:
        node, self.node = self.node, None
        remove_nodes(node)
