"""How to train, and the files in which the child process hands over its results."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from weritas.core import Settings
from weritas.methods import DEFAULT_METHOD

TrainingStage = Literal["check", "train", "measure", "report"]

MEASURED_MODEL = "measured.weritas"
RESULTS = "results"
"""A folder of pictures and pages."""


@dataclass(frozen=True)
class TrainingJob:
    """How to train.

    Attributes:
        folds: of the cross-validation, or one for each patient if there are fewer; 0 for none.
        reuse: whether to go on from a ready model that suits, or from the set's last one if cases have only
            been added since.
        jobs: how many cores to use; None for all.
        seen: findings, as sentences, that the user has read and chosen to train in spite of. None stands
            for all. Any other finding ends the run before training.
        interim: whether a rough model comes first, and the models stay in the training set's folder.
    """

    method: str = DEFAULT_METHOD
    settings: Settings = field(default_factory=Settings)
    seed: int = 0
    folds: int = 5
    report: bool = True
    reuse: bool = True
    jobs: int | None = None
    seen: tuple[str, ...] | None = None
    interim: bool = False

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "TrainingJob":
        values = json.loads(text)
        seen = None if values["seen"] is None else tuple(values["seen"])
        return cls(**{**values, "settings": Settings(**values["settings"]), "seen": seen})
