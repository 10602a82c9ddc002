"""Landmarks that follow the image to the next slice, and those of a surface."""

import json
from pathlib import Path

import numpy as np
import pytest
import weritas
from weritas.cli import inspect
from weritas.core.cases import Outline
from weritas.evaluation.boundaries import distances_to_mask
from weritas.geometry.overlap import dice
from weritas.geometry.view import View
from weritas.phantoms import phantom, phantom_grid
from weritas.shapes import Masked, carried_to_slice, equally_spaced, labels_on_slices, outline_of

SURFACE_MODEL = Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_volumes.weritas"


@pytest.mark.parametrize("grid", [phantom_grid(), phantom_grid(tilt=(10, 0, 5), order=(2, 0, 1))])
@pytest.mark.parametrize("way", [1, -1])
def test_landmarks_follow_the_organ_to_other_slices(grid, way):
    example, view = phantom(0, grid), View.of(grid)
    mask = view.upright(example.labels.masks[0])
    held = np.flatnonzero(mask.any(axis=(1, 2)))[::way]
    start, wanted = held[-4], held[-2]
    ring = equally_spaced(outline_of(Masked(mask[start], view.spacing[1:])), 12)[::way]
    placed, copied = (view.to_ras(np.insert(ring, 0, n * view.spacing[0], axis=1)) for n in (start, wanted))

    def agreement(points):
        drawn = labels_on_slices([Outline("gland", points)], grid, example.labels.structures)
        return dice(view.upright(drawn.masks[0])[wanted], mask[wanted])

    fitted = carried_to_slice(placed, view.stored_slice(wanted), example.scan.voxels, view)
    assert agreement(fitted) > max(agreement(copied) + 0.05, 0.88)
    blank = carried_to_slice(placed, view.stored_slice(wanted), np.zeros(grid.shape), view)
    np.testing.assert_allclose(blank, copied, atol=1e-6)


def test_a_surface_has_landmarks_that_match_the_mean_shape_and_follow_corrections(unseen_volume, tmp_path):
    model, scan = weritas.load_model(SURFACE_MODEL), unseen_volume.scan
    fit = weritas.Fit(scan, model)
    result = fit.result()
    (own,), (mean,) = result.landmarks, model.mean_landmarks()
    centred = own.points - own.points.mean(axis=0)
    assert np.linalg.norm(centred - mean.points + mean.points.mean(axis=0), axis=1).mean() < 5
    outermost = centred[:, 0].argmax()
    corrected = fit.result(own.points[outermost] + (6, 0, 0))
    assert corrected.landmarks[0].points[outermost, 0] > own.points[outermost, 0] + 2
    for one in (result, corrected):
        assert distances_to_mask(one.landmarks[0].points, one.labels.masks[0], scan.grid).max() < 3.6

    weritas.write_result(result, scan, tmp_path / "fit.mrk.json")
    inspect.run(str(SURFACE_MODEL), as_json=False, landmarks=tmp_path / "mean.mrk.json")
    for name in ("fit", "mean"):
        (markup,) = json.loads((tmp_path / f"{name}.mrk.json").read_text())["markups"]
        assert (markup["type"], markup["name"], len(markup["controlPoints"])) == ("Fiducial", "gland", 100)
    with pytest.raises(weritas.WeritasError):
        inspect.run(str(SURFACE_MODEL), as_json=False, landmarks=tmp_path / "mean.mrk.json")
