"""Writing outlines: every format, and never at the cost of an earlier file."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from engine.synthetic_dicom import write_enhanced, write_series
from PIL import Image
from weritas import (
    Labels,
    Scan,
    Structure,
    WeritasError,
    __version__,
    load_model,
    read_image,
    segment,
    write_result,
)
from weritas.formats.atomic import atomic_path
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.formats.results import check_result, format_of, write_labels
from weritas.formats.stl import write_stl
from weritas.phantoms import phantom_grid
from weritas.shapes.shape import Shape

GRID = phantom_grid((6, 21, 23), (3.0, 0.7, 0.9), tilt=(17, 5, -8), centre=(10, -20, 30))
VOXELS = np.random.default_rng(0).integers(1, 900, GRID.shape).astype(np.int16)
MASKS = np.zeros((3, *GRID.shape), bool)
MASKS[0, 1:4, 2:15, 5:] = True
MASKS[0, 2, 5:8, 8:11] = False  # a hole
MASKS[1, 3:, :6, 3:9] = True  # overlaps the first, and the third is empty
STRUCTURES = (Structure("prostate", 1), Structure("Left lung", 2), Structure("前列腺", 3))
LABELS = Labels(MASKS, GRID, STRUCTURES)


@pytest.fixture(params=["slices", "enhanced"])
def dicom_scan(request, tmp_path):
    if request.param == "enhanced":
        return read_image(write_enhanced(tmp_path / "in" / "a.dcm", [VOXELS, VOXELS + 1], GRID), phase=1)
    for phase in range(2):
        write_series(tmp_path / "in", VOXELS + phase, GRID, phase=phase)
    return read_image(tmp_path / "in", phase=1)


def geometry(path):
    image = sitk.ReadImage(path)
    return *image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()


@pytest.mark.parametrize("name", ["m.nii.gz", "m.NII", "m.nrrd", "m.mha"])
@pytest.mark.parametrize("part", [np.s_[:, :, :], np.s_[:, :, 2:3], np.s_[:, :, 2]])
def test_a_mask_has_its_images_geometry(tmp_path, name, part):
    write_image(Scan(VOXELS, GRID), tmp_path / "whole.nrrd")
    sitk.WriteImage(sitk.ReadImage(tmp_path / "whole.nrrd")[part], tmp_path / "in.nii.gz")
    scan = read_image(tmp_path / "in.nii.gz")
    write_labels(Labels(scan.voxels[None] > 400, scan.grid, (Structure("a", 7),)), scan, tmp_path / name)
    assert geometry(tmp_path / name) == pytest.approx(geometry(tmp_path / "in.nii.gz"), abs=1e-5)
    assert np.array_equal(read_image(tmp_path / name).voxels, (scan.voxels > 400) * 7)


def test_a_pictures_mask_is_a_picture(tmp_path):
    Image.fromarray(VOXELS[0].astype(np.uint16)).save(tmp_path / "in.png")
    scan = read_image(tmp_path / "in.png")
    write_labels(Labels(MASKS[:1, 2:3], scan.grid, STRUCTURES[:1]), scan, tmp_path / "m.png")
    assert np.array_equal(Image.open(tmp_path / "m.png"), MASKS[0, 2])


def test_a_jpegs_mask_lies_where_itk_puts_the_jpeg(tmp_path):
    Image.fromarray(VOXELS[0].astype(np.uint8)).save(tmp_path / "in.jpg", dpi=(72, 72))
    scan = read_image(tmp_path / "in.jpg")
    write_labels(Labels(MASKS[:1, 2:3], scan.grid, STRUCTURES[:1]), scan, tmp_path / "m.nrrd")
    assert geometry(tmp_path / "m.nrrd") == pytest.approx(geometry(tmp_path / "in.jpg"))
    assert np.array_equal(read_labels(tmp_path / "m.nrrd", scan.grid)[0].masks, MASKS[:1, 2:3])


def test_a_segmentation_is_named_coloured_and_coded(tmp_path):
    names = (Structure("prostate", 1), Structure("two\nlines:=x", 2), STRUCTURES[2])
    write_labels(Labels(MASKS, GRID, names), Scan(VOXELS, GRID), tmp_path / "m.seg.nrrd")
    field = sitk.ReadImage(tmp_path / "m.seg.nrrd").GetMetaData
    assert [field(f"Segment{n}_Name") for n in range(3)] == ["prostate", "two lines:=x", "前列腺"]
    assert "~SCT^123037004^Anatomical Structure~SCT^41216001^Prostate~^^~" in field("Segment0_Tags")
    assert "|DICOM.SegmentAlgorithmType:AUTOMATIC|DICOM.SegmentAlgorithmName:Weritas|" in field(
        "Segment0_Tags"
    )
    assert len({field(f"Segment{n}_Color") for n in range(3)}) == 3


@pytest.mark.parametrize(
    ("name", "meaning", "side"),
    [
        ("Whole_Prostate", "Prostate", None),
        ("breast left", "Breast", "Left"),
        ("prostate bed", "Tissue", None),
    ],
)
def test_terminology_codes_only_what_the_name_says(name, meaning, side):
    coded = Structure(name, 1).terminology()
    assert (coded.type.meaning, coded.side and coded.side.meaning) == (meaning, side)


@pytest.mark.parametrize("name", ["m.dcm", "m.rtstruct.dcm"])
def test_dicom_results_refer_to_their_source_and_come_back_exactly(tmp_path, dicom_scan, name):
    write_labels(LABELS, dicom_scan, path := tmp_path / name)
    labels, notes = read_labels(path, GRID)
    assert (labels.structures, notes) == (STRUCTURES, ())
    assert np.array_equal(labels.masks, MASKS)
    result = pydicom.dcmread(path)
    assert (result.PatientName, result.StudyInstanceUID) == ("Synthetic^Phäntom", "2.25.1")
    assert (result.FrameOfReferenceUID, result.SoftwareVersions) == ("2.25.2", __version__)
    assert dicom_scan.source.series_uid in str(result)
    assert "41216001" in str(result)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(WeritasError, match="truncated"):
        read_labels(path, GRID)


def test_each_frame_of_a_seg_refers_to_the_slice_and_phase_that_it_lies_on(tmp_path, dicom_scan):
    write_labels(LABELS, dicom_scan, tmp_path / "m.dcm")
    sources = {file.SOPInstanceUID: file for file in map(pydicom.dcmread, dicom_scan.source.files)}
    for group in pydicom.dcmread(tmp_path / "m.dcm").PerFrameFunctionalGroupsSequence:
        image = group.DerivationImageSequence[0].SourceImageSequence[0]
        pixels = sources[image.ReferencedSOPInstanceUID].pixel_array.reshape(-1, *GRID.shape[1:])
        k = round(
            GRID.to_index(np.multiply(group.PlanePositionSequence[0].ImagePositionPatient, (-1, -1, 1)))[0]
        )
        assert np.array_equal(pixels[image.get("ReferencedFrameNumber", 1) - 1], VOXELS[k] + 1)


def test_highdicom_reads_a_seg_the_same(tmp_path, dicom_scan):
    highdicom = pytest.importorskip("highdicom", minversion="0.24")
    write_labels(Labels(MASKS[:2], GRID, STRUCTURES[:2]), dicom_scan, tmp_path / "m.dcm")
    seg = highdicom.seg.segread(tmp_path / "m.dcm")
    volume = seg.get_volume()
    for mask, read in zip(MASKS, np.moveaxis(volume.array, -1, 0), strict=False):
        indices = GRID.to_index(volume.map_indices_to_reference(np.argwhere(read)) * (-1, -1, 1))
        assert np.allclose(indices, indices.round(), atol=0.001)
        assert sorted(indices.round().tolist()) == np.argwhere(mask).tolist()
    described = seg.get_segment_description(1)
    assert (described.segmented_property_type.value, described.algorithm_identification.name) == (
        "41216001",
        "Weritas",
    )
    shown = highdicom.color.CIELabColor.from_dicom_value(described.RecommendedDisplayCIELabValue).to_rgb()
    assert shown == pytest.approx(STRUCTURES[0].terminology().colour, abs=8)


def test_itk_reads_a_seg_the_same(tmp_path, dicom_scan):
    write_labels(Labels(MASKS[:1], GRID, STRUCTURES[:1]), dicom_scan, tmp_path / "m.dcm")
    image = sitk.ReadImage(tmp_path / "m.dcm")
    # Some versions leave the pixels of a last, partly filled byte unset.
    assert np.count_nonzero(sitk.GetArrayFromImage(image).ravel()[:-8]) == MASKS[0].sum()
    assert image.GetSpacing()[:2] == pytest.approx((0.9, 0.7))


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dicom3tools")
@pytest.mark.parametrize("name", ["m.dcm", "m.rtstruct.dcm"])
def test_dicom_results_are_valid(tmp_path, dicom_scan, name):
    write_labels(LABELS, dicom_scan, tmp_path / name)
    report = subprocess.run(["dciodvfy", tmp_path / name], capture_output=True).stderr.decode(
        errors="replace"
    )
    assert "Segmentation" in report or "RTStructureSet" in report
    assert [line for line in report.splitlines() if line.startswith("Error")] == []


@pytest.mark.parametrize("name", ["m.dcm", "m.rtstruct.dcm"])
def test_dicom_masks_on_a_finer_grid_keep_their_volume(tmp_path, dicom_scan, name):
    write_labels(LABELS, dicom_scan, tmp_path / name)
    for grid in (phantom_grid((40, 50, 50), (1, 0.6, 0.6), centre=(10, -20, 30)), None):
        labels, _ = read_labels(tmp_path / name, grid)
        volume = labels.masks[0].sum() * labels.grid.voxel_volume
        assert volume == pytest.approx(MASKS[0].sum() * GRID.voxel_volume, rel=0.06)


def test_vtk_reads_a_surface_in_lps_facing_outwards(tmp_path):
    corners = np.array([[0, 0, 0], [6, 0, 0], [0, 3, 0], [0, 0, 2.0]]) + 10
    inwards = Shape(corners, np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]]), np.zeros(4, int))
    write_stl(inwards, tmp_path / "m.stl")
    reader = pytest.importorskip("vtkmodules.vtkIOGeometry").vtkSTLReader()
    reader.SetFileName(str(tmp_path / "m.stl"))
    reader.Update()
    mesh = reader.GetOutput()
    assert mesh.GetBounds() == (-16, -10, -13, -10, 10, 12)
    triangles = [[mesh.GetPoint(mesh.GetCell(n).GetPointId(c)) for c in range(3)] for n in range(4)]
    assert np.linalg.det(triangles).sum() / 6 == pytest.approx(6)


@pytest.mark.parametrize(
    ("name", "format", "expected"),
    [
        ("a.DCM", None, "dicom-seg"),
        ("a.dcm", "RTSTRUCT", "rtstruct"),
        ("a.nrrd", ".seg.nrrd", "seg.nrrd"),
        ("a.nii", "nii.gz", "nifti"),
    ],
)
def test_formats_by_name_and_extension(name, format, expected):
    assert format_of(name, format) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.docx", {}, "does not say which format"),
        ("m.nii", {"format": "stl"}, "does not suit"),
        ("m.nii", {"format": "jpeg"}, "no format 'jpeg'"),
        ("m.dcm", {}, "is not DICOM"),
        ("m.png", {}, "is a volume"),
        ("old.nii/m.nii", {}, "is not a folder"),
        ("old.nii", {}, "--force"),
        ("sub/../in.nii", {"force": True}, "is an input"),
    ],
)
def test_what_cannot_be_written_is_refused_beforehand(tmp_path, name, options, message):
    write_image(Scan(VOXELS, GRID), tmp_path / "in.nii")
    (tmp_path / "old.nii").touch()
    (tmp_path / "sub").mkdir()
    with pytest.raises(WeritasError, match=message):
        check_result(read_image(tmp_path / "in.nii"), tmp_path / name, **options)


def test_an_interrupted_write_leaves_only_the_earlier_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(sys.platform == "win32", reason="caps the size of files")
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_full_disk_leaves_only_the_earlier_file(tmp_path, name):
    import resource

    (tmp_path / name).write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
        with pytest.raises(WeritasError, match=f"{name} could not be written"):
            write_image(Scan(VOXELS, GRID), tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture(scope="module")
def nested_model():
    return load_model(Path(__file__).parents[1] / "fixtures" / "model_v1_nested.weritas")


def test_a_result_is_written_on_its_own_scan_however_that_is_given(tmp_path, nested_model, unseen_volume):
    own = unseen_volume.scan
    for name, scan in (
        ("own.nrrd", own),
        ("copy.mha", own),
        ("other.nrrd", Scan(own.voxels[::-1], own.grid)),
    ):
        write_image(scan, tmp_path / name)
    result = segment(read_image(tmp_path / "own.nrrd"), nested_model)
    for scan in (tmp_path / "own.nrrd", str(tmp_path / "copy.mha"), sitk.ReadImage(tmp_path / "own.nrrd")):
        write_result(result, scan, tmp_path / "m.nii.gz")
        assert np.array_equal(read_labels(tmp_path / "m.nii.gz")[0].masks, result.labels.masks)
    for scan in (tmp_path / "other.nrrd", Scan(VOXELS, GRID)):
        with pytest.raises(WeritasError, match="is not the scan that was outlined"):
            write_result(result, scan, tmp_path / "m.stl")


def test_a_model_whose_structures_cross_is_refused_a_label_image_beforehand(tmp_path, nested_model):
    scan = Scan(VOXELS, GRID)
    apart = tuple(replace(structure, inside="") for structure in nested_model.card.structures)
    crossing = replace(nested_model, card=replace(nested_model.card, structures=apart), overlapping=((0, 1),))
    assert check_result(scan, tmp_path / "m.nii", model=nested_model) == "nifti"
    assert check_result(scan, tmp_path / "m.seg.nrrd", model=crossing) == "seg.nrrd"
    with pytest.raises(WeritasError, match="cannot hold both"):
        check_result(scan, tmp_path / "m.nii", model=crossing)
