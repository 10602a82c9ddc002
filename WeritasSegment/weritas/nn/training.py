"""The training loop, and its settings for each kind of network. Examples are made as it goes."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from weritas.arrays import Array, Floats
from weritas.nn.architectures import is_pretrained, new_mlp
from weritas.nn.backpropagation import gradients
from weritas.nn.losses import Loss, SegmentationLoss
from weritas.nn.network import Network
from weritas.nn.optimiser import Optimiser, Schedule
from weritas.parallel import Tick

Batch = Sequence[tuple[Floats, Any]]
"""Inputs and their targets, in parts whose gradients are summed."""
Predict = Callable[[Floats], Floats]

_log = logging.getLogger(__name__)
_LARGEST_BATCH = 1024
_FEWEST_STEPS = 150
_FULL_WIDTH_EXAMPLES = 80_000
_ECHO_DELAY = 6  # in draws
_UNET_BATCH = 2
_PRETRAINED_RATE = 0.15  # so that the encoder keeps what it knows


def train_network(
    start: Network, batches: Callable[[Network], Iterator[Batch]], loss: Loss, schedule: Schedule, tick: Tick
) -> Network:
    """Minimise the loss, and log its value at the level DEBUG. `batches` is given the network in training."""
    optimiser = Optimiser(start, schedule)
    network = optimiser.network
    for step, batch in zip(range(1, schedule.steps + 1), batches(network), strict=False):
        parts = []
        for inputs, targets in batch:
            activations = dict(network.activations(inputs))
            outputs = activations[network.layers[-1].name]
            parts.append(gradients(network, activations, loss.gradient(outputs, targets).astype(np.float32)))
            if _log.isEnabledFor(logging.DEBUG):
                _log.debug("step %d of %d: loss %.6g", step, schedule.steps, loss.value(outputs, targets))
        optimiser.update(step, [reduce(np.add, own) for own in zip(*parts, strict=True)])
        tick(step / schedule.steps)
    return replace(network, weights=tuple(matrix.astype(np.float16) for matrix in network.weights))


def train_mlp(
    sample: Callable[[Predict], tuple[Floats, Floats]],
    loss: Loss,
    widths: Sequence[int],
    examples: int,
    random: np.random.Generator,
    tick: Tick,
    start: Network | None = None,
) -> Network:
    """Learn from so many `examples`; or fine-tune `start`, at half the learning rate.

    Args:
        sample: gives a few thousand new float32 inputs `(rows, inputs)` and their targets `(rows, k)`. It
            is handed the network in training, for mining hard examples.
        widths: of the hidden layers and the output.
    """
    first = sample(lambda inputs: np.zeros((len(inputs), widths[-1])))
    # A short training cannot use wide layers, and takes small batches rather than too few steps.
    narrowing = np.clip((examples / _FULL_WIDTH_EXAMPLES) ** 0.5, 0.5, 1)
    hidden = [8 * round(narrowing * width / 8) for width in widths[:-1]]
    size = int(np.clip(examples // _FEWEST_STEPS, 64, _LARGEST_BATCH))

    def draws(network: Network) -> Iterator[tuple[Floats, Floats]]:
        """Each twice (Choi and others, 2019): after a delay, it teaches almost as much as a new one."""
        waiting = deque([first])
        while True:
            yield waiting[-1]
            if len(waiting) > _ECHO_DELAY:
                yield waiting.popleft()
            waiting.append(sample(network))

    def batches(network: Network) -> Iterator[Batch]:
        for inputs, targets in draws(network):
            for rows in random.permutation(len(inputs))[: len(inputs) // size * size].reshape(-1, size):
                yield [(inputs[rows], targets[rows])]

    rate = 4e-3 if start else 8e-3
    schedule = Schedule(max(examples // size, 20), rate, weight_decay=0.1, plateau=0.3, rough=True)
    start = start or new_mlp([first[0].shape[1], *hidden, widths[-1]], random)
    return train_network(start, batches, loss, schedule, tick)


def train_unet(
    start: Network,
    rate: float,
    sample: Callable[[], tuple[Floats, Floats, Array]],
    examples: int,
    tick: Tick,
    encoder_rate: float = _PRETRAINED_RATE,
) -> Network:
    """Learn from so many `examples`, at `rate` times the usual learning rate.

    `sample` gives one: its inputs, and the targets and weights of a `SegmentationLoss`.
    """

    def batches(_: Network) -> Iterator[Batch]:
        while True:
            drawn = [sample() for _ in range(_UNET_BATCH)]
            yield [(inputs, (truth, weights)) for inputs, truth, weights in drawn]

    deep = is_pretrained(start.layers[0])
    schedule = Schedule(
        max(examples // _UNET_BATCH, 10),
        learning_rate=3e-3,
        weight_decay=0.2 if deep else 0.8,
        layer_rates=tuple(rate * encoder_rate if is_pretrained(own) else rate for own in start.layers),
        gradient_norm=100,  # in so small a batch, one hard example would outweigh many steps
    )
    return train_network(start, batches, SegmentationLoss(0.35 if deep else 0), schedule, tick)
