"""Datasets as people keep them."""

import json
import pickle
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from engine.synthetic_dicom import write_series
from PIL import Image
from weritas import Grid, Labels, Scan, Structure, WeritasError, read_dataset
from weritas.core.cases import Outline
from weritas.formats.images import write_image
from weritas.formats.markups import write_markups
from weritas.formats.results import write_labels
from weritas.formats.seg_nrrd import write_seg_nrrd
from weritas.formats.volume_files import write_volumes

GRID = Grid.from_lps((20, 16, 4), (5, -3, 7), (0.8, 0.9, 3), np.eye(3))
VOXELS = np.arange(np.prod(GRID.shape), dtype=np.int16).reshape(GRID.shape)
VALUES = np.zeros(GRID.shape, np.uint8)
VALUES[1:3, 4:12, 2:8], VALUES[1:3, 4:12, 11:18] = 1, 2
SIDES = (Structure("right", 1), Structure("left", 2))


def put(folder, **files):
    """Write arrays under names in which "__" is a folder and "_dot_" a dot."""
    for name, array in files.items():
        write_image(Scan(array, GRID), folder / name.replace("__", "/").replace("_dot_", "."))


def plain(folder, names=("a", "b"), values=VALUES):
    for name in names:
        write_image(Scan(VOXELS, GRID), folder / "images" / f"{name}.nii.gz")
        if values is not None:
            write_image(Scan(values, GRID), folder / "labels" / f"{name}.nrrd")
    return folder


def ring(name, column, slices=(1, 2)):
    t = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    rings = [np.column_stack([np.full(8, k), 8 + 4 * np.cos(t), column + 3 * np.sin(t)]) for k in slices]
    return Outline(name, GRID.to_ras(np.concatenate(rings)))


def label_maps(dataset):
    return np.array([case.load().labels.label_map() for case in dataset])


def test_values_are_structures_and_cases_can_go_to_another_process(tmp_path):
    plain(tmp_path, ["Prüfung 前列腺.v2", "b_0001"])
    for junk in ("images/._a.nii.gz", "labels/.DS_Store", "images/Thumbs.db", "labels/notes.txt"):
        (tmp_path / junk).write_text("x")
    dataset = pickle.loads(pickle.dumps(read_dataset(tmp_path)))
    assert [(case.name, case.patient) for case in dataset] == [("Prüfung 前列腺.v2",) * 2, ("b_0001",) * 2]
    assert dataset.structures == (Structure("1", 1), Structure("2", 2))
    assert (label_maps(dataset) == VALUES).all()
    assert tmp_path / "labels" / "b_0001.nrrd" in dataset.files


def test_a_selection_merges_and_numbers_from_one(tmp_path):
    dataset = read_dataset(plain(tmp_path, values=VALUES * 3), labels={"both": [3, 6]})
    assert dataset.structures == (Structure("both", 1),)
    assert (label_maps(dataset) == (VALUES > 0)).all()


def test_slicers_table_of_control_points_outlines_the_slices_that_it_names(tmp_path):
    (plain(tmp_path, values=None) / "landmarks").mkdir()
    outline = ring("gland", 8, slices=(0, 2))
    write_markups([outline], tmp_path / "landmarks/a.mrk.json")
    rows = [f"F-{n},{-r},{-a},{s},1,1,1,0," for n, (r, a, s) in enumerate(outline.points, 1)]
    headings = "label,l,p,s,defined,selected,visible,locked,description"
    (tmp_path / "landmarks/b.csv").write_text("\n".join([headings, *rows]))
    first, second = (case.load().labels for case in read_dataset(tmp_path))
    assert first.masks.any() and (first.masks == second.masks).all()
    assert second.annotated_slices == {"gland": ((0, 0), (0, 2))}


def test_a_structure_that_a_case_lacks_is_unannotated(tmp_path):
    plain(plain(tmp_path, ["a"]), ["b"], VALUES * (VALUES == 1))
    assert [case.load().labels.unannotated for case in read_dataset(tmp_path)] == [(), ("2",)]


@pytest.mark.parametrize("other", ["b.nii.gz", "b.seg.nrrd"])
def test_label_images_of_nested_structures_give_whole_parents(tmp_path, other):
    structures = (Structure("gland", 1), Structure("zone", 2, inside="gland"))
    labels = Labels(np.array([VALUES > 0, VALUES == 2]), GRID, structures)
    for name in ("a.nii.gz", other):
        write_labels(labels, Scan(VOXELS, GRID), plain(tmp_path, values=None) / "labels" / name)
    assert all((case.load().labels.masks == labels.masks).all() for case in read_dataset(tmp_path))


def test_nnunet_layout(tmp_path):
    for name in ("p_001", "p_002"):
        put(tmp_path, **{f"imagesTr__{name}_000{n}_dot_nii": VOXELS + n for n in (0, 1)})
        put(tmp_path, **{f"labelsTr__{name}_dot_nii": VALUES})
    (tmp_path / "dataset.json").write_text(json.dumps({"labels": {"background": 0, "right": 1, "left": 2}}))
    dataset = read_dataset(tmp_path)
    assert ([case.name for case in dataset], dataset.structures) == (["p_001", "p_002"], SIDES)
    assert (dataset[0].load().scan.voxels == VOXELS).all()
    assert (label_maps(dataset) == VALUES).all()
    assert (label_maps(read_dataset(tmp_path, labels={"side": ["Left"]})) == (VALUES == 2)).all()


def test_decathlon_layout_with_two_channels(tmp_path):
    write_volumes(np.array([VOXELS, -VOXELS]), GRID, tmp_path / "imagesTr" / "p_01.nii.gz")
    put(tmp_path, labelsTr__p_01_dot_nii=VALUES)
    labels = {"0": "background", "1": "right", "2": "left"}
    description = {"labels": labels, "modality": {"0": "T2", "1": "ADC"}, "tensorImageSize": "4D"}
    (tmp_path / "dataset.json").write_text(json.dumps(description))
    dataset = read_dataset(tmp_path)
    assert dataset.structures == SIDES
    assert (dataset[0].load().scan.voxels == VOXELS).all()
    assert (read_dataset(tmp_path, phase=1)[0].load().scan.voxels == -VOXELS).all()


def test_promise12_layout(tmp_path):
    for name, array in (("Case00", VOXELS), ("Case00_segmentation", VALUES)):
        sitk.WriteImage(sitk.GetImageFromArray(array), tmp_path / f"{name}.mhd")
    dataset = read_dataset(tmp_path)
    assert [case.name for case in dataset] == ["Case00"]
    assert (label_maps(dataset) == VALUES).all()


def test_a_dicom_folder_is_an_image(tmp_path, real_data):
    shutil.copytree(real_data / "formats/dicom_seg_ct/series", tmp_path / "images" / "ct.1")
    (tmp_path / "labels").mkdir()
    shutil.copy(real_data / "formats/dicom_seg_ct/liver.dcm", tmp_path / "labels" / "ct.1.dcm")
    (case,) = read_dataset(tmp_path)
    assert case.load().labels.masks.sum() == 36233 + 35645 + 35220


def test_one_structure_under_any_name_is_one_structure(tmp_path):
    mask = VALUES == 1
    plain(tmp_path, "abcde", None)
    put(tmp_path, labels__a_dot_nii=mask * np.uint8(255), labels__b_dot_nii=mask.astype(np.float32))
    write_seg_nrrd(Labels(mask[None], GRID, (Structure("Segment_1", 1),)), tmp_path / "labels/c.seg.nrrd")
    write_markups([ring("gland", 5)], tmp_path / "landmarks/d.mrk.json")
    write_markups([ring("", 5)], tmp_path / "landmarks/e.mrk.json")
    dataset = read_dataset(tmp_path)
    assert dataset.structures == (Structure("gland", 1),)
    assert label_maps(dataset)[:, 1:3, 8, 5].all()
    assert [outline.structure for outline in dataset[4].load().outlines] == ["gland", "gland"]


def test_names_match_across_segments_and_landmarks_in_any_order(tmp_path):
    plain(tmp_path, "abcd", None)
    masks = np.array([VALUES == 1, VALUES == 2])
    write_seg_nrrd(Labels(masks, GRID, SIDES), tmp_path / "labels/a.seg.nrrd")
    other_order = (Structure("Left", 1), Structure("Right", 2))
    write_seg_nrrd(Labels(masks[::-1], GRID, other_order), tmp_path / "labels/b.seg.nrrd")
    write_markups([ring("left", 14), ring("right", 5)], tmp_path / "landmarks/c.mrk.json")
    write_markups([ring("", 14)], tmp_path / "landmarks/d/left.mrk.json")
    write_markups([ring("", 5)], tmp_path / "landmarks/d/right.mrk.json")
    dataset = read_dataset(tmp_path)
    assert dataset.structures == SIDES
    assert (label_maps(dataset)[:, 1, 8, [5, 14]] == [1, 2]).all()


def test_values_beside_names_need_a_selection(tmp_path):
    plain(plain(tmp_path, "a"), "b", None)
    write_markups([ring("left", 14), ring("right", 5)], tmp_path / "landmarks/b.mrk.json")
    with pytest.raises(WeritasError, match=r"Case a .* case b .*--label"):
        read_dataset(tmp_path)
    dataset = read_dataset(tmp_path, labels={"right": [1], "left": [2]})
    assert (label_maps(dataset)[:, 1, 8, [5, 14]] == [1, 2]).all()


def test_a_lone_list_of_another_name_is_not_taken_for_the_chosen_structure(tmp_path):
    plain(tmp_path, "a", None)
    write_markups([ring("rectum", 14)], tmp_path / "landmarks/a.mrk.json")
    assert not label_maps(read_dataset(tmp_path, labels={"gland": [1]})).any()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
@pytest.mark.parametrize("saved", [{}, {"dpi": (300, 150)}])
def test_landmarks_on_a_picture_lie_where_itk_and_so_slicer_put_them(tmp_path, name, saved):
    (tmp_path / "images").mkdir()
    Image.fromarray(VOXELS[0].astype(np.uint8)).save(tmp_path / "images" / name, **saved)
    place = sitk.ReadImage(tmp_path / "images" / name).TransformContinuousIndexToPhysicalPoint
    t = np.linspace(0, 2 * np.pi, 8, endpoint=False)
    points = [{"position": [*place((15 + 2.5 * np.cos(a), 4 + 2.5 * np.sin(a))), 0]} for a in t]
    (tmp_path / "landmarks").mkdir()
    (tmp_path / "landmarks/a.mrk.json").write_text(json.dumps({"markups": [{"controlPoints": points}]}))
    mask = label_maps(read_dataset(tmp_path))[0, 0]
    assert np.argwhere(mask).mean(axis=0).tolist() == [4, 15]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("images__c_dot_nii", "no labels or landmarks for case c"),
        ("labels__c_dot_nii", "no image for case c"),
        ("labels__a_dot_nii", "Case a has both"),
    ],
)
def test_an_unpaired_case_is_named(tmp_path, extra, cause):
    put(plain(tmp_path), **{extra: VALUES})
    with pytest.raises(WeritasError, match=cause):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        "case,patient\n001,P1\n002,P1\n010,007\n011,007\n",
        "\ufeffStudy list;;\r\n\r\n Case ;PATIENT;\r\n1;P1;\r\n;;\r\n2; p1\u200b ;\r\n10;007;\r\n11.0;7;\r\n",
        "patient\tcase\nP1\t001.nii.gz\nP1\timages\\002.nii.gz\n007\t010\n007\t011\n007\t011\nP9\tgone\n",
        "Case ID,Patient_ID\n001,P1\n002,P1\n010,007\n011,007\n",
    ],
)
def test_a_patient_is_never_split_by_how_the_table_was_saved(tmp_path, table):
    (plain(tmp_path, ["001", "002", "010", "011"]) / "Cases.CSV").write_bytes(table.encode())
    assert [case.patient for case in read_dataset(tmp_path)] == ["P1", "P1", "007", "007"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("case,patient\n01,P1\n", "no row for case 001"),
        ("case,patient\n01,P1\n001,\n", "no patient for case 001"),
        ("case,patient\n1,P1\n001,P1\n", "could mean"),
        ("case,patient\n01,P1\n001,P1\n01,P2\n", "Lines 2 and 4"),
        ("case,subject\n01,P1\n001,P1\n", "'patient'"),
        ("case,patient,left_out\n01,P1,maybe\n001,P1,\n", "yes or no"),
        ("case,patient,flat_ends\n01,P1,ja\n001,P1,\n", "yes or no"),
        ("case,patient,flat_edns\n01,P1,yes\n001,P1,\n", "means 'flat_ends'"),
    ],
)
def test_a_doubtful_row_is_refused(tmp_path, table, cause):
    (plain(tmp_path, ["01", "001"]) / "cases.csv").write_text(table)
    with pytest.raises(WeritasError, match=cause):
        read_dataset(tmp_path)


@pytest.mark.parametrize(("heading", "yes"), [("flat ends", "Yes"), ("Flat-Ends?", "1.0"), ("FlatEnd", "x")])
def test_flat_ends_are_read_however_they_were_typed(tmp_path, heading, yes):
    (plain(tmp_path) / "cases.csv").write_text(f"case,patient,{heading}\na,P1,{yes}\nb,P2,\n")
    assert [case.columns["flat_ends"] for case in read_dataset(tmp_path)] == ["yes", ""]


def test_a_zipped_study_is_a_case_and_a_backup_is_not(tmp_path):
    images = plain(tmp_path / "set") / "images"
    write_series(tmp_path / "study", VOXELS, GRID)
    (images / "a.nii.gz").unlink()
    for name in ("a", "b", "backup"):
        shutil.make_archive(images / name, "zip", tmp_path / "study")
    assert [case.load().scan.source.path.name for case in read_dataset(images.parent)] == [
        "a.zip",
        "b.nii.gz",
    ]
