"""The layers of the region networks, their slopes, and the pretrained encoder's weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.special import expit
from weritas.nn.backpropagation import slopes
from weritas.nn.convnext import encoder_from
from weritas.nn.layers import depthwise, folded, layer_outputs, matrix_shapes, unfolded, windows
from weritas.nn.unet import DEEP, ENCODER, SMALL, UNet
from weritas.nn.unet_training import loss_slope, untrained
from weritas.stepping import finish

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.sampled_from([(1, 1, 1), (1, 3, 3), (3, 3, 3)]))
def test_windows_and_a_matrix_make_a_convolution(seed, kernel):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(4, 5, 6, 2)), random.normal(size=(*kernel, 2))
    expected = sum(ndimage.correlate(values[..., n], weights[..., n], mode="constant") for n in range(2))
    assert windows(values, kernel) @ weights.ravel() == pytest.approx(expected.ravel())


def each_channel_alone(values, kernels):
    planes = zip(np.moveaxis(values, -1, 0), kernels, strict=True)
    return np.stack([ndimage.correlate(own, kernel[None], mode="constant") for own, kernel in planes], -1)


@given(seeds, st.tuples(*[st.integers(1, 9)] * 4))
def test_depthwise_correlates_each_channel_alone_even_in_slices_smaller_than_its_kernel(seed, shape):
    random = np.random.default_rng(seed)
    values, kernels = random.normal(size=shape), random.normal(size=(shape[-1], 7, 7))
    assert np.allclose(depthwise(values, np.moveaxis(kernels, 0, -1)), each_channel_alone(values, kernels))


def test_folding_keeps_each_block_together_and_can_be_undone():
    values = np.arange(2 * 4 * 6 * 3.0).reshape(2, 4, 6, 3)
    assert np.array_equal(folded(values, (1, 2, 2))[1, 1, 2], values[1, 2:4, 4:6].ravel())
    assert np.array_equal(unfolded(folded(values, (2, 2, 2)), (2, 2, 2)), values)


def change_by(nudge, values, loss):
    """How much `loss()` grows when `values` gain `nudge`."""
    values += nudge
    after = loss()
    values -= nudge
    return after - loss()


@pytest.mark.parametrize(
    ("layers", "field"), [(SMALL, (8, 16, 16)), (DEEP, (4, 32, 48))], ids=["small", "deep"]
)
def test_the_slopes_are_those_of_the_loss(layers, field):
    random = np.random.default_rng(0)
    weights = [random.normal(0, rows**-0.5, (rows, columns)) for rows, columns in matrix_shapes(layers, 2, 2)]
    biases = [random.normal(0, 0.1, matrix.shape[1]) for matrix in weights]
    inputs, pull = random.normal(size=(2, *field, 2))

    def outputs():
        return list(layer_outputs(layers, weights, biases, inputs))

    for values, slope in zip([*weights, *biases], slopes(layers, weights, outputs(), pull), strict=True):
        nudge = random.normal(0, 1e-9, values.shape)
        change = change_by(nudge, values, lambda: (outputs()[-1] * pull).sum())
        assert change == pytest.approx((slope * nudge).sum(), rel=1e-3)


@given(seeds, st.floats(0, 1))
def test_the_loss_is_cross_entropy_and_dice_over_the_voxels_that_count(seed, dice_weight):
    random = np.random.default_rng(seed)
    logits, targets = random.normal(size=(3, 4, 5, 2)), random.random((3, 4, 5, 2))
    counted, nudge = random.random((3, 4, 5)) < 0.7, random.normal(0, 1e-7, logits.shape)

    def loss():
        chances, true = expit(logits[counted]), targets[counted]
        dices = 2 * (chances * true).sum(axis=0) / ((chances + true).sum(axis=0) + 1)
        entropy = -(true * np.log(chances) + (1 - true) * np.log(1 - chances)).sum()
        return entropy - dice_weight * counted.size * dices.sum()

    expected = (loss_slope(logits, targets, counted, dice_weight) * nudge).sum()
    assert change_by(nudge, logits, loss) == pytest.approx(expected, abs=1e-10)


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

    network = untrained(1, encoder_from(tensors), random)
    *_, found = layer_outputs(
        ENCODER, network.weights[: len(ENCODER)], network.biases[: len(ENCODER)], inputs
    )
    assert np.allclose(found, x, atol=1e-3)


def test_the_deep_networks_layers_stay_as_stored_models_need_them():
    def waves(*shape):
        return np.sin(np.arange(np.prod(shape)) ** 2 % 1009).reshape(shape).astype(np.float32)

    shapes = matrix_shapes(DEEP, 2, 1)
    weights = tuple(waves(*shape) * shape[0] ** -0.5 for shape in shapes)
    network = UNet(weights, tuple(0.1 * waves(shape[1]) for shape in shapes), deep=True)
    logits = finish(network.logits(waves(2, 32, 32, 2)))
    assert logits[1, 5, 10:14, 0] == pytest.approx([-0.9177, -0.1321, -0.5121, 0.5487], abs=1e-3)


def test_weights_that_do_not_suit_the_layers_are_refused():
    small = untrained(1, None, np.random.default_rng(0))
    for weights, deep in ((small.weights, True), ((small.weights[0][1:], *small.weights[1:]), False)):
        with pytest.raises(ValueError, match="do not fit"):
            UNet(weights, small.biases, deep)
