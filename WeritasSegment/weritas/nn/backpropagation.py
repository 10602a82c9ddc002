"""The gradient of a loss with respect to a network's weights."""

from collections.abc import Mapping
from math import prod

import numpy as np

from weritas.arrays import Floats
from weritas.nn.network import INPUT, Layer, Network, sources_of
from weritas.nn.operations import (
    GELU_GAIN,
    bands,
    channel_mean,
    depth_to_space,
    depthwise,
    im2col,
    layer_norm,
    row_windows,
    space_to_depth,
)


def gradients(network: Network, activations: Mapping[str, Floats], of_outputs: Floats) -> list[Floats]:
    """The gradient of each matrix and then of each bias, from that of the network's outputs."""
    of_weights: list[Floats] = []
    of_biases: list[Floats] = []
    pending = {network.layers[-1].name: of_outputs}

    def accumulate(name: str, gradient: Floats) -> None:
        pending[name] = pending[name] + gradient if name in pending else gradient

    stack = zip(network.layers, sources_of(network.layers), network.weights, strict=True)
    for layer, source, matrix in reversed(list(stack)):
        gradient = pending.pop(layer.name)
        if layer.relu:
            gradient = gradient * (activations[layer.name] > 0)
        if layer.skip:
            accumulate(layer.skip, gradient)
        gradient, operand = space_to_depth(gradient, layer.up), layer.operand(activations[source])
        flat = gradient.reshape(-1, gradient.shape[-1])
        of_biases.append(flat.sum(axis=0) if layer.kind == "dense" else np.ones(len(flat), flat.dtype) @ flat)
        if source == INPUT and layer.kind != "depthwise":  # the inputs need no gradient
            of_weights.append(im2col(operand, layer.kernel).T @ flat)
            continue
        of_matrix, of_operand = _BACKWARD[layer.kind](layer, matrix, operand, gradient)
        of_weights.append(of_matrix.reshape(matrix.shape))
        accumulate(source, _before(layer, activations[source], depth_to_space(of_operand, layer.down)))
    return of_weights[::-1] + of_biases[::-1]


def _dense(layer: Layer, matrix: Floats, operand: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    """The gradients of the matrix and of the operand, from that of their product."""
    return operand.T @ gradient, gradient @ matrix.T


def _convolution(layer: Layer, matrix: Floats, operand: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    # One im2col of the gradient serves both results, with the kernel reversed.
    columns, taps, outputs = im2col(gradient, layer.kernel), prod(layer.kernel), gradient.shape[-1]
    of_reversed = (operand.reshape(len(columns), -1).T @ columns).reshape(-1, taps, outputs)
    kernel = matrix.reshape(taps, -1, outputs)[::-1].transpose(0, 2, 1).reshape(taps * outputs, -1)
    return of_reversed[:, ::-1].transpose(1, 0, 2), (columns @ kernel).reshape(operand.shape)


def _depthwise(layer: Layer, matrix: Floats, operand: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    side, columns = layer.kernel[-1], gradient.shape[2]
    pairs = (row_windows(operand, side) @ np.ascontiguousarray(gradient.transpose(3, 1, 0, 2))).sum(axis=1)
    of_kernels = np.tensordot(
        pairs.reshape(-1, side, columns, columns), bands(side, columns, gradient.dtype), ((2, 3), (1, 2))
    )
    return np.moveaxis(of_kernels, 0, -1), depthwise(gradient, matrix[::-1].reshape(side, side, -1))


_BACKWARD = {"dense": _dense, "convolution": _convolution, "depthwise": _depthwise}


def _before(layer: Layer, values: Floats, gradient: Floats) -> Floats:
    """The gradient of the `values` that enter the layer's layer norm or GELU."""
    if layer.before == "layer_norm":
        normed, deviation = layer_norm(values)
        return (gradient - channel_mean(gradient) - normed * channel_mean(gradient * normed)) / deviation
    if layer.before == "gelu":
        scaled = GELU_GAIN * values
        gate = np.tanh(scaled)
        return 0.5 * (1 + gate) * (1 + scaled * (1 - gate)) * gradient
    return gradient
