"""Closed curves in two or three dimensions. A ring is `(n, d)` points whose last joins its first."""

import numpy as np

from weritas.arrays import Floats

STEPS_PER_SEGMENT = 10


def closed_curve(points: Floats, steps: int = STEPS_PER_SEGMENT) -> Floats:
    """The curve that Slicer draws through a ring of control points: `(n * steps, d)`.

    It is the periodic cubic spline with equal parameter steps. Row `i * steps` is control point `i`.
    """
    count = len(points)
    response = (4 + 2 * np.cos(2 * np.pi * np.fft.rfftfreq(count))) / 6
    handles = np.fft.irfft(np.fft.rfft(points, axis=0) / response[:, None], count, axis=0)
    t = np.arange(steps) / steps
    basis = np.array([(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, -3 * t**3 + 3 * t**2 + 3 * t + 1, t**3]) / 6
    around = handles[(np.arange(count)[:, None] + np.arange(-1, 3)) % count]
    curve = basis.T @ around
    curve[:, 0] = points
    return curve.reshape(count * steps, -1)


def edge_lengths(ring: Floats) -> Floats:
    """`(..., n)`: the distance from each point of rings `(..., n, d)` to the next."""
    return np.linalg.norm(np.roll(ring, -1, axis=-2) - ring, axis=-1)


def arc_positions(ring: Floats) -> Floats:
    """`(n + 1,)`: how far round the ring each point lies, from 0 to 1 at the first point again."""
    travelled = np.concatenate([[0], np.cumsum(edge_lengths(ring) + 1e-12)])
    return travelled / travelled[-1]


def points_at(ring: Floats, positions: Floats) -> Floats:
    """`(m, d)`: the points at `positions` `(m,)`, in turns from the ring's first point."""
    known = arc_positions(ring)
    return np.column_stack([np.interp(positions % 1, known, np.append(axis, axis[0])) for axis in ring.T])


def equally_spaced(ring: Floats, count: int) -> Floats:
    """`(count, d)`, from the ring's first point on."""
    return points_at(ring, np.arange(count) / count)


def signed_area(ring: Floats) -> float:
    """Of a ring `(n, 2)`. In (row, column), it is positive for a ring that runs anticlockwise on screen."""
    following = np.roll(ring, -1, axis=0)
    return float((ring[:, 0] * following[:, 1] - ring[:, 1] * following[:, 0]).sum() / 2)
