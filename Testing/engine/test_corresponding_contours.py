"""Point n is the same place on every outline, however the outlines were given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from weritas import Example, Labels, WeritasError, read_dataset
from weritas.core.cases import Outline
from weritas.geometry.view import View
from weritas.phantoms import phantom
from weritas.shapes.anchors import Placed, given_names
from weritas.shapes.contours import Masked, contour_source, correspondence, outline_of
from weritas.shapes.curves import edge_lengths, equally_spaced, signed_area
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

SPACING = np.array([0.7, 0.5])


def banana(seed, count=200, tilt=15):
    """A bent, tapering outline with its tips at points 0 and count / 2. It does not hold its centroid."""
    random = np.random.default_rng(seed)
    t = 2 * np.pi * np.arange(count) / count
    angle = np.cos(t) * random.uniform(1.1, 1.4)
    radius = random.uniform(24, 30) + random.uniform(3.5, 5) * np.sin(t) * (1 + 0.3 * np.cos(t))
    points = radius * np.exp(1j * (angle + np.radians(random.uniform(-tilt, tilt))))
    return np.column_stack([points.imag, points.real]) + random.uniform(45, 55, 2)


def masked(ring):
    return Masked(fill(Shape.from_contours([ring / SPACING]), (150, 200)), SPACING)


def dice(source, ring):
    filled = fill(Shape.from_contours([ring / source.spacing]), source.mask.shape)
    return 2 * (filled & source.mask).sum() / (filled.sum() + source.mask.sum())


def tips_met(rings, contours):
    """How far, at worst, the points that are nearest to the tips on average lie from them, mm."""
    tips = np.array([ring[[0, len(ring) // 2]] for ring in rings])
    apart = np.linalg.norm(contours[:, None] - tips[:, :, None], axis=3)
    return max(apart[:, tip, apart[:, tip].mean(axis=0).argmin()].max() for tip in (0, 1))


def test_masks_of_a_curved_shape_meet_at_its_tips():
    rings = [banana(seed, tilt=35) for seed in range(12)]
    sources = [masked(ring) for ring in rings]
    contours = correspondence(sources).points
    assert tips_met(rings, contours) < 2.5
    assert all(signed_area(contour) > 0 for contour in contours)
    assert min(map(dice, sources, contours)) > 0.97


def test_without_sliding_points_are_equally_spaced():
    sources = [masked(banana(seed)) for seed in range(4)]
    steps = edge_lengths(correspondence(sources, 100, slide=False).points)
    assert steps.shape == (4, 100)
    # Only the chords across the two tips are shorter than their arcs.
    assert np.quantile(np.abs(steps / np.median(steps, axis=1, keepdims=True) - 1), 0.9) < 0.03


def test_a_slender_shape_gets_more_points_than_a_round_one():
    disc = np.hypot(*np.mgrid[-30:31, -30:31]) < 25
    round_count = correspondence([Masked(disc, np.ones(2))] * 2).points.shape[1]
    assert 24 <= round_count < correspondence([masked(banana(0))] * 2).points.shape[1]


def test_only_the_largest_piece_counts_filled_and_closed_at_the_edge():
    whole = np.zeros((40, 40), bool)
    whole[:20, :25] = True
    flawed = whole.copy()
    flawed[5:9, 5:9], flawed[30:34, 30:34] = False, True
    assert dice(Masked(whole, SPACING), outline_of(Masked(flawed, SPACING))) > 0.995


def test_an_empty_mask_is_refused():
    with pytest.raises(WeritasError, match="empty"):
        correspondence([Masked(np.zeros((5, 5), bool), SPACING)])


@given(st.integers(0, 10**6), st.floats(0.02, 0.9))
def test_any_mask_gives_finite_points_near_it(seed, density):
    masks = np.random.default_rng(seed).random((3, 9, 7)) < density
    masks[:, 4, 3] = True
    contours = correspondence([Masked(mask, np.ones(2)) for mask in masks]).points
    assert np.all((contours > -1.5) & (contours < [9.5, 7.5]))


@pytest.mark.parametrize("step", [1, -1])
def test_equal_counts_are_used_as_placed(step):
    rings = np.array([banana(seed, 30, tilt=40)[::step] for seed in range(8)])
    found = correspondence([Placed(ring) for ring in rings])
    np.testing.assert_allclose(found.points, rings, atol=1e-6)
    assert found.landmarks.tolist() == list(range(30))


@given(st.integers(3, 120))
def test_extra_points_leave_the_landmarks_where_they_are(count):
    rings = np.array([banana(seed, 12) for seed in range(3)])
    found = correspondence([Placed(ring, tuple("abcdefghijkl")) for ring in rings], count)
    assert found.points.shape == (3, max(count, 12), 2)
    assert found.names == tuple("abcdefghijkl")
    np.testing.assert_allclose(found.points[:, found.landmarks], rings, atol=1e-6)


@pytest.mark.parametrize("cases", [3, 9])
@pytest.mark.parametrize("slip", [lambda r: np.roll(r[::-1], 1, axis=0), lambda r: np.roll(r, 12, axis=0)])
def test_a_lone_outline_in_another_order_is_renumbered(slip, cases):
    rings = np.array([banana(seed, 24) for seed in range(cases)])
    found = correspondence([Placed(slip(rings[0])), *map(Placed, rings[1:])])
    np.testing.assert_allclose(found.points, rings, atol=1e-6)


@pytest.mark.parametrize("counts", [[40] * 10, range(30, 50, 2)])
def test_free_outlines_are_resampled(counts):
    rings = [banana(seed, count) for seed, count in enumerate(counts)]
    free = [Placed(np.roll(ring, 7 * n, axis=0)[:: (-1) ** n]) for n, ring in enumerate(rings)]
    found = correspondence(free)
    assert not found.names
    assert tips_met(rings, found.points) < 2.5


@pytest.mark.parametrize("counts", [[20] * 6, range(16, 40, 4)])
def test_named_anchors_are_filled_in_evenly(counts):
    sources, anchors = [], []
    for n, count in enumerate(counts):
        ring, names = banana(n, count), np.array([f"F-{i}" for i in range(count)], object)
        places = [0, count // 4, count // 2]
        names[places] = ["head", "back", "tail"]
        order = np.roll(np.arange(count), 3 * n)[:: -1 if n == 2 else 1]
        sources.append(Placed(ring[order], tuple(names[order])))
        anchors.append(ring[places])
    found = correspondence(sources, 90)
    np.testing.assert_allclose(found.points[:, found.landmarks], anchors, atol=1e-6)
    assert found.names == ("head", "back", "tail")
    steps = edge_lengths(found.points)[:, 2 : found.landmarks[1]]
    assert np.abs(steps / steps.mean(axis=1, keepdims=True) - 1).max() < 0.05


@pytest.mark.parametrize("step", [1, -1])
def test_masks_and_odd_counts_take_the_landmarks_of_the_rest(step):
    rings = np.array([banana(seed, 24)[::step] for seed in range(8)])
    sources = [*map(Placed, rings[:5]), Placed(np.delete(rings[5], 6, axis=0))]
    sources += [masked(banana(seed)) for seed in (6, 7)]
    misses = np.linalg.norm(correspondence(sources).points - rings, axis=2)
    assert misses[:5].max() < 1e-6
    assert misses[5:].mean() < 1.2


def test_a_few_anchors_beside_a_mask_follow_the_mask():
    example = phantom(0, dimensions=2)
    view = View.of(example.scan.grid)
    mask = contour_source(example, view, 0)
    anchors = equally_spaced(outline_of(mask), 3) + 0.3
    both = Example(example.scan, example.labels, (Outline("gland", view.to_ras(anchors)),))
    found = correspondence([contour_source(both, view, 0)] * 2)
    np.testing.assert_allclose(found.points[0, found.landmarks], anchors, atol=1e-6)
    assert dice(mask, found.points[0]) > 0.97


def test_a_volume_gives_landmarks_only_on_their_slice(unseen_volume):
    view = View.of(unseen_volume.scan.grid)
    ring = np.column_stack([np.full(12, 9 * view.spacing[0]), banana(0, 12)])
    labels = Labels(unseen_volume.labels.masks, view.grid, unseen_volume.labels.structures)
    example = Example(unseen_volume.scan, labels, (Outline("gland", view.to_ras(ring)),))
    np.testing.assert_allclose(contour_source(example, view, 0, 9).points, ring[:, 1:])
    assert isinstance(contour_source(example, view, 0, 8), Masked)


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["F-1", "F-2", "F_1-3"], {}),
        (["LM1", "LM2", "LM3"], {}),
        (["1", "apex", "", "CC-4", "A2"], {"apex": 1, "A2": 4}),
        (["x", "x", "base"], {"base": 2}),
    ],
)
def test_labels_that_only_count_are_not_names(labels, names):
    assert given_names(labels) == names


@pytest.mark.parametrize("name", ["ventricles_2d", "prostate_2d", "breast"])
def test_real_masks_are_well_represented(real_data, name):
    examples = [case.load() for case in read_dataset(real_data / name)]
    sources = [contour_source(example, View.of(example.scan.grid), 0) for example in examples]
    scores = list(map(dice, sources, correspondence(sources).points))
    assert np.mean(scores) > 0.99
    assert min(scores) > 0.96
