"""All that the panel shows of a training set. Reading it may take a while, and needs no scene."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from weritas.core import Card
from weritas.datasets import Entry, TrainingSet
from weritas.errors import WeritasError
from weritas.model_file import read_card

from WeritasTrainLib.annotating.conventions import Conventions, usable
from WeritasTrainLib.running.changes import cases_changed
from WeritasTrainLib.running.history import Training
from WeritasTrainLib.running.ready import counterparts


@dataclass(frozen=True)
class SetState:
    """By default, that of having no training set.

    Attributes:
        training, card: of the newest model.
        measured, measured_card: of the newest whose accuracy was measured.
        outdated: whether there are cases that the newest model has not learned as they are now.
        problem: why something could not be read.
    """

    training_set: TrainingSet | None = None
    entries: list[Entry] = field(default_factory=list)
    conventions: Conventions = field(default_factory=Conventions)
    training: Training | None = None
    card: Card | None = None
    measured: Training | None = None
    measured_card: Card | None = None
    outdated: bool = False
    problem: str = ""

    @classmethod
    def read(cls, folder: Path, models: Path) -> "SetState":
        """As far as it can be read. `models` is the user's folder of them."""
        state = cls()
        try:
            training_set = TrainingSet.open(folder)
            entries = training_set.entries()
            state = cls(training_set, entries, outdated=bool(usable(entries)))
            state = replace(state, conventions=Conventions.of(training_set))
            trainings = list(Training.all(folder, models))
            if trainings:
                newest, card = trainings[0], read_card(trainings[0].model)
                renamed = (
                    len(counterparts(state.conventions.structures, card.structures))
                    < len(card.structures)
                    > 1
                )
                outdated = state.outdated and (renamed or cases_changed(newest, card))
                state = replace(state, training=newest, card=card, outdated=outdated)
            if measured := next((training for training in trainings if training.scores), None):
                state = replace(state, measured=measured, measured_card=read_card(measured.model))
        except (WeritasError, OSError) as error:
            return replace(state, problem=str(error))
        return state
