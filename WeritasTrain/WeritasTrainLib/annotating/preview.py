"""The filled and interpolated outlines, shown as they will be trained on."""

from collections.abc import Sequence

import numpy as np
import slicer
from weritas.core import Outline
from weritas.reporting import structure_colour
from WeritasLib.segments import Segmentation, write_mask
from WeritasLib.shape_display import passing_node, remove_nodes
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
        # Slicer logs an error for each change to the segments of a hidden node, so it is added finished.
        node = slicer.vtkMRMLSegmentationNode()
        node.SetHideFromEditors(True)
        node.SetSaveWithScene(False)
        node.SetSelectable(False)
        node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
            colour = [part / 255 for part in structure_colour(index)]
            write_mask(node, node.GetSegmentation().AddEmptySegment("", structure.name, colour), mask, volume)
        display = passing_node("vtkMRMLSegmentationDisplayNode")
        display.SetOpacity2DFill(0.15)
        display.SetOpacity2DOutline(0.4)
        node.SetAndObserveDisplayNodeID(display.GetID())
        self.node, self._shown = slicer.mrmlScene.AddNode(node), wanted

    def remove(self) -> None:
        node, self.node = self.node, None
        remove_nodes(node)
