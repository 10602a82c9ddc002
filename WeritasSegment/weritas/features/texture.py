"""The 84 texture features of WERITAS (Toth and others, 2009), as maps of a slice."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from scipy import ndimage

from weritas.arrays import Array, Floats, Ints
from weritas.errors import WeritasError
from weritas.features.texture_windows import (
    FIRST_ORDER,
    HARALICK,
    first_order_map,
    haralick_maps,
    quantised,
)

ANGLES = (0, 45, 90, 135)
"""Degrees from the direction in which columns count up, towards that in which rows do."""
GABOR_SIGMAS = (1, 3, 5)
GABOR_WAVELENGTH = 4  # in sigmas
WINDOWS = (3, 5, 7)
GREYS = 8
BORDER = 3 * max(GABOR_SIGMAS)
"""How many pixels beyond itself a pixel's features depend on."""
NORMALISED_LIMITS = (-2.0, 2.0)

# (family, name, size): the name of a filter is its angle, and the size a sigma or a window's side.
_FEATURES: tuple[tuple[str, str, int], ...] = (
    ("intensity", "", 0),
    *((family, str(angle), 0) for family in ("Sobel", "Kirsch") for angle in ANGLES),
    *(("Gabor", str(angle), sigma) for sigma in GABOR_SIGMAS for angle in ANGLES),
    *(("window", name, window) for window in WINDOWS for name in FIRST_ORDER),
    *(("Haralick", name, window) for window in WINDOWS for name in HARALICK),
)
_TITLES = {
    "intensity": "intensity",
    "Sobel": "Sobel {name}°",
    "Kirsch": "Kirsch {name}°",
    "Gabor": "Gabor {name}°, sigma {size}",
    "window": "{name}, {size} x {size}",
    "Haralick": "Haralick {name}, {size} x {size}",
}
FEATURE_NAMES = tuple(_TITLES[family].format(name=name, size=size) for family, name, size in _FEATURES)
INTENSITY = FEATURE_NAMES.index("intensity")

# The eight neighbours' weights, from the next column round by the next row.
_RINGS = {"Sobel": (2, 1, 0, -1, -2, -1, 0, 1), "Kirsch": (5, 5, -3, -3, -3, -3, -3, 5)}
_RING_ROWS, _RING_COLUMNS = (1, 2, 2, 2, 1, 0, 0, 0), (2, 2, 1, 0, 0, 0, 1, 2)


def feature_maps(
    bordered: Floats, features: Sequence[int] | Ints, limits: tuple[float, float] = NORMALISED_LIMITS
) -> Floats:
    """Some features of a crop. They equal those of the whole image, so only the crop need be computed.

    Args:
        bordered: `[row, column]`, the crop with `BORDER` more pixels on every side.
        features: indices into `FEATURE_NAMES`.
        limits: the intensities between which the `GREYS` levels of the mode and the Haralick features lie.

    Returns:
        `[feature, row, column]`, float32, without the border.
    """
    image = np.asarray(bordered, np.float32)
    levels = quantised(image, limits, GREYS)
    haralick = cache(lambda window: haralick_maps(_within(levels, window // 2), window, GREYS))
    maps = np.empty((len(features), *_within(image, 0).shape), np.float32)
    for row, feature in enumerate(features):
        family, name, size = _FEATURES[feature]
        if family == "intensity":
            maps[row] = _within(image, 0)
        elif family == "Gabor":
            maps[row] = _gabor(_within(image, 3 * size), size, int(name))
        elif family == "window":
            maps[row] = first_order_map(name, _within(image, size // 2), _within(levels, size // 2), size)
        elif family == "Haralick":
            maps[row] = haralick(size)[HARALICK.index(name)]
        else:
            maps[row] = ndimage.correlate(_within(image, 1), _edge_kernel(family, int(name)))[1:-1, 1:-1]
    return maps


def feature_map(name: str, image: Array) -> Floats:
    """One of `FEATURE_NAMES` for a whole slice `[row, column]` of any intensity scale, to look at."""
    if name not in FEATURE_NAMES:
        raise WeritasError(f"There is no texture feature '{name}'.")
    finite = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    low, high = np.percentile(finite, [1, 99])
    limits = (float(low), float(high if high > low else low + 1))
    return feature_maps(np.pad(finite, BORDER, "symmetric"), [FEATURE_NAMES.index(name)], limits)[0]


def _within(bordered: Array, reach: int) -> Array:
    """The crop with only `reach` pixels of its border."""
    cut = BORDER - reach
    return bordered[cut : bordered.shape[0] - cut, cut : bordered.shape[1] - cut]


@cache
def _edge_kernel(family: str, angle: int) -> Floats:
    kernel = np.zeros((3, 3))
    kernel[_RING_ROWS, _RING_COLUMNS] = np.roll(_RINGS[family], angle // 45)
    return kernel


def _gabor(image: Floats, sigma: int, angle: int) -> Floats:
    """The real Gabor response. A round envelope makes the complex kernel separable: two matrix products."""
    turn = np.radians(angle)
    down = _wave_filter(image.shape[0], sigma, float(np.sin(turn)))
    across = _wave_filter(image.shape[1], sigma, float(np.cos(turn)))
    return down[0] @ image @ across[0].T - down[1] @ image @ across[1].T


@lru_cache(256)
def _wave_filter(length: int, sigma: int, direction_cosine: float) -> Floats:
    """`[real or imaginary, output, input]`: a Gaussian times a wave, as a banded matrix."""
    offsets = np.arange(-3 * sigma, 3 * sigma + 1)
    envelope = np.exp(-0.5 * (offsets / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)
    phase = 2 * np.pi * direction_cosine * offsets / (GABOR_WAVELENGTH * sigma)
    outputs = length - 6 * sigma
    # Rows one longer than the input shift the taps by one place each when the array is reshaped.
    band = np.zeros((2, outputs, length + 1), np.float32)
    band[:, :, : len(offsets)] = (envelope * np.stack([np.cos(phase), np.sin(phase)]))[:, None]
    return band.reshape(2, -1)[:, : outputs * length].reshape(2, outputs, length)
