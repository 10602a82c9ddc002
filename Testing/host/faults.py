"""Errors that Slicer only prints, collected so that they fail a test."""

import sys
import traceback

_recorded = []


def record(fault):
    """Note an exception, or a sentence saying what went wrong."""
    text = fault if isinstance(fault, str) else "".join(traceback.format_exception(fault))
    print(text, file=sys.stderr)
    _recorded.append(text)


def watch_observers():
    """VTK hands an exception in an observer to this hook, and carries on."""
    sys.excepthook = lambda kind, error, trace: record(error)


def take():
    """The faults since the last call."""
    taken = _recorded[:]
    _recorded.clear()
    return taken


def check():
    if taken := take():
        raise AssertionError("Slicer would have printed this and carried on:\n" + "\n".join(taken))
