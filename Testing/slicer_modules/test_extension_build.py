"""The extension as CMake lays it out, against a stub of Slicer's build tree."""

import json
import os
import re
import subprocess
import sys

import pytest
from host import MODULE_FOLDERS, REPOSITORY


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    stub = REPOSITORY / "Testing" / "stub_slicer"
    subprocess.run(["cmake", "-S", REPOSITORY, "-B", folder, f"-DSlicer_DIR={stub}"], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder


@pytest.fixture
def built_modules(build):
    return build / "lib" / "Slicer-5.12" / "qt-scripted-modules"


def files_in(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(file) for file in files if not re.search(r"__pycache__|\.egg-info", str(file))}


def test_every_file_of_the_modules_is_shipped(built_modules):
    source = set().union(*map(files_in, MODULE_FOLDERS))
    assert source - files_in(built_modules) == {"CMakeLists.txt", "weritas/py.typed"}


def test_the_description_reaches_the_catalogue_whole(build):
    written = (REPOSITORY / "CMakeLists.txt").read_text()
    assert f'set(EXTENSION_DESCRIPTION "{(build / "description.txt").read_text()}")' in written


def test_both_self_tests_are_registered(build):
    listing = subprocess.check_output(["ctest", "--test-dir", build, "--show-only=json-v1"])
    assert {test["name"] for test in json.loads(listing)["tests"]} == {"py_WeritasSegment", "py_WeritasTrain"}


def test_both_modules_pass_their_self_tests_from_the_built_tree(built_modules, tmp_path):
    # The tree comes first on the path, or the checkout's own engine would be found.
    path = os.pathsep.join([str(built_modules), str(REPOSITORY / "Testing")])
    command = [sys.executable, "-m", "host", "selftest", built_modules]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "WeritasSegmentTest" in run.stderr and "WeritasTrainTest" in run.stderr
    assert str(built_modules / "weritas") in run.stdout


@pytest.mark.parametrize("name", ["WeritasSegment", "WeritasTrain"])
def test_each_module_has_an_icon(name):
    import slicer

    assert not slicer.util.getModule(name).icon.pixmap(32, 32).isNull()


def test_the_index_entry_is_named_after_the_project():
    (project,) = re.findall(r"^project\((\w+)\)", (REPOSITORY / "CMakeLists.txt").read_text(), re.MULTILINE)
    entry = json.loads((REPOSITORY / f"{project}.json").read_text())
    assert entry["scm_url"].endswith(f"/Slicer{project}.git")
    assert {"$schema", "category"} <= entry.keys()


def test_the_files_that_the_index_will_show_exist():
    shown = re.findall(r"example\.org/SlicerWeritas/(\S+\.png)", (REPOSITORY / "CMakeLists.txt").read_text())
    assert shown
    assert [name for name in shown if not (REPOSITORY / name).is_file()] == []
