"""Hand on an outline's report: as text, as a PDF, or through Slicer's DICOM database."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _
from weritas.reporting import CaseReport, report_text

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.reports import filing_in_database, prepare_report, saving_report, why_not_filed
from WeritasLib.panel.handing_on import HandingOn, ask_result_path
from WeritasLib.widgets import Button, column, row


class Reporting(HandingOn):
    """`settled` gives the present outline with every click applied."""

    def __init__(self, form: qt.QFormLayout, settled: Callable[[], SceneOutline]) -> None:
        super().__init__()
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
        form.addRow(column(row(self.copy_button, self.pdf_button, self.file_button), self.notice))

    def show(self, outline: SceneOutline | None, report: CaseReport | None) -> None:
        if report != self._shown:  # What was copied or filed is out of date.
            self._shown = report
            self.notice.say("")
        self.file_button.disable_with_reason(why_not_filed(outline) if outline else None)

    def _measured(self) -> SceneOutline:
        outline = self._settled()
        outline.catch_up()
        return outline

    def _copy(self) -> None:
        slicer.app.clipboard().setText(report_text(self._measured().report))
        self.notice.say(_("Copied. Paste it into your report."), "good")

    def _save_pdf(self) -> None:
        outline = self._measured()
        with self.notice.catching():
            prepare_report(outline, ".pdf")
            name = _("{name} report").format(name=outline.volume.GetName())
            path = ask_result_path(self.pdf_button, _("Save the report"), name, "PDF", [".pdf"])
            if path is not None and outline.exists:
                self.save_as(path)

    def save_as(self, path: Path) -> None:
        self._write(saving_report(self._measured(), path), _("Saved as {path}").format(path=path))

    def _file(self) -> None:
        filed = _("Filed under the patient's study. The DICOM module can send it on.")
        self.finish()
        self._write(filing_in_database(self._measured()), filed)
