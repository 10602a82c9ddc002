"""Building a DICOM RT structure set."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from skimage.measure import find_contours

from weritas import __version__
from weritas.arrays import Bools, Floats
from weritas.core.labels import Labels
from weritas.formats.dicom.files import STRUCTURE_SET, Frame
from weritas.formats.dicom.items import (
    ALGORITHM_NAME,
    coded,
    coded_type,
    frame_reference,
    item,
    new_series,
    record_labels,
)
from weritas.formats.segments import short_name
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
    result = new_series(source)
    own = item(
        SOPClassUID=STRUCTURE_SET,
        Modality="RTSTRUCT",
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
    result.update(own)
    for index, (structure, mask) in enumerate(zip(labels.structures, labels.masks, strict=True)):
        terms = structure.terminology(index)
        result.StructureSetROISequence.append(
            item(
                ROINumber=index + 1,
                ReferencedFrameOfReferenceUID=source.FrameOfReferenceUID,
                ROIName=short_name(structure.name),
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
                RTROIIdentificationCodeSequence=coded_type(terms),
                RTROIInterpretedType="ORGAN",
                ROIInterpreter="",
            )
        )
    record_labels(result, labels, labels.structures)
    # Implicit VR has no 64 kB limit on a contour, and is what planning systems expect.
    result.file_meta = FileMetaDataset(
        item(
            FileMetaInformationGroupLength=0,
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=STRUCTURE_SET,
            MediaStorageSOPInstanceUID=result.SOPInstanceUID,
            TransferSyntaxUID=uid.ImplicitVRLittleEndian,
            ImplementationClassUID=uid.PYDICOM_IMPLEMENTATION_UID,
        )
    )
    result.preamble = bytes(128)
    return result


def _contours(mask: Bools, grid: Grid, frames: list[Frame]) -> list[Dataset]:
    """Lines halfway between the voxels inside and outside, so that filling them gives the mask back."""
    items = []
    for k in np.flatnonzero(mask.any(axis=(1, 2))):
        for corners in keyhole_contours(mask[k]):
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


def keyhole_contours(mask: Bools) -> list[Floats]:
    """A closed contour `(n, 2)`, in indices, round each piece of `mask` `[j, i]`.

    Many readers fill every contour, so a hole is not one of its own. A channel of no width leads to it from
    the contour above, as in DICOM PS3.3 C.8.8.6.3.
    """
    padded = np.pad(mask, 1)
    outer, detours = [], {}
    for line in find_contours(padded, 0.5):
        corners = list(map(tuple, line[:-1].tolist()))
        first = corners.index(min(corners))
        row, column = int(corners[first][0]), int(corners[first][1])
        if not padded[row, column]:
            outer.append(corners)
            continue
        top = int(np.flatnonzero(~padded[:row, column])[-1]) + 1
        # It passes beside the voxels' centres, which readers would put on either side of it.
        channel = [(bend, column + 0.25) for bend in sorted({top, row})]
        detours[top - 0.5, column] = [*channel, *corners[first:], *corners[: first + 1], *channel[::-1]]
    contours = []
    for corners in outer:
        path, ahead = [], corners[::-1]
        while ahead:
            path.append(corner := ahead.pop())
            if corner in detours:
                ahead += [corner, *detours.pop(corner)[::-1]]
        contours.append(np.array(path) - 1)
    return contours
