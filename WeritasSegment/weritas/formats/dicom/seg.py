"""Building a binary DICOM SEG.

It is made with pydicom, since no version of highdicom runs on both the numpy and the pydicom of Slicer 5.10.
"""

from collections.abc import Iterable

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.tag import Tag
from pydicom.valuerep import format_number_as_ds

from weritas import __version__
from weritas.core.anatomy import Code, Terminology, parse_name
from weritas.core.labels import Labels
from weritas.formats.dicom.files import SEGMENTATIONS, Frame
from weritas.formats.dicom.items import (
    ALGORITHM_NAME,
    coded,
    file_reference,
    fill_in,
    frame_reference,
    item,
    label,
    new_series,
)

_DIMENSIONS = (
    ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
    ("ImagePositionPatient", "PlanePositionSequence"),
)
_SEGMENTATION = Code("113076", "Segmentation")
_SOURCE_IMAGE = Code("121322", "Source image for image processing operation")
_ALGORITHM_FAMILY = Code("123110", "Artificial Intelligence")
_LOSSY = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")


def segmentation(labels: Labels, frames: list[Frame], algorithm_type: str) -> Dataset:
    """`frames` are the source's, in `k` order. An empty slice of a segment is left out."""
    source, organisation = frames[0].header, uid.generate_uid(None)
    filled = np.asarray(labels.masks.any(axis=(2, 3)))
    filled[0, 0] |= not filled.any()  # There must be a frame.
    rows, columns = labels.grid.shape[1:]
    thickness, *spacing = _decimals(labels.grid.spacing)
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=_decimals(frames[0].axes.ravel()))],
        PixelMeasuresSequence=[
            item(PixelSpacing=spacing, SliceThickness=thickness, SpacingBetweenSlices=thickness)
        ],
    )
    files = [file_reference(header) for header in {f.path: f.header for f in frames}.values()]
    result = new_series(source, SEGMENTATIONS[0], "SEG", implicit=False)
    fill_in(
        result,
        **{"LossyImageCompression": "00"} | {key: source.get(key) for key in _LOSSY if source.get(key)},
        ImageType=["DERIVED", "PRIMARY"],
        DeviceSerialNumber="0",
        ContentDate=result.SeriesDate,
        ContentTime=result.SeriesTime,
        ContentLabel="WERITAS",
        ContentDescription="",
        ContentCreatorName="",
        SegmentationType="BINARY",
        SegmentsOverlap="YES" if labels.masks.sum(axis=0, dtype=np.uint8).max() > 1 else "NO",
        SegmentSequence=[
            _segment(s.name, index, algorithm_type) for index, s in enumerate(labels.structures)
        ],
        ReferencedSeriesSequence=[
            item(SeriesInstanceUID=source.SeriesInstanceUID, ReferencedInstanceSequence=files)
        ],
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=organisation)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=organisation,
                DimensionIndexPointer=Tag(key),
                FunctionalGroupPointer=Tag(group),
            )
            for key, group in _DIMENSIONS
        ],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            _frame_groups(frames[k], int(index) + 1, int(filled[:, : k + 1].any(axis=0).sum()))
            for index, k in np.argwhere(filled)
        ],
        NumberOfFrames=int(filled.sum()),
        Rows=rows,
        Columns=columns,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
    )
    bits = np.packbits(labels.masks[filled], bitorder="little").tobytes()
    result.add_new("PixelData", "OB", bits + bytes(len(bits) % 2))
    return result


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 9)) for value in values]


def _segment(name: str, index: int, algorithm_type: str) -> Dataset:
    terms = Terminology.of(*parse_name(name), index)
    kind = coded(terms.type)
    if terms.side:
        kind[0].SegmentedPropertyTypeModifierCodeSequence = coded(terms.side)
    lab = [np.asarray(band).item() for band in Image.new("RGB", (1, 1), terms.colour).convert("LAB").split()]
    algorithm = item(
        AlgorithmFamilyCodeSequence=coded(_ALGORITHM_FAMILY, "DCM"),
        AlgorithmName=ALGORITHM_NAME,
        AlgorithmVersion=__version__,
    )
    return item(
        SegmentNumber=index + 1,
        SegmentLabel=label(name),
        SegmentAlgorithmType=algorithm_type,
        SegmentAlgorithmName=ALGORITHM_NAME,
        SegmentationAlgorithmIdentificationSequence=[algorithm],
        SegmentedPropertyCategoryCodeSequence=coded(terms.category),
        SegmentedPropertyTypeCodeSequence=kind,
        RecommendedDisplayCIELabValue=[value * 0x101 for value in lab],
    )


def _frame_groups(frame: Frame, segment_number: int, position_number: int) -> Dataset:
    assert frame.position is not None
    image = frame_reference(frame)
    fill_in(
        image, PurposeOfReferenceCodeSequence=coded(_SOURCE_IMAGE, "DCM"), SpatialLocationsPreserved="YES"
    )
    derivation = item(DerivationCodeSequence=coded(_SEGMENTATION, "DCM"), SourceImageSequence=[image])
    return item(
        DerivationImageSequence=[derivation],
        FrameContentSequence=[item(DimensionIndexValues=[segment_number, position_number])],
        PlanePositionSequence=[item(ImagePositionPatient=_decimals(frame.position))],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment_number)],
    )
