"""One training run, as Slicer sees it."""

import json
import logging
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import weritas
from weritas.errors import WeritasError
from weritas.training import Finding

from WeritasTrainLib.running.history import Feature, Score, Training, copy_whole
from WeritasTrainLib.running.job import (
    EVENTS,
    JOB,
    LOG,
    MEASURED_MODEL,
    MODEL,
    RESULTS,
    TrainingJob,
    TrainingStage,
)
from WeritasTrainLib.running.process import WorkerProcess

State = Literal["running", "finished", "halted", "refused", "crashed", "cancelled"]
_POLL_SECONDS = 0.1
_PACKAGES = Path(weritas.__file__).parents[1], Path(__file__).parents[2]


class TrainingRun:
    """Starts at once. Call `poll` from a timer, or `wait` in a script.

    Attributes:
        state: "halted" means that `findings` need the user's eye first. "refused" and "crashed" come with
            `error`: the engine's own sentence, or the last line that the child printed. It is empty if the
            child was killed or ran out of memory.
        done: the fraction of the present `stage` that is finished.
        training: set as soon as there is a model, and kept however the run ends.
    """

    def __init__(self, training_set: Path, models: Path, job: TrainingJob) -> None:
        self.job = job
        self.state: State = "running"
        self.stage: TrainingStage = "check"
        self.done = 0.0
        self.findings: list[Finding] = []
        self.training: Training | None = None
        self.error = ""
        self._training_set, self._models = training_set, models
        self._read = 0
        self._stage_began = time.monotonic()
        self._stage_ends: float | None = None
        self._ending: State = "finished"
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="weritas-training-"))
        try:
            (scratch / JOB).write_text(job.to_json(), encoding="utf-8")
            (scratch / EVENTS).touch()
            self._process = WorkerProcess(_PACKAGES, [training_set, scratch, models], scratch / LOG)
        except OSError:
            shutil.rmtree(scratch, ignore_errors=True)
            raise

    @property
    def seconds_left(self) -> float | None:
        """Of the present stage; None while that cannot be estimated."""
        left = None if self._stage_ends is None else self._stage_ends - time.monotonic()
        return left if left is not None and left > 0 else None

    def poll(self) -> bool:
        """Take in what the child has done since the last call, and tell whether it is still running."""
        if self.state != "running":
            return False
        exit_code = self._process.exit_code()  # Asked first, so that no last event is missed.
        try:
            for event in self._unread_events():
                self._handle(event)
        except (WeritasError, OSError) as error:
            self.error = str(error)
            self._end("refused")
        if self.state == "running" and exit_code is not None:
            output = self._process.last_output()
            logging.warning("Weritas: training ended with code %s. Its last output:\n%s", exit_code, output)
            self.error = output.rpartition("\n")[2][:300]
            if self._process.was_killed() or "MemoryError" in self.error:
                self.error = ""
            self._end("crashed")
        return self.state == "running"

    def wait(self) -> "TrainingRun":
        """Block until the run has ended."""
        try:
            while self.poll():
                time.sleep(_POLL_SECONDS)
        finally:
            self.cancel()
        return self

    def cancel(self) -> None:
        """End the child. A model that has already been handed over stays."""
        if self.state == "running":
            self._end("cancelled")

    def _unread_events(self) -> list[dict[str, Any]]:
        with (self._scratch / EVENTS).open("rb") as file:
            file.seek(self._read)
            whole, line_end, _still_being_written = file.read().rpartition(b"\n")
        self._read += len(whole + line_end)
        return [json.loads(line) for line in whole.splitlines()]

    def _handle(self, event: dict[str, Any]) -> None:
        if "stage" in event:
            self._advance(event["stage"], event["done"])
        elif "findings" in event:
            self.findings = [Finding(**finding) for finding in event["findings"]]
            self._ending = "halted" if event["halted"] else "finished"
        elif "trained" in event:
            features = tuple(Feature(*feature) for feature in event["trained"])
            training = Training.next(self._training_set, self._models)
            cases, stamps = tuple(event["cases"]), event["stamps"]
            self._keep(replace(training, cases=cases, features=features, stamps=stamps), MODEL)
        elif "measured" in event and self.training is not None:
            scores = sorted((Score(*score) for score in event["measured"]), key=lambda score: score.dice)
            self._keep(replace(self.training, scores=tuple(scores)), MEASURED_MODEL)
        elif "error" in event:
            self.error, self._ending = event["error"], "refused"
        elif "finished" in event:
            if self.training is not None:
                for file in (self._scratch / RESULTS).iterdir():
                    copy_whole(file, self.training.folder / file.name)
            self._end(self._ending)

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

    def _end(self, state: State) -> None:
        self.state = state
        self._process.end()
        shutil.rmtree(self._scratch, ignore_errors=True)
