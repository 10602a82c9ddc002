"""A mask file gives back the structures that were written, and only on the scan that it belongs to."""

from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from engine.synthetic_dicom import write_series
from hypothesis import given, settings
from hypothesis import strategies as st
from weritas import Labels, Scan, Structure, WeritasError, read_image
from weritas.formats.images import write_image
from weritas.formats.legend import legend_of, parse_legend
from weritas.formats.masks import check_same_patient, check_selection, read_labels
from weritas.formats.results import write_labels
from weritas.phantoms import phantom_grid

GRID = phantom_grid((6, 21, 23), (3.0, 0.7, 0.9), tilt=(17, 5, -8), centre=(10, -20, 30))
VOXELS = np.random.default_rng(0).integers(1, 900, GRID.shape).astype(np.int16)
LABEL_IMAGES = ["m.nii.gz", "m.nrrd", "m.mha"]
DICOM = ["m.seg.dcm", "m.rtstruct.dcm"]
SEGMENTATIONS = ["m.seg.nrrd", *DICOM]


def box(*sides):
    mask = np.zeros(GRID.shape, bool)
    mask[tuple(slice(*side) for side in sides)] = True
    return mask


OUTER, INNER, APART = (
    box((1, 5), (2, 15), (2, 12)),
    box((2, 4), (5, 9), (4, 8)),
    box((2, 3), (3, 9), (15, 20)),
)
EMPTY = OUTER & False
ZONES = Labels(
    np.array([OUTER, OUTER & ~INNER, INNER]),
    GRID,
    (
        Structure("prostate", 3),
        Structure("peripheral zone", 1, inside="prostate", remainder=True),
        Structure("transition zone", 2, inside="prostate"),
    ),
)
ONE_BREAST = Labels(
    np.array([EMPTY, OUTER, EMPTY, INNER]),
    GRID,
    (
        Structure("right breast", 1),
        Structure("left breast", 2),
        Structure("right fibroglandular tissue", 3, inside="right breast"),
        Structure("left fibroglandular tissue", 4, inside="left breast"),
    ),
)
ODD_NAMES = Labels(
    np.array([OUTER, APART]), GRID, (Structure("ü;#p", 300), Structure("7", 2, "lung", "left"))
)
NOTHING = replace(ZONES, masks=ZONES.masks & False)
CROSSING = Labels(
    np.array([OUTER, box((0, 3), (0, 5), (0, 5))]), GRID, (Structure("a", 1), Structure("b", 2))
)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return read_image(write_series(tmp_path_factory.mktemp("series"), VOXELS, GRID)[0])


def same(found, expected):
    return found.structures == expected.structures and np.array_equal(found.masks, expected.masks)


@pytest.mark.parametrize("name", LABEL_IMAGES + SEGMENTATIONS)
@pytest.mark.parametrize("labels", [ZONES, ONE_BREAST, ODD_NAMES, NOTHING, ZONES.only([2])])
def test_every_format_gives_back_what_was_written(tmp_path, scan, name, labels):
    write_labels(labels, scan, path := tmp_path / name)
    alone, notes = read_labels(path)
    assert same(alone, labels) and alone.grid.matches(GRID) and not notes
    assert same(read_labels(path, scan, structures=labels.structures)[0], labels)


def test_a_picture_gives_back_what_was_written(tmp_path):
    flat = replace(GRID, shape=(1, *GRID.shape[1:]))
    labels = Labels(ZONES.masks[:, 2:3], flat, ZONES.structures)
    write_labels(labels, Scan(VOXELS[:1], flat), tmp_path / "m.png")
    assert same(read_labels(tmp_path / "m.png")[0], labels)


@pytest.mark.parametrize("name", LABEL_IMAGES)
@pytest.mark.parametrize("length", [100, 450, 3000, 40_000])
def test_a_long_name_is_kept_whole_or_not_at_all(tmp_path, scan, name, length):
    labels = Labels(OUTER[None], GRID, (Structure("x" * length, 1),))
    write_labels(labels, scan, tmp_path / name)
    kept = name == "m.nrrd" or (name == "m.mha" and length < 4000)
    assert read_labels(tmp_path / name)[0].structures[0].name == ("x" * length if kept else "1")


@settings(max_examples=50)
@given(names=st.lists(st.text(min_size=1), min_size=2, max_size=2), short=st.booleans())
def test_a_legend_holds_any_name_in_one_line_of_ascii(names, short):
    structures = (Structure(names[0], 1), Structure(names[1], 2, inside=names[0]))
    legend = legend_of(structures, b"", short=short)
    assert legend.isascii() and legend.isprintable()
    assert parse_legend(legend.strip(), b"") == structures


@pytest.mark.parametrize("name", LABEL_IMAGES)
def test_a_header_copied_onto_other_voxels_names_nothing(tmp_path, scan, name):
    write_labels(ZONES, scan, path := tmp_path / name)
    image = sitk.ReadImage(path)
    assert np.unique(sitk.GetArrayFromImage(image)).tolist() == [0, 1, 2]
    assert [s.name for s in read_labels(path, legend=False)[0].structures] == ["1", "2"]
    assert np.array_equal(read_labels(path, selection={"gland": [1, 2]})[0].masks, [OUTER])
    image[0, 0, 0] = 1
    sitk.WriteImage(image, path)
    assert "Weritas" in "".join(map(sitk.ReadImage(path).GetMetaData, sitk.ReadImage(path).GetMetaDataKeys()))
    assert [s.name for s in read_labels(path)[0].structures] == ["1", "2"]
    assert read_labels(path, structures=ZONES.structures)[0].masks[0].sum() == OUTER.sum() + 1


@pytest.mark.parametrize("name", DICOM)
def test_dicom_without_private_attributes_is_read_by_its_names(tmp_path, scan, name):
    write_labels(ONE_BREAST, scan, path := tmp_path / name)
    file = pydicom.dcmread(path)
    file.remove_private_tags()
    file.save_as(path)
    assert same(read_labels(path, scan, structures=ONE_BREAST.structures)[0], ONE_BREAST)
    with pytest.raises(WeritasError, match="no segment named 'prostate'"):
        read_labels(path, scan, structures=ZONES.structures)


def edited_seg_nrrd(path, scan, labels, **fields):
    write_labels(labels, scan, path)
    image = sitk.ReadImage(path)
    for key, value in fields.items():
        image.SetMetaData(key, value)
    sitk.WriteImage(image, path)
    return read_labels(path)[0].structures


def test_nesting_that_an_edit_has_undone_is_dropped(tmp_path, scan):
    edited = replace(ZONES, masks=np.array([OUTER, OUTER, INNER | APART]))
    _, peripheral, transition = edited_seg_nrrd(tmp_path / "m.seg.nrrd", scan, edited)
    assert (peripheral.inside, peripheral.remainder, transition.inside) == ("prostate", False, "")


@pytest.mark.parametrize(
    ("written", "renamed", "meaning"),
    [
        ("left breast", "Mamma", ("breast", "left")),
        ("left breast", "right breast", ("breast", "right")),
        ("prostate", "lesion", ("mass", "")),
        ("prostate", "left half", ("", "left")),
    ],
)
def test_codes_give_the_anatomy_unless_the_name_says_otherwise(tmp_path, scan, written, renamed, meaning):
    labels = Labels(OUTER[None], GRID, (Structure(written, 1),))
    [found] = edited_seg_nrrd(tmp_path / "m.seg.nrrd", scan, labels, Segment0_Name=renamed)
    assert (found.name, found.anatomy, found.side) == (renamed, *meaning)


@pytest.mark.parametrize("name", DICOM)
def test_two_dicom_segments_of_one_name_keep_their_coded_sides(tmp_path, scan, name):
    pair = (Structure("Mamma", 1, "breast", "right"), Structure("Mamma", 2, "breast", "left"))
    write_labels(Labels(np.array([OUTER, APART]), GRID, pair), scan, path := tmp_path / name)
    file = pydicom.dcmread(path)
    file.remove_private_tags()
    file.save_as(path)
    labels, _ = read_labels(path, scan)
    assert labels.structures == tuple(replace(s, name=f"{s.side} Mamma") for s in pair)
    assert np.array_equal(labels.masks, [OUTER, APART])


@pytest.mark.parametrize("name", LABEL_IMAGES)
def test_a_label_image_refuses_structures_that_cross(tmp_path, scan, name):
    with pytest.raises(WeritasError, match=r"'a' and 'b'.*\.seg\.nrrd, DICOM SEG or RTSTRUCT"):
        write_labels(CROSSING, scan, tmp_path / name)
    assert not list(tmp_path.iterdir())
    contained = replace(CROSSING, masks=np.array([OUTER, INNER]))
    write_labels(contained, scan, tmp_path / name)
    assert same(read_labels(tmp_path / name, structures=contained.structures)[0], contained)


def test_a_value_must_be_in_one_mask_at_least(tmp_path):
    write_image(Scan(OUTER * np.uint8(1), GRID), first := tmp_path / "a.nrrd")
    write_image(Scan(OUTER * np.uint8(2), GRID), second := tmp_path / "b.nrrd")
    check_selection({"gland": [1, "2"]}, [first, second])
    with pytest.raises(WeritasError, match=r"the value 3, which no mask has\. They hold: 1, 2"):
        check_selection({"gland": [2, 3]}, [first, second])
    assert read_labels(first, selection={"gland": [1, 2]})[1] == ("The mask has no value 2.",)


@pytest.mark.parametrize("name", DICOM)
def test_a_mask_of_another_exam_or_patient_is_refused(tmp_path, scan, name):
    write_labels(ZONES, scan, own := tmp_path / name)
    for keyword, cause in (("FrameOfReferenceUID", "another exam"), ("PatientID", "another patient")):
        other = read_image(write_series(tmp_path / keyword, VOXELS, GRID, **{keyword: "2.25.99"})[0])
        write_labels(ZONES, other, foreign := tmp_path / f"{keyword}{name}")
        with pytest.raises(WeritasError, match=cause):
            read_labels(foreign, scan)
        with pytest.raises(WeritasError, match=cause):
            read_labels(foreign, read_labels(own)[0].grid)
            check_same_patient(foreign, own)
    assert same(read_labels(own, GRID)[0], ZONES)
