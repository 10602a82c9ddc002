"""What layers compute, as matrix products. Arrays are float32 `[slice, row, column, channel]`."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from weritas.arrays import Floats

Block = tuple[int, int, int]
ONE = (1, 1, 1)
_MOST_COLUMN_VALUES = 8_000_000
GELU_GAIN = 0.851  # Hendrycks and Gimpel's approximation, x sigmoid(1.702 x), written with tanh


def gelu(values: Floats) -> Floats:
    gated = np.tanh(GELU_GAIN * values)
    gated += 1
    gated *= values
    return np.multiply(gated, 0.5, out=gated)


def layer_norm(values: Floats) -> tuple[Floats, Floats]:
    """With each voxel's channels of mean 0 and variance 1, and the standard deviation that they had."""
    centred = values - channel_mean(values)
    deviation = np.sqrt(channel_mean(centred * centred) + 1e-6)
    return np.divide(centred, deviation, out=centred), deviation


def channel_mean(values: Floats) -> Floats:
    """`[slice, row, column, 1]`. A product is quicker than `mean` along so short an axis."""
    count = values.shape[-1]
    return values @ np.full((count, 1), 1 / count, values.dtype)


def space_to_depth(values: Floats, block: Block) -> Floats:
    """With the voxels of each block side by side as the channels of one."""
    if block == ONE:
        return values
    counts = [size // side for size, side in zip(values.shape[:3], block, strict=True)]
    parts = values.reshape(counts[0], block[0], counts[1], block[1], counts[2], block[2], -1)
    return parts.transpose(0, 2, 4, 1, 3, 5, 6).reshape(*counts, -1)


def depth_to_space(values: Floats, block: Block) -> Floats:
    """Undoes `space_to_depth`."""
    if block == ONE:
        return values
    parts = values.reshape(*values.shape[:3], *block, -1).transpose(0, 3, 1, 4, 2, 5, 6)
    return parts.reshape(*np.multiply(values.shape[:3], block), -1)


def im2col(values: Floats, kernel: Block) -> Floats:
    """`(voxels, kernel's voxels * channels)`: each voxel's neighbourhood, with zero padding."""
    width = prod(kernel) * values.shape[-1]
    return _neighbourhoods(values, kernel).reshape(prod(values.shape[:-1]), width)


def convolve(values: Floats, kernel: Block, matrix: Floats) -> Floats:
    """`im2col` times `matrix`, in the shape of `values`. A whole scan goes slice by slice, to save memory."""
    shape = (*values.shape[:-1], matrix.shape[1])
    if kernel == ONE or prod(kernel) * values.size <= _MOST_COLUMN_VALUES:
        return (im2col(values, kernel) @ matrix).reshape(shape)
    outputs = np.empty(shape, np.result_type(values, matrix))
    for own, output in zip(_neighbourhoods(values, kernel), outputs, strict=True):
        np.matmul(own.reshape(-1, len(matrix)), matrix, out=output.reshape(-1, shape[-1]))
    return outputs


def _neighbourhoods(values: Floats, kernel: Block) -> Floats:
    if kernel == ONE:
        return values
    # By hand, since `np.pad` and `sliding_window_view` take longer than a small layer's product.
    *sizes, channels = values.shape
    padded = np.zeros((*np.add(sizes, kernel) - 1, channels), values.dtype)
    padded[tuple(slice(k // 2, k // 2 + size) for size, k in zip(sizes, kernel, strict=True))] = values
    return as_strided(padded, (*sizes, *kernel, channels), padded.strides[:3] + padded.strides)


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
    """`[channel, row, side * column, slice]`: the `side` rows round each row, with zero padding."""
    slices, rows, columns, channels = values.shape
    padded = np.zeros((channels, rows + side - 1, columns, slices), values.dtype)
    padded[:, side // 2 : side // 2 + rows] = values.transpose(3, 1, 2, 0)
    return sliding_window_view(padded.reshape(channels, -1, slices), side * columns, 1)[:, ::columns].mT
