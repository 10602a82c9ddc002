"""Turns objects into JSON records plus arrays, and back, as schema tables direct.

A table maps a record's tag to a dataclass and its keys: `{"shape": (Shape, "points faces=cells")}`. A bare
key is also the attribute's name. Tags and keys are the file format, and never change: when an attribute is
renamed, write `key=attribute`. Values are checked against the dataclass's annotations, and only classes in
a table are built, so no file runs code.

To store a new field, add its key. Earlier files lack it, so its default must keep their behaviour.
"""

import dataclasses
import math
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from weritas.arrays import Array

Table = Mapping[str, tuple[type, str]]
Tables = Callable[[], Iterable[Table]]


class Unknown(ValueError):
    """A tag, key or choice that this schema does not have, and a later one may."""


def to_record(value: Any, tables: Tables, store: Callable[[Array], str]) -> Any:
    """What `json` can write. `store` keeps an array, and gives its name."""
    if isinstance(value, np.ndarray):
        return store(value)
    if isinstance(value, tuple | list):
        return [to_record(item, tables, store) for item in value]
    if not dataclasses.is_dataclass(value):
        return value.item() if isinstance(value, np.generic) else value
    for tag, (kind, keys) in (entry for table in tables() for entry in table.items()):
        if value.__class__ == kind:
            fields = {key: getattr(value, name) for key, (name, _) in _fields(kind, keys).items()}
            return {"type": tag} | {key: to_record(own, tables, store) for key, own in fields.items()}
    raise TypeError(f"no schema table has {type(value).__name__}")


def from_record(expected: Any, value: Any, tables: Tables, fetch: Callable[[str], Array]) -> Any:
    """The value of the type `expected` that `to_record` described, or else a ValueError."""
    if isinstance(value, dict):
        value = _built(value, tables, fetch)
    for kind, arguments in _alternatives(expected):
        if kind is np.ndarray and isinstance(value, str):
            return fetch(value)
        if kind is tuple and isinstance(value, list):
            kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
            return tuple(from_record(*pair, tables, fetch) for pair in zip(kinds, value, strict=True))
        if kind is Literal and isinstance(value, str) and value not in arguments:
            raise Unknown(value)
        if _is_instance(value, kind, arguments):
            return value
    raise ValueError(f"a value is not of the type {expected}")


def _built(record: Mapping[str, Any], tables: Tables, fetch: Callable[[str], Array]) -> Any:
    tag = record["type"]
    if not (entry := next((table[tag] for table in tables() if tag in table), None)):
        raise Unknown(tag)
    fields = _fields(*entry)
    if unknown := record.keys() - fields.keys() - {"type"}:
        raise Unknown(*unknown)
    stored = ((name, kind, record[key]) for key, (name, kind) in fields.items() if key in record)
    return entry[0](**{name: from_record(kind, value, tables, fetch) for name, kind, value in stored})


def _is_instance(value: Any, kind: Any, arguments: tuple[Any, ...]) -> bool:
    if kind is Literal:
        return value in arguments
    if kind is float:
        return type(value) in (int, float) and math.isfinite(value)
    if getattr(kind, "_is_protocol", False):
        return all(hasattr(value, name) for name in vars(kind) if not name.startswith("_"))
    return type(value) is kind


@cache
def _fields(kind: type, keys: str) -> dict[str, tuple[str, Any]]:
    """Each key's attribute and its annotation."""
    names = {word.partition("=")[0]: word.rpartition("=")[2] for word in keys.split()}
    if unmatched := set(names.values()) ^ {field.name for field in dataclasses.fields(kind) if field.init}:
        raise AttributeError(f"{kind.__name__} and its schema table disagree on {sorted(unmatched)}")
    hints = get_type_hints(kind)
    return {key: (name, hints[name]) for key, name in names.items()}


@cache
def _alternatives(annotation: Any) -> tuple[tuple[Any, tuple[Any, ...]], ...]:
    """The origin and the arguments of each type in a union, or of a lone type."""

    def each(kind: Any) -> Iterator[tuple[Any, tuple[Any, ...]]]:
        origin = get_origin(kind) or kind
        if origin in (Union, types.UnionType):
            yield from (alternative for own in get_args(kind) for alternative in each(own))
        elif hasattr(origin, "__value__"):  # From numpy 2.5, NDArray is a `type` statement.
            yield from each(origin.__value__)
        else:
            yield origin, get_args(kind)

    return tuple(each(annotation))
