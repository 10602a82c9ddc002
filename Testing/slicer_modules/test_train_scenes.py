"""Landmarks in a scene that is saved, reopened, or given further scans."""

import numpy as np
import pytest
from mrml_support import save_as_mrml_and_reopen
from train_support import User, key_slices, true_points
from weritas.core.cases import Outline
from weritas.phantoms import phantom
from WeritasLib.volumes import volume_from_scan
from WeritasTrainLib.annotating.curves import OWN_FILE_ATTRIBUTE, curve_nodes
from WeritasTrainLib.annotating.draft import Draft

EXAMPLES = [phantom(seed) for seed in (0, 1)]


def outlined(number, structures=("gland",)):
    """The draft of a new volume, with three slices of each structure."""
    example = EXAMPLES[number]
    draft = Draft.of(volume_from_scan(example.scan, f"scan {number}"))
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
    save_as_mrml_and_reopen(desktop, tmp_path / "scene")
    assert landmarks_by_scan() == before and len(curve_nodes()) == 6 * len(structures)


def test_a_released_bundle_can_be_saved_as_mrml_without_opening_the_panel(desktop, tmp_path):
    outlined(0)
    outlined(1)
    before = landmarks_by_scan()
    name_as_released()
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    save_as_mrml_and_reopen(desktop, tmp_path / "scene")
    assert landmarks_by_scan() == before


@pytest.mark.parametrize(("scans", "left"), [(1, 1), (2, 0)])
def test_what_a_released_mrml_scene_lost_never_replaces_the_saved_case(desktop, tmp_path, scans, left):
    user = User(desktop)
    glands = user.new_set(tmp_path / "glands")
    for number in range(scans):
        outlined(number).save(glands, ["gland"])
    user.settle()
    name_as_released()
    save_as_mrml_and_reopen(desktop, tmp_path / "scene")
    desktop.wait_until(lambda: user.editor.draft is not None)
    assert len(curve_nodes()) == left and not user.editor.save_button.enabled
    assert "lacks some of the scan's landmarks" in user.editor.notice.text
    user.panel.open_case("case001")
    assert user.editor.draft.landmarks.slices("gland") == key_slices(EXAMPLES[0])[::2]
