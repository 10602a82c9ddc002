"""Which point of one closed outline is which point of another. Rings are `(n, 2)`, upright, in mm."""

from collections.abc import Sequence

import numpy as np

from weritas.arrays import Array, Floats

MEDOID_SAMPLE = 24


def normalised(rings: Floats) -> Array:
    """Rings `(..., n, 2)` as complex numbers `(..., n)`, centred and of unit norm."""
    numbers = rings[..., 0] + 1j * rings[..., 1]
    numbers = numbers - numbers.mean(axis=-1, keepdims=True)
    return numbers / np.maximum(np.linalg.norm(numbers, axis=-1, keepdims=True), 1e-12)


def likeness(rings: Array, reference: Array) -> Array:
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


def matched_positions(rings: Floats, reference: Floats | None = None) -> Floats:
    """`(cases, n)`: how far round each ring, in turns, lies the match of each point of the reference.

    `rings` `(cases, n, 2)` are equally spaced and run one way. Without a reference `(n, 2)`, their
    own mean serves, starting at its top.
    """
    count = rings.shape[1]
    shapes = normalised(rings)
    if reference is None:
        top = -np.exp(2j * np.pi * np.arange(count) / count)
        mean = medoid(started_at(shapes, likeness(shapes, top).real.argmax(axis=1)))
        for _ in range(3):
            mean = started_at(shapes, likeness(shapes, mean).real.argmax(axis=1)).mean(axis=0)
    else:
        mean = normalised(reference)
    starts = likeness(shapes, mean).real.argmax(axis=1)
    return (starts[:, None] + np.arange(count)) / count


def renumberings(placed: Sequence[Floats]) -> dict[int, Array]:
    """For each ring that plainly starts elsewhere or runs against the others, the order that mends it.

    The rings have equal numbers of points. A ring that is merely turned, as a tilted scan is, is left alone.
    """
    shapes = normalised(np.array(placed))
    count = shapes.shape[1]
    reference = medoid(shapes)
    forwards, backwards = likeness(shapes, reference), likeness(shapes[:, ::-1], reference)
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
