"""Dataclasses as JSON plus arrays, and back. Only annotated types are built, so no file runs code."""

import dataclasses
import math
import types
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from weritas.arrays import Array


def to_plain(value: Any, keep: Callable[[Array], str]) -> Any:
    """What `json` can write. `keep` stores each array and gives its name."""
    if dataclasses.is_dataclass(value):
        fields = {f.name: to_plain(getattr(value, f.name), keep) for f in dataclasses.fields(value) if f.init}
        return {"type": type(value).__name__, **fields}
    if isinstance(value, np.ndarray):
        return keep(value)
    if isinstance(value, tuple | list):
        return [to_plain(item, keep) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_plain(kind: Any, value: Any, fetch: Callable[[str], Array]) -> Any:
    """The value of type `kind` that `to_plain` described. Raises ValueError if it is anything else."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        for option in arguments:
            if _suits(option, value):
                return from_plain(option, value, fetch)
    if not _suits(kind, value):
        raise ValueError(f"a value is not of the type {getattr(kind, '__name__', kind)}")
    if dataclasses.is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{name: from_plain(hints[name], value[name], fetch) for name in value if name != "type"})  # type: ignore[operator]
    if _is_array(kind):
        return fetch(value)
    if origin is tuple:
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(from_plain(own, item, fetch) for own, item in zip(kinds, value, strict=True))
    return value


def _suits(kind: Any, value: Any) -> bool:
    origin = get_origin(kind)
    if dataclasses.is_dataclass(kind):
        return isinstance(value, dict) and value.get("type") == kind.__name__  # type: ignore[union-attr]
    if _is_array(kind):
        return isinstance(value, str)
    if origin is Literal:
        return value in get_args(kind)
    if origin is tuple:
        return isinstance(value, list)
    if kind is float:
        return type(value) in (int, float) and math.isfinite(value)
    return type(value) is kind


def _is_array(kind: Any) -> bool:
    origin = get_origin(kind) or kind
    # From numpy 2.5, NDArray is a `type` statement, whose value is the array type.
    return origin is np.ndarray or get_origin(getattr(origin, "__value__", None)) is np.ndarray


_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)
