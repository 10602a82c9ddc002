"""The U-Nets of `cascade`."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import weritas
from hypothesis import given
from hypothesis import strategies as st
from weritas import Settings, Start, WeritasError
from weritas.evaluation.metrics import dice
from weritas.features.prepared import prepare
from weritas.fitting.outliner import Boundary
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.locating.placement import Placement
from weritas.methods.cascade import training as cascade
from weritas.methods.cascade.outliner import CascadeOutliner, Retries
from weritas.methods.cascade.segmenter import LogitMap
from weritas.methods.cascade.segmenter_training import DEEP_LATTICE, SMALL_LATTICE
from weritas.nn import convnext as pretrained
from weritas.nn.architectures import deep_unet, small_unet
from weritas.phantoms import phantom, phantom_cases
from weritas.shapes.surfaces import isosurface
from weritas.stepping import finish


@pytest.fixture(scope="module")
def pair_cases():
    return phantom_cases(6, pair=True)


@pytest.fixture(scope="module")
def pair_model(pair_cases):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cascade, "LEAST_EFFORT", 0)
        return weritas.train(pair_cases, settings=Settings(effort=0.12, mirror=True))


@pytest.fixture(scope="module")
def deep_model(volume_cases):
    try:
        pretrained.fetch_encoder()
    except WeritasError as error:
        pytest.skip(str(error))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cascade, "LEAST_EFFORT", 0)
        return weritas.train(volume_cases, settings=Settings(effort=0.1, pretrained=True))


@given(st.tuples(*[st.floats(10, 200)] * 3), st.booleans())
def test_any_organ_gets_a_field_that_the_network_can_read(extent, deep):
    lattice, layers = (DEEP_LATTICE, deep_unet(1)) if deep else (SMALL_LATTICE, small_unet(1))
    counts = np.array(lattice.counts(np.array(extent), layers))
    assert not (counts % np.prod([layer.down for layer in layers], axis=0)).any()
    assert 20_000 < counts.prod() / (3 if deep else 1) < 200_000


def test_targets_lie_on_the_nearest_boundary_and_are_surer_where_it_is_sharp():
    radii = np.linalg.norm(np.indices((41, 41, 41)) - 20, axis=0)
    origin, spacing = np.full(3, -20.0), np.ones(3)
    shape = isosurface(Raster(9 - radii, origin, spacing), 0)
    # A ball of radius 10, with a shell from 13 outwards.
    depth = np.maximum(10 - radii, radii - 13)
    sharp, soft = (LogitMap((Raster(gain * depth, origin, spacing),)).propose(6, shape) for gain in (6, 1))
    assert np.linalg.norm(sharp.points, axis=1) == pytest.approx(10, abs=0.1)
    sure, unsure = (own.from_points(shape.points, shape.normals())[1] for own in (sharp, soft))
    assert sure.min() > 2 * unsure.max()


def dices_of_the_network_alone(model, example, network="segmenter"):
    image = finish(prepare(example.scan, "axial", model.scales))
    truths = np.array([image.view.upright(mask) for mask in example.labels.masks])
    voxels = np.moveaxis(np.indices(truths[0].shape), 0, -1) * image.view.spacing
    found = finish(
        getattr(model.outliner, network).predict(image.raster, box_round(voxels[truths.any(axis=0)]))
    )
    return [dice(own.sample(voxels) > 0, truth) for own, truth in zip(found.logits, truths, strict=True)]


def test_the_network_alone_tells_left_from_right_in_an_unseen_scan(pair_model):
    assert pair_model.outliner.segmenter.mirror.partners == (1, 0)
    assert min(dices_of_the_network_alone(pair_model, phantom(100, pair=True))) > 0.75


def test_a_stored_network_is_still_read_as_it_was_trained():
    model = weritas.load_model(Path(__file__).parents[1] / "fixtures" / "model_v1_cascade_regions.weritas")
    assert dices_of_the_network_alone(model, phantom(100))[0] > 0.9


def test_it_is_saved_and_goes_on_learning_however_brief_the_effort(pair_model, pair_cases, tmp_path):
    weritas.save_model(pair_model, tmp_path / "pair.weritas")
    earlier = weritas.load_model(tmp_path / "pair.weritas")
    model = weritas.train(pair_cases, settings=Settings(effort=0.01, mirror=True), earlier=earlier)
    old, new = (own.outliner.segmenter.network.weights[2].ravel() for own in (pair_model, model))
    assert 0.9 < np.corrcoef(old, new)[0, 1] < 1
    example = phantom(100, pair=True)
    masks = weritas.segment(example.scan, model).labels.masks
    assert min(map(dice, masks, example.labels.masks)) > 0.85


def test_it_leads_a_shape_that_starts_too_small_for_the_patches(pair_model):
    example = phantom(100, pair=True)
    start = Start(size=0.55 * pair_model.locator.extent[-1])
    without = replace(pair_model, outliner=replace(pair_model.outliner, segmenter=None))
    led, alone = (
        dice(weritas.segment(example.scan, own, start=start).mask > 0, example.labels.label_map() > 0)
        for own in (pair_model, without)
    )
    assert led > max(alone, 0.85)


def test_the_patches_take_over_when_it_leads_the_shape_astray(pair_model):
    segmenter, example = pair_model.outliner.segmenter, phantom(100, pair=True)

    class Misled:
        def predict(self, image, box, flip):
            found = yield from segmenter.predict(image, box, flip)
            return LogitMap(tuple(replace(own, origin=own.origin + aside) for own in found.logits))

    aside = np.array([0, 0.3, 0]) * pair_model.locator.size
    model = replace(pair_model, outliner=replace(pair_model.outliner, segmenter=Misled()))
    assert min(map(dice, weritas.segment(example.scan, model).labels.masks, example.labels.masks)) > 0.85


@pytest.mark.parametrize(
    ("fits", "kept"),
    [
        pytest.param([(1.3, 0.8), (1.4, 0.95)], 1, id="a wider start finds the true edge"),
        pytest.param([(1.3, 0.8), (1.8, 0.7)], 0, id="the less confident fit is dropped"),
        pytest.param([(1.3, 0.7), (1.6, 0.75), (2, 0.8), (2.5, 0.85)], 3, id="the tries are limited"),
        pytest.param([(1.3, 0.95)], 0, id="a confident fit stands"),
        pytest.param([(1.05, 0.7)], 0, id="a fit that did not grow stands"),
    ],
)
def test_a_doubtful_fit_that_outgrew_its_start_is_tried_from_outside(pair_model, monkeypatch, fits, kept):
    """Each of the `fits` is a size, against the first start's, and a confidence. Version 1 did this."""
    outliner = replace(pair_model.outliner, retries=Retries())
    extent, starts, found = pair_model.locator.extent, [], []

    def scripted(self, image, placement, segmenter):
        size, confidence = fits[len(starts)]
        starts.append(placement.extent)
        shape = self.shape_model.shape(self.shape_model.placed(np.zeros(3), size * extent))
        error = -np.log(confidence) * 2 * abs(shape.volume()) / shape.vertex_areas().sum()
        found.append(Boundary(shape, np.full(len(shape.points), error)))
        yield
        return found[-1]

    monkeypatch.setattr(CascadeOutliner, "_fitted", scripted)
    assert finish(outliner.outline(None, Placement(np.zeros(3), extent))) is found[kept]
    assert len(starts) == len(fits)
    for start, before in zip(starts[1:], found, strict=False):
        assert (start > np.ptp(before.shape.points, axis=0)).all()


def test_the_users_first_and_last_slice_bind_it_too(pair_model):
    example = phantom(100, pair=True)
    first, *_, last = np.flatnonzero(example.labels.masks.any(axis=(0, 2, 3)))
    result = weritas.segment(example.scan, pair_model, start=Start(slices=(first + 1, last + 1)))
    assert np.flatnonzero(result.mask.any(axis=(1, 2))).tolist() == list(range(first + 1, last + 2))


def test_a_quick_training_and_single_slices_go_without(volume_model, slice_model):
    assert volume_model.outliner.segmenter is None
    assert slice_model.outliner.segmenter is None


def test_the_deep_network_alone_outlines_an_unseen_scan(deep_model):
    assert dices_of_the_network_alone(deep_model, phantom(100), "deep_segmenter")[0] > 0.9


def test_the_deep_network_has_a_say_in_the_result(deep_model):
    deep, example = deep_model.outliner.deep_segmenter, phantom(100)
    *biases, last = deep.network.biases
    eager = replace(deep, network=replace(deep.network, biases=(*biases, last + 3)))
    misled = replace(deep_model, outliner=replace(deep_model.outliner, deep_segmenter=eager))
    usual, larger = (weritas.segment(example.scan, own) for own in (deep_model, misled))
    assert dice(usual.mask > 0, example.labels.masks[0]) > 0.93
    assert larger.mask.sum() > usual.mask.sum()
    assert larger.confidence < usual.confidence


def test_a_deep_network_goes_on_learning_with_its_credit_and_no_download(
    deep_model, volume_cases, tmp_path, monkeypatch
):
    weritas.save_model(deep_model, tmp_path / "deep.weritas")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    earlier = weritas.load_model(tmp_path / "deep.weritas")
    model = weritas.train(volume_cases, settings=Settings(effort=0.01), earlier=earlier)
    old, new = (own.outliner.deep_segmenter.network.weights[-2].ravel() for own in (deep_model, model))
    assert 0.9 < np.corrcoef(old, new)[0, 1] < 1
    assert model.card.terms.count("Apache") == 1


@pytest.mark.parametrize(
    ("dimensions", "method", "effort"), [(2, "cascade", 1), (3, "weritas", 1), (3, "cascade", 0.1)]
)
def test_pretraining_is_refused_where_it_would_do_nothing(dimensions, method, effort):
    cases = phantom_cases(2, dimensions=dimensions)
    with pytest.raises(WeritasError, match="pretrained network needs"):
        weritas.train(cases, method=method, settings=Settings(effort=effort, pretrained=True))


def test_pretraining_names_the_packages_that_it_lacks(volume_cases, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(WeritasError, match="pip install huggingface_hub safetensors"):
        weritas.train(volume_cases, settings=Settings(pretrained=True))
