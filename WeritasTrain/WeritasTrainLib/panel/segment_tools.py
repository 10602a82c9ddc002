"""Choosing an existing segment for each structure."""

from collections.abc import Callable, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from WeritasLib.segments import open_segment_editor
from WeritasLib.widgets import Button, narrow_combo, offer, row

from WeritasTrainLib.annotating.draft import Draft, segment_names
from WeritasTrainLib.panel.parts import group, show_row


class SegmentTools:
    """`chosen` takes the segment names of a newly chosen segmentation, and gives the structures."""

    def __init__(
        self, form: qt.QFormLayout, chosen: Callable[[list[str]], Sequence[str]], changed: Callable[[], None]
    ) -> None:
        self._chosen, self._changed = chosen, changed
        self._draft: Draft | None = None
        self._structures: Sequence[str] = ()
        self.box, self._form = group(form)
        # Slicer's own node list would move on to another scan's segmentation if the chosen one were deleted.
        self.segmentation_box = narrow_combo(_("The segmentation of this scan."))
        self.segmentation_box.connect("currentIndexChanged(int)", lambda _index: self._segmentation_chosen())
        self.edit_button = Button(
            _("Edit…"), _("Change it in Segment Editor, then come back to save."), self._edit
        )
        self._form.addRow(_("Segmentation:"), row(self.segmentation_box, self.edit_button))
        self.segment_boxes: list[qt.QComboBox] = []

    def show(self, draft: Draft | None, structures: Sequence[str]) -> None:
        """None hides the tools."""
        self.box.setVisible(draft is not None)
        if draft is not None and draft == self._draft:
            draft.match_further([name for name in structures if name not in self._structures])
        self._draft, self._structures = draft, structures
        segmentation, segments = (draft.segmentation, draft.segments) if draft else (None, {})
        nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        listed = {node.GetID(): node.GetName() for node in nodes if not node.GetHideFromEditors()}
        offer(self.segmentation_box, {"": _("None"), **listed}, segmentation.GetID() if segmentation else "")
        self.edit_button.disable_with_reason(
            None if segments else _("Choose a segmentation and its segments first.")
        )
        while len(self.segment_boxes) < len(structures):
            self._add_row()
        for index, box in enumerate(self.segment_boxes):
            show_row(self._form, box, index < len(structures) and segmentation is not None)
        for box, structure in zip(self.segment_boxes, structures, strict=False):
            self._form.labelForField(box).setText(f"{structure}:")
            offer(box, {"": _("None"), **segment_names(segmentation)}, segments.get(structure, ""))

    def _add_row(self) -> None:
        box, label = narrow_combo(_("The segment that outlines this structure.")), qt.QLabel()
        label.setTextFormat(qt.Qt.PlainText)
        box.connect("currentIndexChanged(int)", lambda _index: self._segment_chosen())
        self._form.addRow(label, box)
        self.segment_boxes.append(box)

    def _segmentation_chosen(self) -> None:
        if self._draft is not None:
            segmentation = slicer.mrmlScene.GetNodeByID(self.segmentation_box.currentData)
            structures = self._chosen(list(segment_names(segmentation).values()))
            self._draft.match_segments(segmentation, segment_names(segmentation), structures, lone=True)
            self._changed()

    def _segment_chosen(self) -> None:
        if self._draft is not None:
            chosen = {
                name: box.currentData for name, box in zip(self._structures, self.segment_boxes, strict=False)
            }
            self._draft.choose_segments(self._draft.segmentation, chosen)
            self._changed()

    def _edit(self) -> None:
        if (draft := self._draft) is not None:
            open_segment_editor(draft.segmentation, draft.volume, next(iter(draft.segments.values())))
