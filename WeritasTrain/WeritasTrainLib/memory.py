"""What Slicer's settings keep of the work on a training set. Paths may name patients, so the set has none."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import qt


@dataclass(frozen=True)
class Memory:
    """Losing it loses no case.

    Attributes:
        structures: all that the user has named, also those that no case has yet.
        scans: the folder of scans to outline.
        done: the names of those that have been saved as cases.
        series: the description of the series that the user chose from a study.
        phase: the one that the user chose from a dynamic series.
        weightings: of the DICOM scans that have been saved.
        update_due: whether the model has yet to finish learning from a case that was saved.
    """

    structures: tuple[str, ...] = ()
    scans: str = ""
    done: tuple[str, ...] = ()
    series: str = ""
    phase: int | None = None
    weightings: tuple[str, ...] = ()
    update_due: bool = False

    @property
    def scan_kind(self) -> str:
        """Such as "T2", if all DICOM scans were of one kind."""
        return self.weightings[0] if len(self.weightings) == 1 else ""


def recall(training_set: Path) -> Memory:
    return Memory(**json.loads(qt.QSettings().value(_key(training_set)) or "{}"))


def remember(training_set: Path, **changes: Any) -> None:
    qt.QSettings().setValue(_key(training_set), json.dumps(asdict(replace(recall(training_set), **changes))))


def forget(training_set: Path) -> None:
    qt.QSettings().remove(_key(training_set))


def _key(training_set: Path) -> str:
    return f"Weritas/Sets/{hashlib.sha256(bytes(training_set)).hexdigest()[:16]}"
