"""Landmarks in a scene that is saved, reopened, or given further scans."""

import numpy as np
import pytest
import qt
import slicer
from segment_support import dicom_volume
from train_support import User, key_slices, markups_of, phantom_set, true_points
from weritas import WeritasError
from weritas.core.cases import Outline
from weritas.phantoms import phantom, phantom_grid
from weritas.stepping import finish
from WeritasLib.segments import segmentation_from_labels
from WeritasLib.volumes import volume_from_scan
from WeritasTrainLib.annotating.curves import OWN_FILE_ATTRIBUTE, curve_nodes
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.origin import began_as
from WeritasTrainLib.annotating.saving import saving

EXAMPLES = [phantom(seed) for seed in (0, 1)]
FLAT = [phantom(seed, dimensions=2) for seed in (0, 1)]


def outlined(number, structures=("gland",)):
    """The draft of a new volume, with three slices of each structure."""
    example = EXAMPLES[number]
    draft = Draft.of(volume_from_scan(example.scan, f"scan {number}"), "landmarks")
    for shift, name in enumerate(structures):
        slices = key_slices(example)[::2]
        draft.landmarks.add(
            [Outline(name, true_points(example, n) + np.array([shift, 0, 0])) for n in slices]
        )
    return draft


def landmarks_by_scan():
    return {
        draft.volume.GetName(): [
            (o.structure, o.points.round(3).tolist()) for o in draft.landmarks.outlines()
        ]
        for draft in Draft.all()
    }


def name_as_released():
    for node in curve_nodes():
        node.SetName(node.GetAttribute("Weritas.Structure"))
        node.RemoveAttribute(OWN_FILE_ATTRIBUTE)


@pytest.mark.parametrize(
    "structures", [["gland", "gland_1"], ["前列腺", "膀胱", 'L/R; "50%": <a>', "lr 50% A"]]
)
def test_a_scene_saved_as_mrml_keeps_every_outline_of_every_scan(desktop, tmp_path, structures):
    outlined(0, structures)
    outlined(1, structures)
    before = landmarks_by_scan()
    desktop.save_and_reopen(tmp_path / "scene.mrml")
    assert landmarks_by_scan() == before and len(curve_nodes()) == 6 * len(structures)


def test_a_released_bundle_can_be_saved_as_mrml_without_opening_the_panel(desktop, tmp_path):
    outlined(0)
    outlined(1)
    before = landmarks_by_scan()
    name_as_released()
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    desktop.save_and_reopen(tmp_path / "scene.mrml")
    assert landmarks_by_scan() == before


@pytest.mark.parametrize(("scans", "left"), [(1, 1), (2, 0)])
def test_what_a_released_mrml_scene_lost_never_replaces_the_saved_case(desktop, tmp_path, scans, left):
    user = User(desktop)
    glands = user.new_set(tmp_path / "glands")
    for number in range(scans):
        finish(saving(outlined(number), glands, ["gland"]))
    user.settle()
    name_as_released()
    desktop.save_and_reopen(tmp_path / "scene.mrml")
    desktop.wait_until(lambda: user.editor.draft is not None)
    assert len(curve_nodes()) == left and not user.editor.save_button.enabled
    assert "lacks some of the scan's landmarks" in user.editor.notice.text
    user.open_case("case001")
    assert user.editor.draft.landmarks.slices("gland") == key_slices(EXAMPLES[0])[::2]


@pytest.fixture
def user(desktop, tmp_path):
    user = User(desktop)
    user.new_set(tmp_path / "glands")
    return user


def show(user, volume):
    """As loading a scan does."""
    slicer.util.setSliceViewerLayers(background=volume, fit=True)
    user.settle()
    user.desktop.settle()
    return volume


def drawn():
    nodes = [*curve_nodes(), *slicer.util.getNodesByClass("vtkMRMLSegmentationNode")]
    return [node for node in nodes if node.GetDisplayVisibility()]


def test_unsaved_landmarks_stay_with_their_scan_when_another_is_loaded(user):
    user.load_with_markups(FLAT[0], [0])
    first = user.editor.draft
    second = show(user, volume_from_scan(FLAT[1].scan, "next"))
    assert user.editor.draft.volume is second and not drawn() and not user.editor.save_button.enabled
    assert "you drew on 'scan' is not saved" in user.editor.notice.text
    user.tools.picker.list.item(0).setCheckState(qt.Qt.Checked)
    user.press(user.tools.picker.button)
    assert "outlines the scan 'scan'" in user.editor.notice.text and not drawn()

    show(user, first.volume)
    assert user.editor.draft == first and len(drawn()) == 2 and user.editor.save_button.enabled


@pytest.mark.parametrize("deleted", [False, True])
def test_an_opened_case_is_not_drawn_over_a_scan_loaded_in_another_module(user, tmp_path, deleted):
    user.open_set(phantom_set(tmp_path / "set", 1, dimensions=2))
    user.open_case("case001")
    user.settle()
    user.desktop.open("Data")
    assert len(drawn()) == 1
    if deleted:
        slicer.mrmlScene.RemoveNode(Draft.all()[0].volume)
    show(user, volume_from_scan(FLAT[1].scan, "next"))
    assert not drawn()


@pytest.mark.parametrize("drawn_here", [True, False])
def test_one_scans_segments_are_never_saved_with_another(user, drawn_here):
    node = segmentation_from_labels(FLAT[0].labels, user.load(FLAT[0], "first"), "outline")
    if not drawn_here:  # It was loaded from a file.
        node.RemoveNodeReferenceIDs(node.GetReferenceImageGeometryReferenceRole())
    user.use("segments")
    user.choose_segmentation(node)
    user.press(user.editor.save_button)
    user.load(FLAT[1])
    assert not drawn()
    user.choose_segmentation(node)
    assert user.editor.save_button.toolTip.startswith("'outline' outlines the scan 'first'.")
    user.editor.save()
    assert len(user.table()) == 1


def test_a_script_cannot_pair_segments_with_another_patient(user, tmp_path):
    first, second = (
        dicom_volume(tmp_path / str(n), FLAT[0].scan, n, PatientID=f"P{n}", StudyInstanceUID=f"2.25.{n}")
        for n in (1, 2)
    )
    node = segmentation_from_labels(FLAT[0].labels, first, "outline")
    with pytest.raises(WeritasError, match="outlines another patient"):
        user.widget.logic.add_case(second, segmentation=node)


def test_a_models_outline_that_was_saved_and_loaded_again_does_not_pass_for_drawn(user, tmp_path):
    volume = user.load(FLAT[0])
    slicer.util.saveNode(segmentation_from_labels(FLAT[0].labels, volume, "a"), str(tmp_path / "a.seg.nrrd"))
    node = slicer.util.loadSegmentation(str(tmp_path / "a.seg.nrrd"))
    user.use("segments")
    user.choose_segmentation(node)
    user.press(user.editor.save_button)
    logic = user.widget.logic
    logic.add_case(volume, segmentation=node)
    node.GetSegmentation().GetNthSegment(0).RemoveTag("DICOM.SegmentAlgorithmName")
    logic.add_case(volume, segmentation=node)
    assert [entry.origin for entry in logic.training_set.entries()] == ["accepted", "accepted", "drawn"]


def test_the_panel_keeps_its_height_after_leaving_and_returning(desktop, tmp_path):
    user = User(desktop)
    desktop.open("Data")
    desktop.open("WeritasTrain")
    user.open_set(phantom_set(tmp_path / "set", 2, dimensions=2))
    user.use("landmarks")
    user.load_with_markups(FLAT[0], [0])
    user.results.box.collapsed = user.trainer.options.box.collapsed = False
    assert desktop.squeezed_by() == 0


def test_every_landmark_is_kept_on_an_oblique_series_with_rounded_positions(user, tmp_path):
    example = phantom(0, phantom_grid(tilt=(17, 0, 0)))
    volume = dicom_volume(tmp_path / "series", example.scan, decimals=2)
    assert not volume.GetParentTransformNode().IsTransformToWorldLinear()
    user.tools.count_box.setValue(12)
    user.settle()
    clicked = user.outline(example, key_slices(example)[2])
    (curve,) = user.editor.draft.landmarks.curves()
    assert curve.complete and np.allclose(curve.points, clicked, atol=0.25)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    assert len({hierarchy.GetItemParent(hierarchy.GetItemByDataNode(n)) for n in (curve.node, volume)}) == 1


def test_scans_of_one_dicom_patient_share_a_code_across_scenes(user, tmp_path):
    for number, patient in enumerate(["MRN-77", "MRN-78", "MRN-77"]):
        slicer.mrmlScene.Clear(0)
        user.desktop.settle()
        example = phantom(number, dimensions=2)
        dicom_volume(tmp_path / str(number), example.scan, PatientID=patient)
        user.settle()
        assert patient in user.editor.identity.caption.text
        user.editor.draft.landmarks.take(markups_of(example, [0]), "gland")
        user.editor.update()
        user.press(user.editor.save_button)
    assert [row[1] for row in user.table()] == ["case001", "case002", "case001"]
    assert user.editor.identity.patient == "case001"
    assert not any(b"MRN" in file.read_bytes() for file in (tmp_path / "glands").rglob("*.*"))


def test_a_proposal_saved_with_another_series_of_its_study_is_still_the_models(user, tmp_path):
    first, second = (Draft.of(dicom_volume(tmp_path / str(n), FLAT[0].scan, n)) for n in (1, 2))
    first.add_segments(FLAT[0].labels)
    began_as(first, "accepted")
    second.choose_segments(first.segmentation, first.segments)
    training_set = user.widget.logic.training_set
    finish(saving(second, training_set, ["gland"]))
    assert training_set.entries()[0].origin == "accepted"
