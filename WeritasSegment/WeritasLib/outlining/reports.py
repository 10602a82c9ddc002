"""An outline's report as a file, or filed with its SEG in Slicer's DICOM database."""

import zlib
from collections.abc import Generator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ctk
import pydicom
import slicer
from slicer.i18n import tr as _
from weritas.core import Labels, Scan
from weritas.errors import WeritasError
from weritas.formats import write_labels
from weritas.reporting import LIBRARIES, CaseReport, ReportedCase, report_kind, report_text

from WeritasLib.libraries import require
from WeritasLib.outlining.export import on_dicom_series, on_volume, why_not_saved
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.stepper import Work, in_thread
from WeritasLib.volumes import affine_to_world, is_resized

_FILED = "Weritas.Filed"


def prepare_report(outline: SceneOutline, kind: str) -> None:
    """Do and refuse all that does not depend on the file's name. `kind` is its extension."""
    if kind == ".dcm" and (reason := _why_no_sr(outline)):
        raise WeritasError(reason)
    require(_("The report"), *LIBRARIES[kind])


def saving_report(outline: SceneOutline, path: Path) -> Generator[None, None, tuple[str, ...]]:
    """Write the report that the extension names, of the outline as it is now. Gives any notes."""
    prepare_report(outline, kind := report_kind(path))
    outline.catch_up()
    report, resizing = outline.report, affine_to_world(outline.volume) if is_resized(outline.volume) else None
    labels, scan = yield from (on_dicom_series(outline) if kind == ".dcm" else on_volume(outline))
    if resizing is not None:  # The calipers are where they are displayed.
        grid = replace(scan.grid, ijk_to_ras=resizing @ scan.grid.ijk_to_ras)
        labels, scan = replace(labels, grid=grid), replace(scan, grid=grid)
    return (yield from in_thread(partial(ReportedCase(report, labels, scan).write, path)))


def why_not_filed(outline: SceneOutline) -> str | None:
    """Why `file_in_database` would refuse; None if nothing is known against it."""
    database = getattr(slicer, "dicomDatabase", None)
    if database is None or not database.isOpen:
        return _("Slicer has no DICOM database open. Choose one in the DICOM module.")
    return _why_no_sr(outline)


def filing_in_database(outline: SceneOutline) -> Work:
    """Add the outline as a SEG, and its report as an SR, to the scan's study. Nothing is sent anywhere."""
    if reason := why_not_filed(outline):
        raise WeritasError(reason)
    prepare_report(outline, ".dcm")
    outline.catch_up()
    database, node, report = slicer.dicomDatabase, outline.segmentation, outline.report
    content = str(zlib.crc32(" ".join([report_text(report), *outline.packed_masks().values()]).encode()))
    earlier, *instances = (node.GetAttribute(_FILED) or "none").split()
    if earlier == content and all(map(_is_in_database, instances)):
        raise WeritasError(_("This outline and its report are in the DICOM database already."))
    labels, scan = yield from on_dicom_series(outline)
    with TemporaryDirectory(dir=slicer.app.temporaryPath) as folder:
        instances = yield from in_thread(partial(_write_pair, report, labels, scan, Path(folder)))
        indexer = ctk.ctkDICOMIndexer()
        indexer.addDirectory(database, folder, True)  # True copies the files into the database's own folder.
        indexer.waitForImportFinished()
    if not all(map(_is_in_database, instances)):  # The indexer only logs its failures.
        text = _("The DICOM database did not take the files. Check that {folder} can be written to.")
        raise WeritasError(text.format(folder=database.databaseDirectory))
    node.SetAttribute(_FILED, " ".join([content, *instances]))


def _write_pair(report: CaseReport, labels: Labels, scan: Scan, folder: Path) -> list[str]:
    """Write a SEG, and an SR that refers to it. Gives their instance UIDs."""
    seg, sr = folder / "outline.seg.dcm", folder / "report.dcm"
    write_labels(labels, scan, seg, format="dicom-seg", edited=report.edited)
    ReportedCase(report, labels, scan, seg).write(sr)
    return [pydicom.dcmread(file, stop_before_pixels=True).SOPInstanceUID for file in (seg, sr)]


def _is_in_database(instance: str) -> bool:
    return Path(slicer.dicomDatabase.fileForInstance(instance)).is_file()


def _why_no_sr(outline: SceneOutline) -> str | None:
    if is_resized(outline.volume):
        return _(
            "The scan's transform changes its sizes, so these numbers are not those of its DICOM series."
        )
    return why_not_saved(outline, "dicom-seg")
