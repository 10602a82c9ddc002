"""First-order and Haralick statistics of every square window of an image.

Each function takes an image `[row, column]` and gives maps for the windows that lie wholly inside it, so a
map is `window - 1` smaller than the image along both axes.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from weritas.arrays import Array, Floats, Ints

FIRST_ORDER = ("mean", "median", "mode", "range", "standard deviation")
HARALICK = (
    "energy",
    "entropy",
    "inertia",
    "correlation",
    "inverse difference moment",
    "information correlation 1",
    "information correlation 2",
    "sum average",
    "sum variance",
    "sum entropy",
    "difference average",
    "difference variance",
    "difference entropy",
    "shade",
    "prominence",
    "variance",
)
_STRIP_COUNTS = 500_000  # co-occurrence counts handled at once, so that they stay in the processor's cache
_FLAT = 1e-4  # a variance or entropy below this is rounding error


def quantised(image: Floats, limits: tuple[float, float], greys: int) -> Ints:
    """Grey levels from 0 to `greys - 1`, in equal steps between the limits."""
    low, high = limits
    return np.clip((image - low) * (greys / (high - low)), 0, greys - 1).astype(np.uint8)


def running(values: Array, length: int, axis: int, combine: np.ufunc = np.add) -> Array:
    """The sum, or other combination, of every run of `length` values along an axis.

    Runs are doubled, so it takes about log2(length) whole-array operations, in the values' own type.
    """
    runs = values.swapaxes(axis, 0)
    count = len(runs) - length + 1
    pieces: list[Array] = []
    covered, span = 0, 1
    while covered < length:
        if length & span:
            pieces.append(runs[covered : covered + count])
            covered += span
        if covered < length:
            runs, span = combine(runs[:-span], runs[span:]), 2 * span
    total = pieces.pop()
    for piece in pieces:
        total = combine(total, piece)
    return total.swapaxes(0, axis)


def _over_windows(values: Array, window: int, combine: np.ufunc = np.add) -> Array:
    return running(running(values, window, -2, combine), window, -1, combine)


def first_order_map(name: str, image: Floats, levels: Ints, window: int) -> Floats:
    """One of `FIRST_ORDER`. The mode is the commonest of the grey `levels`, the lowest in a tie."""
    size = window * window
    if name == "mean":
        return _over_windows(image, window) / size
    if name == "median":
        windows = sliding_window_view(image, (window, window))
        return np.sort(windows.reshape(*windows.shape[:2], size))[..., size // 2]
    if name == "mode":
        greys = np.arange(int(levels.max()) + 1, dtype=np.uint8)[:, None, None]
        counts = _over_windows((levels == greys).astype(np.min_scalar_type(size)), window)
        return np.where(counts == counts.max(axis=0), greys, 255).min(axis=0).astype(np.float32)
    if name == "range":
        return _over_windows(image, window, np.maximum) - _over_windows(image, window, np.minimum)
    precise = image.astype(float)
    return np.sqrt(
        np.maximum(_over_windows(precise**2, window) / size - (_over_windows(precise, window) / size) ** 2, 0)
    )


def haralick_maps(levels: Ints, window: int, greys: int) -> Floats:
    """`[feature, row, column]` in the order of `HARALICK`.

    The co-occurrence matrix is symmetric, and pools the window's pairs of neighbours in all four
    directions. Entropies are in nats.

    Args:
        levels: `[row, column]`, from 0 to `greys - 1`.
    """
    rows, columns = (size - window + 1 for size in levels.shape)
    maps = np.empty((len(HARALICK), rows, columns), np.float32)
    strip = max(window, 2 * _STRIP_COUNTS // (columns * greys * greys))
    for first in range(0, rows, strip):
        counts, pairs = _pair_counts(levels[first : first + strip + window - 1], window, greys)
        probabilities = counts.reshape(len(pairs), -1) * np.float32(1 / (2 * (window - 1) * (2 * window - 1)))
        maps[:, first : first + strip] = _statistics(probabilities, pairs, greys).reshape(
            len(maps), -1, columns
        )
    return maps


@cache
def _pair_tables(greys: int) -> tuple[Ints, Floats, Floats]:
    """Numbers for the unordered pairs of grey levels, and what each pair adds to.

    Returns:
        `[grey, grey]` pair numbers; `[bin, pair]` weights that give the histograms of grey levels, of sums
        and of differences, one after another; and `(pair,)`, 1 where the two levels differ.
    """
    low, high = np.triu_indices(greys)
    numbers = np.zeros((greys, greys), np.min_scalar_type(len(low)))
    numbers[low, high] = numbers[high, low] = np.arange(len(low))
    unit = np.eye(2 * greys - 1, dtype=np.float32)
    levels = (unit[:greys, low] + unit[:greys, high]) / 2
    histograms = np.vstack([levels, unit[:, low + high], unit[:greys, high - low]])
    return numbers, histograms, (low != high).astype(np.float32)


def _pair_counts(levels: Ints, window: int, greys: int) -> tuple[Ints, Ints]:
    """`[pair, row, column]` counts in each window, for the pairs that occur, and those pairs' numbers."""
    numbers = _pair_tables(greys)[0]
    codes = (
        numbers[levels[:, :-1], levels[:, 1:]],
        numbers[levels[:-1], levels[1:]],
        numbers[levels[:-1, :-1], levels[1:, 1:]],
        numbers[levels[1:, :-1], levels[:-1, 1:]],
    )
    pairs = np.flatnonzero(np.bincount(np.concatenate(codes, axis=None)))
    wanted = pairs.astype(numbers.dtype)[:, None, None]
    counter = np.min_scalar_type(4 * window * window)
    across, down, falling, rising = ((code == wanted).astype(counter) for code in codes)
    # Each 2 x 2 block owns its diagonals, top and left side. The window's last row and column are left over.
    side = window - 1
    blocks = across[:, :-1] + down[:, :, :-1] + falling + rising
    counts = running(running(blocks, side, 1) + across[:, side:], side, 2)
    return counts + running(down[:, :, side:], side, 1), pairs


def _statistics(probabilities: Floats, pairs: Ints, greys: int) -> Floats:
    """`[feature, window]` from each window's probabilities `[pair, window]` of the unordered pairs."""
    _, histograms, unequal = _pair_tables(greys)
    unequal = unequal[pairs]
    levels, sums, differences = np.split(histograms[:, pairs] @ probabilities, [greys, 3 * greys - 1])
    # An unequal pair's probability is split between two cells of the matrix.
    energy = (1 - unequal / 2) @ (probabilities * probabilities)
    entropy = _entropy(probabilities) + np.float32(np.log(2)) * (unequal @ probabilities)

    steps = np.arange(greys, dtype=np.float32)
    difference_average, inertia, homogeneity = np.stack([steps, steps**2, 1 / (1 + steps**2)]) @ differences
    totals = np.arange(2 * greys - 1, dtype=np.float32)
    sum_average = totals @ sums
    centred = totals[:, None] - sum_average
    weighted = sums * centred
    sum_variance = np.einsum("sw,sw->w", weighted, centred)
    weighted *= centred
    shade = np.einsum("sw,sw->w", weighted, centred)
    weighted *= centred
    prominence = np.einsum("sw,sw->w", weighted, centred)
    variance = (sum_variance + inertia) / 4

    level_entropy = _entropy(levels)
    information = np.maximum(2 * level_entropy - entropy, 0) * (level_entropy > _FLAT)
    return np.stack(
        [
            energy,
            entropy,
            inertia,
            1 - inertia / np.maximum(2 * variance, _FLAT),
            homogeneity,
            -information / np.maximum(level_entropy, _FLAT),
            np.sqrt(1 - np.exp(-2 * information)),
            sum_average,
            sum_variance,
            _entropy(sums),
            difference_average,
            inertia - difference_average**2,
            _entropy(differences),
            shade,
            prominence,
            variance,
        ]
    )


def _entropy(probabilities: Floats) -> Floats:
    logs = probabilities + np.float32(1e-20)
    return -np.einsum("bw,bw->w", probabilities, np.log(logs, out=logs))
