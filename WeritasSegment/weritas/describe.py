"""A model's card in plain words, for `weritas inspect` and the panels."""

import math
from dataclasses import asdict

from weritas.core.calibration import ErrorCalibration
from weritas.core.card import Card
from weritas.core.labels import Structure
from weritas.core.settings import Settings
from weritas.methods.registry import METHODS, READY_ONLY
from weritas.wording import counted, listed

_KNOWS_LITTLE = "From so few patients it only proposes: it doubts every result, and may outline a wrong scan."


def structure_title(structure: Structure) -> str:
    """The structure's name, or "label 2" where it has only a value."""
    return f"label {structure.name}" if structure.name == str(structure.label) else structure.name


def summary(card: Card) -> str:
    """One line: what the model outlines, in what, and how well."""
    names = listed([structure_title(structure) for structure in card.structures])
    accuracy = f"; Dice {card.accuracy.dice:.2f}" if card.accuracy else "; accuracy not measured"
    if card.accuracy and card.retrained:
        accuracy += " when trained afresh"
    learned = f"learned from {counted(card.cases, 'scan')}"
    if card.synthetic:
        learned, accuracy = "learned from synthetic scans", "; little is known of its accuracy on real ones"
    return f"{names[:1].upper()}{names[1:]} in {_scans(card)}, {learned}{accuracy}."


def describe(card: Card) -> list[tuple[str, str]]:
    """All that the card says, as headings and sentences."""
    structures = [
        structure_title(s) + ("" if s.name == str(s.label) else f" (label {s.label})")
        for s in card.structures
    ]
    method = (METHODS | READY_ONLY)[card.method]
    slices = ", slice by slice" if card.dimensions == 3 and method.slice_by_slice else ""
    bound = "at most " if card.accuracy and not card.accuracy.by_patient else ""
    scans = "synthetic scan" if card.synthetic else "scan"
    whose = "painted from the anatomy of" if card.synthetic else "of"
    lines = [
        ("Outlines", f"{listed(structures)} in {_scans(card)}."),
        ("Learned from", f"{counted(card.cases, scans)} {whose} {bound}{counted(card.patients, 'patient')}."),
        ("Method", f"{method.name} ({method.description}){slices}."),
        ("Accuracy", _accuracy(card)),
        ("Ranges", _ranges(card)),
    ]
    if card.knows_little:
        lines.append(("Caution", _KNOWS_LITTLE))
    if card.phase is not None:
        lines.append(("Phase", f"{card.phase} of a dynamic series, counted from 0. It is used by default."))
    if card.unit == "px":
        lines.append(("Sizes", "In pixels, since the training images state no pixel size."))
    if card.representation:
        scores = listed([f"{dice:.2f}" for dice in card.representation])
        lines.append(("Shapes", f"They represent the training masks with Dice {scores}."))
    defaults = asdict(Settings(scan_kind=card.settings.scan_kind))
    changed = [
        _setting(name, value) for name, value in asdict(card.settings).items() if value != defaults[name]
    ]
    lines.append(("Settings", f"{', '.join(changed).capitalize() or 'The defaults'}; seed {card.seed}."))
    lines += [("Note", sentence) for sentence in card.notes]
    if card.terms:
        lines.append(("Terms", card.terms))
    return lines


def _setting(name: str, value: object) -> str:
    words = name.replace("_", " ")
    return words if value is True else f"no {words}" if value is False else f"{words} {value}"


def _scans(card: Card) -> str:
    if card.unit == "px":
        words = [card.settings.scan_kind, "pictures"]
    else:
        words = [
            " or ".join(card.planes),
            card.settings.scan_kind,
            "volumes" if card.dimensions == 3 else "slices",
        ]
    return " ".join(filter(None, words))


def _ranges(card: Card) -> str:
    def typical(own: ErrorCalibration) -> str:
        percent = 100 * math.sinh((own.size_error or 0) * own.typical_loss)
        return f"{percent:.0f}% for {own.structure} ({counted(own.patients, 'patient')})"

    known = listed([typical(own) for own in card.calibrations if own.size_error is not None])
    given = known and f"Nine sizes in ten are right to within about {known}."
    return f"{given} {card.range_note([structure.name for structure in card.structures])}".strip()


def _accuracy(card: Card) -> str:
    if card.accuracy is None:
        return card.evidence or "Not measured."
    split = "patient" if card.accuracy.by_patient else "case, since the patients were not known"
    afresh = " That is of fresh trainings on these scans. This model went on from an earlier one."
    return (
        f"Mean Dice {card.accuracy.dice:.3f} on {counted(card.accuracy.cases, 'scan')} that training did not "
        f"see, by cross-validation in {card.accuracy.folds} folds split by {split}."
        f"{afresh if card.retrained else ''}"
    )
