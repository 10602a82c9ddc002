"""Calibrating a model from outlines of patients that its like had never seen."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from weritas.core.calibration import ErrorCalibration, HeldOut
from weritas.core.card import Card
from weritas.evaluation.outcomes import ScoredCase

_MIN_OUTLINES = 3


def with_calibrations(card: Card, outcomes: Iterable[ScoredCase], structures: Collection[str] = ()) -> Card:
    """The card with a calibration for each structure that the outcomes hold, or for those named.

    The outcomes must be of models that were trained as this one was, each without its outcome's patient.
    A refused scan has no range, so it does not count. Other structures keep the calibration they had.
    """
    held_out: dict[str, list[HeldOut]] = {}
    for outcome in outcomes:
        for name, own in outcome.held_out.items():
            held_out.setdefault(name, []).append(own)
    found = [
        ErrorCalibration.learn(name, held_out[name])
        if len(held_out.get(name, ())) >= _MIN_OUTLINES and (not structures or name in structures)
        else card.calibration(name)
        for name in (structure.name for structure in card.structures)
    ]
    return replace(card, calibrations=tuple(filter(None, found)))
