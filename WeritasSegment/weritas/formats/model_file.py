"""The `.weritas` file: a zip of plain arrays and a JSON description."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from weritas.arrays import Array
from weritas.card import Card
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.names import PathLike
from weritas.formats.plain import from_plain, to_plain

if TYPE_CHECKING:
    from weritas.fitting.model import Model

FORMAT_VERSION = 1
READY_MODELS = ("prostate", "prostate-weritas")
MOST_BYTES = 2_000_000_000
MOST_DESCRIPTION_BYTES = 20_000_000
_DESCRIPTION = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def model_path(model: PathLike) -> Path:
    """The file of a ready model, by its name, or else the path itself."""
    if isinstance(model, str) and model.lower() in READY_MODELS:
        return Path(__file__).parents[1] / "models" / f"{model.lower()}.weritas"
    return Path(model)


def save_model(model: "Model", path: PathLike) -> None:
    """Write a model. The same model always gives the same bytes."""
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:

        def write(name: str, content: bytes) -> None:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

        def keep(array: Array) -> str:
            name, buffer = f"{len(archive.filelist)}.npy", io.BytesIO()
            np.save(buffer, np.asarray(array, order="C"), allow_pickle=False)
            write(name, buffer.getvalue())
            return name

        description = {"format": "weritas", "version": FORMAT_VERSION, "model": to_plain(model, keep)}
        write(_DESCRIPTION, json.dumps(description, allow_nan=False).encode())


def load_model(model: PathLike = "prostate") -> "Model":
    """Read a model file, or a ready model by its name."""
    from weritas.fitting.model import Model

    with _opened(model) as (description, fetch):
        return from_plain(Model, description, fetch)


def read_card(model: PathLike) -> Card:
    """A model's description alone, which is quick."""
    with _opened(model) as (description, fetch):
        return from_plain(Card, description["card"], fetch)


def model_hash(model: PathLike) -> str:
    """Twelve hexadecimal digits that tell one model file from another."""
    with _opened(model):
        return hashlib.sha256(model_path(model).read_bytes()).hexdigest()[:12]


@contextmanager
def _opened(model: PathLike) -> Iterator[tuple[Any, Callable[[str], Array]]]:
    """The model's description and a reader of its arrays. Any damage becomes a plain error."""
    path = model_path(model)
    if not path.is_file():
        raise WeritasError(
            f"There is no model file {path}. The ready models are {' and '.join(READY_MODELS)}."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > MOST_BYTES or archive.getinfo(_DESCRIPTION).file_size > MOST_DESCRIPTION_BYTES:
                raise WeritasError(f"{path} unpacks to {unpacked / 1e6:.0f} MB, more than a model may.")
            description = json.loads(archive.read(_DESCRIPTION))
            if description["version"] > FORMAT_VERSION:
                raise WeritasError(f"{path} was made by a newer Weritas. Update Weritas to open it.")
            unread = set(archive.namelist())

            def fetch(name: str) -> Array:
                unread.remove(name)  # an array is read once, so memory stays within the stated sizes
                return _array(archive.read(name))

            yield description["model"], fetch
    except OSError as error:
        raise WeritasError(f"{path} could not be read: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise WeritasError(f"{path} is damaged, or is not a Weritas model.") from error


def _array(content: bytes) -> Array:
    """As `numpy.load`, which would first allocate whatever size the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
    if dtype.kind not in "biuf" or np.isnan(array).any():
        raise ValueError("an array does not hold plain numbers")
    return array
