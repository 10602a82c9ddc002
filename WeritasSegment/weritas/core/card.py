"""What a model says of itself. It names no patient and no file."""

from dataclasses import dataclass

from weritas.core.labels import Structure
from weritas.core.settings import Settings
from weritas.geometry.grid import Unit
from weritas.geometry.view import Plane


@dataclass(frozen=True)
class Accuracy:
    """Mean Dice on cases that training did not see, by cross-validation.

    Every fold is trained afresh, so for a `retrained` model this is not the Dice of its own training.

    Attributes:
        by_patient: whether each case's patient was known. If not, the folds were split by case.
    """

    dice: float
    cases: int
    folds: int
    by_patient: bool = True


@dataclass(frozen=True)
class Card:
    """A model's description.

    Attributes:
        dimensions: 2 if it learned from single slices, 3 if from volumes.
        plane: of the training slices.
        phase: of the dynamic series that it learned from.
        representation: mean Dice between each structure's training shapes and their masks.
        notes: what training found or did, in sentences for the user.
        terms: credit and conditions of use.
        fingerprints: a one-way digest of each training case's scan and masks; empty in version 1.
        retrained: whether its networks went on from an earlier model's.
    """

    method: str
    settings: Settings
    seed: int
    structures: tuple[Structure, ...]
    dimensions: int
    plane: Plane
    unit: Unit
    phase: int | None
    cases: int
    patients: int
    representation: tuple[float, ...]
    notes: tuple[str, ...] = ()
    accuracy: Accuracy | None = None
    terms: str = ""
    fingerprints: tuple[str, ...] = ()
    retrained: bool = False
