"""Writing measurements as a DICOM structured report (TID 1500) with highdicom."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.coding import Code

from weritas import __version__
from weritas.core import anatomy
from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.dicom.files import SEGMENTATIONS, read_file, reading
from weritas.formats.dicom.items import ALGORITHM_NAME, REQUIRED_OF_A_SOURCE, file_reference, item, new_series
from weritas.formats.dicom.scans import source_frames
from weritas.formats.masks import check_patient, read_labels
from weritas.formats.segments import short_name
from weritas.formats.stored import without_warnings
from weritas.measuring.measurements import Measurements
from weritas.measuring.quantities import PRIVATE_SCHEME, UCUM, Value

_LONGEST_CODE = 16
_DEVICE_UID = "2.25.180367219452093318277104686513490274761"
_SERIES_OFFSET = 1000  # after the outline's own series
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_COMMENT = Code("121106", "DCM", "Comment")
_IDENTIFIERS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")


def write_sr(
    measurements: Sequence[Measurements],
    psa: float | None,
    comments: Sequence[str],
    labels: Labels,
    scan: Scan | None,
    mask_file: Path | None,
    path: Path,
) -> None:
    """Write a group of `measurements` for each structure of `labels`, in the study of `scan` or `mask_file`.

    `mask_file` is a SEG or RTSTRUCT. The report refers to it, to its source series, and to a DICOM `scan`.
    """
    if not measurements:
        raise WeritasError(f"{path} was not written, because there is no structure to report.")
    is_dicom = scan and scan.source and scan.source.series_uid
    images = [frame.header for frame in source_frames(scan)] if scan and is_dicom else []
    masks, outlined, numbers = [], [], {}
    if mask_file:
        masks = [read_file(mask_file)]
        if scan and scan.source:
            check_patient(
                mask_file, str(masks[0].get("PatientID") or ""), scan.source.path, scan.source.patient_id
            )
        with reading(mask_file):
            outlined, numbers = _source_images(masks[0]), _segment_numbers(masks[0], mask_file, labels)
    with without_warnings():
        evidence = _evidence([*images, *outlined, *masks], path)
        groups = [
            _group(
                sizes,
                index,
                psa,
                outlined or images,
                (masks[0], numbers[index]) if index in numbers else None,
            )
            for index, sizes in enumerate(measurements)
        ]
        with atomic_path(path) as temporary:
            _document(groups, comments, evidence, (masks or images)[0]).save_as(temporary)


def _evidence(headers: list[Dataset], path: Path) -> list[Dataset]:
    """A stand-in for each file, with only its UIDs. highdicom refuses much that anonymisers leave."""
    if lacking := [keyword for header in headers for keyword in _IDENTIFIERS if not header.get(keyword)]:
        raise WeritasError(f"{path} was not written, because its source has no {lacking[0]} to refer to.")
    return [
        item(**dict.fromkeys(REQUIRED_OF_A_SOURCE), **{key: header.get(key) for key in _IDENTIFIERS})
        for header in {header.SOPInstanceUID: header for header in headers}.values()
    ]


def _source_images(mask: Dataset) -> list[Dataset]:
    """The UIDs of the images that a SEG or RTSTRUCT was drawn on."""
    listed = [(own, "ReferencedInstanceSequence") for own in mask.get("ReferencedSeriesSequence", ())]
    listed += [
        (series, "ContourImageSequence")
        for frame in mask.get("ReferencedFrameOfReferenceSequence", ())
        for study in frame.get("RTReferencedStudySequence", ())
        for series in study.get("RTReferencedSeriesSequence", ())
    ]
    return [
        item(
            SOPClassUID=image.get("ReferencedSOPClassUID"),
            SOPInstanceUID=image.get("ReferencedSOPInstanceUID"),
            SeriesInstanceUID=series.get("SeriesInstanceUID"),
            StudyInstanceUID=mask.get("StudyInstanceUID"),
        )
        for series, keyword in listed
        for image in series.get(keyword, ())
    ]


def _segment_numbers(header: Dataset, path: Path, labels: Labels) -> dict[int, int]:
    """By each structure's index, the segment of a SEG that has its very voxels. Names alone could mislead."""
    if header.SOPClassUID not in SEGMENTATIONS:
        return {}
    stored, _ = read_labels(path, labels.grid)
    numbers = {}
    for structure, mask in zip(stored.structures, stored.masks, strict=True):
        named = [
            int(segment.SegmentNumber)
            for segment in header.SegmentSequence
            if short_name(str(segment.get("SegmentLabel") or segment.SegmentNumber))
            == short_name(structure.name)
        ]
        for index, own in enumerate(labels.structures):
            wanted = len(named) == 1 and (index not in numbers or own.name == structure.name)
            if wanted and np.array_equal(labels.whole(index), mask):
                numbers[index] = named[0]
    return numbers


def _group(
    sizes: Measurements,
    index: int,
    psa: float | None,
    images: list[Dataset],
    segment: tuple[Dataset, int] | None,
) -> Any:
    """A volumetric group (TID 1411) for a segment of a SEG, or else a plain one (TID 1501)."""
    terms = sizes.structure.terminology(index)
    site = sr.FindingSite(_snomed(terms.type), _snomed(terms.side) if terms.side else None)
    is_anatomical = terms.category == anatomy.ANATOMIES[anatomy.PROSTATE].category
    shared: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(
            uid.generate_uid(None), short_name(sizes.structure.name)
        ),
        "finding_type": _snomed(terms.type),
        "finding_sites": [site] if is_anatomical else None,
        "measurements": [_measurement(value) for value in sizes.shown_values(psa)],
    }
    if segment and images:
        seg, number = segment
        series = sr.SourceSeriesForSegmentation(images[0].SeriesInstanceUID)
        referenced = sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, number, source_series=series)
        return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=referenced, **shared)
    files = {image.SOPInstanceUID: image.SOPClassUID for image in images}
    sources = [sr.SourceImageForMeasurementGroup(kind, instance) for instance, kind in files.items()]
    return sr.MeasurementsAndQualitativeEvaluations(source_images=sources, **shared)


def _measurement(value: Value) -> Any:
    quantity = value.quantity
    return sr.Measurement(
        Code(*quantity.concept or (_private_code(value.key), PRIVATE_SCHEME, quantity.heading)),
        float(value.rounded),
        Code(UCUM[quantity.unit], "UCUM", quantity.unit or "no units"),
        method=Code(*quantity.method) if quantity.method else None,
        derivation=Code(*quantity.derivation) if quantity.derivation else None,
    )


def _private_code(key: str) -> str:
    """A quantity's key, shortened to fit. Many readers, highdicom 0.22 among them, know no long code."""
    return key if len(key) <= _LONGEST_CODE else f"{key[:7]}-{zlib.crc32(key.encode()):08x}"


def _snomed(code: anatomy.Code) -> Code:
    return Code(code.value, "SCT", code.meaning)


def _document(
    groups: list[Any], comments: Sequence[str], evidence: list[Dataset], source: Dataset
) -> Dataset:
    device = sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, f"{ALGORITHM_NAME} {__version__}")
    context = sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device))
    content = sr.MeasurementReport(context, _PROCEDURE, groups)[0]
    evaluations = sr.ContainerContentItem(_EVALUATIONS, relationship_type="CONTAINS")
    evaluations.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(_COMMENT, text, "CONTAINS") for text in comments]
    )
    content.ContentSequence.append(evaluations)

    series = new_series(source)
    del series.FrameOfReferenceUID, series.PositionReferenceIndicator
    series.SeriesNumber = (series.SeriesNumber + _SERIES_OFFSET) % 2**31
    series.SeriesDescription = "Weritas measurements, research use only"
    document = sr.EnhancedSR(
        evidence, content, series.SeriesInstanceUID, 1, series.SOPInstanceUID, 1, is_complete=True
    )
    document.update(series)
    # highdicom files whatever the content does not point to as other evidence. All of this was measured.
    document.pop("PertinentOtherEvidenceSequence", None)
    document.CurrentRequestedProcedureEvidenceSequence = _by_study_and_series(evidence)
    document.CodingSchemeIdentificationSequence = [
        item(CodingSchemeDesignator=PRIVATE_SCHEME, CodingSchemeName="Weritas measurements")
    ]
    return document


def _by_study_and_series(files: list[Dataset]) -> list[Dataset]:
    studies: dict[str, dict[str, list[Dataset]]] = {}
    for file in files:
        studies.setdefault(file.StudyInstanceUID, {}).setdefault(file.SeriesInstanceUID, []).append(
            file_reference(file)
        )
    return [
        item(
            StudyInstanceUID=study,
            ReferencedSeriesSequence=[
                item(SeriesInstanceUID=own, ReferencedSOPSequence=series[own]) for own in series
            ],
        )
        for study, series in studies.items()
    ]
