"""The engine's imports run one way, and reach nothing of Slicer."""

import ast
from importlib import import_module
from pathlib import Path

import weritas
from weritas.public import homes

PACKAGE = Path(weritas.__file__).parent
# A part may import itself and the rows above it. Parts in one row may import each other.
LAYERS = (
    {"__init__", "errors", "arrays", "progress", "stepping", "parallel", "wording", "public"},
    {"geometry"},
    {"core"},
    {"features", "shapes", "phantoms", "breast_phantom", "measuring"},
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
    return RANK[
        homes(weritas.__file__).get(name, f"weritas.{name}").split(".")[1].replace("__version__", "__init__")
    ]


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


def is_public(name):
    """Whether a dotted name is listed by the engine or one of its packages, or is in a module at its top."""
    module, _, leaf = name.rpartition(".")
    if module.count(".") > 1:
        return False
    home = import_module(module)
    return leaf in home.__all__ or leaf == "__version__" if hasattr(home, "__path__") else hasattr(home, leaf)


def test_slicer_uses_only_each_package_s_public_names():
    assert is_public("weritas.core.Labels") and is_public("weritas.errors.WeritasError")
    assert not is_public("weritas.core.labels.Labels") and not is_public("weritas.core.labels")
    files = [file for file in PACKAGE.parents[1].glob("Weritas*/**/*.py") if PACKAGE not in file.parents]
    used = {
        name for file in files for name in imported_names(file.read_bytes()) if name.startswith("weritas.")
    }
    assert len(used) > 50
    assert [name for name in used if not is_public(name)] == []


def test_every_public_name_can_be_imported():
    for stub in PACKAGE.rglob("__init__.pyi"):
        package = import_module(".".join(stub.parent.relative_to(PACKAGE.parent).parts))
        assert not any(isinstance(getattr(package, name), type(package)) for name in package.__all__)


def test_the_engine_imports_nothing_of_the_application():
    roots = {name.split(".")[0] for source in sources().values() for name in imported_names(source)}
    assert "numpy" in roots
    assert not roots & APPLICATION
