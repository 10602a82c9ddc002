"""The pieces of the contour methods, each against a plain or a library's version."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from weritas.features.prepared import Scales
from weritas.methods.contours.classifier_training import as_arrays
from weritas.methods.contours.classifiers import Neighbours
from weritas.methods.contours.discs import disc_basis
from weritas.methods.contours.ends import End
from weritas.methods.contours.mahalanobis import Moments
from weritas.methods.contours.responses import Responses, disc
from weritas.methods.contours.training import level_pixels
from weritas.shapes.crossings import crossing_points
from weritas.shapes.curves import signed_area
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape
from weritas.shapes.stacks import surface_through


def test_the_pseudo_inverse_serves_fewer_samples_than_pixels():
    samples, queries = np.split(np.random.default_rng(0).normal(3, 2, (14, 20)), [9])
    moments = Moments()
    moments.add(samples[None, :4])
    moments.add(samples[None, 4:])
    gaps = queries - samples.mean(axis=0)
    expected = np.einsum("qi,ij,qj->q", gaps, np.linalg.pinv(np.cov(samples.T), 1e-9), gaps)
    np.testing.assert_allclose(moments.gaussians(paper_mode=True).distances(queries[None])[0], expected, 1e-4)


@pytest.mark.parametrize("radius", range(1, 13))
def test_a_discs_patterns_are_orthonormal_and_ignore_brightness(radius):
    basis = disc_basis(radius)
    np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-5)
    np.testing.assert_allclose(basis.sum(axis=0), 0, atol=1e-4)


def test_a_tie_goes_to_the_nearest_place():
    places = disc(3)[None].astype(float)
    ties = Responses(places, np.where(places[..., 0] == 2, 0.0, 1.0), 1.0)
    assert ties.cheapest(np.array([[0, -1.2]])).points.tolist() == [[2, -1]]


def test_a_straight_edge_gives_a_target_that_is_sure_only_across_it():
    places = disc(5)[None] * 0.5
    targets = Responses(places, 40 * (places[..., 1] - 1) ** 2, 0.5).expected(np.zeros((1, 2)), 2)
    assert targets.points[0] == pytest.approx([0, 1], abs=0.02)
    assert targets.precision[0, 1, 1] > 10 * targets.precision[0, 0, 0]


@pytest.fixture
def classes():
    rng = np.random.default_rng(0)
    true = rng.random(120) < 0.4
    samples = (rng.normal(size=(2, 120, 6)) + true[:, None]).astype(np.float16)
    return samples, true, rng.normal(0.5, 1, (2, 30, 6)).astype(np.float32)


def test_neighbours_vote_as_in_scikit_learn(classes):
    samples, true, queries = classes
    for own, asked, votes in zip(samples, queries, Neighbours(samples, true, 7).votes(queries), strict=True):
        np.testing.assert_allclose(votes, KNeighborsClassifier(7).fit(own, true).predict_proba(asked)[:, 1])


def test_forests_in_arrays_vote_as_in_scikit_learn(classes):
    samples, true, queries = classes
    forests = [
        RandomForestClassifier(5, min_samples_leaf=3, random_state=0).fit(own, true) for own in samples
    ]
    for forest, asked, votes in zip(forests, queries, as_arrays(forests).votes(queries), strict=True):
        np.testing.assert_allclose(votes, forest.predict_proba(asked)[:, 1], atol=1e-6)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 4), st.booleans())
def test_the_surface_through_a_stack_is_closed_and_holds_just_its_contours(seed, count, clockwise):
    # A horseshoe, which no fan of triangles from its centre could cap.
    rng = np.random.default_rng(seed)
    turns = np.linspace(0.5, 5.8, 14)
    ring = np.concatenate([(11 + rng.random(14)) * np.exp(1j * turns), 6 * np.exp(1j * turns[::-1])])
    ring = np.column_stack([ring.real, ring.imag])[:: -1 if clockwise else 1] + 15
    rings = ring + rng.uniform(-0.5, 0.5, (count, 1, 2))
    surface = surface_through(rings, 2.0 + np.arange(count), 1.0)

    edges = [(a, b) for cell in surface.faces for a, b in zip(cell, np.roll(cell, 1), strict=True)]
    assert len(set(edges)) == len(edges) and set(edges) == {(b, a) for a, b in edges}
    assert not crossing_points(surface).any()
    assert surface.volume() == pytest.approx(count * abs(signed_area(ring)))
    on_top = (surface.points[surface.faces, 0] > count + 1.4).all(axis=1)
    assert (surface.face_normals()[on_top, 0] > 0).all()
    expected = np.zeros((8, 30, 30), bool)
    expected[2 : 2 + count] = [fill(Shape.from_contours([own]), (30, 30)) for own in rings]
    np.testing.assert_array_equal(fill(surface, expected.shape), expected)


def test_an_end_follows_the_expectation_unless_the_slices_say_otherwise():
    matches = np.array([0, 0, 0, 0, -5, -5, -5, -5.0])
    assert End(0, 0, 0.1).slices_held(matches, first=0.55, step=0.1) == 6
    assert End(-2, 3, 0.1).slices_held(matches, first=0.55, step=0.1) == 4
    assert End(-2, 3, 0.1).slices_held(np.zeros(8), first=0.55, step=0.1) == 8


def test_levels_follow_the_organs_size():
    prostate = level_pixels(Scales(size=44, thickness=7, pixel=0.5), None)
    assert prostate[0] == pytest.approx(140 / 32, rel=0.02) and len(prostate) == 3
    np.testing.assert_allclose(level_pixels(Scales(size=440, thickness=70, pixel=0.5), None), 10 * prostate)
