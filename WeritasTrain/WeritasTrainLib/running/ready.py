"""Which of a training set's structures a model outlines, and which ready model a set can start from."""

from collections.abc import Sequence
from functools import cache

from weritas.core import Card, Case, Example, Structure
from weritas.datasets import folded
from weritas.errors import WeritasError
from weritas.fitting import Fit, Model
from weritas.methods import DEFAULT_METHOD
from weritas.model_file import READY_MODELS, load_model, read_card

_CASES_TO_TRY = 3
_LEAST_COVERED = 0.6  # of what the user outlined, which may be only some slices


def counterparts(names: Sequence[str], theirs: Sequence[Structure]) -> dict[str, Structure]:
    """For each name that one of a model's structures means, by its name or else its anatomy: that one."""
    by_name = {folded(own.name): own for own in theirs}
    by_anatomy = {(own.anatomy, own.side): own for own in theirs if own.anatomy}
    found = {name: by_name.pop(folded(name)) for name in names if folded(name) in by_name}
    for ours in (Structure(name, 0) for name in names if name not in found):
        if (same := by_anatomy.get((ours.anatomy, ours.side))) and same not in found.values():
            found[ours.name] = same
    return {name: found[name] for name in names if name in found}


def parts_of(name: str, theirs: Sequence[Structure]) -> list[Structure]:
    """Those of a model's structures that a name stands for. "Breast" stands for both sides."""
    ours = Structure(name, 0)
    return [own for own in theirs if own.anatomy == ours.anatomy != "" and ours.side in ("", own.side)]


def with_sides(names: Sequence[str]) -> list[str]:
    """The names, with one for each side wherever the ready model tells the two apart."""
    ready = ready_model_for(names)
    parts = {name: parts_of(name, ready_card(ready).structures) if ready else [] for name in names}
    return [n for name, own in parts.items() for n in ([s.name for s in own] if len(own) > 1 else [name])]


def ready_model_for(names: Sequence[str]) -> str | None:
    """The one that outlines most of these structures, and fewest others; None if none outlines any."""

    def merit(model: str) -> tuple[int, int]:
        theirs = ready_card(model).structures
        return sum(bool(parts_of(name, theirs)) for name in names), -len(theirs)

    best = max(READY_MODELS, key=merit)
    return best if merit(best)[0] else None


def ready_start(cases: Sequence[Case], method: str) -> Model | None:
    """The ready model to go on from, if one outlines the cases' structures and does find them there.

    The name alone does not say so: a "gland" may be a thyroid, and a prostate may be on CT.
    """
    name = ready_model_for([own.name for own in cases[0].load().labels.structures])
    if name is None or method != DEFAULT_METHOD:
        return None
    model = load_model(name)
    return model if any(_finds(model, case.load()) for case in cases[:_CASES_TO_TRY]) else None


def _finds(model: Model, example: Example) -> bool:
    try:
        found = Fit(example.scan, model).result().mask > 0
    except WeritasError:
        return False
    known = [bool(parts_of(own.name, model.card.structures)) for own in example.labels.structures]
    drawn = example.labels.masks[known].any(axis=0)
    return bool(drawn.any() and found[drawn].mean() > _LEAST_COVERED)


@cache
def ready_card(name: str) -> Card:
    return read_card(name)
