"""The child process. It writes only into the scratch folder, so it can be killed at any moment."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from weritas.core import Case, Settings
from weritas.errors import WeritasError
from weritas.evaluation import check, feature_pictures, fold_count, train, train_in_stages, with_accuracy
from weritas.fitting import Model
from weritas.model_file import load_model, save_model
from weritas.progress import Progress
from weritas.training import can_go_on_from

from WeritasTrainLib.running.changes import file_stamps
from WeritasTrainLib.running.child import JOB, emit, reporting_the_end
from WeritasTrainLib.running.history import Training
from WeritasTrainLib.running.job import MEASURED_MODEL, RESULTS, TrainingJob, TrainingStage
from WeritasTrainLib.running.ready import ready_start

_MAP_PIXELS = 320


class Worker:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._job = TrainingJob.from_json((scratch / JOB).read_text(encoding="utf-8"))
        self.emit = partial(emit, scratch)

    def run(self, folder: Path, models: Path) -> None:
        """Check, train and measure. Each model is handed over before slower work starts."""
        job = self._job
        stamps = file_stamps(folder)  # Before the cases are read, so that no later change is missed.
        cases = check(folder, self._stage("check"))
        halted = any(f.stops or (job.seen is not None and str(f) not in job.seen) for f in cases.findings)
        self.emit(findings=[asdict(finding) for finding in cases.findings], halted=halted)
        if halted:
            return
        for number, model in enumerate(self._models(cases, Training.latest(folder, models))):
            save_model(model, self._scratch / (file := f"{number}.weritas"))
            names = [case.name for case in cases]
            self.emit(trained=self._features(model, cases), model=file, cases=names, stamps=stamps)
        if job.folds:
            self._measure(model, cases)

    def _models(self, cases: Sequence[Case], last: Training | None) -> Iterator[Model]:
        """Each better than the one before."""
        job, progress = self._job, self._stage("train")

        def stages(earlier: Model | None, settings: Settings) -> Iterator[Model]:
            options: dict[str, Any] = {
                "method": job.method,
                "settings": settings,
                "seed": job.seed,
                "jobs": job.jobs,
            }
            if job.interim:
                yield from train_in_stages(cases, earlier=earlier, progress=progress, **options)
            else:
                yield train(cases, earlier=earlier, progress=progress, **options)

        if job.reuse and (ready := ready_start(cases, job.method)):
            with suppress(WeritasError):  # Cases may still differ from it too much, as in plane or size.
                yield from stages(ready, replace(job.settings, scan_kind=ready.card.settings.scan_kind))
                return
        yield from stages(self._earlier(last, cases) if job.reuse else None, job.settings)

    def _earlier(self, last: Training | None, cases: Sequence[Case]) -> Model | None:
        """The last model, if cases were only added. One that was changed or left out must be forgotten."""
        if last is None:
            return None
        try:
            model = load_model(last.model)
        except WeritasError:
            return None
        card, job = model.card, self._job
        # A rough model states less effort than it was asked for, and the kind of scan is only a note.
        settings = replace(card.settings, effort=job.settings.effort, scan_kind=job.settings.scan_kind)
        same_options = (card.method, settings, card.seed) == (job.method, job.settings, job.seed)
        return model if same_options and can_go_on_from(model, cases) else None

    def _measure(self, model: Model, cases: Sequence[Case]) -> None:
        job = self._job
        model, evaluation = with_accuracy(
            model, cases, folds=fold_count(cases, job.folds), jobs=job.jobs, progress=self._stage("measure")
        )
        save_model(model, self._scratch / MEASURED_MODEL)
        self.emit(measured=[[o.case.name, o.dice, o.failure] for o in evaluation.outcomes])
        if job.report:
            self._stage("report")
            from weritas.evaluation import write_report  # It needs libraries that may be absent.

            write_report(evaluation, self._scratch / RESULTS, models=[model])

    def _features(self, model: Model, cases: Sequence[Case]) -> list[tuple[str, float, str]]:
        """Draw the features that were chosen most. Gives each one's name, fraction and file."""
        (self._scratch / RESULTS).mkdir(exist_ok=True)
        features = []
        for number, (name, fraction, picture) in enumerate(
            feature_pictures(model, cases[0].load(), _MAP_PIXELS)
        ):
            file = f"feature{number + 1}.png"
            picture.save(self._scratch / RESULTS / file)
            features.append((name, fraction, file))
        return features

    def _stage(self, stage: TrainingStage) -> Progress:
        """Begin a stage, and give its reporter."""
        reported = -1.0

        def progress(task: str, done: float) -> None:
            nonlocal reported
            if done - reported >= 0.005:
                reported = done
                self.emit(stage=stage, done=float(done))

        progress("", 0)
        return progress


def main(scratch: Path, folder: Path, models: Path) -> None:
    """Train on the training set `folder`."""
    with reporting_the_end(scratch):
        Worker(scratch).run(folder, models)
