"""The networks' layers, gradients, losses and training, and the pretrained encoder."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import expit
from weritas.locating.locator_training import LocatorLoss
from weritas.nn.architectures import convnext_encoder, deep_unet, new_mlp, new_unet, small_unet
from weritas.nn.backpropagation import gradients
from weritas.nn.convnext import encoder_from
from weritas.nn.losses import LaplaceLoss, SegmentationLoss, laplace_parameters
from weritas.nn.network import Layer, Network, weight_shapes
from weritas.nn.operations import depth_to_space, depthwise, im2col, space_to_depth
from weritas.nn.training import train_mlp

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([(1, 1, 1), (1, 3, 3), (3, 3, 3)]))
def test_im2col_and_a_matrix_make_a_convolution(seed, kernel):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(4, 5, 6, 2)), random.normal(size=(*kernel, 2))
    expected = sum(ndimage.correlate(values[..., n], weights[..., n], mode="constant") for n in range(2))
    assert im2col(values, kernel) @ weights.ravel() == pytest.approx(expected.ravel())


def each_channel_alone(values, kernels):
    planes = zip(np.moveaxis(values, -1, 0), kernels, strict=True)
    return np.stack([ndimage.correlate(own, kernel[None], mode="constant") for own, kernel in planes], -1)


@given(seeds, st.tuples(*[st.integers(1, 9)] * 4))
def test_depthwise_correlates_each_channel_alone_even_in_slices_smaller_than_its_kernel(seed, shape):
    random = np.random.default_rng(seed)
    values, kernels = random.normal(size=shape), random.normal(size=(shape[-1], 7, 7))
    assert np.allclose(depthwise(values, np.moveaxis(kernels, 0, -1)), each_channel_alone(values, kernels))


def test_space_to_depth_keeps_each_block_together_and_can_be_undone():
    values = np.arange(2 * 4 * 6 * 3.0).reshape(2, 4, 6, 3)
    assert np.array_equal(space_to_depth(values, (1, 2, 2))[1, 1, 2], values[1, 2:4, 4:6].ravel())
    assert np.array_equal(depth_to_space(space_to_depth(values, (2, 2, 2)), (2, 2, 2)), values)


def change_by(nudge, values, loss):
    """How much `loss()` grows when `values` gain `nudge`."""
    values += nudge
    after = loss()
    values -= nudge
    return after - loss()


def filled(architecture, numbers):
    """A network on two channels, with weights from `numbers(shape)`."""
    shapes = weight_shapes(list(architecture), 2, list(architecture.values()))
    weights = tuple(numbers(shape) * shape[0] ** -0.5 for shape in shapes)
    return Network(tuple(architecture), weights, tuple(0.1 * numbers(shape[1:]) for shape in shapes))


RESIDUAL_MLP = {
    Layer("first", "dense"): 5,
    Layer("second", "dense", before="layer_norm", skip="first"): 5,
    Layer("last", "dense", before="gelu", skip="input", relu=False): 2,
}


@pytest.mark.parametrize(
    ("architecture", "shape"),
    [(RESIDUAL_MLP, (9,)), (small_unet(2), (8, 16, 16)), (deep_unet(2), (4, 32, 48))],
    ids=["dense", "small", "deep"],
)
def test_backpropagation_agrees_with_finite_differences(architecture, shape):
    random = np.random.default_rng(0)
    network = filled(architecture, random.standard_normal)
    inputs, pull = random.normal(size=(2, *shape, 2))
    found = gradients(network, dict(network.activations(inputs)), pull)
    for values, gradient in zip(network.weights + network.biases, found, strict=True):
        nudge = random.normal(0, 1e-9, values.shape)
        change = change_by(nudge, values, lambda: (network(inputs) * pull).sum())
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-3)


def assert_gradient(value, gradient, outputs, random):
    nudge = random.normal(0, 1e-7, outputs.shape)
    expected = (gradient * nudge).sum()
    assert change_by(nudge, outputs, value) == pytest.approx(expected, rel=1e-4, abs=1e-10)


@given(seeds, st.floats(0, 1), st.sampled_from([1, 2]))
def test_the_segmentation_loss_is_cross_entropy_and_dice_over_what_was_annotated(seed, dice_weight, channels):
    random, loss = np.random.default_rng(seed), SegmentationLoss(dice_weight)
    logits, truth = random.normal(size=(3, 4, 5, 2)), random.random((3, 4, 5, 2))
    annotated = random.random((3, 4, 5, channels)) < 0.7
    expected = 0
    for channel in range(2):
        chances, true = (
            own[..., channel][annotated[..., channel % channels]] for own in (expit(logits), truth)
        )
        expected -= (true * np.log(chances) + (1 - true) * np.log(1 - chances)).sum()
        expected += dice_weight * 60 * (1 - 2 * (chances @ true) / ((chances + true).sum() + 1))
    assert loss.value(logits, (truth, annotated)) == pytest.approx(expected)
    assert not (loss.gradient(logits, (truth, annotated)) * ~annotated).any()
    targets = truth, annotated * random.random(annotated.shape)
    assert_gradient(lambda: loss.value(logits, targets), loss.gradient(logits, targets), logits, random)


@given(seeds)
def test_the_laplace_loss_has_its_gradient_also_for_outliers_and_unknown_targets(seed):
    random, loss = np.random.default_rng(seed), LaplaceLoss()
    outputs, targets = random.uniform(-2.9, 1.9, (40, 4)), random.normal(size=(40, 2))
    targets[::5] = np.nan
    gradient, detached = loss.gradient(outputs, targets), outputs.copy()
    assert not gradient[::5].any()
    assert_gradient(lambda: loss.value(outputs, targets, detached), gradient, outputs, random)


def test_the_locators_loss_adds_cross_entropy_on_its_first_output():
    random, loss = np.random.default_rng(0), LocatorLoss()
    outputs, targets = random.normal(size=(40, 5)), random.random((40, 3))
    gradient = loss.gradient(outputs, targets)
    assert np.array_equal(gradient[:, 1:], LaplaceLoss().gradient(outputs[:, 1:], targets[:, 1:]))
    assert_gradient(lambda: loss.value(outputs, targets), gradient[:, 0], outputs[:, 0], random)


def test_training_lowers_the_logged_loss_and_learns_the_noise(caplog):
    random = np.random.default_rng(0)

    def sample(_):
        inputs = random.uniform(-1, 1, (2000, 1)).astype(np.float32)
        return inputs, 3 * inputs + random.laplace(0, np.where(inputs > 0, 0.5, 0.1))

    with caplog.at_level(logging.DEBUG, "weritas.nn.training"):
        network = train_mlp(sample, LaplaceLoss(), (32, 32, 2), 60_000, random, lambda _: None)
    losses = [record.args[-1] for record in caplog.records]
    assert np.mean(losses[-10:]) < 0.5 * losses[0]
    locations, scales = laplace_parameters(network(np.array([[-0.6], [0.6]], np.float32)))
    assert locations.ravel() == pytest.approx([-1.8, 1.8], abs=0.1)
    assert scales.ravel() == pytest.approx([0.1, 0.5], rel=0.3)


def test_the_encoder_computes_convnext_from_timms_tensors():
    """The network is written out here as published, and makes up each tensor as it needs it."""
    random, tensors = np.random.default_rng(0), {}

    def made(name, *shape):
        tensors[f"{name}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        tensors[f"{name}.bias"] = random.normal(0, 0.3, shape[0]).astype(np.float32)
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def convolved(name, x, channels, side=1):
        weight, bias = made(name, channels, x.shape[-1], side, side)
        blocks = x.reshape(len(x), x.shape[1] // side, side, x.shape[2] // side, side, -1)
        return np.einsum("zyjxic,ocji->zyxo", blocks, weight, optimize=True) + bias

    def normed(name, x):
        weight, bias = made(name, x.shape[-1])
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6) * weight + bias

    inputs = random.normal(size=(3, 32, 48, 2))
    padded = np.pad(inputs[..., 0], [(1, 1), (0, 0), (0, 0)])
    x = normed("stem.1", convolved("stem.0", np.stack([padded[:-2], padded[1:-1], padded[2:]], -1), 40, 4))
    for stage, (channels, blocks) in enumerate([(40, 2), (80, 2), (160, 6)]):
        if stage:
            name = f"stages.{stage}.downsample"
            x = convolved(f"{name}.1", normed(f"{name}.0", x), channels, 2)
        for name in (f"stages.{stage}.blocks.{block}" for block in range(blocks)):
            weight, bias = made(f"{name}.conv_dw", channels, 1, 7, 7)
            y = normed(f"{name}.norm", each_channel_alone(x, weight[:, 0]) + bias)
            y = convolved(f"{name}.mlp.fc1", y, 4 * channels)
            tensors[f"{name}.gamma"] = gamma = random.normal(0, 0.5, channels)
            x = x + gamma * convolved(f"{name}.mlp.fc2", y * expit(1.702 * y), channels)

    found = Network(tuple(convnext_encoder()), *zip(*encoder_from(tensors), strict=True))(inputs)
    assert np.allclose(found, x, atol=1e-3)


def test_a_new_deep_network_is_wired_as_the_released_one():
    def waves(shape):
        return np.sin(np.arange(np.prod(shape)) ** 2 % 1009).reshape(shape).astype(np.float32)

    logits = filled(deep_unet(1), waves)(waves((2, 32, 32, 2)))
    assert logits[1, 5, 10:14, 0] == pytest.approx([-0.9177, -0.1321, -0.5121, 0.5487], abs=1e-3)


@pytest.mark.parametrize(
    "change",
    [{"name": "down1"}, {"source": "logits"}, {"skip": "down1"}, {"skip": "x"}, {"kernel": (1, 3, 3)}],
)
def test_layers_that_do_not_fit_together_are_refused(change):
    network = new_unet(1, None, np.random.default_rng(0))
    layers = list(network.layers)
    layers[2] = replace(layers[2], **change)
    with pytest.raises(ValueError, match="do not fit"):
        replace(network, layers=tuple(layers))


def test_weights_that_do_not_suit_the_layers_are_refused():
    network = new_mlp([3, 4, 2], np.random.default_rng(0))
    with pytest.raises(ValueError, match="do not fit"):
        replace(network, weights=(network.weights[0], network.weights[1][1:]))
