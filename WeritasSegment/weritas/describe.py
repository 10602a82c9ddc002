"""A model's card in plain words, for `weritas inspect` and the panels."""

from dataclasses import asdict

from weritas.core.card import Card
from weritas.core.labels import Structure
from weritas.core.settings import Settings
from weritas.wording import counted, listed

_METHODS = {
    "cascade": "small networks that learned how far away the boundary is",
    "weritas": "WERITAS: a few texture features, chosen and weighted for each landmark",
    "mantra": "MANTRA: texture features drawn at random for each landmark",
    "intensity": "a disc of grey levels round each landmark",
    "profile": "the classic active shape model: grey levels along each landmark's normal",
}
_REFINEMENTS = {"": "", "knn": ", refined by nearest neighbours", "forest": ", refined by a random forest"}


def structure_title(structure: Structure) -> str:
    """The structure's name, or "label 2" where it has only a value."""
    return f"label {structure.name}" if structure.name == str(structure.label) else structure.name


def summary(card: Card) -> str:
    """One line: what the model outlines, in what, and how well."""
    names = listed([structure_title(structure) for structure in card.structures])
    accuracy = f"; Dice {card.accuracy.dice:.2f}" if card.accuracy else "; accuracy not measured"
    learned = f"learned from {counted(card.cases, 'scan')}"
    return f"{names[:1].upper()}{names[1:]} in {_scans(card)}, {learned}{accuracy}."


def describe(card: Card) -> list[tuple[str, str]]:
    """All that the card says, as headings and sentences."""
    scorer, _, refinement = card.method.partition("+")
    structures = [
        structure_title(s) + ("" if s.name == str(s.label) else f" (label {s.label})")
        for s in card.structures
    ]
    method = f"{card.method} ({_METHODS[scorer]}{_REFINEMENTS[refinement]})"
    if card.dimensions == 3 and scorer != "cascade":
        method += ", slice by slice"
    lines = [
        ("Outlines", f"{listed(structures)} in {_scans(card)}."),
        ("Learned from", f"{counted(card.cases, 'scan')} of {counted(card.patients, 'patient')}."),
        ("Method", f"{method}."),
        ("Accuracy", _accuracy(card)),
    ]
    if card.phase is not None:
        lines.append(("Phase", f"{card.phase} of a dynamic series, counted from 0. It is used by default."))
    if card.unit == "px":
        lines.append(("Sizes", "In pixels, since the training images state no pixel size."))
    if card.representation:
        scores = listed([f"{dice:.2f}" for dice in card.representation])
        lines.append(("Shapes", f"They represent the training masks with Dice {scores}."))
    defaults = asdict(Settings(scan_kind=card.settings.scan_kind))
    changed = [
        name.replace("_", " ") + ("" if value is True else f" {value}")
        for name, value in asdict(card.settings).items()
        if value != defaults[name]
    ]
    lines.append(("Settings", f"{', '.join(changed).capitalize() or 'The defaults'}; seed {card.seed}."))
    lines += [("Note", sentence) for sentence in card.notes]
    if card.terms:
        lines.append(("Terms", card.terms))
    return lines


def _scans(card: Card) -> str:
    if card.unit == "px":
        words = [card.settings.scan_kind, "pictures"]
    else:
        words = [card.plane, card.settings.scan_kind, "volumes" if card.dimensions == 3 else "slices"]
    return " ".join(filter(None, words))


def _accuracy(card: Card) -> str:
    if card.accuracy is None:
        return "Not measured."
    return (
        f"Mean Dice {card.accuracy.dice:.3f} on {counted(card.accuracy.cases, 'scan')} that training did not "
        f"see, by cross-validation in {card.accuracy.folds} folds split by patient."
    )
