"""Load a model by the name that a panel or a scene has for it."""

from collections.abc import Generator
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath

from weritas.fitting import Model
from weritas.model_file import READY_MODELS, load_model

from WeritasLib.model_folder import model_folder
from WeritasLib.stepper import in_thread


def located(name: str | Path) -> str:
    """A ready model's name, or a file. A file of another computer is looked for among the user's models."""
    if name in READY_MODELS:
        return str(name)
    here = model_folder() / PureWindowsPath(name).name  # This kind of path splits at either slash.
    return str(here if here.is_file() and not Path(name).is_file() else Path(name).absolute())


def model_named(name: str | Path) -> Model:
    """The model, read again only if its file has changed."""
    return _current(located(name))


def loading_model(name: str | Path) -> Generator[None, None, Model]:
    """`model_named` as work, after which that takes no time."""
    return in_thread(partial(_current, located(name)))


def _current(name: str) -> Model:
    return _loaded(name, Path(name).stat().st_mtime_ns if Path(name).is_file() else 0)


@lru_cache(maxsize=2)
def _loaded(name: str, changed: int) -> Model:
    return load_model(name)
