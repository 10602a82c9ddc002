"""Which texture features a model chose."""

from collections import Counter

from PIL import Image

from weritas.core.cases import Example
from weritas.features.texture import feature_map
from weritas.fitting.model import Model
from weritas.geometry.view import View
from weritas.methods.contours.selection import feature_choices_of
from weritas.reporting.drawing import Window, largest_slice


def most_chosen(model: Model, count: int = 8) -> list[tuple[str, float]]:
    """Names, each with the fraction of landmarks and levels that use it. A method may have none."""
    choices = feature_choices_of(model.outliner)
    uses = Counter(
        name
        for choice in choices
        for name, weight in zip(choice.names, choice.weights, strict=True)
        if weight
    )
    return [(name, used / len(choices)) for name, used in uses.most_common(count)]


def feature_pictures(
    model: Model, example: Example, pixels: int = 160
) -> list[tuple[str, float, Image.Image]]:
    """`most_chosen`, each with its map round the example's structures, on their largest slice."""
    view = View.of(example.scan.grid, model.card.plane)
    outlined = example.labels.label_map() > 0
    image = view.upright(example.scan.voxels)
    if view.dimensions == 3:
        image = image[largest_slice(view, outlined)]
    window = Window.around(view, outlined, pixels)
    return [(name, fraction, window.grey(feature_map(name, image))) for name, fraction in most_chosen(model)]
