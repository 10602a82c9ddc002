"""Opening a DICOM SEG or RTSTRUCT, and making sure that it belongs to the scan."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset

from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.formats.dicom.files import SEGMENTATIONS, STRUCTURE_SET, read_file, reading
from weritas.formats.dicom.items import recorded_grid, recorded_structures
from weritas.formats.dicom.rtstruct_reader import read_structure_set
from weritas.formats.dicom.seg_reader import read_segmentation
from weritas.formats.names import files_under, is_dicom
from weritas.formats.segments import MaskFile, MaskOnGrid, Segment, short_name
from weritas.geometry.grid import Grid


def read_dicom_mask(path: Path, target: Grid | None) -> MaskFile:
    """A file, or the only such file in a folder. It is refused if `target` has another frame of reference."""
    path = mask_file_in(path)
    header = read_file(path)
    with reading(path):
        read = read_structure_set if header.SOPClassUID == STRUCTURE_SET else read_segmentation
        frame_of_reference = _frame_of_reference(path, header, target.frame_of_reference if target else "")
        recorded = recorded_grid(header)
        segments, grid = read(path, header, target or recorded)
        if written := recorded_structures(header, [segment.structure.name for segment in segments]):
            segments = _as_written(segments, written)
        grid = replace(recorded or grid, frame_of_reference=frame_of_reference)
        return MaskFile(segments, grid, patient_id=str(header.get("PatientID") or ""))


def mask_file_in(path: Path) -> Path:
    """The file itself, or the only SEG or RTSTRUCT in a folder."""
    if path.is_dir():
        files = [file for file in files_under(path) if _is_mask(file)]
        if len(files) != 1:
            raise WeritasError(f"{path} holds {len(files)} DICOM SEG or RTSTRUCT files, and one is needed.")
        path = files[0]
    if not _is_mask(path):
        raise WeritasError(f"{path} is not a mask: a label image, .seg.nrrd, DICOM SEG or RTSTRUCT.")
    return path


def _is_mask(path: Path) -> bool:
    with reading(path):
        return is_dicom(path) and read_file(path).get("SOPClassUID") in (*SEGMENTATIONS, STRUCTURE_SET)


def _frame_of_reference(path: Path, header: Dataset, wanted: str) -> str:
    """Its UID, or nothing. An RTSTRUCT gives one for each region."""
    regions = header.get("StructureSetROISequence", ())
    stated = {str(own) for region in regions if (own := region.get("ReferencedFrameOfReferenceUID"))}
    stated = stated or {str(header.get("FrameOfReferenceUID") or "")} - {""}
    if wanted and stated - {wanted}:
        raise WeritasError(
            f"The mask {path} was drawn on another exam, perhaps of another patient: "
            "its DICOM frame of reference is not the scan's."
        )
    return min(stated, default="")


def _as_written(segments: list[Segment], structures: tuple[Structure, ...]) -> list[Segment]:
    """The file lists the structures in order, but a SEG leaves the empty ones out."""
    left, restored = list(segments), []
    for structure in structures:
        if left and left[0].structure.name == short_name(structure.name):
            restored.append(replace(left.pop(0), structure=structure))
        else:
            restored.append(Segment(structure, lambda grid: MaskOnGrid(np.zeros(grid.shape, bool))))
    return restored
