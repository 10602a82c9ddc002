"""One DICOM file: its header, where its frames lie, and their pixels."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from weritas.arrays import Array, Floats
from weritas.core.sequences import SeriesFacts
from weritas.errors import WeritasError
from weritas.formats.dicom.archives import open_file
from weritas.formats.limits import check_size
from weritas.formats.stored import grey, without_warnings
from weritas.geometry.grid import Grid
from weritas.geometry.view import acquired_plane

SEGMENTATIONS = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
STRUCTURE_SET = "1.2.840.10008.5.1.4.1.1.481.3"
_SCANS_BY_ANOTHER_NAME = ("Parametric Map", "Enhanced US Volume")
# The transfer syntaxes that ITK decodes: the usual forms of JPEG, JPEG-LS and JPEG 2000, and run lengths.
_DECODED = (
    *(f"1.2.840.10008.1.2.4.{number}" for number in (50, 51, 57, 70, 80, 81, 90, 91)),
    uid.RLELossless,
)
_PATIENT_GROUP = slice(0x0010_0000, 0x0011_0000)
# Where an enhanced file keeps the attributes that say what kind of image a frame is.
_FUNCTIONAL_GROUPS = {
    "FrameType": "MRImageFrameTypeSequence",
    "AcquisitionContrast": "MRImageFrameTypeSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "RepetitionTime": "MRTimingAndRelatedParametersSequence",
    "DiffusionBValue": "MRDiffusionSequence",
}


@dataclass(frozen=True, eq=False)
class Frame:
    """One slice of a file.

    Attributes:
        index: among the file's frames, from 0.
        position: `(3,)`, of the first pixel, LPS, mm; None if the file does not say.
        axes: `(2, 3)`: the LPS directions in which `i` and `j` grow.
        spacing: along `i` and `j`, mm; None if the file does not say.
        thickness: the stated distance to the next slice, mm, or 0.
    """

    path: Path
    header: Dataset
    index: int
    position: Floats | None
    axes: Floats
    spacing: tuple[float, float] | None
    thickness: float

    @property
    def normal(self) -> Floats:
        return np.cross(*self.axes)

    def value(self, group: str, keyword: str) -> Any:
        """An attribute of this frame's functional `group`, or else of the file."""
        return _value(self.header, self.index, group, keyword)

    def grid(self, slices: int, step: Floats) -> Grid:
        """Of a stack that starts at this frame, with `step` `(3,)`, in LPS, from slice to slice."""
        length = float(np.linalg.norm(step))
        grid = Grid.from_lps(
            (self.header.Columns, self.header.Rows, slices),
            np.zeros(3) if self.position is None else self.position,
            (*(self.spacing or (1, 1)), length),
            np.column_stack([*self.axes, step / length]),
            "mm" if self.spacing else "px",
        )
        return replace(grid, frame_of_reference=str(self.header.get("FrameOfReferenceUID") or ""))

    def facts(self, slices: int) -> SeriesFacts:
        """Of a series of `slices` frames like this one."""
        plane = acquired_plane(self.grid(1, self.normal))
        return SeriesFacts.of(lambda key: self.value(_FUNCTIONAL_GROUPS.get(key, ""), key), plane, slices)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file if pydicom fails. It parses on demand, so any access may raise nearly anything."""
    try:
        with without_warnings():
            yield
    except WeritasError:
        raise
    except MemoryError as error:
        raise WeritasError(f"{path} is too large for the memory that is free.") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.ENOENT, errno.EIO):
            raise WeritasError(f"{path} cannot be opened: {error.strerror}.") from error
        raise WeritasError(f"{path} is a damaged or truncated DICOM file.") from error


def read_file(path: Path, *, pixels: bool = False) -> Dataset:
    """The file's attributes, with its pixels only if they are asked for."""
    with reading(path), open_file(path) as opened:
        # Reading to the end makes an archive check its member.
        file = io.BytesIO(opened.read()) if pixels else opened
        header = pydicom.dcmread(file, force=True, stop_before_pixels=not pixels)
        if "TransferSyntaxUID" not in header.file_meta:
            header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        # pydicom stops without a word where a file does.
        deflated = header.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian
        if "Rows" in header and not (pixels or deflated or file.read(1)) and _has_pixels(header):
            last = header.get_item(max(header.keys()))
            if isinstance(last, RawDataElement) and last.value_tell + last.length != file.tell():
                raise EOFError
            raise WeritasError(f"{path} holds no pixels: it ends with its header.")
        return header


def standard_kind(header: Dataset) -> str:
    """The name of the file's SOP class, such as "MR Image"; empty if the standard has none for it."""
    stated = uid.UID(header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID") or "")
    return stated.name.replace(" Storage", "") if "Storage" in stated.name else ""


def is_scan(header: Dataset) -> bool:
    """Whether it should hold an image of the patient. One whose header breaks off is taken to."""
    if header.get("SOPClassUID") in SEGMENTATIONS:  # pydicom has no name for the newer of them
        return False
    if kind := standard_kind(header):
        return "Image" in kind.split() or kind in _SCANS_BY_ANOTHER_NAME
    return "PhotometricInterpretation" in header or "SeriesInstanceUID" not in header


def _has_pixels(header: Dataset) -> bool:
    """Whether its kind has pixels. A spectrum has rows and columns too."""
    return is_scan(header) or "Segmentation" in standard_kind(header)


def frames_of(path: Path, header: Dataset) -> list[Frame]:
    """Where each frame lies."""
    with reading(path):
        count = int(header.get("NumberOfFrames") or 1)
        check_size(path, (header.Columns, header.Rows), count)
        if "MOSAIC" in (header.get("ImageType") or ()):
            raise WeritasError(f"{path} is a mosaic of slices, which is not read. Convert it to NIfTI.")
        if count > 1 and count != len(header.get("PerFrameFunctionalGroupsSequence", ())):
            raise WeritasError(
                f"{path} holds {count} frames, but not where they lie: they may be slices or moments in time."
            )
        return [_frame(path, header, index) for index in range(count)]


def read_pixels(path: Path) -> Array:
    """`[frame, j, i]`, as stored. Colour is turned into grey."""
    with reading(path):
        file = read_file(path, pixels=True)
        syntax = file.file_meta.TransferSyntaxUID
        if syntax not in uid.UncompressedTransferSyntaxes and "PixelData" in file:
            return _grey(file, _decompressed(path, file))
        return _grey(file, file.pixel_array)


def _decompressed(path: Path, file: Dataset) -> Array:
    """pydicom needs a plug-in for most codecs, and ITK brings its own."""
    from weritas.formats.itk_files import read_compressed_dicom

    # ITK would apply the first frame's scale to all, and invert a negative.
    for keyword in ("RescaleSlope", "RescaleIntercept"):
        file.pop(keyword, None)
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in file.get(groups, ()):
            group.pop("PixelValueTransformationSequence", None)
    if file.PhotometricInterpretation == "MONOCHROME1":
        file.PhotometricInterpretation = "MONOCHROME2"
    if file.get("SOPClassUID") == SEGMENTATIONS[1]:  # ITK knows no label map, and would colour it.
        file.SOPClassUID = file.file_meta.MediaStorageSOPClassUID = uid.SegmentationStorage
        file.PhotometricInterpretation = "MONOCHROME2"
    del file[_PATIENT_GROUP]  # ITK reads from a temporary file.
    syntax = file.file_meta.TransferSyntaxUID
    pixels = read_compressed_dicom(file.save_as) if syntax.is_transfer_syntax else None
    if pixels is None and syntax in _DECODED:
        raise EOFError
    if pixels is None:
        raise WeritasError(
            f"{path} is compressed in a way that cannot be read ({syntax.name}). Export it uncompressed."
        )
    return pixels


def _grey(file: Dataset, pixels: Array) -> Array:
    samples = pixels.reshape(-1, file.Rows, file.Columns, file.get("SamplesPerPixel", 1))
    return samples[..., 0] if samples.shape[-1] == 1 else grey(samples)


def _frame(path: Path, header: Dataset, index: int) -> Frame:
    def numbers(group: str, *keywords: str) -> Floats | None:
        found = next(filter(None, (_value(header, index, group, keyword) for keyword in keywords)), None)
        return None if found is None else np.asarray_chkfinite(found, float)

    position = numbers("PlanePositionSequence", "ImagePositionPatient")
    axes = numbers("PlaneOrientationSequence", "ImageOrientationPatient")
    axes = np.eye(3)[:2] if axes is None else axes.reshape(2, 3)
    spacing = numbers("PixelMeasuresSequence", "PixelSpacing", "ImagerPixelSpacing")
    thickness = numbers("PixelMeasuresSequence", "SpacingBetweenSlices", "SliceThickness")
    return Frame(
        path,
        header,
        index,
        None if position is None else position.reshape(3),
        np.asarray_chkfinite(axes / np.linalg.norm(axes, axis=1, keepdims=True)),
        (float(spacing[1]), float(spacing[0])) if spacing is not None and spacing.min() > 0 else None,
        0.0 if thickness is None else abs(float(thickness)),
    )


def _value(header: Dataset, index: int, group: str, keyword: str) -> Any:
    for groups, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        items = group and header.get(groups)
        if items and (found := items[item].get(group)) and keyword in found[0]:
            return found[0].get(keyword)
    return header.get(keyword)
