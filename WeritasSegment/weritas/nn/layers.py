"""The layers of a convolutional network, run as matrix products.

Arrays are float32 `[slice, row, column, channel]`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weritas.arrays import Floats

Block = tuple[int, int, int]
ONE = (1, 1, 1)
GELU_GAIN = 0.851  # Hendrycks and Gimpel's quick form, x sigmoid(1.702 x), written with tanh


@dataclass(frozen=True)
class Layer:
    """Merges each block of `fold` voxels into one, convolves, and splits each voxel into `unfold`.

    Attributes:
        channels: of its output. None is one for each structure.
        reads, adds: the output that it takes in, and one that it adds to its own, in layers back.
        first: what it does to its input beforehand.
        depthwise: each channel is convolved alone, within its slice.
    """

    channels: int | None
    fold: Block = ONE
    kernel: Block = ONE
    unfold: Block = ONE
    reads: int = 1
    adds: int | None = None
    first: Literal["standardise", "gelu"] | None = None
    depthwise: bool = False
    rectifies: bool = True


def matrix_shapes(layers: Sequence[Layer], inputs: int, structures: int) -> list[tuple[int, int]]:
    """The shape of each layer's weights, for so many channels of `inputs`."""
    channels, shapes = [inputs], []
    for layer in layers:
        taps = prod(layer.fold) * prod(layer.kernel) * (1 if layer.depthwise else channels[-layer.reads])
        channels.append(layer.channels or structures)
        shapes.append((taps, channels[-1] * prod(layer.unfold)))
    return shapes


def layer_outputs(
    layers: Sequence[Layer], weights: Sequence[Floats], biases: Sequence[Floats], inputs: Floats
) -> Iterator[Floats]:
    """The inputs, then what each layer puts out."""
    last_use = {n - back: n for n, own in enumerate(layers) for back in (own.reads, own.adds) if back}
    kept = {-1: inputs}
    yield inputs
    for number, (layer, matrix, bias) in enumerate(zip(layers, weights, biases, strict=True)):
        merged = taken_in(layer, kept[number - layer.reads])
        if layer.depthwise:
            values = depthwise(merged, matrix.reshape(*layer.kernel[1:], -1))
        else:
            values = (windows(merged, layer.kernel) @ matrix).reshape(*merged.shape[:3], -1)
        values += bias
        values = unfolded(values, layer.unfold)
        if layer.adds:
            values += kept[number - layer.adds]
        kept = {earlier: own for earlier, own in kept.items() if last_use[earlier] > number}
        kept[number] = np.maximum(values, 0, out=values) if layer.rectifies else values
        yield values


def taken_in(layer: Layer, values: Floats) -> Floats:
    """What the layer convolves, given the output that it reads."""
    if layer.first == "standardise":
        values, _ = standardised(values)
    elif layer.first == "gelu":
        gated = np.tanh(GELU_GAIN * values)
        gated += 1
        gated *= values
        values = np.multiply(gated, 0.5, out=gated)
    return folded(values, layer.fold)


def standardised(values: Floats) -> tuple[Floats, Floats]:
    """With each voxel's channels of mean 0 and spread 1, and the spread that they had."""
    centred = values - channel_mean(values)
    spread = np.sqrt(channel_mean(centred * centred) + 1e-6)
    return np.divide(centred, spread, out=centred), spread


def channel_mean(values: Floats) -> Floats:
    """`[slice, row, column, 1]`. A product is quicker than `mean` along so short an axis."""
    count = values.shape[-1]
    return values @ np.full((count, 1), 1 / count, values.dtype)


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
    if kernel != ONE:
        padded = np.pad(values, [*((side // 2, side // 2) for side in kernel), (0, 0)])
        values = np.moveaxis(sliding_window_view(padded, kernel, (0, 1, 2)), 3, -1)
    return values.reshape(count, -1)


def depthwise(values: Floats, kernels: Floats) -> Floats:
    """Each channel correlated with its own of the `kernels` `[row, column, channel]`, slice by slice."""
    side, (_, _, columns, channels) = len(kernels), values.shape
    # A kernel's row is a banded matrix along the columns, so all the work is in matrix products.
    banded = np.tensordot(kernels, bands(side, columns, values.dtype), (1, 0)).transpose(1, 0, 2, 3)
    products = banded.reshape(channels, 1, side * columns, columns).mT @ row_windows(values, side)
    return np.ascontiguousarray(products.transpose(3, 1, 2, 0))


def bands(side: int, columns: int, dtype: np.dtype) -> Floats:
    """`[kernel's column, input column, output column]`: one where the first joins the other two."""
    return np.array([np.eye(columns, k=side // 2 - tap, dtype=dtype) for tap in range(side)])


def row_windows(values: Floats, side: int) -> Floats:
    """`[channel, row, side * column, slice]`: the `side` rows round each row, with zeros beyond the edge."""
    slices, rows, columns, channels = values.shape
    padded = np.zeros((channels, rows + side - 1, columns, slices), values.dtype)
    padded[:, side // 2 : side // 2 + rows] = values.transpose(3, 1, 2, 0)
    return sliding_window_view(padded.reshape(channels, -1, slices), side * columns, 1)[:, ::columns].mT
