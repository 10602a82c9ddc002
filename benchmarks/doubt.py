"""Whether ranges, confidence, doubt and refusal can be believed: `python benchmarks/doubt.py --data FOLDER`.

The first run trains the models and makes about 2800 fits, which takes half an hour on one core. They are
kept in the output folder: empty it after a change to training or fitting.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from accuracy import table
from accuracy_runs import Runs
from arguments import parser_with_data
from damage import UNTAUGHT
from doubt_trials import FAMILIES, Trial, model_of, trials, unseen
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from weritas.core.calibration import ErrorCalibration, HeldOut, loss_of
from weritas.core.settings import FEW_PATIENTS, Settings
from weritas.fitting.flags import LOW_CONFIDENCE
from weritas.locating.presence_training import score_rule
from weritas.locating.score_rule import ScoreRule
from weritas.locating.threshold_rule import ThresholdRule
from weritas.methods.cascade.outliner import Retries

_RETRIES = {
    "no second try": Retries(1, 0, None),
    "further looks too": Retries(restarts=0),
    "wider restarts too": Retries(passes=1),
}
Lines = Iterable[str]
Judged = list[tuple[Trial, str]]
"""Each trial and its verdict: "refused", "doubtful" or "accepted"."""


def of_family(runs: Runs, name: str) -> list[Trial]:
    folds = {"ready": [""], "sharper": "01234"}.get(name) or FAMILIES[name].folds
    return [trial for fold in folds for trial in trials(runs, name, fold)]


def weight(trial: Trial) -> float:
    """In learning. A spoilt scan may be refused, and one that is outlined badly says nothing either way."""
    if trial.outline is None or trial.kind in UNTAUGHT:
        return 0
    if not trial.has_organ:
        return 1
    if trial.kind in ("clean", "a third cut off"):
        return (3 if trial.kind == "clean" else 1) * (trial.outline.dice > 0.5)
    return 0.1 * (not trial.outline.bad)


def learned(rule: ScoreRule, examples: Iterable[Trial]) -> ScoreRule:
    """The rule with the weights that those trials give.

    Two more terms take up what sets single slices apart, and models of few patients. They are then dropped.
    """
    used = [trial for trial in examples if weight(trial)]
    features = [
        [*rule.features(t.outline.after_fit), len(t.outline.detection.placement.centre) == 2, 10 / t.patients]
        for t in used
    ]
    fitted = LogisticRegression(C=3, solver="newton-cholesky", tol=1e-8)
    fitted.fit(features, [trial.has_organ for trial in used], [weight(trial) for trial in used])
    return replace(
        rule, weights=tuple(fitted.coef_[0, :-2].round(2).tolist()), bias=round(fitted.intercept_[0], 2)
    )


def calibration(clean: Iterable[Trial]) -> ErrorCalibration:
    """Of the prostate, from clean scans."""
    found = [(trial.case, trial.outline) for trial in clean if trial.kind == "clean" and trial.outline]
    return ErrorCalibration.learn(
        "prostate", [HeldOut(c, o.implied_dice, o.dice, o.size_ratio, 1) for c, o in found]
    )


def ready_calibration(runs: Runs) -> ErrorCalibration:
    """For the ready model, from the folds of the default training, which is quicker and less accurate.

    Its implied loss is put on their scale by how the two compare on scans that neither saw, which needs no
    truth. Its errors are taken to be smaller than theirs as its own measured loss of Dice is.
    """
    folds, ready = (
        {t.case: loss_of(t.outline.implied_dice) for t in of_family(runs, name) if t.kind == "clean"}
        for name in ("sharper", "ready")
    )
    ratio = float(np.median([loss / folds[case] for case, loss in ready.items()]))
    clean = [trial for trial in of_family(runs, "prostate") if trial.kind == "clean"]
    own, measured = calibration(clean), model_of(runs, "ready", "").card.accuracy.dice
    gain = loss_of(measured) / loss_of(np.mean([trial.outline.dice for trial in clean])) / ratio
    return replace(
        own,
        loss_gain=float(gain * own.loss_gain),
        size_error=float(gain * own.size_error),
        typical_loss=ratio * own.typical_loss,
        max_loss=ratio * own.max_loss,
    )


def verdict(trial: Trial, rule: ScoreRule, unsure: Callable[[float], bool]) -> str:
    """As a fit gives it. `unsure` says whether an implied Dice is low."""
    own = trial.outline
    if not own or rule.rejects_early(own.detection) or not rule.accepts(own.detection, lambda: own.after_fit):
        return "refused"
    unusual = rule.doubts(own.detection, lambda: own.after_fit)
    return "doubtful" if own.flags or unusual or unsure(own.implied_dice) else "accepted"


def version_1_refuses(trial: Trial) -> bool:
    patients = trial.patients
    rule, own = ThresholdRule(0.3 * patients / (patients + 6), 0.5 - 10 / max(patients, 5)), trial.outline
    return (
        not own or rule.rejects_early(own.detection) or not rule.accepts(own.detection, lambda: own.after_fit)
    )


def count(judged: Judged, *verdicts: str) -> str:
    hits = sum(own in verdicts for _, own in judged)
    return f"{hits} of {len(judged)}" + (f" ({hits / len(judged):.1%})" if len(judged) > 40 else "")


def is_bad(trial: Trial) -> bool:
    return trial.has_organ and (trial.outline is None or trial.outline.bad)


def _bad_results(judged: Judged) -> list[Judged]:
    """Those of the kinds of damage that the rule was designed with, and those of the others."""
    return [[j for j in judged if is_bad(j[0]) and (j[0].kind in UNTAUGHT) == new] for new in (False, True)]


def others_than(runs: Runs, name: str) -> list[Trial]:
    """The trials of the other families that hold no patient of this one."""
    organ = FAMILIES[name].dataset.split("_")[0]
    return [t for other, own in FAMILIES.items() if organ not in own.dataset for t in of_family(runs, other)]


def rule(runs: Runs) -> Lines:
    """Each prostate trial, by weights that learned from neither its patient nor its kind of damage."""
    own, others, judged = of_family(runs, "prostate"), others_than(runs, "prostate"), []
    for fold in FAMILIES["prostate"].folds:
        rest, tested = [t for t in own if t.fold != fold], [t for t in own if t.fold == fold]
        for kind in dict.fromkeys(trial.kind for trial in tested):
            kept = learned(score_rule(40), (t for t in rest + others if t.kind != kind or kind == "clean"))
            unsure = calibration(rest).is_unusual
            judged += [(t, verdict(t, kept, unsure)) for t in tested if t.kind == kind]
    clean, wrong = [j for j in judged if j[0].kind == "clean"], [j for j in judged if not j[0].has_organ]
    bad, untaught = _bad_results(judged)
    yield from table(
        ("Scans", "Verdict", "Count"),
        [
            ("Bad results", "refused or doubtful", count(bad, "refused", "doubtful")),
            (
                "Bad results, of kinds kept out of its design",
                "the same",
                count(untaught, "refused", "doubtful"),
            ),
            ("Clean", "refused", count(clean, "refused")),
            ("Clean", "doubtful", count(clean, "doubtful")),
            ("No organ, or another sequence", "not refused", count(wrong, "doubtful", "accepted")),
            ("The same", "not even doubtful", count(wrong, "accepted")),
        ],
    )
    kinds = {kind: [j for j in judged if j[0].kind == kind] for kind in dict.fromkeys(t.kind for t in own)}
    yield from table(
        ("Kind", "Refused", "By version 1", "Doubtful", "Bad results that pass"),
        [
            (
                kind,
                count(some, "refused"),
                sum(version_1_refuses(trial) for trial, _ in some),
                count(some, "doubtful"),
                count([j for j in some if is_bad(j[0])], "accepted"),
            )
            for kind, some in kinds.items()
        ],
    )


def families(runs: Runs) -> Lines:
    """Other models, by the weights that ship; version 1's count in brackets."""
    rows = []
    for name in (*FAMILIES, "sharper", "ready"):
        own = of_family(runs, name)
        if own[0].patients <= FEW_PATIENTS:  # It refuses nothing. Its trials only teach the weights.
            continue
        shipped = score_rule(own[0].patients)
        known = ready_calibration(runs) if name == "ready" else calibration(of_family(runs, "prostate"))
        measured = name in ("prostate", "sharper", "ready")
        unsure = known.is_unusual if measured else lambda implied: implied < LOW_CONFIDENCE
        judged = [(trial, verdict(trial, shipped, unsure)) for trial in own]
        clean, wrong = [j for j in judged if j[0].kind == "clean"], [j for j in judged if not j[0].has_organ]
        before = [sum(version_1_refuses(t) for t, _ in some) for some in (clean, wrong)]
        bad, untaught = _bad_results(judged)
        strange = learned(shipped, others_than(runs, name if name in FAMILIES else "prostate"))
        rows.append(
            (
                name,
                f"{count(clean, 'refused')} [{before[0]}]",
                sum(verdict(trial, strange, unsure) == "refused" for trial, _ in clean),
                count(clean, "doubtful"),
                f"{count(wrong, 'doubtful', 'accepted')} [{len(wrong) - before[1]}]",
                count(wrong, "accepted"),
                count(bad, "refused", "doubtful"),
                count(untaught, "refused", "doubtful"),
                count([j for j in judged if j[0].kind == "a third cut off"], "refused"),
            )
        )
    headings = "Clean, refused", "By weights from other organs alone", "Clean, doubtful", "Wrong, not refused"
    more = "Nor doubtful", "Bad results caught", "Of kinds kept out of its design", "A third cut off, refused"
    return table(("Models", *headings, *more), rows)


def ranges(runs: Runs) -> Lines:
    """Each patient's range is calibrated on the other 49."""
    cases = {case.name: case for case in runs.cases("prostate")}
    clean = [trial for trial in of_family(runs, "prostate") if trial.kind == "clean"]
    labelled = [case.name for case in unseen(runs)[:2]]

    def row(title: str, some: Sequence[Trial], fixed: ErrorCalibration | None = None) -> tuple[object, ...]:
        known = [fixed or calibration(other for other in clean if other.case != trial.case) for trial in some]
        fits = [trial.outline for trial in some]
        factors = np.array([own.size_factor(fit.implied_dice) for own, fit in zip(known, fits, strict=True)])
        confidence = np.mean([own.confidence(fit.implied_dice) for own, fit in zip(known, fits, strict=True)])
        held = sum(1 / factor <= fit.size_ratio <= factor for factor, fit in zip(factors, fits, strict=True))
        scored = all(trial.case in (*cases, *labelled) for trial in some)
        truth = (
            (f"{held} of {len(some)}", f"{np.mean([fit.dice for fit in fits]):.3f}") if scored else ("", "")
        )
        return title, truth[0], f"{np.mean(factors - 1 / factors):.1%}", f"{confidence:.3f}", truth[1]

    def volume(trial: Trial) -> float:
        truth = cases[trial.case].load().labels
        return truth.masks.sum() * truth.grid.voxel_volume / 1000

    rows, by_size = [row("All", clean)], sorted(clean, key=volume)
    for site in sorted({case.columns["site"] for case in cases.values()}):
        rows.append(row(site, [trial for trial in clean if cases[trial.case].columns["site"] == site]))
    for third in np.array_split(np.array(by_size), 3):
        rows.append(row(f"{volume(third[0]):.0f} to {volume(third[-1]):.0f} mL", third))
    sharper, ready = (
        [t for t in of_family(runs, name) if t.kind == "clean"] for name in ("sharper", "ready")
    )
    rows.append(row("Sharper copies, other readers", [trial for trial in sharper if trial.case in cases]))
    shipped = ready_calibration(runs)
    rows.append(row("All, by the ready model's calibration, which learned from them", clean, shipped))
    for title, some, fixed in (("The folds' models", sharper, None), ("The ready model", ready, shipped)):
        rows.append(row(f"{title}, full resolution", [t for t in some if t.case not in cases], fixed))
        rows.append(row("The labelled two of those", [t for t in some if t.case in labelled], fixed))
    yield from table(("Scans", "Truth within the range", "Width", "Confidence", "Dice"), rows)
    rank = spearmanr(*zip(*((t.outline.implied_dice, t.outline.dice) for t in clean), strict=True))[0]
    yield f"Rank correlation of confidence with Dice: {rank:.2f}. {calibration(clean)}"


def retries(runs: Runs) -> Lines:
    """What other second tries change against those of a new model, on the scans that hold the organ."""
    rows, own = [], of_family(runs, "prostate")
    for title, tries in _RETRIES.items():
        others = [
            trial for fold in FAMILIES["prostate"].folds for trial in trials(runs, "prostate", fold, tries)
        ]
        pairs = [
            (a.outline, b.outline) for a, b in zip(own, others, strict=True) if a.has_organ and a.outline
        ]
        gains = np.array([(other.dice if other else 0) - usual.dice for usual, other in pairs])
        rows.append((title, len(gains), (gains > 0.02).sum(), (gains < -0.02).sum(), f"{gains.mean():+.4f}"))
    return table(("With", "Scans", "Better", "Worse", "Mean gain"), rows)


def weights(runs: Runs) -> Lines:
    """Those that today's trials of every family give."""
    own = learned(score_rule(40), (trial for name in FAMILIES for trial in of_family(runs, name)))
    yield f"WEIGHTS, BIAS = {own.weights}, {own.bias}"


ROWS = {row.__name__: row for row in (ranges, rule, families, retries, weights)}


def main() -> None:
    parser = parser_with_data(__doc__, ROWS)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
    parser.add_argument("--jobs", type=int, help="cores to use; default: all")
    given = parser.parse_args()
    runs = Runs(given.data, given.out / "doubt", Settings(), seed=0, jobs=given.jobs, draws=1, patients=None)
    for name in given.rows:
        print(f"## {name}\n", *ROWS[name](runs), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
