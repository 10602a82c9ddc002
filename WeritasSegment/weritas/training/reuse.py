"""What a training takes over from an earlier model, or from a pretrained encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from weritas.core.cases import Case, Example
from weritas.errors import WeritasError
from weritas.features.prepared import Scales
from weritas.fitting.model import Model
from weritas.locating.locator import Locator
from weritas.locating.presence import Presence
from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.methods.cascade.regions import Regions
from weritas.methods.cascade.regressor import Regressor
from weritas.nn.convnext import CREDIT, Encoder, fetch_encoder
from weritas.training.fingerprints import fingerprint, only_added
from weritas.training_data.examples import Survey, survey
from weritas.wording import counted

_LEAST_SHARE = 0.15
_MOST_SIZE_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Reuse:
    """The networks to go on from. Shapes and texture statistics are always learned afresh.

    Attributes:
        scales: those at which the networks read a scan.
        share: of the usual training, which such a network still gets.
        notes, terms: for the new model's card.
    """

    scales: Scales
    share: float = 1.0
    locator: Locator | None = None
    presence: Presence | None = None
    regressor: Regressor | None = None
    regions: Regions | None = None
    deep: Regions | Encoder | None = None
    notes: tuple[str, ...] = ()
    terms: str = ""


def reuse_of(earlier: Model, common: Survey, cases: int) -> Reuse:
    """What `earlier` offers to so many `cases`, or an error if it learned something else."""
    if difference := _difference(earlier, common):
        raise WeritasError(f"Training cannot go on from the earlier model. {difference}")
    cascade = earlier.outliner if isinstance(earlier.outliner, CascadeOutliner) else None
    card = earlier.card
    return Reuse(
        earlier.scales,
        min(_LEAST_SHARE + max(1 - card.cases / cases, 0), 1),
        earlier.locator,
        earlier.presence,
        cascade.regressor if cascade else None,
        cascade.regions if cascade else None,
        cascade.deep_regions if cascade else None,
        (f"Its networks went on from a model that had learned from {counted(card.cases, 'scan')}.",),
        card.terms,
    )


def can_go_on_from(earlier: Model, cases: Sequence[Case]) -> bool:
    """Whether cases were only added to those of `earlier`, so that it holds nothing to be forgotten."""
    common, fingerprints = read_cases(cases)
    return only_added(earlier.card, fingerprints) and not _difference(earlier, common)


def read_cases(cases: Sequence[Case]) -> tuple[Survey, tuple[str, ...]]:
    """What the cases have in common, and the fingerprint of each."""
    fingerprints = []

    def loaded(case: Case) -> tuple[str, Example]:
        example = case.load()
        fingerprints.append(fingerprint(example))
        return case.name, example

    return survey(map(loaded, cases)), tuple(fingerprints)


def with_encoder(reuse: Reuse) -> Reuse:
    """With the pretrained encoder and its credit, unless there is a deep network to go on from."""
    if reuse.deep:
        return reuse
    return replace(reuse, deep=fetch_encoder(), terms=f"{reuse.terms} {CREDIT}".lstrip())


def _difference(earlier: Model, common: Survey) -> str:
    card = earlier.card
    old, new = (", ".join(s.name.casefold() for s in own.structures) for own in (card, common))
    for trait, before, now in (
        ("number of dimensions", card.dimensions, common.dimensions),
        ("structures", old, new),
        ("plane", card.plane, common.plane),
        ("unit of length", card.unit, common.unit),
    ):
        if before != now:
            return f"It and the cases differ in {trait}: {before} and {now}."
    sizes = earlier.scales.size, common.scales.size
    if max(sizes) > _MOST_SIZE_RATIO * min(sizes):
        return f"It and the cases differ in size: about {sizes[0]:.0f} and {sizes[1]:.0f} {card.unit}."
    return ""
