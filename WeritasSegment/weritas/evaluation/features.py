"""Which texture features a model chose."""

from collections import Counter

from weritas.fitting.model import Model


def most_chosen(model: Model, count: int = 8) -> list[tuple[str, float]]:
    """Names, each with the share of landmarks and levels that use it. A method may have none."""
    choices = model.outliner.feature_choices()
    uses = Counter(
        name
        for choice in choices
        for name, weight in zip(choice.names, choice.weights, strict=True)
        if weight
    )
    return [(name, used / len(choices)) for name, used in uses.most_common(count)]
