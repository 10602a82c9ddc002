"""Nodes to arrays and back, the views and the small shared parts, on real MRML."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import slicer
from hypothesis import given
from hypothesis import strategies as st
from segment_support import GRIDS, add_sequence, linear_transform, warp, watch_missing_surfaces
from weritas import Correction, Scan, WeritasError
from weritas.geometry import Raster
from weritas.geometry.view import View
from weritas.phantoms import phantom, phantom_grid
from weritas.shapes.shape import Shape
from weritas.shapes.surfaces import isosurface
from WeritasLib import libraries, views
from WeritasLib.outlining.edits import merged, overruled
from WeritasLib.outlining.record import checksum, packed, unpacked
from WeritasLib.segments import (
    labels_from_segmentation,
    new_segmentation,
    read_mask,
    segmentation_from_labels,
    show_in_3d,
    write_mask,
)
from WeritasLib.shape_display import ShapeDisplay
from WeritasLib.stepper import Stepper
from WeritasLib.volumes import scan_from_volume, show_phase, to_world, volume_from_scan


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
@pytest.mark.parametrize("transform", [lambda: None, linear_transform, warp])
def test_masks_are_written_where_slicer_itself_reads_them(grid, transform):
    example = phantom(1, grid, pair=True)
    volume, parent = volume_from_scan(example.scan, "scan"), transform()
    volume.SetAndObserveTransformNodeID(parent and parent.GetID())
    node = segmentation_from_labels(example.labels, volume, "truth")

    assert np.array_equal(labels_from_segmentation(node, volume).masks, example.labels.masks)
    assert node.GetTransformNodeID() == volume.GetTransformNodeID()
    left = node.GetSegmentation().GetNthSegmentID(0)
    assert np.array_equal(
        slicer.util.arrayFromSegmentBinaryLabelmap(node, left, volume), example.labels.masks[0]
    )


def test_a_segmentation_under_another_transform_is_read_where_it_is_displayed():
    example = phantom(1)
    volume = volume_from_scan(example.scan, "scan")
    node = segmentation_from_labels(example.labels, volume, "truth")
    shift = np.eye(4)
    shift[:3, 3] = 3 * example.scan.grid.steps[2]
    node.SetAndObserveTransformNodeID(linear_transform(shift).GetID())
    segment = node.GetSegmentation().GetNthSegmentID(0)

    assert np.array_equal(read_mask(node, segment, volume), np.roll(example.labels.masks[0], 3, axis=2))
    write_mask(node, segment, example.labels.masks[0], volume)
    assert np.array_equal(read_mask(node, segment, volume), example.labels.masks[0])


def test_writing_one_segment_leaves_an_overlapped_one_whole():
    example = phantom(1, pair=True)
    volume = volume_from_scan(example.scan, "scan")
    node = segmentation_from_labels(example.labels, volume, "truth")
    left, right = node.GetSegmentation().GetSegmentIDs()
    both = example.labels.masks.any(axis=0)

    write_mask(node, left, both, volume)
    assert np.array_equal(labels_from_segmentation(node, volume).masks, [both, example.labels.masks[1]])
    write_mask(node, left, np.zeros_like(both), volume)
    assert not read_mask(node, left, volume).any()
    assert np.array_equal(read_mask(node, right, volume), example.labels.masks[1])


@pytest.mark.parametrize("segment_ids", list(permutations(["S_9", "S_Z", "S_a"])), ids=" ".join)
def test_a_3d_view_finds_no_surface_missing_however_the_segment_ids_sort(segment_ids):
    example = phantom(1)
    volume = volume_from_scan(example.scan, "scan")
    node = new_segmentation(volume, "outline")
    for key in segment_ids:
        write_mask(node, node.GetSegmentation().AddEmptySegment(key), example.labels.masks[0], volume)
    lacking = watch_missing_surfaces(node)
    surface = isosurface(Raster(example.labels.masks[0].astype(float), np.zeros(3), np.ones(3)), 0.5)
    show_in_3d(node, volume, dict.fromkeys(segment_ids, surface))
    assert set(lacking) == {0}


def test_a_phase_is_read_without_moving_the_view():
    grid = phantom_grid((3, 4, 5))
    volume = add_sequence([Scan(np.full(grid.shape, phase, np.int16), grid) for phase in range(3)])
    show_phase(volume, 1)

    assert [(s.phase, s.voxels.max()) for s in (scan_from_volume(volume), scan_from_volume(volume, 2))] == [
        (1, 1),
        (2, 2),
    ]
    assert slicer.util.arrayFromVolume(volume).max() == 1
    with pytest.raises(WeritasError, match="no phase 3"):
        scan_from_volume(volume, 3)


def test_an_empty_volume_is_refused_by_name():
    with pytest.raises(WeritasError, match="'blank' is empty"):
        scan_from_volume(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "blank"))


@pytest.mark.parametrize("tilt", [(20, 10, 5), (10, 80, 0)], ids=["oblique", "sagittal"])
def test_a_view_turns_to_the_acquired_slices_and_back(tilt):
    grid = phantom_grid(tilt=tilt)
    volume = volume_from_scan(phantom(1, grid).scan, "scan")
    volume.SetAndObserveTransformNodeID(linear_transform().GetID())
    red = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
    before, restore = slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS()), views.remember_views()

    views.show_volume(volume)
    views.show_slice(volume, 4)
    pose = slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS())
    corners = to_world(volume, grid.to_ras([(4, 0, 0), (4, 70, 0), (4, 0, 70)]))
    assert np.allclose((corners - pose[:3, 3]) @ pose[:3, 2], 0, atol=1e-3)
    assert views.shown_slice(volume) == 4
    restore()
    assert np.allclose(slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS()), before)


def test_a_contour_is_drawn_on_its_own_slice_and_leaves_nothing_behind():
    grid = phantom_grid()
    volume = volume_from_scan(phantom(1, grid).scan, "scan")
    count = slicer.mrmlScene.GetNumberOfNodes()
    square = Shape.from_contours([np.array([(9.0, 9), (9, 20), (20, 20), (20, 9)])])
    display = ShapeDisplay()

    display.show(square.at(grid.to_ras(np.insert(square.points, 0, 5, axis=1))), volume)
    depths = grid.to_index(slicer.util.arrayFromModelPoints(display.node))[:, 0]
    assert (depths.min(), depths.max()) == pytest.approx((4.5, 5.5))
    display.remove()
    assert slicer.mrmlScene.GetNumberOfNodes() == count


@given(st.permutations(range(3)), st.sets(st.integers(0, 2)), st.integers(0, 99))
def test_a_packed_mask_does_not_depend_on_the_order_of_storage(order, flip, seed):
    upright = np.random.default_rng(seed).random((3, 5, 7)) < 0.4
    plain, turned = (
        View.of(phantom_grid((3, 5, 7), **how)) for how in ({}, {"order": order, "flip": list(flip)})
    )
    mask = unpacked(packed(upright, plain), turned)

    assert np.array_equal(turned.upright(mask), upright)
    assert checksum(mask, turned) == checksum(upright, plain)


def test_edits_outlive_a_refit_but_leave_no_specks_and_yield_to_a_click():
    view = View.of(phantom_grid((3, 60, 60), (3, 1, 1)))
    before, after, painted, nudged = np.zeros((4, *view.grid.shape), bool)
    before[:, 10:50, 10:40], after[:, 10:50, 10:30] = True, True
    painted[:, 20:30, 4:10] = True
    nudged[:, 15, 40] = True  # as smoothing leaves them
    edited = painted | nudged

    mask, _ = merged(before | edited, edited, after, view)
    assert np.array_equal(mask, after | painted)
    left = overruled(edited, after, "", [Correction(tuple(view.grid.to_ras((1, 25, 9.5))))], view)
    mask, still_edited = merged(before | edited, left, after, view)
    assert not mask[1, 25, 8] and not still_edited[1, 25, 8]
    assert np.array_equal(mask[[0, 2]], (after | painted)[[0, 2]])


def test_work_that_stops_itself_ends_cleanly(desktop):
    stepper, seen = Stepper(), []

    def work():
        try:
            stepper.stop()
            yield
            seen.append("went on")
        finally:
            seen.append("ended")

    stepper.start(work())
    desktop.wait_until(lambda: seen)
    assert seen == ["ended"] and not stepper.running


@pytest.mark.parametrize("agrees", [True, False])
def test_a_library_is_installed_only_with_consent_and_replaces_nothing(desktop, monkeypatch, agrees):
    installs = []
    monkeypatch.setattr(
        slicer.util, "pip_install", lambda words: installs.append((words[0], Path(words[2]).read_text()))
    )
    desktop.answer(agrees)
    if agrees:
        libraries.require("Training", "numpy", "a_missing_package")
        [(package, constraints)] = installs
        assert package == "a_missing_package"
        assert f"numpy=={np.__version__}" in constraints.split()
    else:
        with pytest.raises(WeritasError, match="Nothing was installed"):
            libraries.require("Training", "a_missing_package")
        assert not installs
