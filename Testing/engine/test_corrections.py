"""Each kind of correction is obeyed, for every method, and taking it away undoes it."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import weritas
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import expit
from weritas import Correction, Fit, OrganNotFound, WeritasError
from weritas.cli.main import main
from weritas.evaluation.boundaries import distances_to_mask, distances_to_shape
from weritas.features.prepared import prepare
from weritas.fitting.correcting.bending import Evidence, bent
from weritas.fitting.correcting.corrector import Corrector
from weritas.fitting.correcting.depth import DepthMap
from weritas.fitting.correcting.statements import Statement
from weritas.fitting.corrections import drawn_slices, end_slices
from weritas.fitting.outliner import Boundary
from weritas.formats.images import write_image
from weritas.geometry.overlap import dice
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.phantoms import phantom, phantom_grid
from weritas.shapes.shape import Shape
from weritas.stepping import finish

FIXTURES = Path(__file__).parents[1] / "fixtures"
CASCADE, NESTED, PAIR = "model_v1_cascade_regions", "model_v1_nested", "model_pair_v1_weritas_volumes"
SLICES = ["model_v1_cascade_landmarks_slices", "model_v1_weritas_knn_slices"]
VOLUMES = [CASCADE, NESTED, PAIR]


@cache
def fitted(name, **layout):
    """A fit, and its result before any correction."""
    model = weritas.load_model(FIXTURES / f"{name}.weritas")
    grid = phantom_grid(**layout) if layout else None
    fit = Fit(phantom(100, grid, dimensions=model.card.dimensions, pair="pair" in name).scan, model)
    return fit, fit.result()


def first_structure(result):
    return result.labels.structures[0].name, result.labels.masks[0], result.labels.grid


def front_of(result):
    """The index of the first structure's foremost voxel in its largest slice."""
    mask = result.labels.masks[0]
    k = mask.sum(axis=(1, 2)).argmax()
    voxels = np.insert(np.argwhere(mask[k]), 0, k, axis=1)
    forward = result.labels.grid.to_ras(voxels)[:, 1]
    return voxels[forward > forward.max() - 0.1].mean(axis=0)


def at(result, index, forward=0):
    return tuple(result.labels.grid.to_ras(index) + np.array([0, forward, 0]))


def filled_slices(mask):
    return np.flatnonzero(mask.any(axis=(1, 2))).tolist()


@pytest.mark.parametrize("name", VOLUMES + SLICES)
def test_the_boundary_passes_through_each_click_and_undo_is_exact(name):
    fit, before = fitted(name)
    structure, mask, grid = first_structure(before)
    front = np.array(at(before, front_of(before)))
    clicks = [Correction(tuple(front + step), structure) for step in ([0, 6, 0], [3, 4, 0], [-8, -5, 0])]
    one, three = fit.result(corrections=clicks[:1]), fit.result(corrections=clicks)
    assert distances_to_mask(three.points, three.labels.masks[0], grid).max() < 1
    assert distances_to_shape(three.points, three.shape.parts()[0]).max() < 1
    changed = one.labels.masks[0] != mask
    assert len(filled_slices(changed)) >= min(3, len(mask))
    assert np.linalg.norm(grid.to_ras(np.argwhere(changed)) - front, axis=1).max() < 25
    assert three.confidence <= before.confidence
    assert np.array_equal(fit.result(corrections=one.corrections).labels.masks, one.labels.masks)
    assert np.array_equal(fit.result().labels.masks, before.labels.masks)


@pytest.mark.parametrize("name", VOLUMES + SLICES)
@pytest.mark.parametrize(("kind", "forward"), [("inside", 5), ("outside", -4)])
def test_a_point_ends_up_on_its_side_and_one_that_is_there_changes_nothing(name, kind, forward):
    fit, before = fitted(name)
    structure, mask, grid = first_structure(before)
    point = at(before, front_of(before), forward)
    after = fit.result(corrections=[Correction(point, structure, kind)]).labels.masks[0]
    voxel = tuple(np.rint(grid.to_index(point)).astype(int))
    assert after[voxel] == (kind == "inside") != mask[voxel]
    assert ndimage.label(after)[1] == ndimage.label(~after)[1] == 1
    assert np.count_nonzero(after != mask) > 12
    already = Correction(at(before, front_of(before), -forward), structure, kind)
    assert np.array_equal(fit.result(corrections=[already]).labels.masks, before.labels.masks)


@pytest.mark.parametrize("name", VOLUMES)
@pytest.mark.parametrize("moves", [(1, -2), (-2, 1), (0, 0), (4, 2)])
def test_every_structure_spans_just_the_slices_between_its_ends(name, moves):
    fit, before = fitted(name)
    view, outer = fit.model.view(fit.scan), 2 if name == PAIR else 1
    first, last = np.take(filled_slices(before.mask), [0, -1]) + moves
    after = fit.result(corrections=end_slices(view, (last, first)))
    for mask in after.labels.masks[:outer]:
        assert filled_slices(mask) == list(range(first, last + 1))
    heights = view.from_ras(after.shape.parts()[0].points)[:, 0] / view.spacing[0]
    assert [heights.min(), heights.max()] == pytest.approx([first - 0.5, last + 0.5], abs=0.5)


def test_an_end_that_is_moved_takes_its_taper_along_and_leaves_the_middle():
    fit, before = fitted(CASCADE)
    first, *_, last = filled_slices(before.mask)
    after = fit.result(corrections=end_slices(fit.model.view(fit.scan), (first, last - 2)))
    old, new = (own.mask.sum(axis=(1, 2)) for own in (before, after))
    assert old[last] < new[last - 2] < 0.85 * old[last - 2]
    assert new[(first + last) // 2 - 1] == pytest.approx(old[(first + last) // 2 - 1], rel=0.02)


@pytest.mark.parametrize("flip", [(), (0,)])
@pytest.mark.parametrize("kind", ["starts", "ends", "outside"])
@pytest.mark.parametrize("end", [0, -1])
def test_one_click_removes_surplus_slices_at_either_end(flip, kind, end):
    fit, before = fitted(CASCADE, flip=flip)
    slices = filled_slices(before.mask)
    kept = slices[2:] if end == 0 else slices[:-2]
    k = slices[1 if end == 0 else -2] if kind == "outside" else kept[end]
    point = at(before, [k, *np.argwhere(before.mask[k]).mean(axis=0)])
    assert filled_slices(fit.result(corrections=[Correction(point, kind=kind)]).mask) == kept


@pytest.mark.parametrize("name", VOLUMES + SLICES)
def test_a_drawn_slice_is_kept_exactly_whatever_else_is_said(name):
    fit, before = fitted(name)
    structure, mask, _ = first_structure(before)
    k, drawn = int(front_of(before)[0]), np.zeros_like(mask)
    drawn[k] = np.roll(mask[k], (3, -2), axis=(0, 1))
    slice_drawn = drawn_slices(fit.model.view(fit.scan), {structure: drawn})
    after = fit.result(corrections=[*slice_drawn, Correction(at(before, front_of(before), 8), structure)])
    assert np.array_equal(after.labels.masks[0][k], drawn[k])
    assert "changes nothing" in after.notes[-1]
    assert name != PAIR or not (after.labels.masks[0] & after.labels.masks[1]).any()


def test_a_drawn_slice_improves_its_neighbours():
    fit, before = fitted(CASCADE)
    truth, view, k = phantom(100).labels.masks[0], fit.model.view(fit.scan), int(front_of(before)[0])
    points = view.from_ras(before.shape.points) + np.array([0, 0, 4])
    image = finish(prepare(fit.scan, view.plane, fit.model.scales))
    misplaced = Corrector(fit.model, image, Boundary(before.shape.at(points), np.ones(len(points))), (), [0])
    drawn = fit.drawn(truth & (np.arange(len(truth)) == k)[:, None, None])
    for near in (k - 1, k + 1):
        errors = [1 - dice(misplaced.result(own).labels.masks[0][near], truth[near]) for own in ((), drawn)]
        assert errors[1] < 0.6 * errors[0]


def test_moved_boundary_settles_on_the_edge_that_is_really_there():
    """A disc of radius 20 mm, outlined 4 mm too small on one side, and then clicked there once."""
    lattice = Raster(np.zeros((121, 121)), np.full(2, -30.0), np.full(2, 0.5))
    radii = np.linalg.norm(lattice.centres(), axis=-1)
    angles = np.radians(np.arange(-180, 180, 3))
    rays = np.column_stack([np.sin(angles), np.cos(angles)])

    def radii_after_a_click(wrong_within, image):
        ring = rays * (20 - 4 * expit((np.radians(wrong_within) - np.abs(angles)) * 25))[:, None]
        surface = DepthMap.of_wall(Boundary(Shape.from_contours([ring]), np.ones(len(ring))), lattice, 10)
        depth = bent(surface, Evidence(clicks=[np.array([0.0, 20])]), replace(lattice, values=image)).depth
        return (depth.sample(np.arange(0.025, 30, 0.05)[:, None, None] * rays) > 0).sum(axis=0) * 0.05

    beside = (np.abs(angles) > np.radians(17)) & (np.abs(angles) < np.radians(28))
    for wrong_within in (10, 40):  # What lies beside the click was right, or shared the error.
        blind, seeing = (
            np.abs(radii_after_a_click(wrong_within, image) - 20)[beside].mean()
            for image in (0 * radii, 3 * expit(2 * (20 - radii)))
        )
        assert seeing < 0.65 * blind and blind > 0.8


@given(st.integers(0, 2**32 - 1), st.sampled_from([(0, 1, 2), (2, 0, 1)]))
@settings(max_examples=15)
def test_any_mask_comes_back_from_its_outlines(seed, order):
    view = View.of(phantom_grid((3, 9, 8), tilt=(9, -4, 6), order=order, flip=(1,)))
    mask = np.random.default_rng(seed).random(view.grid.shape) < 0.6
    sections = [Statement.of(own, view, 3).section for own in drawn_slices(view, {"": mask})]
    assert np.array_equal(sections, view.upright(mask))


@pytest.mark.parametrize("name", [CASCADE, SLICES[0]])
def test_the_boundary_follows_a_stroke(name):
    fit, before = fitted(name)
    line = np.array(at(before, front_of(before))) + [[x, 9 - 0.06 * x**2, 0] for x in range(-10, 11, 2)]
    after = fit.result(corrections=[Correction.stroke(line)])
    assert distances_to_mask(line, after.labels.masks[0], after.labels.grid).max() < 0.8


def test_landmarks_follow_the_boundary():
    fit, before = fitted(SLICES[0])
    after = fit.result([at(before, front_of(before), 7)])
    (old,), (new,) = before.landmarks, after.landmarks
    moved = np.linalg.norm(new.points - old.points, axis=1)
    assert new.names == old.names and moved.max() > 2 and np.median(moved) < 1e-9
    assert distances_to_mask(new.points, after.labels.masks[0], after.labels.grid).max() < 1.3


@pytest.mark.parametrize("seed", range(4))
def test_a_crowd_of_clicks_never_collapses_an_outline(seed):
    fit, before = fitted(CASCADE)
    clicks = at(before, front_of(before)) + np.random.default_rng(seed).normal(0, [5, 2.5, 5], (20, 3))
    after = fit.result(clicks)
    assert after.mask.mean() == pytest.approx(before.mask.mean(), rel=0.15)
    assert distances_to_mask(clicks, after.labels.masks[0], after.labels.grid).max() < 3


def test_ends_and_outside_points_leave_the_refusal_on():
    fit, _ = fitted(CASCADE)
    noise = Fit(replace(fit.scan, voxels=np.random.default_rng(0).random(fit.scan.grid.shape)), fit.model)
    for kind in ("starts", "outside"):
        with pytest.raises(OrganNotFound):
            noise.result(corrections=[Correction((0, 0, 0), kind=kind)])
    assert noise.result(corrections=[Correction((0, 0, 0), kind="inside")]).doubtful


def test_corrections_that_make_no_sense_are_named():
    fit, before = fitted(CASCADE)
    view, sagittal = fit.model.view(fit.scan), np.zeros_like(before.labels.masks[0])
    sagittal[3:12, 20:40, 40] = True
    for wrong, complaint in [
        (lambda: Correction((0, 0, 0), kind="near"), "one of boundary"),
        (lambda: Correction.drawn([[0, 0, 0], [5, 0, 0]]), "at least 3 points"),
        (lambda: fit.result((), [Correction.drawn([[0, 0, 0], [5, 0, 9], [0, 5, 0]])]), "one axial slice"),
        (lambda: drawn_slices(view, {"": sagittal}), "Draw on axial"),
        (lambda: drawn_slices(view, {"": sagittal & False}), "empty"),
        (lambda: end_slices(view, (3, 18)), "between 0 and 17"),
        (lambda: fitted(SLICES[0])[0].result((), [Correction((0, 0, 0), kind="ends")]), "single slice"),
    ]:
        with pytest.raises(WeritasError, match=complaint):
            wrong()


def test_the_command_line_and_python_take_the_same_corrections(tmp_path, capsys):
    fit, before = fitted(PAIR)
    scan, grid, front = tmp_path / "scan.nii.gz", before.labels.grid, front_of(before)
    write_image(fit.scan, scan)
    k, drawn, slices = int(front[0]) + 2, np.zeros_like(before.mask), filled_slices(before.mask)
    drawn[k] = np.roll(before.mask[k], 2, axis=0)
    write_image(weritas.Scan(drawn, grid), tmp_path / "drawn.nii.gz")
    inside, outside, point = (
        at(before, front, 4),
        at(before, np.add(front, [-2, 8, 0])),
        at(before, np.add(front, [0, 9, 0])),
    )
    model, ends = FIXTURES / f"{PAIR}.weritas", (slices[1], slices[-1])
    words = [
        *(
            "segment",
            scan,
            "--model",
            model,
            "--slices",
            "{},{}".format(*ends),
            "--drawn",
            tmp_path / "drawn.nii.gz",
        ),
        *("--inside={},{},{}".format(*inside), "--outside={},{},{}".format(*outside)),
        *("--point", "right={},{},{}".format(*point)),
    ]
    assert main([*map(str, words), "-o", str(tmp_path / "mask.nii.gz")]) == 0
    mask = weritas.read_image(tmp_path / "mask.nii.gz").voxels
    expected = weritas.segment(
        scan,
        model,
        inside=inside,
        outside=outside,
        slices=ends,
        drawn=drawn,
        corrections=[Correction(point, "right")],
    )
    assert np.array_equal(mask, expected.mask) and np.array_equal(mask[k], drawn[k])
    assert filled_slices(mask) == slices[1:] and expected.corrections[-1].structure == "right"
    assert main([*map(str, words), "-o", str(tmp_path / "drawn.nii.gz"), "--force"]) != 0
    assert "input" in capsys.readouterr().err


def test_a_drawn_mask_speaks_only_of_the_structures_that_it_holds():
    fit, before = fitted(PAIR)
    k, drawn = int(front_of(before)[0]), np.zeros_like(before.mask)
    drawn[k] = ndimage.binary_erosion(before.labels.masks[1][k], iterations=2)
    for corrections in (fit.drawn(2 * drawn), fit.drawn(drawn, "right")):
        left, right = fit.result(corrections=corrections).labels.masks
        assert np.array_equal(left, before.labels.masks[0]) and np.array_equal(right[k], drawn[k])
    with pytest.raises(WeritasError, match=r"holds '7', but the model outlines: left \(1\)"):
        fit.drawn(7 * drawn)
