"""The fits behind `doubt.py`. Models and fits are kept in the output folder, so each is made once."""

import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np
from accuracy_runs import Runs
from damage import SPOILT, UNTAUGHT, WRONG, Specimen
from weritas.core.cases import Case
from weritas.core.settings import Settings
from weritas.datasets.dataset import read_dataset
from weritas.errors import WeritasError
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model
from weritas.formats.images import read_image
from weritas.geometry.overlap import dice
from weritas.locating.presence import Detection
from weritas.locating.presence_training import BIAS, WEIGHTS
from weritas.locating.score_rule import ScoreRule
from weritas.methods.cascade.outliner import Retries
from weritas.model_file.archive import load_model, save_model
from weritas.phantoms import phantom, phantom_cases
from weritas.training.train import MAX_EDGE_SECTION, train

_FEWER_KINDS = ("noise", "a third cut off", "organ cut off", "inverted")
_HOPELESS = -3.0  # a score before the fit. A wrong scan below it is not worth outlining.
_OTHER_ANATOMY = ("ventricles/images/*", "breast_volumes/*/*", "breast_volumes/*.gz", "prostate/images/*")


@dataclass(frozen=True)
class Family:
    """Models that are trained alike.

    Attributes:
        training, tested, damaged: the most cases of each fold that it learns from, is tried on, and is
            also tried on with damage.
    """

    dataset: str
    folds: str = "0"
    training: int | None = None
    tested: int | None = 10
    damaged: int | None = 4
    effort: float = 0.3
    method: str = "cascade"


FAMILIES = {
    "prostate": Family("prostate", "01234", damaged=None, effort=1),
    "prostate-from-5": Family("prostate", "1", 5),
    "prostate-slices": Family("prostate_2d", "01234", tested=None),
    "prostate-slices-weritas": Family("prostate_2d", "1", 8, method="weritas"),
    "hippocampus-from-8": Family("hippocampus", training=8),
    "ventricle-slices-from-5": Family("ventricles_2d", training=5),
    "breast-slices": Family("breast", "01234"),
    "phantoms": Family("phantoms", effort=0.1),
}


@dataclass(frozen=True, eq=False)
class Outline:
    """A fit that no rule was allowed to refuse.

    Attributes:
        size_ratio: to the truth; infinite if there is none.
        flags: the kinds of those that do not come from the score or the confidence.
    """

    detection: Detection
    after_fit: Detection
    implied_dice: float
    dice: float
    size_ratio: float
    flags: frozenset[str]

    @property
    def bad(self) -> bool:
        return self.dice < 0.8 or abs(self.size_ratio - 1) > 0.22


@dataclass(frozen=True, eq=False)
class Trial:
    """One scan, damaged or not, and one model.

    Attributes:
        patients: from how many the model learned.
        outline: None if the scan could not be outlined at all.
    """

    case: str
    fold: str
    kind: str
    has_organ: bool
    patients: int
    outline: Outline | None


@dataclass(frozen=True)
class _Recorder(ScoreRule):
    """A rule that accepts every outline, and keeps the detection as it was before the fit and after."""

    seen: list[Detection] = field(default_factory=list)

    def accepts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        self.seen.extend([detection, after_fit()])
        return True

    def doubts(self, detection: Detection, after_fit: Callable[[], Detection]) -> bool:
        return False


def kept(path: Path, make: Callable[[], list]) -> list:
    """What `make` gives, from the file if it was made before."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def split(runs: Runs, family: Family, fold: str) -> tuple[list[Case], list[Case]]:
    if family.dataset == "phantoms":
        cases = list(phantom_cases(12))
        return cases[:6], cases[6:]
    cases = runs.cases(family.dataset)
    one_each = list({case.patient: case for case in cases}.values())
    training = [case for case in (one_each if family.training else cases) if case.columns["fold"] != fold]
    return training[: family.training], [c for c in cases if c.columns["fold"] == fold][: family.tested]


def model_of(runs: Runs, name: str, fold: str) -> Model:
    if name == "ready":
        return load_model("prostate")
    name = "prostate" if name == "sharper" else name
    path, family = runs.out / f"{name}-{fold}.weritas", FAMILIES[name]
    if not path.exists():
        cases, settings = split(runs, family, fold)[0], Settings(effort=family.effort)
        save_model(train(cases, method=family.method, settings=settings, jobs=runs.jobs), path)
    return load_model(path)


def zoned(runs: Runs, prefix: str) -> list[Case]:
    cases = read_dataset(runs.data / "prostate_zones", labels={"prostate": [1, 2]})
    return [case for case in cases if case.name.startswith(prefix)]


def unseen(runs: Runs) -> list[Case]:
    """Scans at full resolution that no model learned from. Only the first two have a truth."""
    return [*runs.cases("prostate_native"), *zoned(runs, "ProstateX")]


def specimens(runs: Runs, name: str, fold: str) -> Iterator[tuple[str, str, Specimen]]:
    """Each case's name, the kind of damage, and the scan. The same on every call."""
    if name == "sharper":
        cases = [case for case in zoned(runs, "Case") if case.columns["fold"] == fold]
        yield from (
            (case.name, "clean", Specimen.of(case.load())) for case in cases + unseen(runs)[int(fold) :: 5]
        )
        return
    cases = unseen(runs) if name == "ready" else split(runs, FAMILIES[name], fold)[1]
    most = FAMILIES[name].damaged if name in FAMILIES else None
    damaged_cases = cases[:: len(cases) // most if most else 1]
    for case in cases:
        clean = Specimen.of(case.load())
        yield case.name, "clean", clean
        for kind, (damage, draws) in (SPOILT | UNTAUGHT | WRONG).items() if case in damaged_cases else ():
            if name != "prostate" and kind not in _FEWER_KINDS:
                continue
            for draw in range(draws if name == "prostate" else 1 + 2 * (kind == "organ cut off")):
                random = np.random.default_rng([zlib.crc32(f"{case.name} {kind}".encode()), draw])
                if (damaged := damage(clean, random)).voxels.any():
                    yield case.name, kind, damaged
    yield from _others(runs, "prostate" if name == "ready" else FAMILIES[name].dataset, fold, clean)


def _others(runs: Runs, dataset: str, fold: str, like: Specimen) -> Iterator[tuple[str, str, Specimen]]:
    """Scans of other anatomy, a fifth of them for any fold; and other sequences of the prostate."""
    files = [(f, "other anatomy") for glob in _OTHER_ANATOMY for f in sorted(runs.data.glob(glob))]
    organ = dataset.split("_")[0].replace("hippocampus", "ventricles")
    files = [own for own in files if organ not in str(own[0].relative_to(runs.data))]
    files = files[int(fold) :: 5][:15] if fold else files
    if organ == "prostate":
        files += [(file, "other sequence") for file in sorted(runs.data.glob("not_prostate_t2/*.gz"))]
    if dataset == "phantoms":
        for seed in range(200, 212):
            yield str(seed), "organ left out", Specimen.of(phantom(seed, organ=False))
    for file, kind in files:
        scan = read_image(file)
        voxels = scan.voxels
        if like.grid.dimensions == 2:
            voxels = voxels[len(voxels) // 2][None]
        # With the axes of the model's own scans, so that the header's plane does not give it away.
        grid = replace(like.grid, shape=voxels.shape)
        yield (
            file.name,
            kind,
            Specimen(voxels, np.zeros(voxels.shape, bool), grid, 0).spaced(scan.grid.spacing),
        )


def trials(runs: Runs, name: str, fold: str, retries: Retries | None = None) -> Sequence[Trial]:
    """With the model's own second tries, or with those given."""

    def make() -> list[Trial]:
        model = model_of(runs, name, fold)
        if retries:
            model = replace(model, outliner=replace(model.outliner, retries=retries))
        return [
            Trial(case, fold, kind, bool(specimen.true_size), model.card.patients, _outline(specimen, model))
            for case, kind, specimen in specimens(runs, name, fold)
        ]

    parts = name, fold, *(astuple(retries) if retries else ())
    return kept(runs.out / f"{'-'.join(map(str, parts))}.fits", make)


def _outline(specimen: Specimen, model: Model) -> Outline | None:
    recorder = _Recorder(WEIGHTS, BIAS, -np.inf if specimen.true_size else _HOPELESS, 0)
    model = replace(model, presence=replace(model.presence, rule=recorder), max_edge_section=MAX_EDGE_SECTION)
    try:
        result = Fit(specimen.scan, model).result()
    except WeritasError:
        return None
    mask = result.labels.masks.any(axis=0)
    return Outline(
        *recorder.seen,
        min(result.implied_dice),
        dice(mask, specimen.organ),
        mask.sum() * specimen.grid.voxel_volume / specimen.true_size if specimen.true_size else np.inf,
        frozenset(flag.kind for flag in result.flags) - {"low_confidence"},
    )
