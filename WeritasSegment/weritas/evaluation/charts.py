"""The report's charts, each as an SVG picture for the `src` of a page. They hold none of the user's text."""

import base64
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import ndimage
from skimage.measure import find_contours

from weritas.arrays import Floats
from weritas.evaluation.statistics import limits_of_agreement
from weritas.fitting.model import Model
from weritas.methods.contours.selection import Trial
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#6b7280"
_MODES_SHOWN = 4
_SIGMAS = 2
_LARGEST_WEIGHT = 20
_CUT_PIXELS = 100


def dice_by_method(dice: dict[str, Floats]) -> str:
    """Every case as a dot, and each method's mean."""
    figure, axes = _figure(width=8, height=0.9 + 0.45 * len(dice))
    random = np.random.default_rng(0)
    for row, values in enumerate(dice.values()):
        axes.scatter(values, row + random.uniform(-0.22, 0.22, len(values)), 14, BLUE, alpha=0.55, lw=0)
        axes.vlines(values.mean(), row - 0.35, row + 0.35, ORANGE, lw=2)
    axes.set_yticks(range(len(dice)), list(dice))
    axes.set(xlabel="Dice", ylim=(len(dice) - 0.5, -0.5))
    return _picture(figure)


def bland_altman(found: Floats, true: Floats, unit: str) -> str:
    figure, axes = _figure()
    axes.axhline(0, color=GREY, lw=0.6)
    axes.scatter((found + true) / 2, found - true, 18, BLUE, alpha=0.7, lw=0)
    for level, style in zip(limits_of_agreement(found, true), ("--", "-", "--"), strict=True):
        axes.axhline(level, color=ORANGE, linestyle=style, lw=1.2)
    axes.set(xlabel=f"Mean of outline and truth ({unit})", ylabel=f"Outline less truth ({unit})")
    return _picture(figure)


def confidence_by_case(confidence: Floats, dice: Floats) -> str:
    figure, axes = _figure()
    axes.scatter(confidence, dice, 18, BLUE, alpha=0.7, lw=0)
    axes.set(xlabel="Confidence of the whole outline", ylabel="Dice")
    return _picture(figure)


def confidence_by_point(confidence: Floats, errors: Floats, unit: str) -> str:
    """The errors in each tenth of the boundary points, from the least confident to the most."""
    figure, axes = _figure()
    tenths = np.array_split(np.argsort(confidence, kind="stable"), 10)
    middles = [confidence[tenth].mean() for tenth in tenths]
    for percentile, name, colour in ((90, "90th percentile", ORANGE), (50, "Median", BLUE)):
        levels = [np.percentile(errors[tenth], percentile) for tenth in tenths]
        axes.plot(middles, levels, "o-", color=colour, label=name, markersize=4)
    axes.set(
        xlabel="Confidence of a boundary point", ylabel=f"Distance to the truth ({unit})", ylim=(0, None)
    )
    axes.legend(frameon=False)
    return _picture(figure)


def shape_modes(model: Model) -> str | None:
    """The mean shape, and each of the first modes two deviations either way. A surface is cut twice."""
    variances = model.shape_model.variances
    modes = range(min(len(variances), _MODES_SHOWN))
    if not modes:
        return None
    mean = model.shape_model.mode_shape(0, 0)
    cuts = [None] if mean.points.shape[1] == 2 else [0, 2]
    figure = Figure(figsize=(2.3 * len(modes), 2.2 * len(cuts) + 0.2), layout="constrained")
    grid = figure.subplots(len(cuts), len(modes), squeeze=False, sharex="row", sharey="row")
    for row, axis in zip(grid, cuts, strict=True):
        for mode in modes:
            for sigmas, colour in ((0, GREY), (-_SIGMAS, BLUE), (_SIGMAS, ORANGE)):
                lines = _lines(model.shape_model.mode_shape(mode, sigmas), axis, mean)
                row[mode].add_collection(LineCollection(lines, colors=colour, lw=1.4, capstyle="round"))
            row[mode].set_aspect("equal")
            row[mode].set(xticks=[], yticks=[])
            row[mode].spines[:].set_color("#d8dee4")
            row[mode].autoscale()
            grid[0, mode].set_title(f"Mode {mode + 1}: {variances[mode] / variances.sum():.0%}", size=10)
    return _picture(figure)


def _lines(shape: Shape, axis: int | None, mean: Shape) -> list[Floats]:
    """Lines `(n, 2)` as x and y on the page: contours, or a surface's cut across one view axis."""
    if axis is None:
        return list(shape.points[shape.faces][..., ::-1] * (1, -1))
    # Between a left and a right structure there would be nothing to cut.
    cut_through = mean if axis == 0 else mean.parts()[0]
    step = np.ptp(mean.points, axis=0).max() / _CUT_PIXELS
    origin = mean.points.mean(axis=0) - step * _CUT_PIXELS
    origin[axis] = cut_through.points[:, axis].mean()
    size = [1 if other == axis else 2 * _CUT_PIXELS for other in range(3)]
    cut = fill(shape.at((shape.points - origin) / step), size).squeeze()
    rings = find_contours(ndimage.gaussian_filter(cut.astype(float), 1.2), 0.5)
    return [ring[:, ::-1] * ((1, -1) if axis == 0 else (1, 1)) for ring in rings]


def correlation_by_features(correlations: dict[int, Floats]) -> str:
    """The paper's Figure 2(c): for each level, `(landmarks, features)` after each pick."""
    figure, axes = _figure()
    for level, curves in correlations.items():
        counts = np.arange(1, curves.shape[1] + 1)
        (line,) = axes.plot(counts, np.median(curves, axis=0), "o-", label=f"Level {level + 1}", markersize=4)
        axes.fill_between(
            counts, *np.percentile(curves, (25, 75), axis=0), color=line.get_color(), alpha=0.12
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="Features", ylabel="Correlation with the true distance")
    axes.legend(frameon=False)
    return _picture(figure)


def correlation_by_weight(trials: Sequence[Trial]) -> str:
    """The paper's Figure 2(a) and (b), for the most and the least helpful second feature."""
    figure, axes = _figure()
    reach = min(4 * abs(trials[0].weight), _LARGEST_WEIGHT) or 1
    weights = np.linspace(-reach if trials[0].signed else 0, reach, 200)
    for trial, colour in zip(trials, (BLUE, ORANGE), strict=False):
        correlations = trial.correlation(weights)
        axes.plot(weights, correlations, color=colour, label=trial.name)
        axes.plot(weights[correlations.argmax()], correlations.max(), "o", color=colour)
    axes.set(xlabel="Weight of the second feature", ylabel="Correlation with the true distance")
    axes.legend(frameon=False, fontsize=9)
    return _picture(figure)


def _figure(width: float = 4.6, height: float = 3.2) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return figure, axes


def _picture(figure: Figure) -> str:
    file = BytesIO()
    with rc_context({"svg.hashsalt": "weritas"}):
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
