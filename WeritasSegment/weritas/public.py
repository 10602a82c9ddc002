"""A package's public names, which its `__init__.pyi` lists and which are imported on first use.

So `weritas --help` and Slicer's start do not wait for numpy and ITK, and mypy still sees every type.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


@cache
def homes(init_file: str) -> dict[str, str]:
    """The module of each name that the stub beside an `__init__.py` imports."""
    import ast

    stub = ast.parse(Path(init_file).with_suffix(".pyi").read_bytes())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def lazy_names(package: str, init_file: str) -> Callable[[str], Any]:
    """The `__getattr__` for a package's `__init__.py`."""

    def lookup(name: str) -> Any:
        if name == "__all__":
            return list(homes(init_file))
        if name not in homes(init_file):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes(init_file)[name]), name)

    return lookup
