"""Building a binary DICOM SEG with highdicom."""

from collections.abc import Iterable
from typing import Any

import highdicom
import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from weritas import __version__
from weritas.arrays import Array
from weritas.core.labels import Labels
from weritas.formats.dicom.files import Frame
from weritas.formats.dicom.items import (
    ALGORITHM_NAME,
    REQUIRED_OF_A_SOURCE,
    coded_type,
    file_reference,
    frame_reference,
    item,
    new_series,
    record_labels,
)
from weritas.formats.segments import short_name
from weritas.geometry.grid import Grid

_ALGORITHM_FAMILY = Code("123110", "DCM", "Artificial Intelligence")
_LOSSY = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")


class _SegmentationOnNumpy2(highdicom.seg.Segmentation):
    """For highdicom 0.22, the last that runs in Slicer 5.10. Its method uses a name that numpy 2 lacks."""

    @staticmethod
    def _get_segment_pixel_array(pixel_array: Array, segment_number: int, *_: Any, **__: Any) -> Array:
        return pixel_array[:, :, segment_number - 1]


def segmentation(labels: Labels, frames: list[Frame], algorithm_type: str) -> Dataset:
    """`frames` are the source's, in `k` order."""
    # Slicer shifts the names after an empty segment. But a file needs one segment, and one frame.
    filled = np.asarray(labels.masks.any(axis=(2, 3)))
    filled[0, 0] |= not filled.any()
    kept, slices = np.flatnonzero(filled.any(axis=1)).tolist(), np.flatnonzero(filled.any(axis=0)).tolist()
    source = frames[0].header
    series = new_series(source)
    build = _SegmentationOnNumpy2 if highdicom.__version__.startswith("0.22.") else highdicom.seg.Segmentation
    result = build(
        source_images=[_plain_slice(frames, k, labels.grid) for k in slices],
        pixel_array=np.moveaxis(labels.masks[np.ix_(kept, slices)].view(np.uint8), 0, -1),
        segmentation_type="BINARY",
        segment_descriptions=[_segment(labels, index, n, algorithm_type) for n, index in enumerate(kept, 1)],
        series_instance_uid=series.SeriesInstanceUID,
        series_number=1,
        sop_instance_uid=series.SOPInstanceUID,
        instance_number=1,
        manufacturer=ALGORITHM_NAME,
        manufacturer_model_name=ALGORITHM_NAME,
        software_versions=__version__,
        device_serial_number="0",
        content_label="WERITAS",
        omit_empty_frames=bool(labels.masks.any()),
    )
    result.update(series)
    result.update(item(**{keyword: source.get(keyword) for keyword in _LOSSY if source.get(keyword)}))
    _refer_to(frames, result)
    record_labels(result, labels, [labels.structures[index] for index in kept])
    return result


def _plain_slice(frames: list[Frame], k: int, grid: Grid) -> Dataset:
    """A stand-in for slice `k`, with only its geometry, and `k` at the end of its UID.

    highdicom refuses much that scanners and anonymisers write: absent attributes, odd dates, orientations
    that differ in the last digit, and one phase out of a multi-frame file.
    """
    thickness, *spacing = _decimals(grid.spacing)
    return item(
        **dict.fromkeys(REQUIRED_OF_A_SOURCE),
        **dict.fromkeys(("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"), "2.25.0"),
        SOPClassUID=uid.MRImageStorage,
        SOPInstanceUID=f"2.25.{k}",
        Rows=grid.shape[1],
        Columns=grid.shape[2],
        ImagePositionPatient=_decimals(np.asarray(frames[k].position)),
        ImageOrientationPatient=_decimals(frames[0].axes.ravel()),
        PixelSpacing=spacing,
        SliceThickness=thickness,
        SpacingBetweenSlices=thickness,
    )


def _refer_to(frames: list[Frame], result: Dataset) -> None:
    """Put the real source in the place of its stand-ins."""
    groups = result.PerFrameFunctionalGroupsSequence
    images = [own.DerivationImageSequence[0].SourceImageSequence[0] for own in groups]
    # Segments share these items, so all are read before any is changed.
    slices = [int(image.ReferencedSOPInstanceUID.rpartition(".")[2]) for image in images]
    for image, k in zip(images, slices, strict=True):
        image.update(frame_reference(frames[k]))
    files = [file_reference(header) for header in {frame.path: frame.header for frame in frames}.values()]
    result.SourceImageSequence = files
    result.ReferencedSeriesSequence = [
        item(SeriesInstanceUID=frames[0].header.SeriesInstanceUID, ReferencedInstanceSequence=files)
    ]


def _decimals(values: Iterable[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 9)) for value in values]


def _segment(labels: Labels, index: int, number: int, algorithm_type: str) -> Any:
    structure = labels.structures[index]
    terms = structure.terminology(index)
    described = highdicom.seg.SegmentDescription(
        number,
        short_name(structure.name),
        Code(terms.category.value, "SCT", terms.category.meaning),
        highdicom.sr.CodedConcept.from_dataset(coded_type(terms)[0]),
        algorithm_type,
        highdicom.AlgorithmIdentificationSequence(ALGORITHM_NAME, _ALGORITHM_FAMILY, __version__),
    )
    lab = [np.asarray(band).item() for band in Image.new("RGB", (1, 1), terms.colour).convert("LAB").split()]
    described.RecommendedDisplayCIELabValue = [value * 0x101 for value in lab]
    return described
