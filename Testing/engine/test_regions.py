"""The region network of `cascade`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from weritas import Settings, Start
from weritas.evaluation.metrics import dice
from weritas.features.prepared import prepare
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.phantoms import phantom, phantom_cases
from weritas.scorers.regions import RegionMap, voxel_counts
from weritas.scorers.unet import COARSEST_BLOCK, folded, layer_outputs, unfolded, windows
from weritas.shapes.surfaces import isosurface
from weritas.stepping import finish
from weritas.training import cascade
from weritas.training.unet import slopes, untrained

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def pair_cases():
    return phantom_cases(6, pair=True)


@pytest.fixture(scope="module")
def pair_model(pair_cases):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cascade, "LEAST_EFFORT", 0)
        return weritas.train(pair_cases, settings=Settings(effort=0.12, mirror=True))


@given(seeds, st.sampled_from([(1, 1, 1), (1, 3, 3), (3, 3, 3)]))
def test_windows_and_a_matrix_make_a_convolution(seed, kernel):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(4, 5, 6, 2)), random.normal(size=(*kernel, 2))
    expected = sum(ndimage.correlate(values[..., n], weights[..., n], mode="constant") for n in range(2))
    assert windows(values, kernel) @ weights.ravel() == pytest.approx(expected.ravel())


def test_folding_keeps_each_block_together_and_can_be_undone():
    values = np.arange(2 * 4 * 6 * 3.0).reshape(2, 4, 6, 3)
    assert np.array_equal(folded(values, (1, 2, 2))[1, 1, 2], values[1, 2:4, 4:6].ravel())
    assert np.array_equal(unfolded(folded(values, (2, 2, 2)), (2, 2, 2)), values)


def test_the_slopes_are_those_of_the_loss():
    random = np.random.default_rng(0)
    network = untrained(2, (2, 3, 4, 5), random)
    weights, biases = network.weights, [bias + random.normal(0, 0.1, bias.shape) for bias in network.biases]
    inputs, pull = random.normal(size=(2, *(2 * COARSEST_BLOCK), 2))
    found = slopes(weights, layer_outputs(weights, biases, inputs), pull.copy())
    for values, slope in zip([*weights, *biases], found, strict=True):
        nudge, losses = random.normal(0, 1e-8, values.shape), []
        for sign in (1, -1):
            values += sign * nudge
            losses.append((layer_outputs(weights, biases, inputs)[-1] * pull).sum())
        assert losses[0] - losses[1] == pytest.approx((slope * nudge).sum(), rel=1e-3)


@given(st.tuples(*[st.floats(10, 200)] * 3))
def test_any_organ_gets_a_field_that_the_network_can_read(extent):
    counts = np.array(voxel_counts(np.array(extent)))
    assert not (counts % COARSEST_BLOCK).any()
    assert 20_000 < counts.prod() < 200_000


def test_targets_lie_on_the_nearest_boundary_and_are_surer_where_it_is_sharp():
    radii = np.linalg.norm(np.indices((41, 41, 41)) - 20, axis=0)
    origin, spacing = np.full(3, -20.0), np.ones(3)
    shape = isosurface(Raster(9 - radii, origin, spacing), 0)
    # A ball of radius 10, with a shell from 13 outwards.
    depth = np.maximum(10 - radii, radii - 13)
    sharp, soft = (RegionMap((Raster(gain * depth, origin, spacing),)).propose(6, shape) for gain in (6, 1))
    assert np.linalg.norm(sharp.points, axis=1) == pytest.approx(10, abs=0.1)
    sure, unsure = (own.from_points(shape.points, shape.normals())[1] for own in (sharp, soft))
    assert sure.min() > 2 * unsure.max()


def dices_of_the_network_alone(model, example):
    image = finish(prepare(example.scan, "axial", model.scales))
    truths = np.array([image.view.upright(mask) for mask in example.labels.masks])
    voxels = np.moveaxis(np.indices(truths[0].shape), 0, -1) * image.view.spacing
    found = finish(model.outliner.regions.look(image.raster, box_round(voxels[truths.any(axis=0)])))
    return [dice(own.sample(voxels) > 0, truth) for own, truth in zip(found.logits, truths, strict=True)]


def test_the_network_alone_tells_left_from_right_in_an_unseen_scan(pair_model):
    assert pair_model.outliner.regions.mirror.partners == (1, 0)
    assert min(dices_of_the_network_alone(pair_model, phantom(100, pair=True))) > 0.75


def test_a_stored_network_is_still_read_as_it_was_trained():
    model = weritas.load_model(Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_regions.weritas")
    assert dices_of_the_network_alone(model, phantom(100))[0] > 0.9


def test_it_is_saved_and_goes_on_learning_however_brief_the_effort(pair_model, pair_cases, tmp_path):
    weritas.save_model(pair_model, tmp_path / "pair.weritas")
    earlier = weritas.load_model(tmp_path / "pair.weritas")
    model = weritas.train(pair_cases, settings=Settings(effort=0.01, mirror=True), earlier=earlier)
    old, new = (own.outliner.regions.network.weights[2].ravel() for own in (pair_model, model))
    assert 0.9 < np.corrcoef(old, new)[0, 1] < 1
    example = phantom(100, pair=True)
    masks = weritas.segment(example.scan, model).labels.masks
    assert min(map(dice, masks, example.labels.masks)) > 0.85


def test_it_leads_a_shape_that_starts_too_small_for_the_patches(pair_model):
    example = phantom(100, pair=True)
    start = Start(size=0.55 * pair_model.locator.extent[-1])
    without = replace(pair_model, outliner=replace(pair_model.outliner, regions=None))
    led, alone = (
        dice(weritas.segment(example.scan, own, start=start).mask > 0, example.labels.label_map() > 0)
        for own in (pair_model, without)
    )
    assert led > max(alone, 0.85)


def test_the_patches_take_over_when_it_leads_the_shape_astray(pair_model):
    regions, example = pair_model.outliner.regions, phantom(100, pair=True)

    class Misled:
        def look(self, image, box, glance):
            found = yield from regions.look(image, box, glance)
            return RegionMap(tuple(replace(own, origin=own.origin + aside) for own in found.logits))

    aside = np.array([0, 0.3, 0]) * pair_model.locator.size
    model = replace(pair_model, outliner=replace(pair_model.outliner, regions=Misled()))
    assert min(map(dice, weritas.segment(example.scan, model).labels.masks, example.labels.masks)) > 0.85


def test_the_users_first_and_last_slice_bind_it_too(pair_model):
    example = phantom(100, pair=True)
    first, *_, last = np.flatnonzero(example.labels.masks.any(axis=(0, 2, 3)))
    result = weritas.segment(example.scan, pair_model, start=Start(slices=(first + 1, last + 1)))
    assert np.flatnonzero(result.mask.any(axis=(1, 2))).tolist() == list(range(first + 1, last + 2))


def test_a_quick_training_and_single_slices_go_without(volume_model, slice_model):
    assert volume_model.outliner.regions is None
    assert slice_model.outliner.regions is None
