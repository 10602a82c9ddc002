"""Building a DICOM RT structure set."""

import numpy as np
from pydicom import Dataset
from skimage.measure import find_contours

from weritas import __version__
from weritas.arrays import Bools
from weritas.core.labels import Labels
from weritas.formats.dicom.files import STRUCTURE_SET, Frame
from weritas.formats.dicom.items import (
    ALGORITHM_NAME,
    coded,
    fill_in,
    frame_reference,
    item,
    label,
    new_series,
)
from weritas.geometry.grid import Grid, swap_ras_lps

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


def structure_set(labels: Labels, frames: list[Frame], algorithm_type: str) -> Dataset:
    """`frames` are the source's, in `k` order."""
    source = frames[0].header
    series = item(
        SeriesInstanceUID=source.SeriesInstanceUID, ContourImageSequence=list(map(frame_reference, frames))
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=source.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    # Implicit VR has no 64 kB limit on a contour, and is what planning systems expect.
    result = new_series(source, STRUCTURE_SET, "RTSTRUCT", implicit=True)
    fill_in(
        result,
        OperatorsName="",
        StructureSetLabel=ALGORITHM_NAME,
        StructureSetDate=result.SeriesDate,
        StructureSetTime=result.SeriesTime,
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=source.FrameOfReferenceUID, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
        ApprovalStatus="UNAPPROVED",
    )
    for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
        terms = structure.terminology(index)
        result.StructureSetROISequence.append(
            item(
                ROINumber=index + 1,
                ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                ROIName=label(structure.name),
                ROIGenerationAlgorithm=algorithm_type,
                ROIGenerationDescription=f"{ALGORITHM_NAME} {__version__}",
            )
        )
        roi = item(ReferencedROINumber=index + 1, ROIDisplayColor=list(terms.colour))
        if mask.any():
            roi.ContourSequence = _contours(mask, labels.grid, frames)
        result.ROIContourSequence.append(roi)
        result.RTROIObservationsSequence.append(
            item(
                ObservationNumber=index + 1,
                ReferencedROINumber=index + 1,
                SegmentedPropertyCategoryCodeSequence=coded(terms.category),
                RTROIIdentificationCodeSequence=coded(terms.type),
                RTROIInterpretedType="ORGAN",
                ROIInterpreter="",
            )
        )
    return result


def _contours(mask: Bools, grid: Grid, frames: list[Frame]) -> list[Dataset]:
    """Lines halfway between the voxels inside and outside, so that filling them gives the mask back."""
    items = []
    for k in np.flatnonzero(mask.any(axis=(1, 2))):
        for line in find_contours(np.pad(mask[k], 1), 0.5):
            corners = line[:-1] - 1
            points = swap_ras_lps(grid.to_ras(np.insert(corners, 0, k, axis=1)))
            items.append(
                item(
                    ContourImageSequence=[frame_reference(frames[k])],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=[f"{value:.4f}" for value in points.ravel()],
                )
            )
    return items
