"""Layers joined by name, and the forward pass.

Dense layers read `(rows, channels)`, and the others `[slice, row, column, channel]`, in float32.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal

import numpy as np

from weritas.arrays import Floats
from weritas.nn.operations import (
    ONE,
    Block,
    convolve,
    depth_to_space,
    depthwise,
    gelu,
    layer_norm,
    space_to_depth,
)
from weritas.stepping import finish

INPUT = "input"
_LAYERS_PER_STEP = 12


@dataclass(frozen=True)
class Layer:
    """In order: `before`, space-to-depth, the weights and bias, depth-to-space, adding `skip`, and ReLU.

    Attributes:
        down, up: the blocks of space-to-depth and of depth-to-space.
        source: the name of the layer that it reads; by default the one before.
        skip: the name of a layer whose output is added to its own.
    """

    name: str
    kind: Literal["dense", "convolution", "depthwise"] = "convolution"
    kernel: Block = ONE
    down: Block = ONE
    up: Block = ONE
    source: str = ""
    skip: str = ""
    before: Literal["layer_norm", "gelu"] | None = None
    relu: bool = True

    def operand(self, values: Floats) -> Floats:
        """What the weights are applied to, given the output of the layer's source."""
        if self.before:
            values = gelu(values) if self.before == "gelu" else layer_norm(values)[0]
        return space_to_depth(values, self.down)


def sources_of(layers: Sequence[Layer]) -> list[str]:
    """The name that each layer reads."""
    names = [INPUT, *(layer.name for layer in layers)]
    return [layer.source or previous for layer, previous in zip(layers, names, strict=False)]


def weight_shapes(layers: Sequence[Layer], inputs: int, channels: Sequence[int]) -> list[tuple[int, int]]:
    """The shape of each layer's matrix, for so many channels of `inputs` and of each layer's output."""
    widths, shapes = {INPUT: inputs}, []
    for layer, source, width in zip(layers, sources_of(layers), channels, strict=True):
        if layer.name in widths or source not in widths or (layer.skip and widths.get(layer.skip) != width):
            raise ValueError(f"the connections of the layer '{layer.name}' do not fit")
        fan_in = prod(layer.down + layer.kernel) * (1 if layer.kind == "depthwise" else widths[source])
        shapes.append((fan_in, width * prod(layer.up)))
        widths[layer.name] = width
    return shapes


@dataclass(frozen=True, eq=False)
class Network:
    """For each layer a matrix `(fan-in, outputs)`, which is stored as float16, and a bias `(outputs,)`."""

    layers: tuple[Layer, ...]
    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def __post_init__(self) -> None:
        inputs = len(self.weights[0]) // prod(self.layers[0].down + self.layers[0].kernel)
        channels = [len(bias) // prod(layer.up) for layer, bias in zip(self.layers, self.biases, strict=True)]
        shapes = weight_shapes(self.layers, inputs, channels)
        for shape, matrix, bias in zip(shapes, self.weights, self.biases, strict=True):
            if matrix.shape != shape or bias.shape != shape[1:]:
                raise ValueError("the weights do not fit the layers")

    def __call__(self, inputs: Floats) -> Floats:
        """The last layer's output."""
        return finish(self.steps(inputs))

    def steps(self, inputs: Floats) -> Generator[None, None, Floats]:
        """As calling it, in short pieces of work."""
        for number, (_, values) in enumerate(self.activations(inputs)):
            if number % _LAYERS_PER_STEP == 0:
                yield
            outputs = values
        return outputs

    def activations(self, inputs: Floats) -> Iterator[tuple[str, Floats]]:
        """The inputs and then each layer's output, by name. It holds on only to those still to be read."""
        last_read = {
            name: number for number, layer in enumerate(self.layers) for name in (layer.source, layer.skip)
        }
        kept, values = {INPUT: inputs}, inputs
        yield INPUT, inputs
        for number, (layer, matrix) in enumerate(zip(self.layers, self._matrices, strict=True)):
            operand = layer.operand(kept[layer.source] if layer.source else values)
            if layer.kind == "depthwise":
                values = depthwise(operand, matrix.reshape(*layer.kernel[1:], -1))
            else:
                values = convolve(operand, layer.kernel, matrix)
            values += self.biases[number]
            values = depth_to_space(values, layer.up)
            if layer.skip:
                values += kept[layer.skip]
            kept[layer.name] = np.maximum(values, 0, out=values) if layer.relu else values
            kept = {name: own for name, own in kept.items() if last_read.get(name, -1) > number}
            yield layer.name, values

    @cached_property
    def _matrices(self) -> list[Floats]:
        """Without a copy where the weights are precise already, so that a training's updates show."""
        return [own.astype(np.float32) if own.dtype == np.float16 else own for own in self.weights]
