"""The recipe of the ready `prostate-zones`, and its five folds: `python benchmarks/zones.py --data FOLDER`.

The folds are trained more briefly than the ready model, which would take an hour: each gland gets the default
training, and so has no deep network, and the zones start from ImageNet's encoder and learn half as long.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from arguments import parser_with_data
from fold_models import gland_without, kept
from weritas.core.card import Accuracy
from weritas.core.cases import Case
from weritas.core.settings import Settings
from weritas.datasets.dataset import Dataset, read_dataset
from weritas.datasets.second_reader import read_second_reader
from weritas.evaluation.calibration import with_calibrations
from weritas.evaluation.folds import is_truth
from weritas.evaluation.outcomes import ScoredCase, fitted_outcome, read_outcome
from weritas.evaluation.workflow import train
from weritas.fitting.model import Model
from weritas.model_file.archive import load_model

SETTINGS, FOLD_SETTINGS = (Settings(effort=effort, pretrained=True) for effort in (4.0, 2.0))
LABELS = {"peripheral zone": [1], "transition zone": [2], "prostate": [1, 2]}
ZONES = ("peripheral zone", "transition zone")
TERMS = (
    "The zones were learned from the NCI-ISBI 2013 outlines (Bloch et al., The Cancer Imaging Archive, "
    "CC BY 3.0), and from PROSTATEx scans (Litjens et al., CC BY 3.0) with the model-made labels that PI-CAI "
    "publishes (Karagoz et al., CC BY-NC 4.0): no commercial use."
)


def zone_cases(data: Path) -> Dataset:
    return read_dataset(data / "prostate_zones", labels=LABELS)


def five_folds(data: Path, folder: Path | None, jobs: int | None) -> list[ScoredCase]:
    """Each patient with drawn zones, outlined by a gland and zones that never saw them.

    The `folder` keeps the folds' models, and gives those that it holds already.
    """
    zones, outcomes = zone_cases(data), []
    for fold in sorted({case.columns["fold"] for case in zones}):
        gland = gland_without(fold, data, folder, jobs)
        both = partial(train, _outside(zones, fold), settings=FOLD_SETTINGS, jobs=jobs, earlier=gland)
        model = kept(folder, f"zones{fold}", both)
        test = [case for case in zones if case.columns["fold"] == fold and is_truth(case)]
        outcomes += [fitted_outcome(case, model, fold) for case in test]
    return outcomes


def build(data: Path, folder: Path | None, jobs: int | None) -> Model:
    """The ready `prostate` as it is, with zones learned from every case, and the folds' figures."""
    model = train(zone_cases(data), settings=SETTINGS, jobs=jobs, earlier=load_model("prostate"))
    outcomes = five_folds(data, folder, jobs)
    each = ", ".join(f"{name} {_mean(outcomes, name):.2f}" for name in ("prostate", *ZONES))
    drawn = f"People drew the zones of {len(outcomes)}; the rest are model-labelled. All are of one hospital."
    card = replace(
        with_calibrations(model.card, outcomes, ZONES),
        accuracy=Accuracy(float(np.mean([own.dice for own in outcomes])), len(outcomes), 5),
        notes=(
            *model.card.notes,
            drawn,
            f"Dice by structure, in folds that were trained more briefly: {each}.",
        ),
        terms=f"{model.card.terms} {TERMS}",
    )
    return replace(model, card=card)


def _outside(cases: Sequence[Case], fold: str) -> list[Case]:
    """Model-labelled cases are of other patients and never scored, so every fold learns from them."""
    return [case for case in cases if case.columns["fold"] != fold or not is_truth(case)]


def _mean(outcomes: Sequence[ScoredCase], structure: str) -> float:
    return float(np.mean([outcome.scores[structure]["dice"] for outcome in outcomes]))


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--models", type=Path, help="keep the folds' models here, and use those that are")
    parser.add_argument("--jobs", type=int, help="cores to use; default: all")
    given = parser.parse_args()
    outcomes = five_folds(given.data, given.models, given.jobs)
    again = read_second_reader(given.data / "prostate_zones" / "second_reader", zone_cases(given.data))
    readers = {case.name: case.load().labels for case in again}
    twice = [outcome for outcome in outcomes if outcome.case.name in readers]
    second = [read_outcome(o.case, o.case.load().labels, readers[o.case.name], "", "") for o in twice]
    rows = {outcome.case.name: [outcome] for outcome in outcomes}
    rows |= {"five folds": outcomes, "those read twice": twice, "the second reader": second}
    print("| Scans | Count |", " | ".join(LABELS), "|")
    for title, own in rows.items():
        print(f"| {title} | {len(own)} |", " | ".join(f"{_mean(own, name):.3f}" for name in LABELS), "|")


if __name__ == "__main__":
    main()
