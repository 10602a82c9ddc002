"""How much each kind of correction gains on prostates that the model never saw."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import weritas
from accuracy import table
from arguments import parser_with_data
from clicks import Session, clicking, corrected, drawing, in_turn, marking
from fold_models import gland_without

USERS = {
    "Five clicks": clicking(5),
    "Five clicks, each within a slice": clicking(5, within_slices=True),
    "The same, each 1 mm off": clicking(5, off=1, within_slices=True),
    "Five points, inside or outside": marking,
    "The ends, and the worst slice drawn": drawing(1),
    "The ends, three slices, five clicks": in_turn(drawing(3), clicking(5, within_slices=True)),
    "The ends, and eight slices": drawing(8),
}
GLAND_VALUES = {"prostate": [1], "prostate_zones": [1, 2], "prostate_native": [1, 2, 3, 4]}
TUNING_FOLDS = ("0", "1", "2")
GOOD_START = 0.91


def sessions(data: Path, models: Path, jobs: int | None) -> Iterator[tuple[list[str], str, Session]]:
    """The groups that a case counts in, a user's name, and that user's session. Refused cases are named."""
    sets = {
        name: weritas.read_dataset(data / name, labels={"prostate": values})
        for name, values in GLAND_VALUES.items()
    }

    model_without = cache(lambda fold: gland_without(fold, data, models, jobs))
    for name, cases in sets.items():
        for case in (case for case in cases if case.columns.get("labelled_by") != "model"):
            example, fold = case.load(), case.columns.get("fold")
            fit = weritas.Fit(example.scan, model_without(fold) if fold else "prostate")
            try:
                fit.result()
            except weritas.OrganNotFound:
                print(f"{name}/{case.name} was refused, so there is nothing to correct.")
                continue
            for title, user in USERS.items():
                session = corrected(fit, example.labels.masks[0], user)
                groups = [f"`{name}`", "tuned on" if fold in TUNING_FOLDS else "not tuned on"]
                yield (
                    groups + [f"starting above {GOOD_START}"] * bool(session.dice[0] > GOOD_START),
                    title,
                    session,
                )


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument(
        "--models",
        type=Path,
        default=Path(__file__).parent / "out" / "fold-models",
        help="holds glandN.weritas, which has not seen fold N; those that it lacks are trained",
    )
    parser.add_argument("--jobs", type=int, help="cores to train with; default: all")
    given = parser.parse_args()
    dice: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    seconds, disobeyed = [], 0
    for groups, title, session in sessions(given.data, given.models, given.jobs):
        for group in groups:
            dice[group][title].append([session.dice[0], session.dice[-1]])
        seconds += session.seconds
        disobeyed += not session.obeyed
    columns = []
    for by_user in dice.values():
        pairs = np.array(list(by_user.values()))
        gains = pairs[..., 1] - pairs[..., 0]
        cells = [f"{own.mean():+.4f} ({own.min():+.4f})" for own in gains]
        columns.append([str(pairs.shape[1]), f"{pairs[0, :, 0].mean():.4f}", *cells])
    print("Mean gain in Dice, and in brackets the least.\n")
    print(*table(["", *dice], zip(["Scans", "Dice at the start", *USERS], *columns, strict=True)), sep="\n")
    median, usual, most = 1000 * np.quantile(seconds, [0.5, 0.99, 1])
    print(
        f"\nAn action took {median:.0f} ms of processor time; 99% took under {usual:.0f}, and all {most:.0f}."
    )
    print(f"Sessions in which a correction was not obeyed: {disobeyed}.")


if __name__ == "__main__":
    main()
