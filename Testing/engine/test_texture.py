"""The texture features, each against a plain window-by-window version and against scikit-image."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal
from skimage import feature, filters, transform
from weritas.errors import WeritasError
from weritas.features import texture
from weritas.features.texture import BORDER, FEATURE_NAMES, GREYS, feature_map, feature_maps
from weritas.features.texture_windows import HARALICK, haralick_maps, running
from weritas.methods.contours.haar import CELL_SIZES, haar_features, haar_patterns, integral_image
from weritas.methods.contours.selection import running_correlations, select_features

ROWS, COLUMNS = 9, 11


@pytest.fixture(scope="module")
def image():
    noise = np.random.default_rng(0).normal(size=(ROWS + 2 * BORDER, COLUMNS + 2 * BORDER))
    image = 2.5 * ndimage.gaussian_filter(noise, 0.8)
    image[BORDER - 3 : BORDER + 4, BORDER - 3 : BORDER + 4] = 0.7  # windows of one grey level
    return image.astype(np.float32)


@pytest.fixture(scope="module")
def maps(image):
    return dict(zip(FEATURE_NAMES, feature_maps(image, range(84)), strict=True))


def grey_levels(values):
    return np.digitize(values, np.linspace(*texture.NORMALISED_LIMITS, GREYS + 1)[1:-1])


def window_at(image, row, column, side):
    top, left = row + BORDER - side // 2, column + BORDER - side // 2
    return image[top : top + side, left : left + side].astype(float)


def cooccurrence(levels, greys):
    matrix = np.zeros((greys, greys))
    for (row, column), level in np.ndenumerate(levels):
        for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
            if row + down < len(levels) and 0 <= column + across < len(levels):
                matrix[level, levels[row + down, column + across]] += 1
    return (matrix + matrix.T) / (2 * matrix.sum())


def entropy(shares):
    return -sum(share * np.log(share) for share in np.ravel(shares) if share > 0)


def plain_haralick(p):
    i, j = np.indices(p.shape)
    mean = (i * p).sum()
    variance = ((i - mean) ** 2 * p).sum()
    marginal = p.sum(axis=1)
    independent = np.outer(marginal, marginal)
    cross_entropy = -(p[p > 0] * np.log(independent[p > 0])).sum()
    difference_average = (abs(i - j) * p).sum()
    flat = variance < 1e-12
    return {
        "energy": (p**2).sum(),
        "entropy": entropy(p),
        "inertia": ((i - j) ** 2 * p).sum(),
        "correlation": 1 if flat else ((i - mean) * (j - mean) * p).sum() / variance,
        "inverse difference moment": (p / (1 + (i - j) ** 2)).sum(),
        "information correlation 1": 0 if flat else (entropy(p) - cross_entropy) / entropy(marginal),
        "information correlation 2": np.sqrt(abs(1 - np.exp(-2 * (entropy(independent) - entropy(p))))),
        "sum average": ((i + j) * p).sum(),
        "sum variance": ((i + j - 2 * mean) ** 2 * p).sum(),
        "sum entropy": entropy(np.bincount((i + j).ravel(), p.ravel())),
        "difference average": difference_average,
        "difference variance": ((abs(i - j) - difference_average) ** 2 * p).sum(),
        "difference entropy": entropy(np.bincount(abs(i - j).ravel(), p.ravel())),
        "shade": ((i + j - 2 * mean) ** 3 * p).sum(),
        "prominence": ((i + j - 2 * mean) ** 4 * p).sum(),
        "variance": variance,
    }


EDGE_KERNELS = {
    "Sobel 0°": [[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]],
    "Sobel 45°": [[-2, -1, 0], [-1, 0, 1], [0, 1, 2]],
    "Sobel 90°": [[-1, -2, -1], [0, 0, 0], [1, 2, 1]],
    "Sobel 135°": [[0, -1, -2], [1, 0, -1], [2, 1, 0]],
    "Kirsch 0°": [[-3, -3, 5], [-3, 0, 5], [-3, -3, 5]],
    "Kirsch 45°": [[-3, -3, -3], [-3, 0, 5], [-3, 5, 5]],
    "Kirsch 90°": [[-3, -3, -3], [-3, 0, -3], [5, 5, 5]],
    "Kirsch 135°": [[-3, -3, -3], [5, 0, -3], [5, 5, -3]],
}


def plain_features(image, row, column):
    values = {"intensity": image[row + BORDER, column + BORDER]}
    for name, kernel in EDGE_KERNELS.items():
        values[name] = (window_at(image, row, column, 3) * kernel).sum()
    for sigma in (1, 3, 5):
        y, x = np.mgrid[-3 * sigma : 3 * sigma + 1, -3 * sigma : 3 * sigma + 1]
        for angle in (0, 45, 90, 135):
            along = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
            kernel = np.exp(-(x**2 + y**2) / (2 * sigma**2)) * np.cos(2 * np.pi * along / (4 * sigma))
            response = (window_at(image, row, column, len(x)) * kernel).sum() / (2 * np.pi * sigma**2)
            values[f"Gabor {angle}°, sigma {sigma}"] = response
    for side in texture.WINDOWS:
        window = window_at(image, row, column, side)
        statistics = {
            "mean": window.mean(),
            "median": np.median(window),
            "mode": np.bincount(grey_levels(window).ravel()).argmax(),
            "range": np.ptp(window),
            "standard deviation": window.std(),
        }
        for name, value in plain_haralick(cooccurrence(grey_levels(window), GREYS)).items():
            statistics[f"Haralick {name}"] = value
        values |= {f"{name}, {side} x {side}": value for name, value in statistics.items()}
    return values


def test_all_84_features_match_a_window_by_window_version(image, maps):
    assert len(maps) == 84
    for row, column in np.ndindex(ROWS, COLUMNS):
        found = {name: values[row, column] for name, values in maps.items()}
        assert found == pytest.approx(plain_features(image, row, column), rel=1e-3, abs=1e-3)


def test_haralick_features_match_scikit_image(image, maps):
    theirs = {
        "energy": "ASM",
        "inertia": "contrast",
        "correlation": "correlation",
        "inverse difference moment": "homogeneity",
        "difference average": "dissimilarity",
        "variance": "variance",
        "entropy": "entropy",
    }
    for side in texture.WINDOWS:
        for row, column in ((0, 0), (4, 7), (8, 2)):
            levels = grey_levels(window_at(image, row, column, side))
            matrices = feature.graycomatrix(levels, [1], np.radians(texture.ANGLES), GREYS, symmetric=True)
            for ours, name in theirs.items():
                expected = feature.graycoprops(matrices.sum(axis=3, keepdims=True), name).item()
                found = maps[f"Haralick {ours}, {side} x {side}"][row, column]
                assert found == pytest.approx(expected, abs=1e-4), name


def test_filters_match_scikit_image(image, maps):
    inside = (slice(BORDER, -BORDER),) * 2
    np.testing.assert_allclose(maps["Sobel 0°"], 4 * filters.sobel_v(image)[inside], atol=1e-4)
    np.testing.assert_allclose(maps["Sobel 90°"], 4 * filters.sobel_h(image)[inside], atol=1e-4)
    np.testing.assert_allclose(maps["median, 5 x 5"], filters.median(image, np.ones((5, 5)))[inside])
    for sigma in texture.GABOR_SIGMAS:
        for angle in texture.ANGLES:
            kernel = filters.gabor_kernel(1 / (4 * sigma), np.radians(angle), 1, sigma, sigma, n_stds=5).real
            expected = signal.correlate(image, kernel, "same")[inside]
            np.testing.assert_allclose(maps[f"Gabor {angle}°, sigma {sigma}"], expected, atol=0.01)


def test_large_windows_many_greys_and_strips_match_too():
    levels = np.random.default_rng(1).integers(0, 16, (60, 140)).astype(np.uint8)
    levels[:14, :14] = 15  # more equal pairs in a window than a byte can count
    found = haralick_maps(levels, 11, 16)
    for row, column in ((0, 0), (29, 5), (30, 129), (49, 64)):
        expected = plain_haralick(cooccurrence(levels[row : row + 11, column : column + 11], 16))
        assert dict(zip(HARALICK, found[:, row, column], strict=True)) == pytest.approx(
            expected, rel=1e-3, abs=1e-3
        )


def test_a_subset_on_a_crop_equals_the_whole(image, maps):
    chosen = [83, 0, 20, 23, 40, 3]
    for found, index in zip(feature_maps(image[2:-1, 4:], chosen), chosen, strict=True):
        np.testing.assert_allclose(found, maps[FEATURE_NAMES[index]][2:-1, 4:], atol=1e-4)


def test_a_map_to_look_at_ignores_the_intensity_scale(image):
    name = "Haralick entropy, 5 x 5"
    assert feature_map(name, image).std() > 0.1
    np.testing.assert_allclose(feature_map(name, 1024 * image), feature_map(name, image), atol=1e-4)
    assert feature_map(name, np.zeros((5, 6))) == pytest.approx(np.zeros((5, 6)), abs=1e-5)
    with pytest.raises(WeritasError, match="no texture feature 'grain'"):
        feature_map("grain", image)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 20), st.integers(0, 1))
def test_running_sums_of_any_length(length, axis):
    values = np.random.default_rng(length).integers(0, 9, (20, 23))
    expected = np.lib.stride_tricks.sliding_window_view(values, length, axis).sum(axis=-1)
    np.testing.assert_array_equal(running(values, length, axis), expected)


def test_haar_features_are_sums_over_rectangles(image):
    found = haar_features(integral_image(image), np.array([[12, 20]]))[0].reshape(len(CELL_SIZES), -1)
    for size, values in zip(CELL_SIZES, found, strict=True):
        top, left = 12 - 2 * size, 20 - 2 * size
        square = image[top : top + 4 * size, left : left + 4 * size].astype(float)
        expected = [(np.kron(signs, np.ones((size, size))) * square).sum() for signs in haar_patterns()]
        np.testing.assert_allclose(values * size**2, expected, atol=1e-4)
        halves = np.empty(1, object)
        halves[0] = [[(0, 0), (4 * size - 1, 2 * size - 1)], [(0, 2 * size), (4 * size - 1, 4 * size - 1)]]
        theirs = feature.haar_like_feature(
            transform.integral_image(square), 0, 0, 4 * size, 4 * size, np.array(["type-2-x"], object), halves
        )
        assert 4 * values[0] * size**2 == pytest.approx(theirs[0], abs=1e-4)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.booleans())
def test_the_closed_form_weight_beats_a_search_over_weights(seed, signed):
    rng = np.random.default_rng(seed)
    distances = rng.random(200)
    costs = rng.normal(size=(6, 6)) @ np.vstack([distances, rng.normal(size=(5, 200)) / 2])
    covariance = np.cov(np.vstack([costs, distances]))
    chosen, weights = select_features(covariance, 3, signed=signed)
    correlations = running_correlations(covariance, chosen, weights)

    def correlation(total):
        return np.corrcoef(total, distances)[0, 1]

    assert chosen[0] == np.argmax([correlation(cost) for cost in costs])
    assert len(set(chosen)) == 3 and weights[0] == 1 and (signed or (weights >= 0).all())
    assert correlations == pytest.approx([correlation(weights[:n] @ costs[chosen[:n]]) for n in (1, 2, 3)])
    tried = np.tan(np.linspace(-1.55 if signed else 0, 1.55, 40))
    others = np.delete(costs, chosen[0], axis=0)
    searched = max(correlation(costs[chosen[0]] + weight * cost) for cost in others for weight in tried)
    assert correlations[1] >= searched - 1e-9
