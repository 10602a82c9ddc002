"""What a model says of itself. It names no patient and no file."""

from dataclasses import dataclass

from weritas.core.anatomy import FIBROGLANDULAR
from weritas.core.calibration import MIN_PATIENTS, ErrorCalibration
from weritas.core.labels import Structure
from weritas.core.settings import Settings
from weritas.geometry.grid import Unit
from weritas.geometry.view import Plane
from weritas.wording import listed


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
        calibrations: for each structure whose error was measured.
        other_planes: in which the training scans were acquired, besides `plane`.
        synthetic: whether the training scans were painted from the anatomy of the `patients`.
        evidence: what is known of its accuracy, where no cross-validation could measure it.
        earlier_patients: further ones, whom it knows only through the model that it went on from.
        knows_little: whether it has seen too few to tell an unsuitable scan from a different patient.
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
    calibrations: tuple[ErrorCalibration, ...] = ()
    other_planes: tuple[Plane, ...] = ()
    synthetic: bool = False
    evidence: str = ""
    earlier_patients: int = 0
    knows_little: bool = False

    def calibration(self, structure: str) -> ErrorCalibration | None:
        return next((own for own in self.calibrations if own.structure == structure), None)

    def range_note(self, structures: list[str]) -> str:
        """Why some of those structures get no range of sizes; empty if all do."""
        known = {name: self.calibration(name) for name in structures}
        if not (without := [name for name, own in known.items() if own is None or own.size_error is None]):
            return ""
        which = "" if len(without) == len(structures) else f" for {listed(without)}"
        if not any(known[name] for name in without):
            return f"No range is given{which}, since the model's error in size was never measured."
        return f"No range is given{which}: that needs outlines of at least {MIN_PATIENTS} unseen patients."

    @property
    def planes(self) -> tuple[Plane, ...]:
        return self.plane, *self.other_planes

    @property
    def measures_enhancement(self) -> bool:
        """Whether a phase after contrast is of use to it."""
        return any(structure.anatomy == FIBROGLANDULAR for structure in self.structures)
