"""Hand on an outline's report: as text, as a PDF, or through Slicer's DICOM database."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _
from weritas.reporting import CaseReport, report_text

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.reports import file_in_database, prepare_report, save_report, why_not_filed
from WeritasLib.panel.exporting import ask_result_path
from WeritasLib.widgets import Button, Notice, column, row


class Reporting:
    """`settled` gives the present outline with every click applied."""

    def __init__(self, form: qt.QFormLayout, settled: Callable[[], SceneOutline]) -> None:
        self._settled = settled
        self._shown: CaseReport | None = None
        self.copy_button = Button(
            _("Copy report"), _("Copy it as text, to paste into your dictation."), self._copy
        )
        self.pdf_button = Button(_("Save PDF…"), _("One page, with the key images."), self._save_pdf)
        self.file_button = Button(
            _("File in DICOM study"),
            _("Add the outline and the report to the patient's study in Slicer's DICOM database."),
            self._file,
        )
        self.notice = Notice()
        form.addRow(column(row(self.copy_button, self.pdf_button, self.file_button), self.notice))

    def show(self, outline: SceneOutline | None) -> None:
        report = outline.report if outline else None
        if report != self._shown:  # What was copied or filed is out of date.
            self._shown = report
            self.notice.say("")
        self.file_button.disable_with_reason(why_not_filed(outline) if outline else None)

    def _measured(self) -> SceneOutline:
        outline = self._settled()
        outline.measure()
        return outline

    def _copy(self) -> None:
        slicer.app.clipboard().setText(report_text(self._measured().report))
        self.notice.say(_("Copied."), "good")

    def _save_pdf(self) -> None:
        outline = self._measured()
        with self.notice.catching():
            prepare_report(outline, ".pdf")
            name = _("{name} report").format(name=outline.volume.GetName())
            path = ask_result_path(self.pdf_button, _("Save the report"), name, "PDF", [".pdf"])
            if path is not None and outline.exists:
                with slicer.util.WaitCursor():
                    notes = save_report(outline, path)
                saved = _("Saved as {path}").format(path=path)
                self.notice.say("\n".join([saved, *notes]), "warning" if notes else "good")

    def _file(self) -> None:
        outline = self._measured()
        with self.notice.catching():
            prepare_report(outline, ".dcm")
            with slicer.util.WaitCursor():
                file_in_database(outline)
            self.notice.say(_("Filed under the patient's study. The DICOM module can send it on."), "good")
