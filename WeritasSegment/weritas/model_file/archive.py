"""The `.weritas` file: a zip of plain arrays and a JSON description."""

import hashlib
import io
import json
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from weritas.arrays import Array
from weritas.core.card import Card
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.names import PathLike
from weritas.methods.registry import METHODS, READY_ONLY, schema_tables
from weritas.model_file.core_records import CARD_RECORDS
from weritas.model_file.schema import Table, Unknown, from_record, to_record
from weritas.model_file.version1 import upgraded
from weritas.wording import listed

if TYPE_CHECKING:
    from weritas.fitting.model import Model

FORMAT_VERSION = 2
READY_MODELS = ("prostate", "prostate-zones", "prostate-weritas", "breast")
MOST_BYTES = 500_000_000
MOST_DESCRIPTION_BYTES = 20_000_000
_DESCRIPTION = "model.json"
_CHECKSUM = "sha256.txt"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    TypeError,
    ValueError,
)


def model_path(model: PathLike) -> Path:
    """The file of a ready model, by its name, or else the path itself."""
    if isinstance(model, str) and model.lower() in READY_MODELS:
        return Path(__file__).parents[1] / "models" / f"{model.lower()}.weritas"
    return Path(model)


def save_model(model: "Model | PathLike", path: PathLike) -> None:
    """Write a model. The same model always gives the same bytes."""
    members: dict[str, bytes] = {}
    unpacked = set()

    def store(array: Array) -> str:
        name, buffer = f"{len(members)}.npy", io.BytesIO()
        np.save(buffer, np.asarray(array, order="C"), allow_pickle=False)
        members[name] = buffer.getvalue()
        if array.dtype == np.float16:  # weights hardly shrink, and are slow to unpack
            unpacked.add(name)
        return name

    record = to_record(as_model(model), _tables, store)
    description = {"format": "weritas", "version": FORMAT_VERSION, "model": record}
    members[_DESCRIPTION] = json.dumps(description, allow_nan=False).encode()
    if sum(map(len, members.values())) > MOST_BYTES:
        raise WeritasError(
            f"The model is larger than {MOST_BYTES // 10**6} MB. Use fewer landmarks or levels."
        )
    members[_CHECKSUM] = _checksum(members).encode()
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, content in members.items():
            packing = zipfile.ZIP_STORED if name in unpacked else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, packing)


def load_model(model: PathLike = "prostate") -> "Model":
    """Read a model file, or a ready model by its name."""
    from weritas.fitting.model import Model, ModelOrigin

    with _opened(model) as (version, description, archive):
        members, checksum = _verified(archive)
        record = _current(version, description, archive)
        # Each array is used once, so that memory stays within the stated sizes.
        loaded: Model = from_record(Model, record, _tables, lambda name: _array(members.pop(name)))
        return loaded.read_from(ModelOrigin(str(model), checksum[:12]))


def as_model(model: "Model | PathLike") -> "Model":
    """A model as it is, or loaded by its name or path."""
    from weritas.fitting.model import Model

    if not isinstance(model, Model | str | os.PathLike):
        raise WeritasError(f"A model is a name, a path or a Model, not {type(model).__name__}.")
    return model if isinstance(model, Model) else load_model(model)


def read_card(model: PathLike) -> Card:
    """A model's description alone, which is quick."""
    with _opened(model) as (version, description, archive):
        record = _current(version, description, archive)["card"]
        card: Card = from_record(Card, record, _tables, lambda name: _array(archive.read(name)))
        return card


def model_hash(model: PathLike) -> str:
    """Twelve hexadecimal digits that tell one model from another."""
    with _opened(model) as (_, _, archive):
        return archive.read(_CHECKSUM)[:12].decode()


def _tables() -> Iterator[Table]:
    """The schema. Each table is imported only if those before it lack a record."""
    yield CARD_RECORDS
    from weritas.model_file.records import RECORDS

    yield RECORDS
    yield from schema_tables()


def _current(version: int, description: Any, archive: zipfile.ZipFile) -> Any:
    """The model's record in the present version."""
    if description["card"]["method"] not in METHODS | READY_ONLY:
        raise Unknown(description["card"]["method"])
    return upgraded(description, lambda name: _array(archive.read(name))) if version == 1 else description


def _verified(archive: zipfile.ZipFile) -> tuple[dict[str, bytes], str]:
    """The members by name, and their checksum. Zip's own check misses an edit."""
    members = {name: archive.read(name) for name in archive.namelist()}
    if (checksum := members.pop(_CHECKSUM).decode()) != _checksum(members):
        raise ValueError("the content has been changed")
    return members, checksum


def _checksum(members: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(members[n]).digest() for n in sorted(members))).hexdigest()


@contextmanager
def _opened(model: PathLike) -> Iterator[tuple[int, Any, zipfile.ZipFile]]:
    """The format's version, the model's description, and the archive. Any damage becomes a plain error."""
    path = model_path(model)
    if not path.is_file():
        raise WeritasError(f"There is no model file {path}. The ready models are {listed(READY_MODELS)}.")
    newer = WeritasError(f"{path} was made by a newer Weritas. Update Weritas to open it.")
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
            if unpacked > MOST_BYTES or archive.getinfo(_DESCRIPTION).file_size > MOST_DESCRIPTION_BYTES:
                raise WeritasError(f"{path} unpacks to {unpacked / 1e6:.0f} MB, more than a model may.")
            description = json.loads(archive.read(_DESCRIPTION))
            if description["version"] > FORMAT_VERSION:
                raise newer
            try:
                yield description["version"], description["model"], archive
            except (Unknown, WeritasError) as error:  # the latter: a setting beyond the present limits
                _verified(archive)
                raise newer from error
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
