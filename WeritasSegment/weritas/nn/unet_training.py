"""Training a U-Net on an endless stream of fresh examples."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from weritas.arrays import Bools, Floats
from weritas.nn.backpropagation import slopes
from weritas.nn.convnext import Encoder
from weritas.nn.layers import layer_outputs, matrix_shapes
from weritas.nn.optimiser import Optimiser
from weritas.nn.unet import DEEP, ENCODER, INPUTS, SMALL, UNet
from weritas.parallel import Tick

Draw = Callable[[], tuple[Floats, Floats, Bools]]
"""Gives inputs and target chances, each `[slice, row, column, channel]`, and which voxels count."""

_BATCH = 2
_RATE = 3e-3
_DECAY = 0.8
# The deep network's encoder should keep what it knows.
_DEEP_DECAY = 0.2
_ENCODER_PACE = 0.15
_DEEP_DICE_WEIGHT = 0.35


def train_unet(start: UNet, pace: float, draw: Draw, examples: int, tick: Tick) -> UNet:
    """Go on from `start`, at a share `pace` of the full rate."""
    paces = [pace] * len(start.layers)
    if start.deep:
        paces[: len(ENCODER)] = [pace * _ENCODER_PACE] * len(ENCODER)
    decay, dice_weight = (_DEEP_DECAY, _DEEP_DICE_WEIGHT) if start.deep else (_DECAY, 0)
    optimiser = Optimiser(start.weights, start.biases, max(examples // _BATCH, 10), _RATE, decay, paces)
    while optimiser.done < optimiser.steps:
        batch = []
        for _ in range(_BATCH):
            inputs, targets, counted = draw()
            outputs = list(layer_outputs(start.layers, optimiser.weights, optimiser.biases, inputs))
            error = loss_slope(outputs[-1], targets, counted, dice_weight)
            batch.append(slopes(start.layers, optimiser.weights, outputs, error))
        sums = [sum(own) for own in zip(*batch, strict=True)]
        # In so small a batch, one hard example would otherwise outweigh many steps.
        length = sum(float(np.vdot(own, own)) for own in sums) ** 0.5 + 1e-9
        optimiser.step([own * (100 / length) for own in sums])
        tick(optimiser.done / optimiser.steps)
    return UNet(*optimiser.stored(), start.deep)


def loss_slope(logits: Floats, targets: Floats, counted: Bools, dice_weight: float) -> Floats:
    """In the logits, of the `counted` voxels' cross-entropy less `dice_weight` times Dice for each voxel."""
    chances, targets = expit(logits.clip(-15, 15)) * counted[..., None], targets * counted[..., None]
    slope = chances - targets
    if dice_weight:
        total = (chances + targets).sum(axis=(0, 1, 2)) + 1
        dice = 2 * (chances * targets).sum(axis=(0, 1, 2)) / total
        slope += dice_weight * counted.size / total * (dice - 2 * targets) * chances * (1 - chances)
    return slope


def untrained(structures: int, encoder: Encoder | None, random: np.random.Generator) -> UNet:
    """A network that finds nothing yet: a deep one, if its `encoder` is given."""
    layers = DEEP if encoder else SMALL
    weights: list[Floats] = [
        random.normal(0, ((0.3 if layer.adds else 1.5) / shape[0]) ** 0.5, shape)
        for layer, shape in zip(layers, matrix_shapes(layers, INPUTS, structures), strict=True)
    ]
    biases: list[Floats] = [np.zeros(matrix.shape[1]) for matrix in weights]
    weights[-1] *= 0.1
    biases[-1] -= 2
    for number, (matrix, bias) in enumerate(encoder or ()):
        weights[number], biases[number] = matrix, bias
    return UNet(tuple(weights), tuple(biases), bool(encoder))
