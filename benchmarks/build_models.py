"""Rebuild the ready models: `python benchmarks/build_models.py --data FOLDER`.

The accuracy on each prostate model's card is measured anew, in five folds.
"""

from dataclasses import replace
from pathlib import Path

import breast_model
import doubt
import zones
from accuracy_runs import READY_RECIPES, Runs
from arguments import parser_with_data
from weritas.cli.terminal import progress_bar
from weritas.core.settings import Settings
from weritas.evaluation.workflow import train
from weritas.locating.presence_training import score_rule
from weritas.model_file.archive import READY_MODELS, load_model, model_path, save_model
from weritas.training.train import MAX_EDGE_SECTION

TERMS = (
    "Research use only; not covered by the code's licence. Trained on the PROMISE12 scans and their readers' "
    "outlines. Cite Litjens et al., Medical Image Analysis 18:359-373, 2014, doi:10.1016/j.media.2013.12.002."
)
CALIBRATED = "Its ranges and confidence come from five folds of the default, shorter training."


def calibrate_prostate(runs: Runs) -> None:
    """Give the ready `prostate`, also within `prostate-zones`, today's rule and a calibration. Masks stay."""
    calibration = doubt.ready_calibration(replace(runs, out=runs.out / "doubt"))
    for name in ("prostate", "prostate-zones"):
        model = load_model(name)
        of_zones = [own for own in model.card.calibrations if own.structure != calibration.structure]
        notes = tuple(dict.fromkeys([*model.card.notes, CALIBRATED]))
        model = replace(
            model,
            card=replace(model.card, calibrations=(calibration, *of_zones), notes=notes),
            presence=replace(model.presence, rule=score_rule(model.card.patients)),
            max_edge_section=MAX_EDGE_SECTION,
        )
        save_model(model, model_path(name))
    print(f"prostate: {calibration}")


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
    parser.add_argument("--only", choices=READY_MODELS)
    parser.add_argument("--jobs", type=int, help="cores to use; default: all")
    parser.add_argument("--calibrate", action="store_true", help="only renew how `prostate` doubts")
    given = parser.parse_args()
    runs = Runs(given.data, given.out, Settings(), seed=0, jobs=given.jobs, draws=1, patients=None)
    if given.calibrate:
        return calibrate_prostate(runs)
    for name in [given.only] if given.only else READY_MODELS:
        if name == "breast":
            with progress_bar() as progress:
                save_model(breast_model.build(given.data, progress), model_path(name))
            continue
        if name == "prostate-zones":
            save_model(zones.build(given.data, None, given.jobs), model_path(name))
            continue
        method, settings = READY_RECIPES[name]
        with progress_bar() as progress:
            model = train(
                runs.cases("prostate"), method=method, settings=settings, jobs=given.jobs, progress=progress
            )
        card = replace(
            model.card,
            accuracy=runs.ready_recipe(name).accuracy(),
            terms=f"{TERMS} {model.card.terms}".rstrip(),
        )
        save_model(replace(model, card=card), model_path(name))
        print(f"{name}: {model_path(name).stat().st_size / 1e6:.1f} MB, {card.accuracy}")
        if name == "prostate":
            calibrate_prostate(runs)


if __name__ == "__main__":
    main()
