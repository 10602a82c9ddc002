"""Models of one fold, kept in a folder so that several benchmarks can share them."""

from collections.abc import Callable
from pathlib import Path

import weritas


def kept(folder: Path | None, name: str, trained: Callable[[], weritas.Model]) -> weritas.Model:
    """The model of that name in `folder`, which is trained if it is not there. No folder keeps none."""
    if folder is None:
        return trained()
    if not (path := folder / f"{name}.weritas").exists():
        weritas.save_model(trained(), path)
    return weritas.load_model(path)


def gland_without(fold: str, data: Path, folder: Path | None, jobs: int | None) -> weritas.Model:
    """The default training on the prostates of the other folds."""
    cases = weritas.read_dataset(data / "prostate", labels={"prostate": [1]})
    others, settings = (
        [case for case in cases if case.columns["fold"] != fold],
        weritas.Settings(scan_kind="T2"),
    )
    return kept(folder, f"gland{fold}", lambda: weritas.train(others, settings=settings, jobs=jobs))
