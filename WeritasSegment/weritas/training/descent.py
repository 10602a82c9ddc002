"""Training a network on an endless stream of fresh examples.

scikit-learn's networks know only the squared error. Boundaries need a loss that shrugs off outliers, and an
estimate of each answer's own error.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from weritas.arrays import Floats
from weritas.scorers.network import LOG_ERROR_RANGE, Network, activations, estimates
from weritas.training.parallel import Tick

Draw = Callable[[], tuple[Floats, Floats]]
"""Gives a few thousand new float32 inputs `(rows, inputs)` and their targets `(rows, targets)`."""
Gradient = Callable[[Floats, Floats], Floats]
"""The slope of each row's loss in the network's outputs, from those outputs and the targets."""

BATCH = 256
RATE = 3e-3
DECAY = 0.1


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
) -> Network:
    """Run AdamW over `examples` rows, at a rate that warms up and then falls to zero.

    `widths` are those of the hidden layers and the output.
    """
    inputs, targets = draw()
    sizes = [inputs.shape[1], *widths]
    shapes = [*pairwise(sizes), *((width,) for width in widths)]
    # All parameters live in one array, so that a step of Adam is a handful of operations.
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    values, slopes, momentum, energy = np.zeros((4, ends[-1]), np.float32)
    parameters, parameter_slopes = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (values, slopes)
    )
    depth = len(widths)
    weights, biases = parameters[:depth], parameters[depth:]
    for matrix in weights:
        matrix[:] = random.normal(0, np.sqrt(1 / len(matrix)), matrix.shape)
    weights[-1] *= 0.1
    steps, step = max(examples // BATCH, 20), 0
    while step < steps:
        order = random.permutation(len(inputs))
        for rows in order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)[: steps - step]:
            layers = activations(weights, biases, inputs[rows])
            error = gradient(layers[-1], targets[rows]).astype(np.float32)
            for layer in reversed(range(depth)):
                np.matmul(layers[layer].T, error, out=parameter_slopes[layer])
                error.sum(axis=0, out=parameter_slopes[depth + layer])
                if layer:
                    error = error @ weights[layer].T
                    error *= layers[layer] > 0
            step += 1
            rate = RATE * min(step / min(100, steps / 5), 1) * (1 - step / (steps + 1))
            momentum *= 0.9
            momentum += slopes
            energy *= 0.99
            energy += np.square(slopes, out=slopes)
            energy += 1e-12
            np.divide(momentum, np.sqrt(energy, out=slopes), out=slopes)
            slopes *= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            values *= 1 - rate * DECAY
            values -= slopes
        # The momentum of idle weights would decay into float32's denormal range, which is slow.
        momentum[np.abs(momentum) < 1e-20] = 0
        tick(step / steps)
        if step < steps:
            inputs, targets = draw()
    return Network(tuple(w.astype(np.float16) for w in weights), tuple(b.copy() for b in biases))
