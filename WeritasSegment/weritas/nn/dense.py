"""A small neural network, run as a few matrix products."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from weritas.arrays import Floats

LOG_ERROR_RANGE = (-3.0, 2.0)


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with rectifiers between them. Weights `(inputs, outputs)` are stored as float16."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def __post_init__(self) -> None:
        widths = [len(self.weights[0]), *(len(bias) for bias in self.biases)]
        if [w.shape for w in self.weights] != list(pairwise(widths)):
            raise ValueError("a network's layers do not fit together")

    def __call__(self, inputs: Floats) -> Floats:
        """`(rows, outputs)` for float32 `(rows, inputs)`."""
        return activations(self._weights, self.biases, inputs)[-1].astype(float)

    @cached_property
    def _weights(self) -> list[Floats]:
        return [weights.astype(np.float32) for weights in self.weights]


def activations(weights: Sequence[Floats], biases: Sequence[Floats], inputs: Floats) -> list[Floats]:
    """The inputs, then what each layer puts out."""
    layers = [inputs]
    for number, (matrix, bias) in enumerate(zip(weights, biases, strict=True), 1):
        values = layers[-1] @ matrix
        values += bias
        layers.append(np.maximum(values, 0, out=values) if number < len(weights) else values)
    return layers


def estimates(outputs: Floats) -> tuple[Floats, Floats]:
    """Split outputs `(rows, 2k)` into k values and the mean absolute error expected of each."""
    values, log_errors = np.split(outputs, 2, axis=1)
    return values, np.exp(np.clip(log_errors, *LOG_ERROR_RANGE))
