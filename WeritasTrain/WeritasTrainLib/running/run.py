"""One training run, as Slicer sees it."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from weritas.training import Finding

from WeritasTrainLib.running.child import ChildRun
from WeritasTrainLib.running.history import Feature, Score, Training, copy_whole
from WeritasTrainLib.running.job import MEASURED_MODEL, RESULTS, TrainingJob, TrainingStage


class TrainingRun(ChildRun):
    """The state "halted" means that `findings` need the user's eye first.

    Attributes:
        done: the fraction of the present `stage` that is finished.
        training: set as soon as there is a model, and kept however the run ends.
    """

    def __init__(self, training_set: Path, models: Path, job: TrainingJob) -> None:
        self.job = job
        self.stage: TrainingStage = "check"
        self.done = 0.0
        self.findings: list[Finding] = []
        self.training: Training | None = None
        self._training_set, self._models = training_set, models
        self._stage_began = time.monotonic()
        self._stage_ends: float | None = None
        super().__init__("WeritasTrainLib.running.worker", job.to_json(), [training_set, models])

    @property
    def seconds_left(self) -> float | None:
        """Of the present stage; None while that cannot be estimated."""
        left = None if self._stage_ends is None else self._stage_ends - time.monotonic()
        return left if left is not None and left > 0 else None

    def _handle(self, event: dict[str, Any]) -> None:
        if "stage" in event:
            self._advance(event["stage"], event["done"])
        elif "findings" in event:
            self.findings = [Finding(**finding) for finding in event["findings"]]
            self._ending = "halted" if event["halted"] else "finished"
        elif "trained" in event:
            features = tuple(Feature(*feature) for feature in event["trained"])
            training = Training.next(self._training_set, self._models, interim=self.job.interim)
            cases, stamps = tuple(event["cases"]), event["stamps"]
            self._keep(replace(training, cases=cases, features=features, stamps=stamps), event["model"])
        elif "measured" in event and self.training is not None:
            scores = sorted((Score(*score) for score in event["measured"]), key=lambda score: score.dice)
            self._keep(replace(self.training, scores=tuple(scores)), MEASURED_MODEL)
        elif "finished" in event and self.training is not None:
            for file in (self._scratch / RESULTS).iterdir():
                copy_whole(file, self.training.folder / file.name)

    def _advance(self, stage: TrainingStage, done: float) -> None:
        now = time.monotonic()
        spent = now - self._stage_began
        if stage != self.stage:
            # Folds report only as they finish, so until then the training just done gives the estimate.
            self._stage_ends = now + spent * max(self.job.folds - 1, 1) if stage == "measure" else None
            self._stage_began = now
        elif done >= 0.05 and spent > 1:
            self._stage_ends = self._stage_began + spent / done
        self.stage, self.done = stage, done

    def _keep(self, training: Training, model: str) -> None:
        copy_whole(self._scratch / model, training.model)
        for feature in training.features:
            copy_whole(self._scratch / RESULTS / feature.picture, training.folder / feature.picture)
        training.save()
        self.training = training
