"""The engine's imports run one way, and reach nothing of Slicer."""

import ast
from pathlib import Path

import weritas

PACKAGE = Path(weritas.__file__).parent
# A part may import itself and the rows above it. Parts in one row may import each other.
LAYERS = (
    {"__init__", "errors", "arrays", "progress", "stepping", "parallel", "wording"},
    {"geometry"},
    {"core"},
    {"features", "shapes", "phantoms", "measuring"},
    {"nn", "training_data"},
    {"locating", "interiors"},
    {"fitting"},
    {"methods"},
    {"training", "describe"},
    {"formats"},
    {"model_file", "datasets", "reporting"},
    {"batch", "evaluation"},
    {"api"},
    {"cli"},
    {"__main__"},
)
# The user docs show these imports, so each stays as one line that points up to the code.
FORWARDED = {Path("formats", f"{name}.py") for name in ("batch", "jobs", "review", "training_set")}
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer}
APPLICATION = {"slicer", "qt", "ctk", "PySide6", "host", "WeritasLib", "WeritasTrainLib"}


def imported_names(source):
    """Every dotted name that the source imports, also inside functions."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute here"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def rank_of(name):
    """The layer of a name under `weritas.`; a public name counts where it lives."""
    return RANK[weritas._HOMES.get(name, name).split(".")[0].replace("__version__", "__init__")]


def upward_imports(part, source):
    ours = [name.split(".")[1] for name in imported_names(source) if name.startswith("weritas.")]
    return [name for name in ours if rank_of(name) > RANK[part]]


def sources():
    return {file.relative_to(PACKAGE): file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py")}


def test_an_upward_import_is_noticed_even_inside_a_function():
    assert upward_imports("shapes", "def f():\n from weritas.cli.main import main") == ["cli"]
    assert upward_imports("shapes", "from weritas import train, Grid") == ["train"]


def test_every_part_has_a_layer():
    assert {Path(file.parts[0]).stem for file in sources()} - RANK.keys() == set()


def test_imports_run_one_way():
    found = {str(file): upward_imports(Path(file.parts[0]).stem, text) for file, text in sources().items()}
    assert {Path(file) for file, names in found.items() if names} == FORWARDED


def test_the_engine_imports_nothing_of_the_application():
    roots = {name.split(".")[0] for source in sources().values() for name in imported_names(source)}
    assert "numpy" in roots
    assert not roots & APPLICATION
