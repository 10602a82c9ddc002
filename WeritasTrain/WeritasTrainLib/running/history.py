"""What each training of a set gave. It is kept in the set's folder, under `trainings/1`, `trainings/2`..."""

import filecmp
import json
import shutil
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from weritas.formats import atomic_path

_FOLDER = "trainings"
_SUMMARY = "summary.json"
_INTERIM_KEPT = 3


class Score(NamedTuple):
    """A case's Dice with a model that had not seen it. `failure` says why it got no outline, if so."""

    case: str
    dice: float
    failure: str


class Feature(NamedTuple):
    """A texture feature, the fraction of landmarks that use it, and the file name of its map."""

    name: str
    fraction: float
    picture: str


@dataclass(frozen=True)
class Training:
    """One model. Every training makes a new file, so no earlier model is ever replaced.

    Attributes:
        folder: of its summary, feature maps and report.
        model: the file, among the user's own models; or in `folder`, if it is `interim`.
        cases: that it learned from, in the order of its card's fingerprints.
        scores: from the worst case to the best; empty until the accuracy has been measured.
        stamps: the cases' `file_stamps` at the time. Weritas 0.1.0 kept none.
    """

    folder: Path
    model: Path
    cases: tuple[str, ...] = ()
    features: tuple[Feature, ...] = ()
    scores: tuple[Score, ...] = ()
    stamps: dict[str, str] = field(default_factory=dict)

    @classmethod
    def next(cls, training_set: Path, models: Path, *, interim: bool = False) -> "Training":
        """With a number that no earlier training of the set, and no model of that name, has."""
        for number in count(max(_numbers(training_set), default=0) + 1):
            model = models / f"{training_set.name} v{number}.weritas"
            if not model.exists():
                break
        folder = training_set / _FOLDER / str(number)
        return cls(folder, folder / model.name if interim else model)

    @classmethod
    def latest(cls, training_set: Path, models: Path) -> "Training | None":
        return next(cls.all(training_set, models), None)

    @classmethod
    def all(cls, training_set: Path, models: Path) -> Iterator["Training"]:
        """Those whose model is still there, the newest first. `models` is the user's folder of them."""
        for number in sorted(_numbers(training_set), reverse=True):
            folder = training_set / _FOLDER / str(number)
            try:
                saved = json.loads((folder / _SUMMARY).read_text(encoding="utf-8"))
                features = tuple(Feature(str(n), float(s), Path(f).name) for n, s, f in saved["features"])
                scores = tuple(Score(str(c), float(dice), str(why)) for c, dice, why in saved["scores"])
                model = (folder if saved.get("interim") else models) / Path(saved["model"]).name
                cases = tuple(saved["cases"])
                found = cls(folder, model, cases, features, scores, dict(saved.get("stamps", {})))
            except (OSError, LookupError, TypeError, ValueError):
                continue  # It is only a record: the cases and the model do not depend on it.
            if found.model.is_file():
                yield found

    @property
    def interim(self) -> bool:
        """Whether it is one of the many that are made while the user outlines, which later ones replace."""
        return self.model.parent == self.folder

    def kept_in(self, models: Path) -> Path:
        """Its model among the user's own, where it stays. An interim one is copied there."""
        if not self.interim:
            return self.model
        stems = (self.model.stem + f" ({number})" * (number > 1) for number in count(1))
        places = (models / self.model.with_stem(stem).name for stem in stems)
        place = next(own for own in places if not own.exists() or filecmp.cmp(own, self.model, False))
        copy_whole(self.model, place)
        return place

    @property
    def training_set(self) -> Path:
        return self.folder.parents[1]

    @property
    def report(self) -> Path | None:
        """The page, if one was written."""
        page = self.folder / "report.html"
        return page if page.is_file() else None

    def save(self) -> None:
        values = {**asdict(self), "model": self.model.name, "interim": self.interim}
        del values["folder"]
        with atomic_path(self.folder / _SUMMARY) as temporary:
            temporary.write_text(json.dumps(values, indent=1) + "\n", encoding="utf-8")


def remove_old_interims(training_set: Path, models: Path, in_use: Collection[str]) -> None:
    """Remove all but the last few, and those whose model files are `in_use`."""
    interims = [training for training in Training.all(training_set, models) if training.interim]
    for training in interims[_INTERIM_KEPT:]:
        if str(training.model) not in in_use:
            shutil.rmtree(training.folder, ignore_errors=True)


def copy_whole(source: Path, target: Path) -> None:
    with atomic_path(target) as temporary:
        shutil.copyfile(source, temporary)


def _numbers(training_set: Path) -> list[int]:
    return [int(path.name) for path in (training_set / _FOLDER).glob("*") if path.name.isdecimal()]
