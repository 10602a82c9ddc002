"""Training a network on an endless stream of fresh examples.

scikit-learn's networks know only the squared error. Boundaries need a loss that shrugs off outliers, and an
estimate of each answer's own error.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from weritas.arrays import Floats
from weritas.nn.dense import LOG_ERROR_RANGE, Network, activations, estimates
from weritas.nn.optimiser import Optimiser
from weritas.parallel import Tick

Draw = Callable[[Callable[[Floats], Floats]], tuple[Floats, Floats]]
"""Gives a few thousand new float32 inputs `(rows, inputs)` and their targets `(rows, targets)`.

It is handed the network as it stands, so that it can look for hard examples.
"""
Gradient = Callable[[Floats, Floats], Floats]
"""The slope of each row's loss in the network's outputs, from those outputs and the targets."""

_BATCH = 1024
_FEWEST_STEPS = 150
_FILLS_THE_LAYERS = 80_000  # examples
_RATE = 8e-3
_DECAY = 0.1


def laplace_gradient(outputs: Floats, targets: Floats) -> Floats:
    """For values and their log errors `(rows, 2k)` under a Laplace likelihood. NaN targets are unknown.

    Each row is weighted by the root of its expected error (Seitzer and others, 2022), or the network
    would give up on the hard places, which matter most.
    """
    values, errors = estimates(outputs)
    misses = (values - targets) / errors
    of_errors = np.maximum(1 - np.abs(misses), -5)
    log_errors = outputs[:, targets.shape[1] :]
    of_errors[(log_errors < LOG_ERROR_RANGE[0]) & (of_errors > 0)] = 0
    weights = np.sqrt(errors)
    return np.nan_to_num(np.hstack([np.clip(4 * misses, -1, 1) / weights, 0.5 * of_errors * weights]))


def train_network(
    draw: Draw,
    gradient: Gradient,
    widths: Sequence[int],
    examples: int,
    random: np.random.Generator,
    tick: Tick,
    start: Network | None = None,
) -> Network:
    """Learn from `examples` rows. `widths` are those of the hidden layers and the output.

    It goes on from the weights of `start`, if given, at a gentler rate.
    """
    inputs, targets = draw(lambda inputs: np.zeros((len(inputs), widths[-1])))
    peak = _RATE / 2 if start else _RATE
    # A short training cannot fill wide layers, which would only cost time.
    share = np.clip((examples / _FILLS_THE_LAYERS) ** 0.5, 0.4, 1)
    hidden = [8 * round(share * width / 8) for width in widths[:-1]]
    start = start or _untrained([inputs.shape[1], *hidden, widths[-1]], random)
    # A short training takes smaller batches rather than too few steps.
    batch = int(np.clip(examples // _FEWEST_STEPS, 64, _BATCH))
    optimiser = Optimiser(start.weights, start.biases, max(examples // batch, 20), peak, _DECAY)
    weights, biases = optimiser.weights, optimiser.biases
    while True:
        order = random.permutation(len(inputs))
        batches = order[: len(order) // batch * batch].reshape(-1, batch)
        for rows in batches[: optimiser.steps - optimiser.done]:
            layers = activations(weights, biases, inputs[rows])
            optimiser.step(_slopes(weights, layers, gradient(layers[-1], targets[rows]).astype(np.float32)))
        tick(optimiser.done / optimiser.steps)
        if optimiser.done == optimiser.steps:
            return Network(*optimiser.stored())
        inputs, targets = draw(lambda inputs: activations(weights, biases, inputs)[-1])


def _untrained(widths: Sequence[int], random: np.random.Generator) -> Network:
    weights = [random.normal(0, rows**-0.5, (rows, columns)) for rows, columns in pairwise(widths)]
    weights[-1] *= 0.1
    return Network(tuple(weights), tuple(np.zeros(width) for width in widths[1:]))


def _slopes(weights: Sequence[Floats], layers: Sequence[Floats], error: Floats) -> list[Floats]:
    """Back-propagation: the loss's slope in each matrix of weights, then in each vector of biases."""
    of_weights, of_biases = [], []
    for number in reversed(range(len(weights))):
        of_weights.append(layers[number].T @ error)
        of_biases.append(error.sum(axis=0))
        if number:
            error = error @ weights[number].T
            error *= layers[number] > 0
    return of_weights[::-1] + of_biases[::-1]
