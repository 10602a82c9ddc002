"""Keeping what an earlier model knows of patients who are not among the cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from weritas.core.card import Card
from weritas.fitting.model import Model
from weritas.interiors.segmenter import InteriorSegmenter
from weritas.locating.locator import Locator
from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.methods.cascade.segmenter import Segmenter
from weritas.nn.network import Network
from weritas.stepping import finish
from weritas.training.reuse import same_structures
from weritas.training_data.examples import PreparedExample

Part = TypeVar("Part", Locator, Segmenter, InteriorSegmenter)
_LEAST_FRACTION = 0.04
_MOST_TRIED = 5


@dataclass(frozen=True, eq=False)
class Inheritance:
    """An `earlier` model that outweighs the cases, since it knows more `patients` besides theirs.

    Attributes:
        ratio: the cases' patients over those, below 1.
    """

    earlier: Model
    patients: int
    ratio: float

    @property
    def fraction(self) -> float:
        """Of the usual training. Longer, it would learn the few cases by heart."""
        return max(self.ratio, _LEAST_FRACTION)

    def kept_in(self, model: Model) -> Model:
        """`model`, which went on from the earlier one, with that one's shapes, and weights between the two.

        Averaging weights keeps the robustness that fine-tuning loses (Wortsman and others, 2022).
        """
        earlier, old, new = self.earlier, self.earlier.outliner, model.outliner
        assert isinstance(old, CascadeOutliner) and isinstance(new, CascadeOutliner)
        networks = tuple(map(self._between, old.regressor.networks, new.regressor.networks))
        outliner = replace(
            old,
            regressor=replace(old.regressor, networks=networks),
            segmenter=self._part(old.segmenter, new.segmenter),
            deep_segmenter=self._part(old.deep_segmenter, new.deep_segmenter),
        )
        same = same_structures(earlier.card.structures, model.card.structures)
        return replace(
            model,
            locator=self._part(earlier.locator, model.locator),
            outliner=outliner,
            interior=self._part(earlier.interior if same else None, model.interior),
        )

    def _part(self, old: Part | None, new: Part | None) -> Part | None:
        """A part that the earlier model lacks learned from the cases alone."""
        return replace(old, network=self._between(old.network, new.network)) if old and new else new

    def _between(self, old: Network, new: Network) -> Network:
        # The cases count for more than their number: they are like the scans to come.
        share = self.ratio**0.5
        weights, biases = (
            tuple((a + share * (b.astype(np.float32) - a)).astype(b.dtype) for a, b in zip(*own, strict=True))
            for own in ((old.weights, new.weights), (old.biases, new.biases))
        )
        return replace(old, weights=weights, biases=biases)


def inheritance(
    earlier: Model, examples: Sequence[PreparedExample], fingerprints: Sequence[str], method: str
) -> Inheritance | None:
    """None if the cases outweigh `earlier`, or are of a kind that it does not recognise."""
    others, patients = _other_patients(earlier.card, fingerprints), len({own.patient for own in examples})
    # Landmarks that were placed on single slices need the shapes of their own cases.
    landmarked = any(own.outlines and own.sources for own in examples)
    same_method = isinstance(earlier.outliner, CascadeOutliner) and method == earlier.card.method
    if others <= patients or landmarked or not same_method or earlier.card.knows_little:
        return None
    tried = examples[:: (len(examples) - 1) // _MOST_TRIED + 1]
    if 2 * sum(_recognises(earlier, own) for own in tried) <= len(tried):
        return None
    return Inheritance(earlier, others, patients / others)


def _other_patients(card: Card, fingerprints: Sequence[str]) -> int:
    missing = card.cases - len(set(card.fingerprints) & set(fingerprints))
    return card.earlier_patients + round(card.patients * missing / card.cases)


def _recognises(model: Model, example: PreparedExample) -> bool:
    """Whether it finds the organ where it was outlined, and would not refuse the scan."""
    assert model.locator and model.presence
    image, (low, high) = example.image.raster, example.box
    found = finish(model.presence.likeliest(image, finish(model.locator.candidates(image))))
    centre = found.placement.centre
    return bool(((low < centre) & (centre < high)).all()) and not model.presence.rule.rejects_early(found)
