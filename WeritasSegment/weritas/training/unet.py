"""Training a U-Net on an endless stream of fresh examples."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from scipy.special import expit

from weritas.arrays import Bools, Floats
from weritas.scorers.unet import LAYERS, UNet, folded, layer_outputs, unfolded, windows
from weritas.training.optimiser import Optimiser
from weritas.training.parallel import Tick

Draw = Callable[[], tuple[Floats, Floats, Bools]]
"""Gives inputs and target chances, each `[slice, row, column, channel]`, and which voxels count."""

_CHANNELS = (16, 32, 48)  # of each level
_BATCH = 2
_RATE = 3e-3
_DECAY = 0.8


def train_unet(
    draw: Draw, examples: int, random: np.random.Generator, tick: Tick, start: UNet | None
) -> UNet:
    """Learn by cross-entropy. It goes on from the weights of `start`, if given, at a gentler rate."""
    peak = _RATE / 2 if start else _RATE
    if start is None:
        inputs, targets, _ = draw()
        start = untrained(inputs.shape[-1], (targets.shape[-1], *_CHANNELS), random)
    optimiser = Optimiser(start.weights, start.biases, max(examples // _BATCH, 10), peak, _DECAY)
    while optimiser.done < optimiser.steps:
        batch = []
        for _ in range(_BATCH):
            inputs, targets, counted = draw()
            outputs = layer_outputs(optimiser.weights, optimiser.biases, inputs)
            error = (expit(outputs[-1].clip(-15, 15)) - targets) * counted[..., None]
            batch.append(slopes(optimiser.weights, outputs, error))
        sums = [sum(own) for own in zip(*batch, strict=True)]
        # In so small a batch, one hard example would otherwise outweigh many steps.
        length = sum(float(np.vdot(own, own)) for own in sums) ** 0.5 + 1e-9
        optimiser.step([own * (100 / length) for own in sums])
        tick(optimiser.done / optimiser.steps)
    return UNet(*optimiser.stored())


def untrained(inputs: int, channels: Sequence[int], random: np.random.Generator) -> UNet:
    """A network that finds nothing yet, with so many `channels` at each level."""
    weights = []
    for layer in LAYERS:
        rows, inputs = inputs * prod(layer.fold) * prod(layer.kernel), channels[layer.level]
        variance = (0.3 if layer.adds else 1.5) / rows
        weights.append(random.normal(0, variance**0.5, (rows, inputs * prod(layer.unfold))))
    biases = [np.zeros(matrix.shape[1]) for matrix in weights]
    weights[-1] *= 0.1
    biases[-1] -= 2
    return UNet(tuple(weights), tuple(biases))


def slopes(weights: Sequence[Floats], outputs: Sequence[Floats], error: Floats) -> list[Floats]:
    """Back-propagation of the slope in the logits: that in each matrix of weights, then in the biases."""
    of_weights: list[Floats] = []
    of_biases: list[Floats] = []
    skipped: dict[int, Floats] = {}
    for number, layer in reversed(list(enumerate(LAYERS))):
        if number + 1 in skipped:
            error += skipped[number + 1]
        if layer.level:
            error *= outputs[number + 1] > 0
        if layer.adds:
            skipped[layer.adds] = error
        error, merged = folded(error, layer.unfold), folded(outputs[number], layer.fold)
        flat, taps = error.reshape(-1, error.shape[-1]), prod(layer.kernel)
        of_biases.append(np.ones(len(flat), flat.dtype) @ flat)
        if number == 0:
            of_weights.append(windows(merged, layer.kernel).T @ flat)
            break
        # The error's windows serve both slopes, if the kernel is read backwards.
        around = windows(error, layer.kernel)
        backwards = (merged.reshape(len(flat), -1).T @ around).reshape(-1, taps, flat.shape[1])
        of_weights.append(backwards[:, ::-1].transpose(1, 0, 2).reshape(weights[number].shape))
        kernel = weights[number].reshape(taps, -1, flat.shape[1])[::-1].transpose(0, 2, 1)
        error = unfolded((around @ kernel.reshape(around.shape[1], -1)).reshape(merged.shape), layer.fold)
    return of_weights[::-1] + of_biases[::-1]
