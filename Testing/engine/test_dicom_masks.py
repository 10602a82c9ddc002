"""DICOM SEG and RTSTRUCT, exchanged with other programs."""

import json
import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from shutil import which

import numpy as np
import pydicom
import pytest
from engine.synthetic_dicom import save, write_series
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from weritas import Labels, Structure, WeritasError, read_image
from weritas.formats.dicom.rtstruct import keyhole_contours
from weritas.formats.masks import read_labels
from weritas.formats.results import write_labels
from weritas.phantoms import phantom_grid
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

GRID = phantom_grid((6, 21, 23), (3.0, 0.7, 0.9), tilt=(17, 5, -8), centre=(10, -20, 30))
VOXELS = np.random.default_rng(0).integers(1, 900, GRID.shape).astype(np.int16)
MASKS = np.zeros((3, *GRID.shape), bool)
MASKS[1, 1:5, 2:19, 2:14] = True
MASKS[1, 2, 4:10, 4:11] = MASKS[1, 2:4, 13:15, 6:9] = False  # two holes, one above the other
MASKS[1, 2, 6:8, 6:8] = True  # an island in the first
MASKS[2, 1:4, 3:18, 16:22] = np.random.default_rng(0).random((3, 15, 6)) < 0.75
STRUCTURES = (Structure("liver", 1), Structure("right breast", 2), Structure("left breast", 3))


def written(folder, name, grid=GRID, **attributes):
    files = write_series(folder / "series", VOXELS, grid, **attributes)
    write_labels(Labels(MASKS, grid, STRUCTURES), read_image(files[0]), folder / name)
    return folder / name


def run(program, *arguments):
    if not (found := which(program, path=Path(sys.executable).parent)):
        pytest.skip(f"needs {program}, from the test extra")
    subprocess.run([found, *arguments], check=True, capture_output=True)


def test_dcmqi_reads_each_segment_under_its_own_name_and_side(tmp_path):
    run("segimage2itkimage", "--inputDICOM", written(tmp_path, "m.dcm"), "--outputDirectory", tmp_path)
    described = [layer[0] for layer in json.loads((tmp_path / "meta.json").read_text())["segmentAttributes"]]
    assert [
        (own["SegmentLabel"], own["SegmentedPropertyTypeModifierCodeSequence"]["CodeMeaning"])
        for own in described
    ] == [("right breast", "Right"), ("left breast", "Left")]
    for number in (1, 2):
        assert np.array_equal(read_labels(tmp_path / f"{number}.nrrd", GRID)[0].masks, MASKS[[number]])


@pytest.mark.parametrize("tilt", [(0, 0, 0), (17, 5, -8)])
def test_plastimatch_keeps_the_holes(tmp_path, tilt):
    grid = phantom_grid(GRID.shape, (3.0, 0.7, 0.9), tilt=tilt)
    path = written(tmp_path, "m.rtstruct.dcm", grid)
    write_labels(Labels(MASKS, grid, STRUCTURES), read_image(tmp_path / "series"), tmp_path / "grid.nrrd")
    output = ("--output-prefix", tmp_path / "out", "--prefix-format", "nrrd")
    run("plastimatch", "convert", "--input", path, "--fixed", tmp_path / "grid.nrrd", *output)
    for structure, mask in zip(STRUCTURES[1:], MASKS[1:], strict=True):
        assert np.array_equal(read_labels(tmp_path / "out" / f"{structure.name}.nrrd", grid)[0].masks, [mask])


@settings(max_examples=60)
@given(arrays(bool, (9, 8)))
def test_keyhole_contours_fill_to_the_mask_with_no_contour_for_a_hole(mask):
    pieces = [fill(Shape.from_contours([contour]), mask.shape) for contour in keyhole_contours(mask)]
    assert np.array_equal(sum(pieces, np.zeros(mask.shape, int)), mask)


@pytest.mark.filterwarnings("ignore:Invalid value", "ignore:The value length")
@pytest.mark.parametrize("name", ["m.dcm", "m.rtstruct.dcm"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"PatientName": "Anon", "PatientSex": "U", "StudyDate": "00000000", "StudyTime": "09:30:00"},
        {"PatientName": "山田^太郎", "SpecificCharacterSet": "ISO_IR 192", "StudyID": "x" * 40},
        {"SeriesNumber": -2000, "PatientID": None, "NumberOfFrames": 1, "LossyImageCompression": "01"},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "SliceThickness": None, "Modality": None},
    ],
)
def test_a_scan_with_a_sloppy_header_gets_its_result(tmp_path, name, attributes):
    path = written(tmp_path, name, **attributes)
    assert np.array_equal(read_labels(path, read_image(tmp_path / "series"))[0].masks, MASKS)
    assert pydicom.dcmread(path).PatientName == attributes.get("PatientName", "Synthetic^Phäntom")


def test_a_seg_without_what_masks_do_not_need_is_read(tmp_path):
    file = pydicom.dcmread(path := written(tmp_path, "m.dcm"))
    del file.ReferencedSeriesSequence, file.DimensionIndexSequence, file.SegmentSequence[0].SegmentLabel
    del file.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SliceThickness
    file.save_as(path)
    labels, _ = read_labels(path, GRID)
    assert labels.structures == (Structure("1", 1, "breast", "right"), replace(STRUCTURES[2], label=2))
    assert np.array_equal(labels.masks, MASKS[1:])


def label_map(folder, kind="LABELMAP", syntax=uid.ExplicitVRLittleEndian):
    """highdicom's own SEG of the two breasts."""
    highdicom = pytest.importorskip("highdicom", minversion="0.24")
    ours = highdicom.seg.segread(written(folder, "ours.dcm"))
    absent = ("PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime")
    sources = list(map(pydicom.dcmread, write_series(folder / "b", VOXELS, GRID, **dict.fromkeys(absent))))
    pixels = np.moveaxis(MASKS[1:], 0, -1)
    pixels = pixels * 0.6 + 0.2 if kind == "FRACTIONAL" else pixels
    series = ("2.25.7", 1, "2.25.8", 1, *"abcd")
    return highdicom.seg.Segmentation(
        sources, pixels, kind, ours.SegmentSequence, *series, transfer_syntax_uid=syntax
    )


@pytest.mark.parametrize("kind", ["LABELMAP", "FRACTIONAL"])
@pytest.mark.parametrize("syntax", [uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless])
def test_compressed_label_maps_and_fractions_are_read(tmp_path, kind, syntax):
    file = label_map(tmp_path, kind, uid.ExplicitVRLittleEndian if syntax.is_deflated else syntax)
    file.file_meta.TransferSyntaxUID = syntax
    if kind == "LABELMAP":
        file.PhotometricInterpretation = "PALETTE COLOR"
        for colour in ("Red", "Green", "Blue"):
            file.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [3, 0, 16])
            file.add_new(f"{colour}PaletteColorLookupTableData", "OW", bytes([0, 0, 90, 90, 200, 200]))
    labels, _ = read_labels(save(file, tmp_path / "m.dcm"), GRID)
    assert [structure.name for structure in labels.structures] == ["right breast", "left breast"]
    assert np.array_equal(labels.masks, MASKS[1:])


def test_a_label_map_in_jpeg_2000_is_read_and_an_unknown_codec_is_named(tmp_path):
    file, frames = label_map(tmp_path), []
    for frame in file.pixel_array:
        Image.fromarray(frame).save(stream := BytesIO(), "JPEG2000", no_jp2=True)
        frames.append(stream.getvalue())
    file.PixelData, file.file_meta.TransferSyntaxUID = encapsulate(frames), uid.JPEG2000Lossless
    file["PixelData"].is_undefined_length = True
    path = save(file, tmp_path / "m.dcm")
    assert np.array_equal(read_labels(path, GRID)[0].masks, MASKS[1:])
    # The same length as JPEG 2000's UID, and newer than pydicom: frames that are each deflated.
    path.write_bytes(path.read_bytes().replace(b"1.2.840.10008.1.2.4.90", b"1.2.840.10008.1.2.8.1\0"))
    with pytest.raises(WeritasError, match=r"m\.dcm is compressed in a way that cannot be read"):
        read_labels(path, GRID)


@pytest.mark.parametrize("name", ["m.dcm", "m.rtstruct.dcm"])
def test_slices_far_apart_keep_their_thickness_without_the_scan(tmp_path, name):
    scan = read_image(write_series(tmp_path / "series", VOXELS, GRID)[0])
    masks = MASKS[1:2].copy()
    masks[0, 2:4] = False
    write_labels(Labels(masks, GRID, STRUCTURES[1:2]), scan, path := tmp_path / name)
    assert np.array_equal(read_labels(path)[0].masks, masks)
    if name == "m.dcm":
        run("segimage2itkimage", "--inputDICOM", path, "--outputDirectory", tmp_path)
        assert np.array_equal(read_labels(tmp_path / "1.nrrd", GRID)[0].masks, masks)


def test_a_seg_of_nothing_has_one_empty_segment(tmp_path):
    scan = read_image(write_series(tmp_path / "series", VOXELS, GRID)[0])
    write_labels(Labels(MASKS & False, GRID, STRUCTURES), scan, tmp_path / "m.dcm")
    file = pydicom.dcmread(tmp_path / "m.dcm")
    assert (len(file.SegmentSequence), file.NumberOfFrames, file.pixel_array.any()) == (1, 1, False)
