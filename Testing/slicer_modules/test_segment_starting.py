"""Starting a fit in the panel: the choices, placing by hand, watching and cancelling."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import slicer
import weritas
from segment_panel_support import EXAMPLE, GRID, METHODS, TRUTH, paused_in_mid_fit, segmented
from segment_support import (
    add_sequence,
    finish,
    mask_of,
    model_file,
    open_panel,
    scene_nodes,
)
from weritas.geometry import dice
from weritas.phantoms import phantom
from WeritasLib.model_folder import model_folder
from WeritasLib.views import show_slice, shown_slice
from WeritasLib.volumes import shown_phase, volume_from_scan


@pytest.fixture
def volume():
    return volume_from_scan(EXAMPLE.scan, "scan")


@pytest.mark.parametrize("method", METHODS)
def test_watching_follows_the_slices_and_gives_the_same_result(desktop, volume, method):
    panel = open_panel(desktop, model_file(method), watch=True)
    player = panel.player
    player.speed_slider.setValue(player.speed_slider.maximum)
    paused_in_mid_fit(desktop, panel)
    lines, slices = [], set()
    while player.running and len(slices) < 3:
        shown = player.display.node.GetPolyData()
        lines.append(player.status.text)
        slices.add(shown_slice(volume))
        assert lines[-1].startswith(f"Slice {shown_slice(volume)} ")
        for _ in range(5):
            desktop.settle()
        assert (player.status.text, player.display.node.GetPolyData()) == (lines[-1], shown)
        desktop.click(player.step_button)
        desktop.wait_until(
            lambda shown=shown: (player.status.text, player.display.node.GetPolyData()) != (lines[-1], shown)
        )
    assert len(slices) == 3
    assert any(re.fullmatch(r"Slice \d+ · refining the boundary", line) for line in lines)

    desktop.click(player.skip_button if method == "cascade" else player.pause_button)
    expected = weritas.segment(EXAMPLE.scan, weritas.load_model(model_file(method)))
    assert np.array_equal(mask_of(finish(desktop, panel)), expected.labels.masks[0])


def test_cancelling_leaves_the_scene_and_the_view_as_they_were(desktop, volume):
    panel = open_panel(desktop, model_file())
    outline = segmented(desktop, panel)
    show_slice(volume, 2)
    nodes, mask = scene_nodes(), mask_of(outline)

    paused_in_mid_fit(desktop, panel)
    assert shown_slice(volume) != 2 and not outline.is_visible()
    desktop.click(panel.player.cancel_button)
    assert finish(desktop, panel) is outline and outline.is_visible()
    assert len(scene_nodes()) == len(nodes) and shown_slice(volume) == 2
    assert np.array_equal(mask_of(outline), mask)


@pytest.mark.parametrize("method", METHODS)
def test_place_move_scale_turn_and_set_the_ends(desktop, volume, method):
    panel = open_panel(desktop, model_file(method))
    middle = np.round(np.argwhere(TRUTH).mean(axis=0))
    first, last = np.flatnonzero(TRUTH.any(axis=(1, 2)))[[0, -1]]
    desktop.click(panel.place_button)
    assert panel.segment_button.toolTip == "Click on the organ first."
    show_slice(volume, middle[0])
    aside, centre = GRID.to_ras(middle + np.array([0, 6, -8])), GRID.to_ras(middle)
    desktop.click_in_view(aside)
    desktop.drag_in_view(aside, centre)
    placement = panel.placing.placement
    assert np.allclose(placement.start.centre, centre, atol=0.5)

    right, up = GRID.steps[2] / GRID.spacing[2], -GRID.steps[1] / GRID.spacing[1]
    desktop.drag_in_view(placement.handles.GetNthControlPointPosition(1), centre + 24 * right + 4 * up)
    assert (panel.placing.size_slider.value, panel.placing.turn_slider.value) == pytest.approx(
        (48.7, 9.5), abs=1.5
    )
    panel.placing.turn_slider.value = 0
    assert np.ptp(placement.shape.points @ right) == pytest.approx(48.7, abs=1.5)
    for index, button in ((first, panel.placing.first_button), (last, panel.placing.last_button)):
        show_slice(volume, index)
        desktop.click(button)
    assert panel.placing.slices.text == f"{first} to {last}"

    mask = mask_of(segmented(desktop, panel))
    assert dice(mask, TRUTH) > 0.8
    assert np.flatnonzero(mask.any(axis=(1, 2)))[[0, -1]].tolist() == [first, last]
    assert panel.placing.placement is None and not slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")


def test_a_right_click_gives_up_placing(desktop, volume):
    panel = open_panel(desktop, model_file())
    nodes = scene_nodes()
    desktop.click(panel.place_button)
    desktop.click_in_view((0, 0, 0), right=True)
    finish(desktop, panel)
    assert scene_nodes() == nodes and panel.segment_button.enabled


def test_a_scan_without_the_organ_is_refused_with_advice(desktop):
    volume_from_scan(replace(EXAMPLE.scan, voxels=np.random.default_rng(0).random(GRID.shape)), "noise")
    panel = open_panel(desktop, model_file())
    nodes = scene_nodes()
    assert segmented(desktop, panel) is None
    assert "Place by hand" in panel.notice.text and "--" not in panel.notice.text
    assert scene_nodes() == nodes


def test_a_side_and_a_phase_are_chosen_in_the_panel(desktop, tmp_path):
    model = weritas.load_model(model_file(dimensions=2, pair=True))
    weritas.save_model(replace(model, card=replace(model.card, phase=1)), tmp_path / "pair.weritas")
    examples = [phantom(seed, dimensions=2, pair=True) for seed in (100, 101, 102)]
    volume = add_sequence([example.scan for example in examples])
    panel = open_panel(desktop, tmp_path / "pair.weritas")
    assert shown_phase(volume) == 1 and "learned" in panel.choices.phases.box.currentText

    panel.choices.phases.box.setCurrentIndex(2)
    for box in panel.choices.structure_boxes:
        desktop.click(box)
    assert "at least one" in panel.segment_button.toolTip
    desktop.click(panel.choices.structure_boxes[1])
    labels = segmented(desktop, panel).labels()
    assert [structure.name for structure in labels.structures] == ["right"]
    assert dice(labels.masks[0], examples[2].labels.masks[1]) > 0.85

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    finish(desktop, panel)
    assert panel.choices.structures == ["right"] and shown_phase(panel.choices.volume) == 2


def test_own_models_are_listed_and_a_damaged_file_is_named(desktop, volume, tmp_path):
    model_folder().mkdir(parents=True, exist_ok=True)
    own = shutil.copy(model_file(), model_folder() / "Mine.weritas")
    panel = desktop.open("WeritasSegment").panel
    panel.choices.model_box.setCurrentIndex(panel.choices.model_box.findText("Mine"))
    assert panel.choices.summary.text.startswith("Gland in axial volumes")
    own.unlink()

    (tmp_path / "broken.weritas").write_bytes(b"not a model")
    desktop.answer(tmp_path / "broken.weritas")
    desktop.click(panel.choices.open_button)
    assert not panel.segment_button.enabled and "broken.weritas" in panel.segment_button.toolTip
