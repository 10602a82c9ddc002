"""The parts that DICOM SEG and RTSTRUCT share."""

from datetime import datetime

from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from weritas import __version__
from weritas.core.anatomy import Code
from weritas.formats.dicom.files import Frame

ALGORITHM_NAME = "Weritas"
_SERIES_OFFSET = 1000
# A result must hold these, if only as empty. Anonymisers often remove them.
_PATIENT_AND_STUDY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator"),
)
_COPIED_IF_THERE = ("IssuerOfPatientID", "StudyDescription")


def item(**attributes: object) -> Dataset:
    dataset = Dataset()
    fill_in(dataset, **attributes)
    return dataset


def fill_in(dataset: Dataset, **attributes: object) -> None:
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)


def coded(code: Code, scheme: str = "SCT") -> list[Dataset]:
    """A code sequence."""
    return [item(CodeValue=code.value, CodingSchemeDesignator=scheme, CodeMeaning=code.meaning)]


def label(name: str) -> str:
    """A name as DICOM can hold it: one line of at most 64 bytes, where a backslash would part two values."""
    return " ".join(name.replace("\\", "/").split()).encode()[:64].decode(errors="ignore")


def file_reference(header: Dataset) -> Dataset:
    return item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)


def frame_reference(frame: Frame) -> Dataset:
    reference = file_reference(frame.header)
    if "PerFrameFunctionalGroupsSequence" in frame.header:
        reference.ReferencedFrameNumber = frame.index + 1
    return reference


def new_series(source: Dataset, sop_class: str, modality: str, *, implicit: bool) -> Dataset:
    """The one file of a new series, in the study and frame of reference of `source`."""
    now = datetime.now()
    result = item(
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: str(source.get(keyword) or "") for keyword in _PATIENT_AND_STUDY},
        **{keyword: str(source.get(keyword)) for keyword in _COPIED_IF_THERE if source.get(keyword)},
        StudyInstanceUID=source.StudyInstanceUID,
        FrameOfReferenceUID=source.FrameOfReferenceUID,
        Modality=modality,
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=(int(source.get("SeriesNumber") or 0) + _SERIES_OFFSET) % 2**31,
        SeriesDescription="Weritas outline, research use only",
        SeriesDate=f"{now:%Y%m%d}",
        SeriesTime=f"{now:%H%M%S}",
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(None),
        InstanceNumber=1,
        Manufacturer=ALGORITHM_NAME,
        ManufacturerModelName=ALGORITHM_NAME,
        SoftwareVersions=__version__,
    )
    result.file_meta = FileMetaDataset(
        item(
            FileMetaInformationGroupLength=0,
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=sop_class,
            MediaStorageSOPInstanceUID=result.SOPInstanceUID,
            TransferSyntaxUID=uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian,
            ImplementationClassUID=uid.PYDICOM_IMPLEMENTATION_UID,
        )
    )
    result.preamble = bytes(128)
    result.is_little_endian, result.is_implicit_VR = True, implicit  # pydicom 2 needs them
    return result
