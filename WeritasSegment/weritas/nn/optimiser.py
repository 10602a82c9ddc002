"""Moving a network's weights down the slope of its loss."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Floats


class Optimiser:
    """Makes `steps` steps, at a rate that warms up to `peak` and then falls to zero.

    Hidden weights follow Muon (Jordan and others, 2024), which copes with the strong correlation of
    neighbouring samples; the rest follows Adam. `paces` gives each layer only a share of the rate.
    """

    def __init__(
        self,
        weights: Sequence[Floats],
        biases: Sequence[Floats],
        steps: int,
        peak: float,
        decay: float,
        paces: Sequence[float] = (),
    ) -> None:
        self.weights = [matrix.astype(np.float32) for matrix in weights]
        self.biases = [bias.astype(np.float32) for bias in biases]
        self.steps, self.done = steps, 0
        self._peak, self._decay = peak, decay
        self._paces = 2 * (list(paces) or [1.0] * len(weights))
        self._states = [(own, np.zeros_like(own), np.zeros_like(own)) for own in self.weights + self.biases]

    def step(self, slopes: Sequence[Floats]) -> None:
        """Follow the loss's slope in each matrix of weights, then in each vector of biases."""
        self.done += 1
        step, steps = self.done, self.steps
        rate = self._peak * min(step / min(50, steps / 10), 1) * (1 - step / (steps + 1))
        for number, ((values, momentum, energy), slope) in enumerate(zip(self._states, slopes, strict=True)):
            momentum *= 0.9
            # The constant keeps idle weights out of float32's denormal range, which is slow.
            momentum += slope + 1e-12
            if number < len(self.weights) - 1:
                change = 0.4 * max(values.shape) ** 0.5 * _orthogonalised(slope + 0.9 * momentum)
            else:
                energy += 0.01 * (slope**2 + 1e-12 - energy)
                change = 0.1 * momentum / (1 - 0.9**step) / np.sqrt(energy / (1 - 0.99**step))
            values -= rate * self._paces[number] * (change + self._decay * values)

    def stored(self) -> tuple[tuple[Floats, ...], tuple[Floats, ...]]:
        """The weights in float16, and the biases."""
        return tuple(matrix.astype(np.float16) for matrix in self.weights), tuple(self.biases)


def _orthogonalised(matrix: Floats) -> Floats:
    """A matrix with its singular values brought near one, by Newton-Schulz steps."""
    if len(matrix) < matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (float(np.linalg.norm(matrix.T @ matrix)) ** 0.5 + 1e-6)
    for _ in range(4):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * (gram @ gram) - 4.775 * gram)
    return matrix
