"""Writing DICOM SEG and RTSTRUCT that refer to the scan's own series."""

from pathlib import Path

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.dicom.scans import source_frames
from weritas.formats.stored import without_warnings

_NEEDED = ("StudyInstanceUID", "FrameOfReferenceUID", "SOPClassUID", "SOPInstanceUID")


def write_dicom(labels: Labels, scan: Scan, path: Path, format: str, algorithm_type: str) -> None:
    """Write `labels`, which lie on `scan`, as "dicom-seg" or "rtstruct"."""
    if not labels.structures:
        raise WeritasError(f"{path} was not written, because there is no structure to write.")
    try:
        if format == "dicom-seg":
            from weritas.formats.dicom.seg import segmentation as build
        else:
            from weritas.formats.dicom.rtstruct import structure_set as build
    except ImportError as error:
        raise WeritasError(f"{path} was not written, because {error.name} is not installed.") from error
    frames = source_frames(scan)
    with without_warnings():
        lacking = [keyword for frame in frames for keyword in _NEEDED if not frame.header.get(keyword)]
        lacking += ["ImagePositionPatient"] if frames[0].position is None else []
        if lacking:
            raise WeritasError(f"{path} was not written: {frames[0].path} has no {lacking[0]} to refer to.")
        with atomic_path(path) as temporary:
            build(labels, frames, algorithm_type).save_as(temporary)
