"""A result's confidence and ranges, from what was measured of its model's error."""

from dataclasses import replace

import numpy as np

from weritas.core.card import Card
from weritas.core.labels import ancestors
from weritas.fitting.flags import LOW_CONFIDENCE, Flag
from weritas.fitting.result import Result


def calibrated(result: Result, card: Card) -> Result:
    """`result`, whose confidences are the implied Dice, with the card's calibrations applied."""
    structures, implied = result.labels.structures, result.confidences
    known = [card.calibration(structure.name) for structure in structures]
    pairs = list(zip(known, implied, strict=True))
    confidences = tuple(own.confidence(dice) if own else dice for own, dice in pairs)
    outer = [index for index in range(len(structures)) if not ancestors(structures, index)]
    flags = [
        Flag.low_confidence(structure.name if len(structures) > 1 else "")
        for structure, (own, dice) in zip(structures, pairs, strict=True)
        if own and dice and own.is_unusual(dice)
    ]
    if all(known[index] for index in outer):
        sizes = [np.count_nonzero(result.labels.masks[index]) + 1 for index in outer]
        confidence = float(np.average([confidences[index] for index in outer], weights=sizes))
    else:
        confidence = result.confidence
        flags += [Flag.low_confidence()] * (confidence < LOW_CONFIDENCE)
    return replace(
        result,
        confidence=confidence,
        confidences=confidences,
        implied_dice=implied,
        size_factors=tuple(own.size_factor(dice) if own else None for own, dice in pairs),
        range_note=card.range_note([structure.name for structure in structures]),
        flags=(*(flag for flag in result.flags if flag.kind != "low_confidence"), *flags),
    )
