"""Names for nodes that Slicer saves in files of their own."""

import re
from itertools import count

import slicer

# What qSlicerCoreIOManager::forceFileNameValidCharacters drops.
_NOT_IN_FILE_NAMES = re.compile(r"[^A-Za-z0-9 \-_.()$!~#'%^{}]")


def unique_name(wanted: str, node: slicer.vtkMRMLNode | None = None) -> str:
    """`wanted`, numbered if need be so that it gives a file name of its own. `node` is the one to be renamed.

    Slicer's Save dialog names files after nodes, so of two nodes with one file name, one would be lost.
    """
    others = [other for other in slicer.util.getNodesByClass("vtkMRMLStorableNode") if other is not node]
    taken = {"", *(_file_name(other.GetName() or "") for other in others)}
    names = (f"{wanted}_{number}" if number else wanted for number in count())
    return next(name for name in names if _file_name(name) not in taken)


def _file_name(name: str) -> str:
    """In lower case, since Windows and macOS ignore the case."""
    return _NOT_IN_FILE_NAMES.sub("", name).strip().lower()
