"""A gland with its zones: outlining, painting, keeping and reviewing them."""

import numpy as np
import pytest
import slicer
import vtk
import weritas
from hypothesis import given
from hypothesis import strategies as st
from segment_support import (
    beyond,
    block_at,
    finish,
    mask_of,
    open_panel,
    paint,
    press,
    segment_editor,
    stroke,
    tabled,
    watch_missing_surfaces,
    zones_model_file,
)
from vtk.util.numpy_support import vtk_to_numpy
from weritas.batch.jobs import Job
from weritas.batch.run import run_batch
from weritas.core.nested_edits import agreeing
from weritas.formats.images import write_image
from weritas.formats.masks import read_labels
from weritas.geometry.view import View
from weritas.phantoms import phantom_grid, zoned_phantom
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.volumes import volume_from_scan

EXAMPLE = zoned_phantom(100)
SCAN, GRID = EXAMPLE.scan, EXAMPLE.scan.grid
GLAND, PERIPHERAL, TRANSITION = range(3)


def segments_of(outline):
    """As the views show them."""
    return np.array([outline.mask(part) for part in outline.parts])


def is_divided(masks):
    return np.array_equal(masks[1].astype(int) + masks[2], masks[0])


@pytest.fixture
def outline():
    return WeritasSegmentLogic().segment(volume_from_scan(SCAN, "scan"), zones_model_file())


def test_one_button_gives_the_zones_after_placing_and_watching(desktop):
    volume_from_scan(SCAN, "scan")
    panel = open_panel(desktop, zones_model_file(), watch=True)
    assert not panel.choices.structure_boxes
    desktop.click(panel.place_button)
    desktop.click_in_view((2, 3, 0))
    start = panel.placing.start
    panel.player.speed_slider.setValue(8)
    desktop.click(panel.segment_button)
    outline = finish(desktop, panel)
    expected = weritas.Fit(SCAN, weritas.load_model(zones_model_file()), start).result()
    assert np.array_equal(segments_of(outline), expected.labels.masks)
    display = outline.segmentation.GetDisplayNode()
    assert [display.GetSegmentOpacity2DFill(key) for key in outline.segment_ids] == [0, 1, 1]
    assert display.GetSegmentOpacity3D(outline.segment_ids[GLAND]) < 0.5


def test_the_zones_follow_each_stroke_and_its_undo(desktop, outline):
    editor, ids, first = (
        segment_editor(outline.segmentation, outline.volume),
        outline.segment_ids,
        segments_of(outline),
    )
    gland, peripheral, transition = first
    at_wall = block_at(beyond(gland, GRID, 0), GRID.shape)
    at_border = block_at(beyond(transition, GRID, 0), GRID.shape) & gland
    assert not (at_wall & transition).any() and (at_border & peripheral).any()
    outermost = block_at(beyond(gland, GRID, 1), GRID.shape)
    for target, voxels, erase, expected in [
        (GLAND, at_wall, False, (gland | at_wall, transition)),
        (GLAND, at_wall, True, (gland & ~at_wall, transition)),
        (GLAND, at_border, False, (gland, transition)),
        (TRANSITION, at_wall, False, (gland | at_wall, transition | at_wall)),
        (TRANSITION, at_border & transition, False, (gland, transition)),
        (TRANSITION, at_border, True, (gland, transition & ~at_border)),
        (PERIPHERAL, at_border, False, (gland, transition & ~at_border)),
        (PERIPHERAL, at_border, True, (gland, transition | at_border)),
        (PERIPHERAL, outermost, True, (gland & ~outermost, transition)),
    ]:
        stroke(editor, ids[target], voxels, erase=erase)
        outline.measure()
        masks = segments_of(outline)
        assert is_divided(masks) and np.array_equal(masks[::2], expected), (target, erase)
        editor.Undo()
        outline.measure()
        assert np.array_equal(segments_of(outline), first)

    stroke(editor, ids[GLAND], at_wall)
    desktop.wait_until(lambda: not outline.busy)
    assert is_divided(segments_of(outline)) and outline.report.edited
    assert tabled(outline, "volume_ml", 1) + tabled(outline, "volume_ml", 2) == pytest.approx(
        tabled(outline, "volume_ml"), abs=0.002
    )


@given(st.integers(0, 10_000))
def test_any_strokes_leave_the_gland_divided(seed):
    random, view = np.random.default_rng(seed), View.of(phantom_grid((4, 12, 12), order=(1, 2, 0)))
    shape = view.grid.shape
    gland, inner = block_at(np.divide(shape, 2).astype(int), shape, 4), block_at((3, 3, 3), shape, 3)
    masks = np.array([gland, gland & ~inner, gland & inner])
    for _ in range(5):
        target, brush, now = random.integers(3), block_at(random.integers(shape), shape, 2), masks.copy()
        erase, overwrite = random.random(2) < 0.5
        if overwrite and not erase:
            now &= ~brush
        now[target] = masks[target] & ~brush if erase else masks[target] | brush
        mended = agreeing(masks, now, EXAMPLE.labels.structures, view, target)
        assert is_divided(mended) and np.array_equal(mended[target], now[target])
        assert np.array_equal(mended[:, ~brush], masks[:, ~brush])
        assert np.array_equal(agreeing(mended, masks, EXAMPLE.labels.structures, view), masks)
        masks = mended


def test_a_click_on_the_wall_keeps_painted_zones_divided_through_undo_and_a_scene(desktop, outline, tmp_path):
    logic, first = WeritasSegmentLogic(), segments_of(outline)
    wall = beyond(first[GLAND], GRID, 0)
    across = block_at(wall, GRID.shape, 6) & first[GLAND]
    stroke(segment_editor(outline.segmentation, outline.volume), outline.segment_ids[TRANSITION], across)
    logic.correct(outline, [GRID.to_ras(beyond(first[GLAND], GRID, -4))], "prostate")
    clicked = segments_of(outline)
    assert is_divided(clicked) and not clicked[GLAND][tuple(wall)]
    outline.corrections.undo()
    assert np.array_equal(segments_of(outline)[::2], first[::2] | [across & False, across])
    outline.corrections.undo()
    assert np.array_equal(segments_of(outline), first)
    outline.corrections.redo()
    outline.corrections.redo()

    desktop.save_and_reopen(tmp_path / "scene.mrb")
    (outline,) = logic.outlines()
    assert np.array_equal(segments_of(outline), clicked)
    brush = block_at(beyond(clicked[GLAND], GRID, 0, -1), GRID.shape)
    stroke(
        segment_editor(outline.segmentation, outline.volume), outline.segment_ids[GLAND], brush, erase=True
    )
    for name in ("zones.nii.gz", "zones.seg.nrrd"):
        logic.save(outline, tmp_path / name)
        assert np.array_equal(read_labels(tmp_path / name, GRID)[0].masks, clicked & ~brush)
    logic.save(outline, tmp_path / "zones.stl")
    reader = vtk.vtkSTLReader(file_name=str(tmp_path / "zones.stl"), merging=False)
    reader.Update()
    corners = vtk_to_numpy(reader.GetOutput().GetPoints().GetData()).reshape(-1, 3, 3)
    enclosed = np.linalg.det(corners).sum() / 6
    assert enclosed == pytest.approx((clicked & ~brush).sum() * GRID.voxel_volume, rel=0.04)


def test_a_painted_segment_gets_a_surface_of_its_own_size_and_place():
    logic = WeritasSegmentLogic()
    outline = logic.segment(volume_from_scan(SCAN, "scan"), zones_model_file())
    paint(outline, beyond(mask_of(outline), GRID, 1), GLAND)
    outline.segments.settle()
    lacking = watch_missing_surfaces(outline.segmentation)
    logic.correct(outline, [GRID.to_ras(beyond(mask_of(outline), GRID, 2, side=-1))])
    assert set(lacking) == {0}
    surface = outline.segmentation.GetClosedSurfaceInternalRepresentation(outline.segment_ids[GLAND])
    size, voxels = vtk.vtkMassProperties(), GRID.to_ras(np.argwhere(mask_of(outline)))
    size.SetInputData(surface)
    assert size.GetVolume() == pytest.approx(len(voxels) * GRID.voxel_volume, rel=0.02)
    ends = np.column_stack([voxels.min(axis=0), voxels.max(axis=0)])
    assert np.allclose(surface.GetBounds(), ends.ravel(), atol=GRID.spacing.max())


def test_a_reviewed_batch_gets_the_painted_zones(desktop, tmp_path):
    write_image(SCAN, tmp_path / "a.nrrd")
    run_batch([tmp_path / "a.nrrd"], tmp_path / "out", Job(str(zones_model_file())), jobs=1)
    panel = open_panel(desktop, "prostate")
    panel.reviewing.open(tmp_path / "out")
    outline = finish(desktop, panel)
    first, batch = segments_of(outline), panel.reviewing.review.batch
    brush = block_at(beyond(first[GLAND], GRID, 0), GRID.shape)
    stroke(segment_editor(outline.segmentation, outline.volume), outline.segment_ids[GLAND], brush)
    press(desktop, panel, panel.reviewing.accept_button)
    assert np.array_equal(batch.load("a")[1].masks, first | [brush, brush, brush & False])
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
