"""What a method's training is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from weritas.core.settings import Settings, StartKind
from weritas.fitting.outliner import Outliner
from weritas.geometry.mirror import Mirror
from weritas.parallel import Task
from weritas.progress import Progress
from weritas.training_data.examples import PreparedExample
from weritas.training_data.survey import Survey


@dataclass(frozen=True, eq=False)
class TrainingInputs:
    """All that a method may learn from.

    Attributes:
        method: its name, for a folder that holds several.
        start: how the first shape will be placed.
        mirror: how scans may be mirrored to make more examples, if at all.
        jobs: the threads that its own quick steps may use; None is every core.
        earlier: the outliner of the model that training goes on from, which may be of another method.
        fraction: of a full training, for whatever goes on from `earlier`.
        patients: of the examples, and any others whom the model will know through `earlier`.
    """

    method: str
    examples: Sequence[PreparedExample]
    survey: Survey
    settings: Settings
    start: StartKind
    mirror: Mirror | None
    seed: int
    jobs: int | None
    earlier: Outliner | None
    fraction: float
    patients: int


@dataclass(frozen=True, eq=False)
class Learning:
    """The slow part of a training.

    Attributes:
        tasks: they share the cores with the training of the locator.
        outliner: puts the tasks' outcomes together, once they have run.
    """

    tasks: Sequence[Task[Any]]
    outliner: Callable[[Progress], Outliner]


@dataclass(frozen=True, eq=False)
class TrainingPlan:
    """A training whose shapes are matched, and whose slow part has not begun.

    Attributes:
        representation: for each structure, the mean Dice between its shapes and their masks.
        learning: the slow part at an effort: that of the settings, or less for a draft.
        terms: credit for whatever it starts from, for the card.
    """

    representation: tuple[float, ...]
    learning: Callable[[float], Learning]
    terms: str = ""
