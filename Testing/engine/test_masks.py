"""Reading masks, and carrying them onto their scan's grid."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from weritas import Grid, Labels, Scan, Structure, WeritasError, read_image
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels, resampled
from weritas.formats.results import write_labels
from weritas.phantoms import phantom_grid

GRID = phantom_grid((10, 30, 36), (3.0, 1.2, 1.0), tilt=(17, 5, -8))


def ball(grid, centre=(3, -2, 1), radius=10):
    positions = grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.linalg.norm(positions - centre, axis=-1) < radius


BIG, SMALL = ball(GRID), ball(GRID, radius=5)
VALUES = (BIG * 2 + SMALL * 3).astype(np.uint8)


def saved(path, values, grid=GRID):
    write_image(Scan(values, grid), path)
    return path


def test_each_value_is_a_structure_unless_selected(tmp_path):
    path = saved(tmp_path / "a.nii.gz", VALUES)
    labels, notes = read_labels(path, GRID)
    assert (labels.structures, notes) == ((Structure("2", 2), Structure("5", 5)), ())
    labels, _ = read_labels(path, GRID, selection={"gland": [2, "5"], "absent": [9]})
    assert labels.structures == (Structure("gland", 1), Structure("absent", 2))
    assert np.array_equal(labels.masks, [BIG, BIG & False])


@pytest.mark.parametrize(
    "values", [BIG * np.uint8(255), BIG * 0.99999, BIG * 0.7 + 0.1, np.where(BIG, 1, np.nan)]
)
def test_masks_as_people_store_them(tmp_path, values):
    assert np.array_equal(read_labels(saved(tmp_path / "a.nrrd", values), GRID)[0].masks, [BIG])


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_soft_edged_picture_is_one_structure(tmp_path, name):
    Image.fromarray(BIG[5] * np.uint8(255)).resize((180, 150), Image.Resampling.BICUBIC).save(tmp_path / name)
    labels, notes = read_labels(tmp_path / name)
    assert labels.masks.sum(axis=(1, 2, 3)) == pytest.approx([25 * BIG[5].sum()], rel=0.02)
    assert "blurred" in notes[0]


@pytest.mark.parametrize("scale", [1, 0.37])
def test_a_scan_is_not_taken_for_a_mask(tmp_path, scale):
    with pytest.raises(WeritasError, match="does not look like a mask"):
        read_labels(saved(tmp_path / "a.nii", np.arange(BIG.size).reshape(BIG.shape) * float(scale)))


@given(order=st.permutations(range(3)), flip=st.sets(st.integers(0, 2)))
def test_reordered_axes_lose_nothing(order, flip):
    other = phantom_grid((10, 30, 36), (3.0, 1.2, 1.0), tilt=(17, 5, -8), order=order, flip=list(flip))
    noise = np.random.default_rng(0).random(GRID.shape) < 0.5
    labels = Labels(np.flip(noise, list(flip)).transpose(order)[None], other, (Structure("a", 1),))
    assert np.array_equal(resampled(labels, GRID).masks[0], noise)


def test_another_grid_is_resampled_with_a_note(tmp_path):
    other = phantom_grid((50, 50, 50), (0.7, 0.7, 0.7), tilt=(0, 30, 0), flip=[1])
    labels, notes = read_labels(saved(tmp_path / "a.nii", ball(other).astype(np.uint8), other), GRID)
    assert (labels.masks[0] != BIG).sum() < 0.05 * BIG.sum()
    assert "resampled" in notes[0]


@pytest.mark.parametrize("shift", [23.3, 500])
def test_a_mask_off_its_image_is_refused(tmp_path, shift):
    moved = GRID.ijk_to_ras.copy()
    moved[1, 3] += shift
    with pytest.raises(WeritasError, match=r"a\.nii lies off its image"):
        read_labels(saved(tmp_path / "a.nii", BIG.astype(np.uint8), Grid(GRID.shape, moved)), GRID)


def test_overlapping_segments_in_a_cropped_segmentation(tmp_path):
    structures = (Structure("Drüse", 1), Structure("Left lung", 4))
    write_labels(
        Labels(np.array([BIG, SMALL]), GRID, structures), Scan(VALUES, GRID), tmp_path / "a.seg.nrrd"
    )
    whole = sitk.ReadImage(tmp_path / "a.seg.nrrd")
    assert whole.GetNumberOfComponentsPerPixel() == 2
    cropped = whole[2:, 2:, 1:]
    for key in whole.GetMetaDataKeys():
        if key.startswith("Segment"):
            cropped.SetMetaData(key, whole.GetMetaData(key))
    sitk.WriteImage(cropped, path := tmp_path / "b.seg.nrrd")
    labels, notes = read_labels(path, GRID)
    assert (labels.structures, notes) == (structures, ())
    assert np.array_equal(labels.masks, [BIG, SMALL])
    assert np.array_equal(read_labels(path, GRID, selection={"a": ["left LUNG"]})[0].masks, [SMALL])
    with pytest.raises(WeritasError, match=r"no segment named 'liver'.*Drüse, Left lung"):
        read_labels(path, GRID, selection={"a": ["liver"]})
    with pytest.raises(WeritasError, match="a segmentation, not a scan"):
        read_image(path)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "red"])
def test_a_picture_lies_pixel_for_pixel_on_its_image(tmp_path, mode):
    red = np.dstack([BIG[5], BIG[0], BIG[0]]) * np.uint8(255)
    picture = Image.fromarray(red) if mode == "red" else Image.fromarray(red[..., 0]).convert(mode)
    picture.save(tmp_path / "a.png")
    assert np.array_equal(
        read_labels(tmp_path / "a.png", Grid((1, 30, 36), GRID.ijk_to_ras))[0].masks[0, 0], BIG[5]
    )
    with pytest.raises(WeritasError, match="36 x 30 pixels, but its image has 30 x 30"):
        read_labels(tmp_path / "a.png", Grid((1, 30, 30), GRID.ijk_to_ras))


@pytest.mark.parametrize(
    ("mask", "image", "voxels"),
    [
        (
            "seg_nrrd/SegmentationOverlapping.seg.nrrd",
            "seg_nrrd/CTChest4.nrrd",
            [8487, 1216, 2712, 3259, 34450, 33700, 154589, 19139],
        ),
        ("dicom_seg_ct/liver.dcm", "dicom_seg_ct/series", [36233 + 35645 + 35220]),
        (
            "dicom_seg_ct/partial_overlaps.dcm",
            "dicom_seg_ct/series",
            [9602, 11888, 117 + 117 + 10509, 6693, 4713],
        ),
        ("dicom_seg_breast_mr/seg.dcm", None, [3605 + 4099, 23588 + 20967 + 64296]),
    ],
)
def test_real_segmentations(real_data, mask, image, voxels):
    labels, notes = read_labels(
        real_data / "formats" / mask, image and read_image(real_data / "formats" / image).grid
    )
    assert (labels.masks.sum(axis=(1, 2, 3)).tolist(), notes) == (voxels, ())


def test_a_real_structure_set_on_three_of_its_slices(real_data):
    folder = real_data / "formats" / "rtstruct_phantom"
    scan = read_image(folder / "series")
    labels, notes = read_labels(folder / "rtstruct.dcm", scan.grid)
    masks = dict(zip((structure.name for structure in labels.structures), labels.masks, strict=True))
    assert set(masks) == {"Patient", "Tumor", "R Lung", "L Lung", "Spinal Cord"}
    assert np.median(scan.voxels[masks["L Lung"]]) < np.median(scan.voxels[masks["Spinal Cord"]]) - 400
    assert "outside the image" in notes[0]
