"""A breast's tissue at a threshold that the user is still moving. The outline itself does not change."""

from weritas.fitting import Result

from WeritasLib.outlining.record import index_in
from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.segments import Segmentation, passing_segmentation
from WeritasLib.shape_display import remove_nodes


class TissuePreview:
    """Stands in for the tissue's segments in the slice views, until `remove`. It is never saved."""

    def __init__(self, outline: StoredOutline, result: Result) -> None:
        self._outline, self._result = outline, result
        self._parts = [part for part in outline.parts if part.structure.inside]
        self._own = outline.segmentation.GetDisplayNode()
        self.node: Segmentation | None = None
        self._show_own(False)

    def show(self, threshold: float) -> None:
        outline, result = self._outline, self._result
        assert result.tissue is not None
        tissue = result.tissue.at(threshold).applied_to(result.labels).masks
        masks = {part.segment_id: tissue[index_in(result, part)] for part in self._parts}
        colours = [outline.segmentation.GetSegmentation().GetSegment(key).GetColor() for key in masks]
        remove_nodes(self.node)
        self.node = passing_segmentation(masks, colours, outline.volume)

    def remove(self) -> None:
        remove_nodes(self.node)
        self._show_own(True)

    def _show_own(self, visible: bool) -> None:
        for part in self._parts if self._own else ():
            self._own.SetSegmentVisibility2DFill(part.segment_id, visible)
            self._own.SetSegmentVisibility2DOutline(part.segment_id, visible)
