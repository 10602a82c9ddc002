"""The host's `qt` against behaviour measured in real PythonQt."""

import json
import os
from pathlib import Path

import host
import pytest
import qt
from host import faults

TABLE = Path(
    os.environ.get("WERITAS_PYTHONQT_TABLE", host.REPOSITORY.parent / "shared/slicer/pythonqt_behaviour.json")
)
ABSENT = pytest.mark.skip(reason="the measured table is absent; set WERITAS_PYTHONQT_TABLE to its file")
CASES = (
    [pytest.param(case, id=case["name"]) for case in json.loads(TABLE.read_text())["cases"]]
    if TABLE.is_file()
    else [pytest.param(None, marks=ABSENT)]
)
# PythonQt prints a message in these cases, and in no other may the host fail a test.
PRINTING = {
    "signal.partial_without_room",
    "signal.slot_exception_reaches_caller",
    "signal.string_connect_more_parameters",
    "signal.string_connect_no_brackets",
    "signal.string_connect_unknown",
}


@pytest.fixture
def desktop():
    """These cases close their own dialogs, and need no modules."""
    watch = host.start()._dialog_watch
    watch.stop()
    yield
    watch.start()


@pytest.mark.parametrize("case", CASES)
def test_qt_behaves_as_pythonqt(case, desktop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"qt": qt}
    try:
        exec(case["snippet"], namespace)
        outcome = {"repr": repr(namespace["result"])}
    except Exception as error:
        outcome = {"raises": type(error).__name__}
        print(error)
    namespace.clear()
    assert outcome == case["pythonqt"]
    assert bool(faults.take()) == (case["name"] in PRINTING)
