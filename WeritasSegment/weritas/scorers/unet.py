"""A small U-Net (Ronneberger and others, 2015), run as matrix products.

Arrays are float32 `[slice, row, column, channel]`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weritas.arrays import Floats

Block = tuple[int, int, int]
_ONE = (1, 1, 1)


@dataclass(frozen=True)
class Layer:
    """Merges each block of `fold` voxels into one, convolves, and splits each voxel into `unfold`.

    Attributes:
        level: of its output; each level is half as fine as the one before.
        adds: the earlier layer, counted from 1, whose output it adds to its own.
    """

    level: int
    fold: Block = _ONE
    kernel: Block = _ONE
    unfold: Block = _ONE
    adds: int | None = None


LAYERS = (
    Layer(1, fold=(1, 2, 2), kernel=(1, 3, 3)),
    Layer(2, fold=(2, 2, 2)),
    Layer(2, kernel=(3, 3, 3), adds=2),
    Layer(3, fold=(2, 2, 2)),
    Layer(3, kernel=(3, 3, 3), adds=4),
    Layer(3, kernel=(3, 3, 3), adds=5),
    Layer(2, unfold=(2, 2, 2), adds=3),
    Layer(2, kernel=(3, 3, 3), adds=7),
    Layer(1, unfold=(2, 2, 2), adds=1),
    Layer(1, kernel=(1, 3, 3), adds=9),
    Layer(0, unfold=(1, 2, 2)),
)
COARSEST_BLOCK = np.prod([layer.fold for layer in LAYERS], axis=0)


@dataclass(frozen=True, eq=False)
class UNet:
    """A matrix `(inputs, outputs)` in float16 for each of the `LAYERS`, and its biases."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def __post_init__(self) -> None:
        for before, layer, matrix, bias in zip(
            LAYERS, LAYERS[1:], self.weights[1:], self.biases, strict=False
        ):
            if len(matrix) * prod(before.unfold) != len(bias) * prod(layer.fold) * prod(layer.kernel):
                raise ValueError("a network's layers do not fit together")

    def __call__(self, inputs: Floats) -> Floats:
        """Logits for each voxel. The sides of `inputs` are multiples of `COARSEST_BLOCK`."""
        return layer_outputs([matrix.astype(np.float32) for matrix in self.weights], self.biases, inputs)[-1]


def layer_outputs(weights: Sequence[Floats], biases: Sequence[Floats], inputs: Floats) -> list[Floats]:
    """The inputs, then what each layer puts out."""
    outputs = [inputs]
    for layer, matrix, bias in zip(LAYERS, weights, biases, strict=True):
        merged = folded(outputs[-1], layer.fold)
        values: Floats = windows(merged, layer.kernel) @ matrix
        values += bias
        values = unfolded(values.reshape(*merged.shape[:3], -1), layer.unfold)
        if layer.adds:
            values += outputs[layer.adds]
        outputs.append(np.maximum(values, 0, out=values) if layer.level else values)
    return outputs


def folded(values: Floats, block: Block) -> Floats:
    """With the voxels of each block side by side as the channels of one."""
    counts = [size // side for size, side in zip(values.shape[:3], block, strict=True)]
    parts = values.reshape(counts[0], block[0], counts[1], block[1], counts[2], block[2], -1)
    return parts.transpose(0, 2, 4, 1, 3, 5, 6).reshape(*counts, -1)


def unfolded(values: Floats, block: Block) -> Floats:
    """Undoes `folded`."""
    parts = values.reshape(*values.shape[:3], *block, -1).transpose(0, 3, 1, 4, 2, 5, 6)
    return parts.reshape(*np.multiply(values.shape[:3], block), -1)


def windows(values: Floats, kernel: Block) -> Floats:
    """`(voxels, kernel's voxels * channels)`: each voxel's neighbourhood, with zeros beyond the edge."""
    count = prod(values.shape[:3])
    if kernel != _ONE:
        padded = np.pad(values, [*((side // 2, side // 2) for side in kernel), (0, 0)])
        values = np.moveaxis(sliding_window_view(padded, kernel, (0, 1, 2)), 3, -1)
    return values.reshape(count, -1)
