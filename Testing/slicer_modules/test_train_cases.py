"""The cases of WeritasTrain: from segments, pictures and series, and the list of them."""

from dataclasses import replace

import numpy as np
import pytest
import qt
import slicer
from PIL import Image
from segment_support import add_sequence
from train_support import User, phantom_set, true_points
from weritas import read_dataset, read_image
from weritas.core.cases import Outline
from weritas.formats.images import write_image
from weritas.formats.phantom_dataset import write_phantom_dataset
from weritas.geometry import dice
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.segments import segmentation_from_labels

EXAMPLE = phantom(0, phantom_grid(tilt=(10, 0, 4), flip=(0,)))
FLAT = phantom(1, dimensions=2)


@pytest.fixture
def user(desktop):
    return User(desktop)


@pytest.fixture
def glands(user, tmp_path):
    return user.new_set(tmp_path / "Prüfung 前列腺")


def test_two_structures_on_a_sagittal_slice_and_from_segments(user, tmp_path):
    grid = phantom_grid((1, 96, 104), (3.6, 1.15, 1.1))
    first, second = (phantom(seed, grid, pair=True) for seed in (0, 1))
    sagittal = phantom_grid((1, 96, 104), (3.6, 1.15, 1.1), tilt=(0, 90, 0))
    first = replace(
        first, scan=replace(first.scan, grid=sagittal), labels=replace(first.labels, grid=sagittal)
    )
    pairs = user.new_set(tmp_path / "pairs", "lfet, right")
    user.load(first)
    user.outline(first, structure=0)
    user.structures.edit.setText("left, right")
    user.settle()
    assert user.editor.save_button.toolTip == "Place the landmarks of right first."
    user.editor.tools.structure_box.setCurrentIndex(1)
    user.outline(first, structure=1)
    user.press(user.editor.save_button)

    volume = user.load(second)
    swapped = replace(
        second.labels, masks=second.labels.masks[::-1], structures=second.labels.structures[::-1]
    )
    node = segmentation_from_labels(swapped, volume, "mine")
    node.GetSegmentation().GetNthSegment(0).SetName("Segment_1")
    user.use("segments")
    user.choose_segmentation(node)
    assert user.editor.save_button.toolTip == "Choose the segment that outlines right."
    user.segments.segment_boxes[1].setCurrentIndex(1)
    user.settle()
    user.press(user.editor.save_button)

    dataset = read_dataset(pairs.folder)
    assert [structure.name for structure in dataset.structures] == ["left", "right"]
    for case, example in zip(dataset, (first, second), strict=True):
        assert min(map(dice, case.load().labels.masks, example.labels.masks)) > 0.93


def test_deleting_the_chosen_segmentation_does_not_choose_another(user, glands):
    volume = user.load(FLAT)
    other, mine = (segmentation_from_labels(FLAT.labels, volume, name) for name in ("other", "mine"))
    user.use("segments")
    user.choose_segmentation(mine)
    assert user.editor.save_button.enabled
    slicer.mrmlScene.RemoveNode(mine)
    user.settle()
    assert user.editor.draft.segmentation is None and not user.editor.save_button.enabled
    assert other.GetScene() is not None


def test_only_the_open_case_shows_its_segments_and_a_foreign_case_takes_the_sets_names(user, tmp_path):
    training_set = phantom_set(tmp_path / "set", 2, dimensions=2)
    training_set.add(FLAT.scan, outlines=[Outline("CC", true_points(FLAT, 0))])
    user.open_set(training_set)
    shown = []
    for name in ("case001", "case002", "case003", "case001"):
        user.open_case(name)
        assert user.editor.save_button.enabled
        nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
        shown += [n.GetName() for n in nodes if n.GetDisplayVisibility() and not n.GetHideFromEditors()]
    assert shown == ["case001 outline", "case002 outline", "case001 outline"]


def test_a_picture_is_saved_in_pixels(user, glands, tmp_path):
    picture = np.clip(FLAT.scan.voxels[0] / FLAT.scan.voxels.max() * 255, 0, 255).astype(np.uint8)
    Image.fromarray(picture).save(tmp_path / "radiograph.png")
    scan = read_image(tmp_path / "radiograph.png")
    example = replace(FLAT, scan=scan, labels=replace(FLAT.labels, grid=scan.grid))
    user.annotate(example)
    saved = glands.load("case001")
    assert saved.scan.grid.unit == "px" and dice(saved.labels.masks[0], FLAT.labels.masks[0]) > 0.95


def test_the_chosen_phase_is_saved_and_offered_for_the_next_series(user, glands):
    phases = [replace(FLAT.scan, voxels=FLAT.scan.voxels * gain) for gain in (1, 2, 3)]
    add_sequence(phases)
    user.settle()
    user.editor.identity.phases.box.setCurrentIndex(2)
    user.outline(FLAT)
    user.press(user.editor.save_button)
    saved = glands.scan("case001")
    assert saved.phase == 2 and np.array_equal(saved.voxels, phases[2].voxels)
    add_sequence(phases)
    user.settle()
    assert user.editor.save_button.text == "Save (A)" and user.editor.identity.phases.box.currentIndex == 2


def test_scans_of_one_dicom_patient_share_a_code_but_not_the_name(user, glands):
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    person = hierarchy.CreateSubjectItem(hierarchy.GetSceneItemID(), "Doe^Jane")
    for seed, same_person in enumerate([True, False, True]):
        example = phantom(seed, dimensions=2)
        user.load_with_markups(example, [0])
        if same_person:
            hierarchy.CreateItem(hierarchy.CreateStudyItem(person, "MRI"), user.editor.draft.volume)
            user.editor.update()
        user.press(user.editor.save_button)
    assert [entry.patient for entry in glands.entries()] == ["case001", "case002", "case001"]


def test_the_list_saves_each_change_at_once(user, tmp_path):
    training_set = phantom_set(tmp_path / "set", 3, dimensions=2)
    user.open_set(training_set)
    user.cases.table.item(1, 0).setCheckState(qt.Qt.Unchecked)
    user.cases.table.item(2, 1).setText("=case001")
    user.settle()
    assert [(case.name, case.patient) for case in read_dataset(training_set.folder)] == [
        ("case001", "case001"),
        ("case003", "=case001"),
    ]
    assert user.table()[1][2] == "Left out" and training_set.load("case002").labels.masks.any()

    write_phantom_dataset(tmp_path / "more", 2, dimensions=2)
    user.press(user.cases.folder_button, tmp_path / "more", "gland")
    assert len(user.table()) == 5 and user.cases.notice.text == "Cases added: 2."


def test_label_values_of_an_added_folder_are_named_or_merged(user, glands, tmp_path):
    example, folder = phantom(0, dimensions=2, pair=True), tmp_path / "theirs"
    write_image(example.scan, folder / "images" / "a.nii.gz")
    write_image(replace(example.scan, voxels=example.labels.label_map()), folder / "labels" / "a.nii.gz")
    user.press(user.cases.folder_button, folder, False)
    user.press(user.cases.folder_button, folder, "both")
    assert "one name for each of the values 1, 2" in user.cases.notice.text and not glands.entries()
    user.press(user.cases.folder_button, folder, "both, both")
    assert user.structures.names == ("both",)
    assert np.array_equal(glands.load("a").labels.masks[0], example.labels.masks.any(axis=0))


def test_a_wrong_folder_gets_a_sentence_and_changes_nothing(user, tmp_path):
    training_set = phantom_set(tmp_path / "set", 2, dimensions=2)
    user.open_set(training_set)
    (tmp_path / "empty").mkdir()
    user.press(user.cases.open_button, tmp_path / "empty")
    assert "is not a training set" in user.cases.notice.text
    assert len(user.table()) == 2

    training_set.folder.rename(tmp_path / "moved")
    user.desktop.open("Data")
    user = User(user.desktop)
    assert "no longer there" in user.cases.notice.text and not user.table()


def test_a_case_with_a_damaged_outline_opens_to_be_done_again(user, glands):
    user.load_with_markups(FLAT, [0])
    user.press(user.editor.save_button)
    glands.add(FLAT.scan, labels=FLAT.labels)
    (glands.folder / "labels" / "case002.seg.nrrd").write_bytes(b"NRRD0004\n\xff")
    user.refresh()
    user.cases.select("case002")
    user.press(user.cases.case_button)
    assert "case002.seg.nrrd" in user.editor.notice.text
    user.outline(FLAT)
    user.press(user.editor.save_button)
    assert len(glands.entries()) == 2 and glands.load("case002").outlines
