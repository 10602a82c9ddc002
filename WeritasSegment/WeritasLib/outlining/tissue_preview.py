"""A breast's tissue at a threshold that the user is still moving. The outline itself does not change."""

from weritas.fitting import Result

from WeritasLib.outlining.corrections import index_in
from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.screen import keep_to_scan
from WeritasLib.segments import lay_on, write_mask
from WeritasLib.shape_display import passing_node, remove_nodes


class TissuePreview:
    """Stands in for the tissue's segments in the slice views, until `remove`. It is never saved."""

    def __init__(self, outline: StoredOutline, result: Result) -> None:
        self._outline, self._result = outline, result
        self._parts = [part for part in outline.parts if part.structure.inside]
        self._own = outline.segmentation.GetDisplayNode()
        display = passing_node("vtkMRMLSegmentationDisplayNode")
        display.SetOpacity2DFill(0.4)
        self.node = passing_node("vtkMRMLSegmentationNode", display)
        lay_on(self.node, outline.volume)
        keep_to_scan(outline.volume, [self.node])
        for part in self._parts:
            colour = outline.segmentation.GetSegmentation().GetSegment(part.segment_id).GetColor()
            self.node.GetSegmentation().AddEmptySegment(part.segment_id, part.name, colour)
        self._show_own(False)

    def show(self, threshold: float) -> None:
        assert self._result.tissue is not None
        masks = self._result.tissue.at(threshold).applied_to(self._result.labels).masks
        for part in self._parts:
            write_mask(self.node, part.segment_id, masks[index_in(self._result, part)], self._outline.volume)

    def remove(self) -> None:
        remove_nodes(self.node)
        self._show_own(True)

    def _show_own(self, visible: bool) -> None:
        for part in self._parts if self._own else ():
            self._own.SetSegmentVisibility2DFill(part.segment_id, visible)
            self._own.SetSegmentVisibility2DOutline(part.segment_id, visible)
