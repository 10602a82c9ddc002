"""Every method of finding a boundary. To add one, give it a folder and an entry in `METHODS`.

The folder has two modules, which are imported only when they are needed:

- `training.py`, with `plan(inputs: TrainingInputs, progress: Progress) -> TrainingPlan`. The plan leads to
  an `Outliner`, which is all that a fit knows of the method.
- `schema.py`, with `RECORDS`: the table of the outliner's dataclasses, for the model file.

This module imports nothing heavy, since `weritas --help` and Slicer's start read it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING

from weritas.core.settings import Settings, StartKind
from weritas.errors import WeritasError
from weritas.progress import Progress

if TYPE_CHECKING:
    from weritas.methods.plan import TrainingInputs, TrainingPlan


@dataclass(frozen=True)
class Method:
    """What can be said of a method without importing it.

    Attributes:
        name: on the command line, and on a model's card.
        title: for a menu.
        description: a phrase for users.
        package: its folder, as it is imported.
        settings: the fields of `Settings` to offer for it, beyond those that all methods read.
        slice_by_slice: whether it fits a volume as contours, one slice after another, or as one surface.
        paper_start: how its paper places the first shape.
        libraries: that its training needs beyond the usual ones, by import name.
    """

    name: str
    title: str
    description: str
    package: str
    settings: tuple[str, ...] = ()
    slice_by_slice: bool = False
    paper_start: StartKind = "learned"
    libraries: tuple[str, ...] = ()

    def start(self, settings: Settings) -> StartKind:
        """How the first shape is placed."""
        return settings.start or (self.paper_start if settings.as_written else "learned")

    def plan(self, inputs: "TrainingInputs", progress: Progress) -> "TrainingPlan":
        """Match the training shapes, and say what is left to learn."""
        plan: TrainingPlan = import_module(f"{self.package}.training").plan(inputs, progress)
        return plan


def _contour_methods(
    name: str, title: str, description: str, paper_start: StartKind, *settings: str
) -> Iterator[Method]:
    """A scorer by itself, and with each refinement."""
    offered = ("landmarks", "levels", "radius", "as_written", *settings)
    yield (plain := Method(name, title, description, "weritas.methods.contours", offered, True, paper_start))
    for suffix, short, long, libraries in (
        ("knn", "kNN", "nearest neighbours", ()),
        ("forest", "a forest", "a random forest", ("sklearn",)),
    ):
        yield replace(
            plain,
            name=f"{name}+{suffix}",
            title=f"{title}, with {short}",
            description=f"{description}, refined by {long}",
            libraries=libraries,
        )


DEFAULT_METHOD = "cascade"
METHODS = {
    method.name: method
    for method in (
        Method(
            "cascade",
            "Learned boundary",
            "small networks that learned how far away the boundary is",
            "weritas.methods.cascade",
            ("pretrained",),
        ),
        *_contour_methods(
            "weritas",
            "WERITAS textures",
            "WERITAS: a few texture features, chosen and weighted for each landmark",
            "centre",
            "features",
        ),
        *_contour_methods(
            "intensity", "Grey-level discs", "a disc of grey levels round each landmark", "centre"
        ),
        *_contour_methods(
            "mantra",
            "Random textures",
            "MANTRA: texture features drawn at random for each landmark",
            "centre",
            "features",
        ),
        *_contour_methods(
            "profile",
            "Grey-level profiles",
            "the classic active shape model: grey levels along each landmark's normal",
            "template",
        ),
    )
}
"""Those that users can train, by name, in the order of a menu."""
READY_ONLY = {
    "breast": Method(
        "breast",
        "Breast",
        "two U-Nets: one reads the whole scan, and one each breast",
        "weritas.methods.breast",
    )
}
"""Those that cannot be trained afresh, but only go on from their ready model."""


def method_named(name: str | None) -> Method:
    """In either case; None is the default. The error for an unknown name lists the methods."""
    if method := METHODS.get((name or DEFAULT_METHOD).strip().lower()):
        return method
    raise WeritasError(f"There is no method '{name}'. Choose one of {', '.join(METHODS)}.")


def schema_tables() -> Iterator[Mapping[str, tuple[type, str]]]:
    """Each folder's table. A reader that stops at the default method's imports no other."""
    methods = METHODS[DEFAULT_METHOD], *READY_ONLY.values(), *METHODS.values()
    for package in dict.fromkeys(method.package for method in methods):
        yield import_module(f"{package}.schema").RECORDS
