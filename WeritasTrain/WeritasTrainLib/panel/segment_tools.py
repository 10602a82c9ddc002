"""Choosing an existing segment for each structure."""

from collections.abc import Callable, Sequence

import qt
import slicer
from slicer.i18n import tr as _
from WeritasLib.segments import Segmentation
from WeritasLib.widgets import node_selector, quiet

from WeritasTrainLib.annotating.conventions import matching
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.panel.parts import group, narrow_combo, show_row


class SegmentTools:
    """`chosen` takes the segment names of a newly chosen segmentation, and gives the structures."""

    def __init__(
        self, form: qt.QFormLayout, chosen: Callable[[list[str]], Sequence[str]], changed: Callable[[], None]
    ) -> None:
        self._chosen, self._changed = chosen, changed
        self._draft: Draft | None = None
        self._structures: Sequence[str] = ()
        self._shown: Segmentation | None = None
        self._offered: object = None
        self.box, self._form = group(form)
        self.segmentation_box = node_selector("vtkMRMLSegmentationNode", _("The segmentation of this scan."))
        self.segmentation_box.noneEnabled = True
        self.segmentation_box.setCurrentNode(None)
        self.segmentation_box.connect("currentNodeChanged(vtkMRMLNode*)", self._segmentation_chosen)
        self._form.addRow(_("Segmentation:"), self.segmentation_box)
        self.segment_boxes: list[qt.QComboBox] = []

    def show(self, draft: Draft | None, structures: Sequence[str]) -> None:
        self._draft, self._structures = draft, structures
        self._shown = segmentation = draft.segmentation if draft else None
        self.box.setEnabled(draft is not None)
        with quiet(self.segmentation_box):
            self.segmentation_box.setCurrentNode(segmentation)
        offered = names_by_id(segmentation), list(structures), draft.segments if draft else {}
        if offered == self._offered:
            return
        self._offered = names, _structures, segments = offered
        while len(self.segment_boxes) < len(structures):
            self._add_row()
        for index, box in enumerate(self.segment_boxes):
            show_row(self._form, box, index < len(structures) and segmentation is not None)
        for box, structure in zip(self.segment_boxes, structures, strict=False):
            self._form.labelForField(box).setText(f"{structure}:")
            with quiet(box):
                box.clear()
                for segment_id, name in {"": _("Choose a segment"), **names}.items():
                    box.addItem(name, segment_id)
                box.setCurrentIndex(box.findData(segments.get(structure, "")))

    def _add_row(self) -> None:
        box, label = narrow_combo(_("The segment that outlines this structure.")), qt.QLabel()
        label.setTextFormat(qt.Qt.PlainText)
        box.connect("currentIndexChanged(int)", lambda _index: self._segment_chosen())
        self._form.addRow(label, box)
        self.segment_boxes.append(box)

    def _segmentation_chosen(self, segmentation: Segmentation | None) -> None:
        draft = self._draft
        if draft is None or draft.volume is None or draft.source != "segments":
            return
        if self._shown is not None and self._shown not in slicer.util.getNodesByClass(
            self._shown.GetClassName()
        ):
            return  # The chosen node has left the scene, and the list has moved on by itself to another.
        names = names_by_id(segmentation)
        structures = self._chosen(list(names.values()))
        draft.choose_segments(segmentation, segments_for(structures, names, lone=True))
        self._changed()

    def _segment_chosen(self) -> None:
        if self._draft is not None:
            chosen = zip(self._structures, self.segment_boxes, strict=False)
            self._draft.choose_segments(
                self._draft.segmentation, {name: box.currentData for name, box in chosen}
            )
            self._changed()


def names_by_id(segmentation: Segmentation | None) -> dict[str, str]:
    """Each segment's name."""
    segments = segmentation.GetSegmentation() if segmentation else None
    return {key: segments.GetSegment(key).GetName() for key in segments.GetSegmentIDs()} if segments else {}


def segments_for(structures: Sequence[str], names: dict[str, str], *, lone: bool) -> dict[str, str]:
    """The ID of the segment that is named after each structure, where there is one."""
    ids = {name: segment_id for segment_id, name in names.items()}
    found = zip(structures, matching(structures, list(names.values()), lone=lone), strict=True)
    return {structure: ids[name] for structure, name in found if name is not None}
