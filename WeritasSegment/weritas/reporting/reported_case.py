"""A case report with the masks and the scan that it is of, which is all that its files and pictures need."""

from dataclasses import dataclass
from pathlib import Path

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.formats.atomic import atomic_path
from weritas.formats.masks import dicom_mask_file
from weritas.formats.names import PathLike
from weritas.reporting import text as words
from weritas.reporting.case_report import CaseReport
from weritas.reporting.report_files import check_report_on, report_kind


@dataclass(frozen=True, eq=False)
class ReportedCase:
    """One case, ready to be written as text, PDF or DICOM SR, or shown in a notebook.

    Attributes:
        labels: with the structures of `report`, in order.
        scan: under the outlines in the pictures, on any grid. Without it they are drawn on black.
        segmentation: a file that holds `labels`. A DICOM SR refers to it if it is a SEG or RTSTRUCT.
    """

    report: CaseReport
    labels: Labels
    scan: Scan | None = None
    segmentation: PathLike | None = None

    @property
    def text(self) -> str:
        """To paste into a dictation system."""
        return words.report_text(self.report)

    def check(self, path: PathLike, *, force: bool = False) -> None:
        """Refuse what `write` would, and without `force` any file that exists."""
        check_report_on(self.scan, path, self._dicom_mask(), force=force)

    def write(self, path: PathLike) -> tuple[str, ...]:
        """Write the report that the extension names, over any file but an input. Gives notes for the user."""
        path, report = Path(path), self.report
        self.check(path, force=True)
        if report_kind(path) == ".pdf":
            from weritas.reporting.pdf import write_pdf

            return write_pdf(report, self.labels, self.scan, path)
        if report_kind(path) == ".dcm":
            from weritas.formats.dicom.sr import write_sr

            sentences = [*words.range_sentences(report), *words.closing_sentences(report)]
            comments = [words.one_line(sentence) for sentence in sentences]
            write_sr(
                report.measurements, report.psa, comments, self.labels, self.scan, self._dicom_mask(), path
            )
        else:
            with atomic_path(path) as temporary:
                temporary.write_text(self.text, "utf-8")
        return ()

    def _dicom_mask(self) -> Path | None:
        return dicom_mask_file(self.segmentation) if self.segmentation else None

    def _repr_html_(self) -> str:
        from weritas.reporting.notebook import report_html

        return report_html(self.report, self.labels, self.scan)
