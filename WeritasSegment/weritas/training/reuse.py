"""When, and for how long, a training goes on from an earlier model."""

from collections.abc import Sequence
from dataclasses import replace

from weritas.arrays import Floats
from weritas.core.cases import Case, Example
from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.geometry.boxes import size_of
from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.training.fingerprints import fingerprint, only_added
from weritas.training_data.survey import Survey, survey

AFRESH_FOR_A_STRUCTURE = "It was trained afresh, since the earlier model lacks one of its structures."
_LEAST_FRACTION = 0.15
_MOST_SIZE_RATIO = 1.5


def training_fraction(earlier: Model, fingerprints: Sequence[str]) -> float:
    """Of a full training: a little, plus the fraction of the cases that are new to `earlier`, or changed.

    A model without fingerprints cannot say which those are, so all count as new.
    """
    known = set(earlier.card.fingerprints)
    return min(_LEAST_FRACTION + sum(own not in known for own in fingerprints) / len(fingerprints), 1)


def resized(earlier: Model, extent: Floats) -> Model:
    """For a typical box of the sides `extent` `(d,)`, mm. Its networks measure in organ sizes, and cope."""
    locator, presence, outliner = earlier.locator, earlier.presence, earlier.outliner
    assert locator and presence
    agreement = replace(
        presence.agreement, task=replace(presence.agreement.task, size=float(size_of(extent)))
    )
    if isinstance(outliner, CascadeOutliner):
        small, deep = (
            own and replace(own, extent=extent) for own in (outliner.segmenter, outliner.deep_segmenter)
        )
        outliner = replace(outliner, segmenter=small, deep_segmenter=deep)
    return replace(
        earlier,
        locator=replace(locator, extent=extent),
        presence=replace(presence, agreement=agreement),
        outliner=outliner,
    )


def reusable(earlier: Model, common: Survey, cases: int) -> bool:
    """Whether training can go on from `earlier`. Not if the `cases` have further structures beside its own.

    Raises an error if it learned something else than the cases show.
    """
    outer = earlier.card.structures[: earlier.shape_count]
    added = len(common.structures) > len(outer) and all(
        any(same_structures([old], [new]) for new in common.structures) for old in outer
    )
    if not added and (difference := _difference(earlier, common, cases)):
        raise WeritasError(f"Training cannot go on from the earlier model. {difference}")
    return not added


def same_structures(first: Sequence[Structure], second: Sequence[Structure]) -> bool:
    """Whether they are the same in order, by name or by known anatomy: "gland" is "prostate"."""
    return len(first) == len(second) and all(
        a.name.casefold() == b.name.casefold() or (a.anatomy and (a.anatomy, a.side) == (b.anatomy, b.side))
        for a, b in zip(first, second, strict=True)
    )


def can_go_on_from(earlier: Model, cases: Sequence[Case]) -> bool:
    """Whether cases were only added to those of `earlier`, so that it holds nothing to be forgotten."""
    common, fingerprints = read_cases(cases)
    return only_added(earlier.card, fingerprints) and (
        earlier.reads_whole_scan or not _difference(earlier, common, len(cases))
    )


def read_cases(cases: Sequence[Case]) -> tuple[Survey, tuple[str, ...]]:
    """What the cases have in common, and the fingerprint of each."""
    fingerprints = []

    def loaded(case: Case) -> tuple[str, Example]:
        example = case.load()
        fingerprints.append(fingerprint(example))
        return case.name, example

    return survey(map(loaded, cases)), tuple(fingerprints)


def _difference(earlier: Model, common: Survey, cases: int) -> str:
    card = earlier.card
    outer = card.structures[: earlier.shape_count]
    if not same_structures(outer, common.structures):
        old, new = (", ".join(s.name.casefold() for s in own) for own in (outer, common.structures))
        return f"It and the cases differ in structures: {old} and {new}."
    for trait, before, now in (
        ("number of dimensions", card.dimensions, common.dimensions),
        ("plane", card.plane, common.plane),
        ("unit of length", card.unit, common.unit),
    ):
        if before != now:
            return f"It and the cases differ in {trait}: {before} and {now}."
    sizes = earlier.scales.size, common.scales.size
    # The typical size of very few cases may be that of an unusual patient.
    fewest = min(card.cases + card.earlier_patients, cases)
    if max(sizes) > _MOST_SIZE_RATIO ** (1 + 2 / fewest) * min(sizes):
        return f"It and the cases differ in size: about {sizes[0]:.0f} and {sizes[1]:.0f} {card.unit}."
    return ""
