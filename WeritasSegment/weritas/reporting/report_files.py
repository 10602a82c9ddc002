"""The kinds of report file, and checking beforehand that one can be written."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.names import PathLike
from weritas.formats.results import check_output

# Each kind of report's extension, and the modules that it needs beyond those that every Slicer ships.
LIBRARIES = {".txt": (), ".pdf": ("matplotlib", "noto_cjk_sans_jp_regular"), ".dcm": ("highdicom",)}


def report_kind(path: PathLike) -> str:
    """The key of `LIBRARIES` that a name's extension asks for. The extension alone will do."""
    kind = "." + Path(path).name.lower().rpartition(".")[2]
    if kind not in LIBRARIES:
        raise WeritasError(f"{path} names no kind of report. End it with .txt, .pdf, or .dcm for DICOM SR.")
    return kind


def report_name(case: str, kind: str) -> str:
    """For one of several cases. An SR must be told from the SEG beside it."""
    return case + (".sr.dcm" if kind == ".dcm" else kind)


def check_report(path: PathLike, inputs: Iterable[PathLike] = (), *, force: bool = False) -> None:
    """Refuse, before any work, a report that could not or must not be written."""
    kind = report_kind(path)
    if not Path(path).suffix:
        raise WeritasError(f"The report of one scan needs a file's name, such as report{kind}.")
    # Without the font for Chinese, Japanese and Korean, the computer's own may do.
    for module in LIBRARIES[kind][:1]:
        if find_spec(module) is None:
            raise WeritasError(f"{path} cannot be written, because {module} is not installed.")
    check_output(path, inputs, force=force)


def check_report_on(
    scan: Scan | None, path: PathLike, dicom_mask: Path | None = None, *, force: bool = False
) -> None:
    """The same once the scan is read. A DICOM SR needs it, or else its mask, to be DICOM."""
    source = scan and scan.source
    check_report(path, [*(source.files if source else ()), *filter(None, [dicom_mask])], force=force)
    if report_kind(path) == ".dcm" and not (dicom_mask or (source and source.series_uid)):
        raise WeritasError(
            f"{path} cannot be written, because a DICOM SR must refer to its source series. "
            "Give the scan's DICOM folder, or write .pdf or .txt."
        )
