"""What Slicer and the child process tell each other, through files in a scratch folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from weritas.core import Settings
from weritas.methods import DEFAULT_METHOD

TrainingStage = Literal["check", "train", "measure", "report"]

JOB = "job.json"
EVENTS = "events.jsonl"
"""The child appends a line for each event. Whatever it or a library prints goes to `LOG`."""
LOG = "output.log"
MODEL = "model.weritas"
MEASURED_MODEL = "measured.weritas"
RESULTS = "results"
"""A folder of pictures and pages."""


@dataclass(frozen=True)
class TrainingJob:
    """How to train.

    Attributes:
        folds: of the cross-validation, or one for each patient if there are fewer; 0 for none.
        reuse: whether to go on from the set's last model, if cases have only been added since.
        jobs: how many cores to use; None for all.
        seen: findings, as sentences, that the user has read and chosen to train in spite of. None stands
            for all. Any other finding ends the run before training.
    """

    method: str = DEFAULT_METHOD
    settings: Settings = field(default_factory=Settings)
    seed: int = 0
    folds: int = 5
    report: bool = True
    reuse: bool = True
    jobs: int | None = None
    seen: tuple[str, ...] | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "TrainingJob":
        values = json.loads(text)
        seen = None if values["seen"] is None else tuple(values["seen"])
        return cls(**{**values, "settings": Settings(**values["settings"]), "seen": seen})

    @classmethod
    def read(cls, scratch: Path) -> "TrainingJob":
        return cls.from_json((scratch / JOB).read_text(encoding="utf-8"))
