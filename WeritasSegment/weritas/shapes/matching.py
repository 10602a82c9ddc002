"""Which point of one closed outline is which point of another. Rings are `(n, 2)`, upright, in mm."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Floats, Ints

MEDOID_SAMPLE = 24
TURNING_COST = 0.2
_SLIDING_WAVES = 6
_SLIDING_BLURS = (0.03, 0.03, 0.02, 0.02, 0.015, 0.015, 0.01, 0.01)


def normalised(rings: Floats) -> Array:
    """Rings `(..., n, 2)` as complex numbers `(..., n)`, centred and of unit norm."""
    numbers = rings[..., 0] + 1j * rings[..., 1]
    numbers = numbers - numbers.mean(axis=-1, keepdims=True)
    return numbers / np.maximum(np.linalg.norm(numbers, axis=-1, keepdims=True), 1e-12)


def cyclic_correlations(rings: Array, reference: Array) -> Array:
    """`(..., n)`: each normalised ring's inner product with the reference, started at each of its points.

    The real part is 1 for equal shapes. So is the modulus for equal shapes that are turned.
    """
    return np.fft.ifft(np.fft.fft(rings) * np.conj(np.fft.fft(reference)))


def started_at(rings: Array, starts: Array) -> Array:
    """Rings `(cases, n, ...)`, each rolled to begin at its index in `starts`."""
    count = rings.shape[1]
    return rings[np.arange(len(rings))[:, None], (np.arange(count) + starts[:, None]) % count]


def medoid(rings: Array) -> Array:
    """Of normalised rings `(cases, n)`, the one most like the others as they are numbered."""
    sample = rings[np.unique(np.linspace(0, len(rings) - 1, MEDOID_SAMPLE).astype(int))]
    return sample[(sample @ sample.conj().T).real.sum(axis=1).argmax()]


def matched_positions(rings: Floats, reference: Floats | None = None, *, slide: bool = True) -> Floats:
    """`(cases, n)`: how far round each ring, in rising turns, lies the match of each point of the reference.

    `rings` `(cases, n, 2)` are equally spaced and run one way. Without a reference `(n, 2)`, their own mean
    serves, starting near its top. With `slide`, the matches leave equal spacing to meet like corners.
    """
    count = rings.shape[1]
    shapes = normalised(rings)
    if reference is None:
        top = -np.exp(2j * np.pi * np.arange(count) / count)
        mean = medoid(started_at(shapes, cyclic_correlations(shapes, top).real.argmax(axis=1)))
        for _ in range(3):
            mean = started_at(shapes, _best_starts(shapes, mean)[0]).mean(axis=0)
    else:
        mean = normalised(reference)
    starts, turns = _best_starts(shapes, mean)
    positions = (starts[:, None] + np.arange(count)) / count
    if not slide:
        return positions
    return _slid(shapes / turns[:, None], positions, None if reference is None else mean)


def _best_starts(shapes: Array, mean: Array) -> tuple[Ints, Array]:
    """Where each normalised ring starts to match the mean, and how it is then turned, as a unit number.

    Scans are roughly upright, so turning has a cost. It decides for a round shape, but not for a long one.
    """
    scores = cyclic_correlations(shapes, mean)
    starts = (TURNING_COST * scores.real + (1 - TURNING_COST) * np.abs(scores)).argmax(axis=1)
    return starts, np.exp(1j * np.angle(scores[np.arange(len(shapes)), starts]))


def _slid(shapes: Array, positions: Floats, reference: Array | None) -> Floats:
    """Slide the matches smoothly until places and directions agree, by Gauss-Newton from coarse to fine."""
    count = shapes.shape[1]
    waves = np.arange(1, _SLIDING_WAVES + 1)
    angles = 2 * np.pi * np.arange(count)[:, None] / count * waves
    basis = np.column_stack([np.ones(count), np.cos(angles), np.sin(angles)])
    stiffness = np.diag(np.concatenate([[1e-3], *[2 * (np.pi * waves) ** 2] * 2]))
    weights = np.zeros((len(shapes), basis.shape[1]))
    for blur in _SLIDING_BLURS:
        features = _features(shapes, blur)
        now = positions + weights @ basis.T
        values = _read_at(features, now)
        gradients = _read_at(np.roll(features, -1, axis=-1) - np.roll(features, 1, axis=-1), now) * count / 2
        aim = values.mean(axis=1, keepdims=True) if reference is None else _features(reference[None], blur)
        curvature = (basis.T * (np.abs(gradients) ** 2).sum(axis=0)[:, None]) @ basis / count + stiffness
        pull = (gradients.conj() * (aim - values)).real.sum(axis=0) @ basis / count - weights @ stiffness
        weights += np.linalg.solve(curvature, pull[..., None])[..., 0]
        if reference is None:
            weights -= weights.mean(axis=0)
    slides = weights @ basis.T
    # Points never crowd to less than half their spacing, so they keep their order.
    crowding = (slides - np.roll(slides, -1, axis=1)).max(axis=1, keepdims=True) * count
    return positions + slides / np.maximum(2 * crowding, 1)


def _features(shapes: Array, blur: float) -> Array:
    """`(2, cases, n)`: the place and the blurred direction at each point, both of about unit size."""
    count = shapes.shape[1]
    directions = ndimage.gaussian_filter1d(shapes, blur * count, order=1, mode="wrap")
    lengths = np.maximum(np.abs(directions).mean(axis=1, keepdims=True), 1e-12)
    return np.array([shapes * np.sqrt(count), directions / lengths])


def _read_at(values: Array, positions: Floats) -> Array:
    """Values `(..., cases, n)` round rings, at positions `(cases, n)` in turns."""
    cases, count = positions.shape
    before, fraction = np.divmod(positions * count, 1)
    rows, before = np.arange(cases)[:, None], before.astype(int)
    return (
        values[..., rows, before % count] * (1 - fraction)
        + values[..., rows, (before + 1) % count] * fraction
    )


def renumberings(placed: Sequence[Floats]) -> dict[int, Array]:
    """For each ring that plainly starts elsewhere or runs against the others, the order that mends it.

    The rings have equal numbers of points. A ring that is merely turned, as a tilted scan is, is left alone.
    """
    shapes = normalised(np.array(placed))
    count = shapes.shape[1]
    reference = medoid(shapes)
    forwards, backwards = (
        cyclic_correlations(shapes, reference),
        cyclic_correlations(shapes[:, ::-1], reference),
    )
    direction = _turning(reference)
    orders = {}
    for index, shape in enumerate(shapes):
        if _turning(shape) != direction and backwards[index].real.max() > forwards[index, 0].real:
            orders[index] = np.roll(np.arange(count)[::-1], -backwards[index].real.argmax())
            continue
        start = int(forwards[index].real.argmax())
        as_placed, moved = forwards[index, [0, start]]
        far = min(start, count - start) > count / 12
        much_closer = 1 - moved.real < 0.4 * (1 - as_placed.real)
        only_turned = 1 - abs(as_placed) < 0.4 * (1 - abs(moved)) - 1e-9
        if far and much_closer and not only_turned:
            orders[index] = np.roll(np.arange(count), -start)
    return orders


def _turning(shape: Array) -> bool:
    return bool((shape.conj() * np.roll(shape, -1)).imag.sum() > 0)
