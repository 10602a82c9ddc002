"""A case report with the masks and the scan that it is of, which is all that its files and pictures need."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.names import PathLike
from weritas.formats.results import check_output
from weritas.reporting import text as words
from weritas.reporting.case_report import CaseReport

# Each kind of report's extension, and the modules that it needs beyond those that every Slicer ships.
LIBRARIES = {".txt": (), ".pdf": ("matplotlib", "noto_cjk_sans_jp_regular"), ".dcm": ("highdicom",)}


def report_kind(path: PathLike) -> str:
    """The key of `LIBRARIES` that a report's name asks for."""
    kind = Path(path).suffix.lower()
    if kind not in LIBRARIES:
        raise WeritasError(f"{path} names no kind of report. End it with .txt, .pdf, or .dcm for DICOM SR.")
    return kind


def check_report(path: PathLike, inputs: Iterable[PathLike] = (), *, force: bool = False) -> None:
    """Refuse, before any work, a report that could not or must not be written."""
    # Without the font for Chinese, Japanese and Korean, the computer's own may do.
    for module in LIBRARIES[report_kind(path)][:1]:
        if find_spec(module) is None:
            raise WeritasError(f"{path} cannot be written, because {module} is not installed.")
    check_output(path, inputs, force=force)


def check_report_source(path: PathLike, scan: Scan | None, has_dicom_mask: bool = False) -> None:
    """Refuse a DICOM SR that would have no series to refer to."""
    is_dicom = has_dicom_mask or (scan and scan.source and scan.source.series_uid)
    if report_kind(path) == ".dcm" and not is_dicom:
        raise WeritasError(
            f"{path} cannot be written, because a DICOM SR must refer to its source series. "
            "Give the scan's DICOM folder, or write .pdf or .txt."
        )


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
        files = self.scan.source.files if self.scan and self.scan.source else ()
        check_report(path, [*files, *filter(None, [self.segmentation])], force=force)
        if report_kind(path) == ".dcm":
            check_report_source(path, self.scan, self._dicom_mask() is not None)

    def write(self, path: PathLike) -> tuple[str, ...]:
        """Write the report that the extension names, over any file but an input. Gives notes for the user."""
        path, report = Path(path), self.report
        self.check(path, force=True)
        if report_kind(path) == ".pdf":
            from weritas.reporting.pdf import write_pdf

            return write_pdf(report, self.labels, self.scan, path)
        if report_kind(path) == ".dcm":
            from weritas.formats.dicom.sr import write_sr

            comments = [words.one_line(sentence) for sentence in words.closing_sentences(report)]
            write_sr(
                report.measurements, report.psa, comments, self.labels, self.scan, self._dicom_mask(), path
            )
        else:
            with atomic_path(path) as temporary:
                temporary.write_text(self.text, "utf-8")
        return ()

    def _dicom_mask(self) -> Path | None:
        from weritas.formats.masks import dicom_mask_file

        return dicom_mask_file(self.segmentation) if self.segmentation else None

    def _repr_html_(self) -> str:
        from weritas.reporting.notebook import report_html

        return report_html(self.report, self.labels, self.scan)
