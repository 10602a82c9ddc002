"""Two U-Nets (Ronneberger and others, 2015): a small one, and a deeper one with a pretrained encoder."""

from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from weritas.arrays import Floats
from weritas.nn.layers import ONE, Block, Layer, layer_outputs, matrix_shapes

INPUTS = 2
BLOCKS = (2, 2, 6)  # in each stage of the encoder
_LAYERS_PER_STEP = 12
_CUBE = (3, 3, 3)
_linear = partial(Layer, rectifies=False)

SMALL = (
    Layer(16, fold=(1, 2, 2), kernel=(1, 3, 3)),
    Layer(32, fold=(2, 2, 2)),
    Layer(32, kernel=_CUBE, adds=1),
    Layer(48, fold=(2, 2, 2)),
    Layer(48, kernel=_CUBE, adds=1),
    Layer(48, kernel=_CUBE, adds=1),
    Layer(32, unfold=(2, 2, 2), adds=4),
    Layer(32, kernel=_CUBE, adds=1),
    Layer(16, unfold=(2, 2, 2), adds=8),
    Layer(16, kernel=(1, 3, 3), adds=1),
    _linear(None, unfold=(1, 2, 2)),
)


def _stage(channels: int, blocks: int, fold: Block) -> list[Layer]:
    return [_linear(channels, fold=fold, first="standardise")] + blocks * [
        _linear(channels, kernel=(1, 7, 7), depthwise=True),
        _linear(4 * channels, first="standardise"),
        _linear(channels, first="gelu", adds=3),
    ]


def _rising(channels: int, reads: int) -> list[Layer]:
    """Twice as fine within each slice, joined by the end of an encoder's stage, so many layers back."""
    return [
        _linear(channels, unfold=(1, 2, 2)),
        Layer(channels, first="standardise", reads=reads, adds=1),
        Layer(channels, kernel=_CUBE, adds=1),
    ]


# ConvNeXt Atto (Liu and others, 2022) to its third stage. It reads a slice, with its neighbours as colours.
ENCODER = (
    _linear(40, fold=(1, 4, 4), kernel=(3, 1, 1)),
    *_stage(40, BLOCKS[0], ONE),
    *_stage(80, BLOCKS[1], (1, 2, 2)),
    *_stage(160, BLOCKS[2], (1, 2, 2)),
)
DEEP = (
    *ENCODER,
    Layer(64, first="standardise"),
    Layer(64, fold=(2, 1, 1)),
    Layer(64, kernel=_CUBE, adds=1),
    Layer(64, kernel=_CUBE, adds=1),
    Layer(64, unfold=(2, 1, 1), adds=4),
    Layer(64, kernel=_CUBE, adds=1),
    *_rising(32, reads=27),
    *_rising(16, reads=37),
    _linear(None, unfold=(1, 4, 4)),
)


@dataclass(frozen=True, eq=False)
class UNet:
    """A matrix `(inputs, outputs)` in float16 for each of its layers, and their biases."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    deep: bool = False

    def __post_init__(self) -> None:
        structures = len(self.biases[-1]) // prod(self.layers[-1].unfold)
        shapes = matrix_shapes(self.layers, INPUTS, structures)
        for shape, matrix, bias in zip(shapes, self.weights, self.biases, strict=True):
            if matrix.shape != shape or bias.shape != shape[1:]:
                raise ValueError("a network's layers do not fit together")

    @property
    def layers(self) -> tuple[Layer, ...]:
        return DEEP if self.deep else SMALL

    def logits(self, inputs: Floats) -> Generator[None, None, Floats]:
        """For each voxel of `inputs` `[slice, row, column, 2]`, whose sides suit the layers' folds."""
        weights = [matrix.astype(np.float32) for matrix in self.weights]
        outputs = layer_outputs(self.layers, weights, self.biases, inputs)
        last = next(outputs)
        for number in range(len(weights)):
            if number % _LAYERS_PER_STEP == 0:
                yield
            last = next(outputs)
        return last
