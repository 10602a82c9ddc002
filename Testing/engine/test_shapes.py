"""Filling, crossings, alignment, the shape model, and corresponding surfaces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from skimage.measure import points_in_poly
from weritas.evaluation.boundaries import distances_to_mask
from weritas.geometry.raster import Raster
from weritas.phantoms import phantom_grid
from weritas.shapes.crossings import _is_star_shaped, crossing_points, untangled
from weritas.shapes.fill import fill
from weritas.shapes.model import Limits, ShapeModel, ShapeState
from weritas.shapes.procrustes import Pose, align, align_all, angles_of, rotation_by, stability_weights
from weritas.shapes.rounding import compactness, rounded
from weritas.shapes.shape import Shape
from weritas.shapes.smooth_modes import smooth_modes
from weritas.shapes.surfaces import Template, isosurface
from weritas.shapes.targets import Targets
from weritas.shapes.tips import carry_boundary_to

seeds = st.integers(0, 2**32 - 1)
ANGLES = np.linspace(0, 2 * np.pi, 40, endpoint=False)
RING = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def ball(radius=10.0):
    distances = np.linalg.norm(np.indices((14, 14, 14)) - 6.5, axis=0)
    surface = isosurface(Raster(5 - distances, np.full(3, -6.5), np.ones(3)), 0)
    return surface.at(radius * surface.points / np.linalg.norm(surface.points, axis=1, keepdims=True))


def lobed(three, five):
    return RING * [20, 14] * (1 + three * np.cos(3 * ANGLES) + five * np.sin(5 * ANGLES))[:, None]


@pytest.fixture(scope="module")
def model():
    amounts = np.random.default_rng(0).normal(0, [0.08, 0.03], (40, 2))
    return ShapeModel.learn(Shape.from_contours([RING]), np.array([lobed(*own) for own in amounts]))


@given(seeds, st.booleans())
def test_a_filled_contour_holds_the_pixel_centres_inside_it(seed, backwards):
    random = np.random.default_rng(seed)
    contour = random.uniform(5, 25, 2) + RING * random.uniform(4, 14, (40, 1))
    mask = fill(Shape.from_contours([contour[::-1] if backwards else contour]), (28, 30))
    assert (mask.ravel() == points_in_poly(np.indices((28, 30)).reshape(2, -1).T, contour)).all()


@given(seeds)
def test_a_filled_surface_holds_the_voxel_centres_inside_it(seed):
    random = np.random.default_rng(seed)
    surface = ball(1).at(ball(1).points * random.uniform(2, 9, 3) + random.uniform(0, 12, 3))
    hull = ConvexHull(surface.points)
    outward = (
        Shape(hull.points, hull.simplices, surface.structure_index).face_normals() * hull.equations[:, :3]
    ).sum(1)
    cells = np.where(outward[:, None] > 0, hull.simplices, hull.simplices[:, ::-1])
    centres = np.indices((10, 14, 12)).reshape(3, -1).T
    inside = (centres @ hull.equations[:, :3].T + hull.equations[:, 3] < 0).all(axis=1)
    assert (fill(Shape(hull.points, cells, surface.structure_index), (10, 14, 12)).ravel() == inside).all()


def test_filling_thick_slices_has_no_bias():
    sphere, spacing = ball(15), np.array([4.0, 0.5, 0.5])
    volumes = [
        fill(sphere.at(sphere.points / spacing + [6 + shift, 40, 40]), (13, 80, 80)).sum() * spacing.prod()
        for shift in np.arange(10) / 10
    ]
    assert np.mean(volumes) == pytest.approx(sphere.volume(), rel=0.003)


@pytest.mark.parametrize(
    "shape", [Shape.from_contours([10 * RING[::-1]]), ball()], ids=["contour", "surface"]
)
class TestRoundShapes:
    def test_normals_point_outwards(self, shape):
        assert (shape.normals() * shape.points).sum(axis=1).min() > 9.5

    def test_a_point_pushed_through_the_far_wall_is_untangled(self, shape):
        assert not crossing_points(shape).any()
        points = shape.points.copy()
        points[3] = -1.5 * points[3] + 0.3
        assert crossing_points(shape.at(points))[3]
        mended = untangled(shape.at(points))
        assert not crossing_points(mended).any()
        assert (mended.points == shape.points).all(axis=1).mean() > 0.7


def test_a_surface_that_winds_twice_is_not_passed_as_free_of_crossings():
    """Each of its faces looks away from the middle, as those of a ball do."""
    turn = np.arange(21) * 4 * np.pi / 21
    ring = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn]) * (10 + np.sin(turn / 2 + 1))[:, None]
    here, onward = np.arange(21), np.roll(np.arange(21), -1)
    faces = np.hstack([[here, onward, [21] * 21], [onward, here, [22] * 21]]).T
    shape = Shape(np.vstack([ring, [0, 0, 10], [0, 0, -10]]), faces, np.zeros(23, int))
    assert (np.vecdot(shape.face_normals(), shape.points[faces[:, 0]]) > 0).all()
    assert _is_star_shaped(ball()) and not _is_star_shaped(shape)


@given(seeds, st.sampled_from([2, 3]))
def test_alignment_recovers_a_pose_and_ignores_points_without_weight(seed, dimensions):
    random = np.random.default_rng(seed)
    angles = random.uniform(-1.5, 1.5, 1 if dimensions == 2 else 3)
    pose = Pose(rotation_by(angles), random.uniform(0.5, 2), random.normal(0, 30, dimensions))
    source = random.normal(size=(12, dimensions))
    target = pose.apply(source)
    target[0] += 50
    found = align(source, target, np.arange(12.0))
    assert found.apply(source) == pytest.approx(pose.apply(source))
    assert angles_of(found.rotation) == pytest.approx(angles)


def test_aligned_shapes_lie_in_the_tangent_space_and_restless_points_weigh_less():
    shapes = np.array([lobed(amount, 0) for amount in (-0.2, 0, 0.1, 0.2)])
    shapes[:, 7] += np.array([[9, 0], [-9, 0], [0, 9], [0, -9]])
    weights = stability_weights(shapes)
    assert weights.argmin() == 7
    mean, poses = align_all(shapes, weights)
    for pose, shape in zip(poses, shapes, strict=True):
        assert weights @ ((pose.undo(shape) - mean) * mean).sum(axis=1) == pytest.approx(0, abs=1e-6)


def test_pca_keeps_the_modes_that_explain_the_share(model):
    assert len(model.variances) == 2
    shapes = np.array([model.shape_at(own).points for own in np.random.default_rng(0).normal(size=(30, 2))])
    assert len(ShapeModel.learn(model.mean, shapes, variance=0.6).variances) == 1


def test_limits_hold_each_mode_and_their_mahalanobis_distance():
    assert Limits(3, 100).apply(np.array([5.0, -1])) == pytest.approx([3, -1])
    assert Limits(9, 2.5).apply(np.array([3.0, -4])) == pytest.approx([1.5, -2])


@given(seeds)
def test_both_updates_recover_a_shape_that_the_model_can_make(model, seed):
    random = np.random.default_rng(seed)
    pose = Pose(rotation_by(random.uniform(-0.2, 0.2, 1)), random.uniform(0.8, 1.3), random.normal(0, 5, 2))
    truth = model.shape(ShapeState(pose, random.uniform(-2, 2, 2)))
    assert model.shape(model.project(truth.points)).points == pytest.approx(truth.points, abs=0.02)
    state = model.placed(np.zeros(2), np.array([40.0, 28]))
    for _ in range(6):
        state = model.fit(state, Targets.round(truth.points, 0.01))
    assert model.shape(state).points == pytest.approx(truth.points, abs=0.02)


def test_a_target_along_its_normal_does_not_pull_sideways(model):
    state = model.placed(np.zeros(2), np.array([40.0, 28]))
    shape = model.shape(state)
    slid = shape.points + 5 * shape.normals()[:, ::-1] * [-1, 1]
    fitted = model.shape(model.fit(state, Targets.along(slid, shape.normals(), 0.1)))
    assert fitted.points == pytest.approx(shape.points, abs=0.02)


def test_smooth_modes_let_a_pinned_point_bend_its_own_structure_alone():
    pair = Shape.from_contours([10 * RING, 10 * RING + [0, 30]])
    model = ShapeModel.learn(pair, np.array([pair.points] * 2))
    model = model.with_modes(smooth_modes(model.mean, 30, 5, 60))
    points, errors = model.mean.points.copy(), np.ones(80)
    points[0], errors[0] = points[0] + [2, 0], 0.01
    state = ShapeState(Pose(np.eye(2), 1, np.zeros(2)), np.zeros(len(model.modes)))
    moves = model.shape(model.fit(state, Targets.round(points, errors))).points - model.mean.points
    assert moves[0] == pytest.approx([2, 0], abs=0.05)
    assert np.abs(moves[40:]).max() < 0.3


def test_surfaces_of_a_curved_tube_match_their_masks_and_correspond():
    def tube(bend, length):
        along = np.linspace(-length, length, 60)
        axis = np.column_stack([bend * along**2, along, np.zeros(60)])
        voxels = np.moveaxis(np.indices((30, 64, 16)), 0, -1) - [8, 32, 8]
        mask = (np.linalg.norm(voxels[..., None, :] - axis, axis=-1) < 4.5 + along / 20).any(axis=-1)
        return Raster(mask, np.array([-8.0, -32, -8]), np.ones(3)), axis[-1]

    masks, tips = zip(*(tube(*own) for own in ((0.015, 24), (0.03, 21), (0.04, 19))), strict=True)
    template = Template.of(masks)
    at_tip = template.shape.points[:, 1].argmax()
    for mask, tip in zip(masks, tips, strict=True):
        shape = template.shape.at(template.register(mask))
        filled = fill(shape.at(mask.to_index(shape.points)), mask.values.shape)
        assert 2 * (filled & mask.values).sum() / (filled.sum() + mask.values.sum()) > 0.97
        assert not crossing_points(shape).any()
        assert np.linalg.norm(shape.points[at_tip] - tip) < 7


@given(seeds, st.sampled_from([(1, 1, 1), (3.6, 0.6, 0.6), (2.2, 1.2, 1.2)]))
def test_a_masks_boundary_is_carried_to_a_point_and_otherwise_left_alone(seed, spacing):
    spacing, grid = np.array(spacing), phantom_grid((12, 24, 24), spacing)
    before = np.zeros(grid.shape, bool)
    before[3:, 4:20, 4:20] = True
    index = np.random.default_rng(seed).uniform(0, np.array(grid.shape) - 1)
    mask = before.copy()
    carry_boundary_to(mask, index * spacing, spacing, reach=20)
    was, now = (distances_to_mask(grid.to_ras(index[None]), own, grid)[0] for own in (before, mask))
    assert now <= spacing.max()
    changed = np.linalg.norm((np.argwhere(mask != before) - index) * spacing, axis=1)
    assert (changed < was + 1.5 * np.linalg.norm(spacing)).all()
    assert was > 0.74 * spacing.max() or not len(changed)


def test_blended_targets_lie_nearer_the_surer_one_and_discord_makes_them_doubtful():
    normals, origin = np.array([[0.0, 1, 0]] * 2), np.zeros((2, 3))
    sure = Targets.along(origin, normals, 1.0)
    unsure = Targets.along(np.array([[0.0, 0, 0], [7, 5, 0]]), normals, 2.0)
    offsets, precision = sure.blended(unsure, normals).from_points(origin, normals)
    assert offsets == pytest.approx([0, 1])
    assert precision[0] == pytest.approx(1.25)
    assert precision[1] < 0.25


@given(st.floats(0.1, 1), st.floats(-200, 200))
def test_rounding_shallows_a_dent_and_leaves_a_ball_and_a_rod(strength, shift):
    whole = ball()
    dent = whole.points[:, 1] > 9
    dented, rod = (whole.at(whole.points * own) for own in (np.where(dent, 0.8, 1)[:, None], [6, 1, 1]))
    assert compactness(dented) == 1 and compactness(rod) == 0
    three = Shape.joined([whole, dented, rod])
    found = [own.points - shift for own in rounded(three.at(three.points + shift), strength).parts()]
    assert found[0] == pytest.approx(whole.points, abs=0.05) and found[2] == pytest.approx(rod.points)
    depth = 10 - np.linalg.norm(found[1][dent], axis=1).mean()
    assert 0 < depth < 2 * (1 - strength / 5)
