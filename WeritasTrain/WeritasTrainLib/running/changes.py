"""Whether a training set's cases are still those that a model learned from."""

from functools import lru_cache
from pathlib import Path

from weritas.core import Card
from weritas.datasets import TrainingSet, find_layout, read_dataset
from weritas.errors import WeritasError
from weritas.training import fingerprint

from WeritasTrainLib.running.history import Training


def file_stamps(folder: Path) -> dict[str, str]:
    """For each case in use, a text that changes when its files or its phase do. No image is read."""
    phases = {e.name: e.phase for e in TrainingSet(folder).entries() if e.outlined and not e.left_out}
    stamps = {}
    for case in find_layout(folder).cases:
        if case.name in phases:
            states = [file.stat() for path in case.paths for file in (path, *sorted(path.glob("*")))]
            stamps[case.name] = str([phases[case.name], *((s.st_size, s.st_mtime_ns) for s in states)])
    return stamps


def cases_changed(training: Training, card: Card) -> bool:
    """By the cases' fingerprints. Only those whose files were touched since the training are read."""
    folder = training.training_set
    stamps = file_stamps(folder)
    if stamps == training.stamps:
        return False
    if not card.fingerprints:  # A model of Weritas 0.1.0.
        trained = training.model.stat().st_mtime
        paths = [path for case in find_layout(folder).cases if case.name in stamps for path in case.paths]
        return set(stamps) != set(training.cases) or any(path.stat().st_mtime > trained for path in paths)
    if len(stamps) != card.cases:
        return True
    learned = dict(zip(training.cases, card.fingerprints, strict=False))
    try:
        now = {
            learned.get(name) if stamp == training.stamps.get(name) else _fingerprint(folder, name, stamp)
            for name, stamp in stamps.items()
        }
    except WeritasError:  # It could be read then.
        return True
    return now != set(card.fingerprints)


@lru_cache(maxsize=4096)
def _fingerprint(folder: Path, name: str, _stamp: str) -> str:
    return fingerprint(next(case for case in read_dataset(folder) if case.name == name).load())
