"""The evaluations behind `accuracy.py`. Each is made once, however many rows read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from weritas.cli.terminal import progress_bar
from weritas.core.cases import Case
from weritas.core.settings import Settings
from weritas.datasets.dataset import read_dataset
from weritas.evaluation.folds import Fold
from weritas.evaluation.report import write_report
from weritas.evaluation.results import Evaluation
from weritas.evaluation.workflow import evaluate, evaluate_model
from weritas.formats.masks import Selection
from weritas.methods.registry import DEFAULT_METHOD
from weritas.model_file.archive import load_model

READY_RECIPES = {
    "prostate": ("cascade", Settings(effort=3.0, pretrained=True, scan_kind="T2")),
    "prostate-weritas": ("weritas", Settings(scan_kind="T2")),
}
CURVE_SIZES = (3, 5, 10, 20)
# Each set's folder, and the structures to make of its label values.
SETS: dict[str, tuple[str, Selection | None]] = {
    "prostate": ("prostate", {"prostate": [1]}),
    "prostate_2d": ("prostate_2d", None),
    "prostate_native": ("prostate_native", {"prostate": [1, 2, 3, 4]}),
    "ventricles_2d": ("ventricles_2d", None),
    "ventricles": ("ventricles", None),
    "breast": ("breast", None),
    "hippocampus": ("hippocampus", {"hippocampus": [1, 2]}),
    "hippocampus_two": ("hippocampus", None),
}


@dataclass
class Runs:
    """`patients` keeps only so many of each set, for a trial of this script."""

    data: Path
    out: Path
    settings: Settings
    seed: int
    jobs: int | None
    draws: int
    patients: int | None
    _made: dict[str, Evaluation] = field(default_factory=dict)

    def cases(self, name: str) -> Sequence[Case]:
        folder, labels = SETS[name]
        dataset = read_dataset(self.data / folder, labels=labels)
        kept = list(dict.fromkeys(case.patient for case in dataset))[: self.patients]
        return [case for case in dataset if case.patient in kept]

    def cross_validated(
        self,
        name: str,
        methods: Sequence[str] = (DEFAULT_METHOD,),
        folds: str = "fold",
        as_written: bool = False,
    ) -> Evaluation:
        key = "-".join([name, *methods, folds, *["as-written"] * as_written])
        if key not in self._made:
            settings = replace(self.settings, as_written=as_written)
            evaluation = self._evaluate(key, self.cases(name), methods, folds, settings)
            if name == "breast":
                self._made[key] = replace(
                    evaluation, notes=(*evaluation.notes, "The truth is model-labelled.")
                )
            write_report(self._made[key], self.out / key)
        return self._made[key]

    def from_few(self, name: str, size: int) -> Evaluation:
        """Train on one case each of `size` patients, in each draw. All sizes test the same rest."""
        key = f"{name}-from-{size}"
        if key not in self._made:
            cases = self.cases(name)
            folds = []
            for draw in range(self.draws):
                shuffled = [
                    cases[i] for i in np.random.default_rng([self.seed, draw]).permutation(len(cases))
                ]
                one_each = list({case.patient: case for case in shuffled}.values())
                pool = one_each[: max(self.sizes(name))]
                patients = {case.patient for case in pool}
                test = tuple(case for case in cases if case.patient not in patients)
                folds.append(Fold(str(draw), tuple(pool[:size]), test))
            self._evaluate(key, cases, (), folds, self.settings).write_csv(self.out / key / "results.csv")
        return self._made[key]

    def sizes(self, name: str) -> list[int]:
        """The sizes of the learning curve that leave patients to test on."""
        patients = len({case.patient for case in self.cases(name)})
        return [size for size in CURVE_SIZES if size < patients]

    def ready_recipe(self, model: str) -> Evaluation:
        """Five folds of the very training that makes a ready model."""
        key = f"recipe-{model}"
        if key not in self._made:
            method, settings = READY_RECIPES[model]
            settings = replace(settings, effort=settings.effort * self.settings.effort)
            write_report(
                self._evaluate(key, self.cases("prostate"), (method,), "fold", settings), self.out / key
            )
        return self._made[key]

    def ready(self, model: str) -> Evaluation:
        evaluation = evaluate_model(load_model(model), self.cases("prostate_native"))
        write_report(evaluation, self.out / f"ready-{model}")
        return evaluation

    def _evaluate(
        self,
        key: str,
        cases: Sequence[Case],
        methods: Sequence[str],
        folds: str | list[Fold],
        settings: Settings,
    ) -> Evaluation:
        with progress_bar() as progress:
            self._made[key] = evaluate(
                cases,
                methods=methods,
                folds=folds,
                settings=settings,
                seed=self.seed,
                jobs=self.jobs,
                keep_models=len(methods) == 1,
                progress=progress,
            )
        return self._made[key]
