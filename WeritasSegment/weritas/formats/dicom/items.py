"""The parts that DICOM SEG and RTSTRUCT share."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from pydicom import Dataset, uid
from pydicom.sr import coding

from weritas import __version__
from weritas.core.anatomy import ANATOMIES, SIDE_CODES, Code, Terminology
from weritas.core.labels import Labels, Structure
from weritas.formats.dicom.files import Frame
from weritas.formats.legend import legend_of, parse_legend
from weritas.formats.segments import short_name, with_codes
from weritas.geometry.grid import Grid

ALGORITHM_NAME = "Weritas"
_SERIES_OFFSET = 1000
# highdicom reads these from whatever it is to refer to.
REQUIRED_OF_A_SOURCE = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber"),
)
# A result must hold these, if only as empty. Anonymisers often remove them.
_PATIENT_AND_STUDY = (*REQUIRED_OF_A_SOURCE, "ReferringPhysicianName", "PositionReferenceIndicator")
_COPIED_IF_THERE = ("IssuerOfPatientID", "StudyDescription")
# Private attributes, for what DICOM has no place for: labels, nesting, empty structures and the scan's grid.
_PRIVATE_BLOCK = (0x0077, "Weritas")
_LEGEND, _GRID = 1, 2


def item(**attributes: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def coded(code: Code) -> list[Dataset]:
    """A code sequence."""
    return [item(CodeValue=code.value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)]


def coded_type(terms: Terminology) -> list[Dataset]:
    """The code sequence of a structure's type, with its side as a modifier."""
    sequence = coded(terms.type)
    if terms.side:
        sequence[0].SegmentedPropertyTypeModifierCodeSequence = coded(terms.side)
    return sequence


def coded_structure(name: str | None, number: int, types: Sequence[Dataset] | None) -> Structure:
    """From a segment's name, its number, and a sequence as `coded_type` makes it."""
    modifiers = types[0].get("SegmentedPropertyTypeModifierCodeSequence") if types else None
    structure = Structure(str(name or "").strip() or str(number), number)
    return with_codes(structure, _known_code(types), _known_code(modifiers))


def _known_code(sequence: Sequence[Dataset] | None) -> str:
    """The first of ours in it, or nothing. pydicom equates the older SRT codes with SNOMED CT's."""
    stated = [
        coding.Code(str(own.get("CodeValue")), str(own.get("CodingSchemeDesignator")), "")
        for own in sequence or ()
    ]
    known = (*(anatomy.code for anatomy in ANATOMIES.values()), *SIDE_CODES.values())
    return next((code.value for code in known if coding.Code(code.value, code.scheme, "") in stated), "")


def file_reference(header: Dataset) -> Dataset:
    return item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)


def frame_reference(frame: Frame) -> Dataset:
    reference = file_reference(frame.header)
    if "PerFrameFunctionalGroupsSequence" in frame.header:
        reference.ReferencedFrameNumber = frame.index + 1
    return reference


def new_series(source: Dataset) -> Dataset:
    """The attributes of a new series of one file, in the study and frame of reference of `source`."""
    now = datetime.now()
    return item(
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: str(source.get(keyword) or "") for keyword in _PATIENT_AND_STUDY},
        **{keyword: str(source.get(keyword)) for keyword in _COPIED_IF_THERE if source.get(keyword)},
        StudyInstanceUID=source.StudyInstanceUID,
        FrameOfReferenceUID=source.get("FrameOfReferenceUID"),
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=(int(source.get("SeriesNumber") or 0) + _SERIES_OFFSET) % 2**31,
        SeriesDescription="Weritas outline, research use only",
        SeriesDate=f"{now:%Y%m%d}",
        SeriesTime=f"{now:%H%M%S}",
        SOPInstanceUID=uid.generate_uid(None),
        InstanceNumber=1,
        Manufacturer=ALGORITHM_NAME,
        ManufacturerModelName=ALGORITHM_NAME,
        SoftwareVersions=__version__,
    )


def record_labels(file: Dataset, labels: Labels, listed: Sequence[Structure]) -> None:
    """Note the structures and their grid in a file whose segments are those `listed`."""
    legend = legend_of(labels.structures, "\n".join(short_name(own.name) for own in listed).encode())
    grid = np.array([*labels.grid.shape, *labels.grid.ijk_to_ras.ravel()])
    block = file.private_block(*_PRIVATE_BLOCK, create=True)
    block.add_new(_LEGEND, "UT", legend)
    block.add_new(_GRID, "UT", " ".join(map(str, grid.tolist())))


def recorded_structures(file: Dataset, names: Sequence[str]) -> tuple[Structure, ...]:
    """What `record_labels` noted, if the file's segments still have the `names` that they had."""
    return parse_legend(_private_text(file, _LEGEND), "\n".join(names).encode())


def recorded_grid(file: Dataset) -> Grid | None:
    """The grid that `record_labels` noted, if any."""
    numbers = np.array(_private_text(file, _GRID).split(), float)
    if len(numbers) != 19:
        return None
    return Grid((int(numbers[0]), int(numbers[1]), int(numbers[2])), numbers[3:].reshape(4, 4))


def _private_text(file: Dataset, offset: int) -> str:
    try:
        value = file.private_block(*_PRIVATE_BLOCK)[offset].value or ""
    except KeyError:
        return ""
    # With implicit VR, nothing says that it is text.
    return (value.decode("latin-1") if isinstance(value, bytes) else value).strip()
