"""The slopes of a loss in the weights of a convolutional network.

Arrays are `[slice, row, column, channel]`.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from weritas.arrays import Floats
from weritas.nn.layers import (
    GELU_GAIN,
    Layer,
    bands,
    channel_mean,
    depthwise,
    folded,
    row_windows,
    standardised,
    taken_in,
    unfolded,
    windows,
)


def slopes(
    layers: Sequence[Layer], weights: Sequence[Floats], outputs: Sequence[Floats], error: Floats
) -> list[Floats]:
    """From `layer_outputs` and the slope in the last of them: that in each matrix, then in the biases."""
    of_weights: list[Floats] = []
    of_biases: list[Floats] = []
    errors = {len(layers): error}

    def owe(output: int, error: Floats) -> None:
        errors[output] = errors[output] + error if output in errors else error

    for number, layer in reversed(list(enumerate(layers, 1))):
        error, read = errors.pop(number), outputs[number - layer.reads]
        if layer.rectifies:
            error = error * (outputs[number] > 0)
        if layer.adds:
            owe(number - layer.adds, error)
        error, merged = folded(error, layer.unfold), taken_in(layer, read)
        flat = error.reshape(-1, error.shape[-1])
        of_biases.append(np.ones(len(flat), flat.dtype) @ flat)
        if number == 1:
            of_weights.append(windows(merged, layer.kernel).T @ flat)
            break
        through = _through_depthwise if layer.depthwise else _through_convolution
        slope, error = through(layer, weights[number - 1], merged, error)
        of_weights.append(slope.reshape(weights[number - 1].shape))
        owe(number - layer.reads, _through_first(layer, read, unfolded(error, layer.fold)))
    return of_weights[::-1] + of_biases[::-1]


def _through_convolution(
    layer: Layer, matrix: Floats, merged: Floats, error: Floats
) -> tuple[Floats, Floats]:
    """The slopes in the weights and the input. The error's windows serve both, with the kernel reversed."""
    around, taps, outputs = windows(error, layer.kernel), prod(layer.kernel), error.shape[-1]
    backwards = (merged.reshape(len(around), -1).T @ around).reshape(-1, taps, outputs)
    kernel = matrix.reshape(taps, -1, outputs)[::-1].transpose(0, 2, 1).reshape(taps * outputs, -1)
    return backwards[:, ::-1].transpose(1, 0, 2), (around @ kernel).reshape(merged.shape)


def _through_depthwise(layer: Layer, matrix: Floats, merged: Floats, error: Floats) -> tuple[Floats, Floats]:
    side, columns = layer.kernel[-1], error.shape[2]
    pairs = (row_windows(merged, side) @ np.ascontiguousarray(error.transpose(3, 1, 0, 2))).sum(axis=1)
    slope = np.tensordot(
        pairs.reshape(-1, side, columns, columns), bands(side, columns, error.dtype), ((2, 3), (1, 2))
    )
    return np.moveaxis(slope, 0, -1), depthwise(error, matrix[::-1].reshape(side, side, -1))


def _through_first(layer: Layer, read: Floats, error: Floats) -> Floats:
    if layer.first == "standardise":
        standard, spread = standardised(read)
        return (error - channel_mean(error) - standard * channel_mean(error * standard)) / spread
    if layer.first == "gelu":
        scaled = GELU_GAIN * read
        gate = np.tanh(scaled)
        return 0.5 * (1 + gate) * (1 + scaled * (1 - gate)) * error
    return error
