"""Writing DICOM SEG and RTSTRUCT that refer to the scan's own series."""

from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from weritas import __version__
from weritas.arrays import Bools
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.dicom_files import STRUCTURE_SET, Frame
from weritas.formats.dicom_scans import source_frames
from weritas.formats.stored import without_warnings
from weritas.formats.terminology import Code, terminology
from weritas.geometry.grid import Grid, swap_ras_lps
from weritas.scan import Labels, Scan

_NAME = "Weritas"
_DESCRIPTION = "Weritas outline, research use only"
_SERIES_OFFSET = 1000
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"
# A result must hold these, if only as empty. Anonymisers often remove them.
_PATIENT_AND_STUDY = (
    "PatientName",
    "PatientID",
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
)


def write_dicom(labels: Labels, scan: Scan, path: Path, format: str, edited: bool) -> None:
    """Write `labels`, which lie on `scan`, as "dicom-seg" or "rtstruct"."""
    frames = source_frames(scan)
    for header in (frame.header for frame in frames):
        for keyword in _PATIENT_AND_STUDY:
            if keyword not in header:
                setattr(header, keyword, "")
    algorithm = "SEMIAUTOMATIC" if edited else "AUTOMATIC"
    try:
        with without_warnings():
            build = _segmentation if format == "dicom-seg" else _structure_set
            result = build(labels, frames, algorithm)
            with atomic_path(path) as temporary:
                result.save_as(temporary)
    except ImportError as error:
        raise WeritasError(f"{path} was not written, because {error.name} is not installed.") from error
    except (AttributeError, ValueError) as error:
        raise WeritasError(f"{path} was not written: its source series does not allow it. {error}") from error


def _label(name: str) -> str:
    """A name as DICOM can hold it: one line of at most 64 bytes, where a backslash would part two values."""
    return " ".join(name.replace("\\", "/").split()).encode()[:64].decode(errors="ignore")


def _series_number(source: Dataset) -> int:
    return (int(source.get("SeriesNumber") or 0) + _SERIES_OFFSET) % 2**31


def _segmentation(labels: Labels, frames: list[Frame], algorithm: str) -> Dataset:
    import highdicom as hd
    from pydicom.sr.coding import Code as Concept

    def concept(code: Code) -> Concept:
        return Concept(code.value, "SCT", code.meaning)

    family = Concept("123110", "DCM", "Artificial Intelligence")
    descriptions = []
    for index, structure in enumerate(labels.structures):
        coded = terminology(structure.name, index)
        description = hd.seg.SegmentDescription(
            segment_number=index + 1,
            segment_label=_label(structure.name),
            segmented_property_category=concept(coded.category),
            segmented_property_type=concept(coded.type),
            algorithm_type=algorithm,
            algorithm_identification=hd.AlgorithmIdentificationSequence(_NAME, family, __version__),
        )
        if hasattr(hd.color.CIELabColor, "from_rgb"):  # not in the versions that suit pydicom 2
            description.RecommendedDisplayCIELabValue = list(
                hd.color.CIELabColor.from_rgb(*coded.colour).value
            )
        if coded.side:
            description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [
                _coded(coded.side)
            ]
        descriptions.append(description)

    sources = list({frame.path: frame.header for frame in frames}.values())
    multi_frame = "PerFrameFunctionalGroupsSequence" in sources[0]
    if multi_frame and len(sources) > 1:
        raise ValueError("A volume that is spread over several multi-frame files can be written as RTSTRUCT.")
    if multi_frame:
        _keep_frames(sources[0], frames)
    for source in sources:
        source.decode()
    result = hd.seg.Segmentation(
        source_images=sources,
        pixel_array=np.moveaxis(labels.masks, 0, -1),
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        series_instance_uid=uid.generate_uid(None),
        series_number=_series_number(sources[0]),
        sop_instance_uid=uid.generate_uid(None),
        instance_number=1,
        manufacturer=_NAME,
        manufacturer_model_name=_NAME,
        software_versions=__version__,
        device_serial_number="0",
        series_description=_DESCRIPTION,
        content_label="WERITAS",
    )
    result.SpecificCharacterSet = "ISO_IR 192"
    if multi_frame:
        derivations = (group.DerivationImageSequence[0] for group in result.PerFrameFunctionalGroupsSequence)
        # Segments share the item of a slice, which must be renumbered only once.
        for image in {
            id(image): image for item in derivations for image in item.SourceImageSequence
        }.values():
            image.ReferencedFrameNumber = frames[int(image.ReferencedFrameNumber) - 1].index + 1
    return result


def _keep_frames(header: Dataset, frames: list[Frame]) -> None:
    """Make a multi-frame header one that highdicom takes: of one volume, with its geometry stated once."""
    groups = [header.PerFrameFunctionalGroupsSequence[frame.index] for frame in frames]
    header.PerFrameFunctionalGroupsSequence, header.NumberOfFrames = groups, len(groups)
    header.SharedFunctionalGroupsSequence = header.get("SharedFunctionalGroupsSequence") or [Dataset()]
    for keyword in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
        if keyword in groups[0]:
            header.SharedFunctionalGroupsSequence[0].add(groups[0][keyword])


def _item(**attributes: object) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _coded(code: Code) -> Dataset:
    return _item(CodeValue=code.value, CodingSchemeDesignator="SCT", CodeMeaning=code.meaning)


def _reference(frame: Frame) -> Dataset:
    header = frame.header
    item = _item(ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID)
    if "PerFrameFunctionalGroupsSequence" in header:
        item.ReferencedFrameNumber = frame.index + 1
    return item


def _structure_set(labels: Labels, frames: list[Frame], algorithm: str) -> Dataset:
    source, now = frames[0].header, datetime.now()
    series = _item(
        SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=list(map(_reference, frames))
    )
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    result = _item(
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: str(source.get(keyword) or "") for keyword in _PATIENT_AND_STUDY},
        SOPClassUID=STRUCTURE_SET,
        SOPInstanceUID=uid.generate_uid(None),
        StudyInstanceUID=source.StudyInstanceUID,
        FrameOfReferenceUID=source.FrameOfReferenceUID,
        Modality="RTSTRUCT",
        SeriesInstanceUID=uid.generate_uid(None),
        SeriesNumber=_series_number(source),
        SeriesDescription=_DESCRIPTION,
        InstanceNumber=1,
        OperatorsName="",
        Manufacturer=_NAME,
        ManufacturerModelName=_NAME,
        SoftwareVersions=__version__,
        StructureSetLabel=_NAME,
        StructureSetDate=f"{now:%Y%m%d}",
        StructureSetTime=f"{now:%H%M%S}",
        ReferencedFrameOfReferenceSequence=[
            _item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
        ApprovalStatus="UNAPPROVED",
    )
    for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
        coded = terminology(structure.name, index)
        result.StructureSetROISequence.append(
            _item(
                ROINumber=index + 1,
                ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                ROIName=_label(structure.name),
                ROIGenerationAlgorithm=algorithm,
                ROIGenerationDescription=f"{_NAME} {__version__}",
            )
        )
        roi = _item(ReferencedROINumber=index + 1, ROIDisplayColor=list(coded.colour))
        if mask.any():
            roi.ContourSequence = _contours(mask, labels.grid, frames)
        result.ROIContourSequence.append(roi)
        result.RTROIObservationsSequence.append(
            _item(
                ObservationNumber=index + 1,
                ReferencedROINumber=index + 1,
                SegmentedPropertyCategoryCodeSequence=[_coded(coded.category)],
                RTROIIdentificationCodeSequence=[_coded(coded.type)],
                RTROIInterpretedType="ORGAN",
                ROIInterpreter="",
            )
        )
    # Implicit VR has no 64 kB limit on a contour, and is what planning systems expect.
    result.file_meta = FileMetaDataset(
        _item(
            FileMetaInformationGroupLength=0,
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=result.SOPClassUID,
            MediaStorageSOPInstanceUID=result.SOPInstanceUID,
            TransferSyntaxUID=uid.ImplicitVRLittleEndian,
            ImplementationClassUID=uid.PYDICOM_IMPLEMENTATION_UID,
        )
    )
    result.preamble = bytes(128)
    result.is_little_endian, result.is_implicit_VR = True, True  # pydicom 2 needs them
    return result


def _contours(mask: Bools, grid: Grid, frames: list[Frame]) -> list[Dataset]:
    """Lines halfway between the voxels inside and outside, so that filling them gives the mask back."""
    from skimage.measure import find_contours

    items = []
    for k in np.flatnonzero(mask.any(axis=(1, 2))):
        for line in find_contours(np.pad(mask[k], 1), 0.5):
            corners = line[:-1] - 1
            points = swap_ras_lps(grid.to_ras(np.insert(corners, 0, k, axis=1)))
            items.append(
                _item(
                    ContourImageSequence=[_reference(frames[k])],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.4f}" for value in points.ravel()],
                )
            )
    return items
