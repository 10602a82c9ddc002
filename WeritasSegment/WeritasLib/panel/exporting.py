"""Save an outline to a file, or hand it to WeritasTrain."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.formats import FORMATS

from WeritasLib.outlining.export import prepare_saving, saving_outline, why_not_saved
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.panel.handing_on import HandingOn, ask_result_path
from WeritasLib.volumes import show_phase
from WeritasLib.widgets import Button, column, row


class Exporting(HandingOn):
    """`settled` gives the present outline with every click applied."""

    def __init__(self, form: qt.QFormLayout, settled: Callable[[], SceneOutline]) -> None:
        super().__init__()
        self._settled = settled
        self._outline: SceneOutline | None = None
        self.format_box = qt.QComboBox()
        self.format_box.setToolTip(_("The kind of file to save."))
        self.format_box.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
        for format, title in (
            ("seg.nrrd", _("Slicer segmentation")),
            ("nifti", _("NIfTI mask")),
            ("nrrd", _("NRRD mask")),
            ("mha", _("MetaImage mask")),
            ("png", _("PNG mask")),
            ("dicom-seg", _("DICOM Segmentation")),
            ("rtstruct", _("DICOM RT Structure Set")),
            ("stl", _("STL surface")),
            ("landmarks", _("Landmarks")),
        ):
            self.format_box.addItem(title, format)
        self.format_box.connect("currentIndexChanged(int)", lambda _index: self._format_chosen())
        self.save_button = Button(_("Save…"), _("Write the outline as it is now."), self._save)
        self.train_button = Button(
            _("Add to training set"),
            _("Accept this outline, so that your next model learns from it."),
            self._train,
        )
        form.addRow(column(row(self.format_box, self.save_button), self.train_button, self.notice))

    def show(self, outline: SceneOutline | None) -> None:
        if outline is not self._outline:
            self.notice.say("")
        self._outline = outline
        self.save_button.disable_with_reason(self._obstacle())
        has_train = hasattr(slicer.modules, "weritastrain")
        self.train_button.disable_with_reason(
            None if has_train else _("The Weritas Train module is not installed.")
        )

    def _format_chosen(self) -> None:
        self.show(self._outline)
        self.notice.say(self._obstacle() or "")

    def _obstacle(self) -> str | None:
        if self._outline is None:
            return _("Segment a scan first.")
        return why_not_saved(self._outline, self.format_box.currentData)

    def _save(self) -> None:
        outline, format = self._settled(), self.format_box.currentData
        with self.notice.catching():
            prepare_saving(outline, format)
            name, kind = outline.segmentation.GetName(), self.format_box.currentText
            path = ask_result_path(self.save_button, _("Save the outline"), name, kind, FORMATS[format])
            if path is not None and outline.exists:
                self.save_as(path)

    def save_as(self, path: Path) -> None:
        """In the chosen format."""
        saving = saving_outline(self._settled(), path, self.format_box.currentData)
        self._write(saving, _("Saved as {path}").format(path=path))

    def _train(self) -> None:
        outline = self._settled()
        show_phase(outline.volume, outline.record.phase)
        outline.fill_parents()
        slicer.util.selectModule("WeritasTrain")
        slicer.util.getModuleWidget("WeritasTrain").add_outline(
            outline.volume, outline.segmentation, outline.segment_ids, outline.origin()
        )
