"""A synthetic scene that release 0.1.0 saved, with outline format 1. Every later release must open it."""

import numpy as np
import pytest
import slicer
from host import REPOSITORY
from segment_support import beyond, distance_to_boundary, finish, mask_of, tabled
from WeritasLib.logic import WeritasSegmentLogic

SCENE = REPOSITORY / "Testing" / "fixtures" / "scene_v1.mrb"
PAINTED = np.s_[8:11, 4:7, 4:7]
VOXELS, POINT = 3574, (-17.5, 0.75, -1.8)


def test_a_scene_of_format_1_opens_with_its_point_edit_and_psa(desktop):
    panel = desktop.open("WeritasSegment").panel
    slicer.util.loadScene(str(SCENE), {})
    outline = finish(desktop, panel)
    grid, saved = outline.view.grid, mask_of(outline)

    assert (panel.choices.volume.GetName(), panel.choices.model) == ("Synthetic gland", "prostate")
    assert (np.count_nonzero(saved), panel.measurements.psa_box.value) == (VOXELS, 6.5)
    assert tabled(outline, "psa_density") == pytest.approx(6500 / VOXELS / grid.voxel_volume, abs=1e-4)
    assert outline.corrections.points.tolist() == [pytest.approx(POINT)]
    assert len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")) == 3

    point = grid.to_ras(beyond(saved, grid, side=-1))
    WeritasSegmentLogic().correct(outline, [point])
    assert distance_to_boundary(mask_of(outline), grid, point) < 2 and mask_of(outline)[PAINTED].all()
    outline.corrections.undo()
    assert np.array_equal(mask_of(outline), saved)
