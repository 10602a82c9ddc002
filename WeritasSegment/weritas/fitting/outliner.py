"""What a method has to offer to take part in a fit."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from weritas.arrays import Floats, Ints
from weritas.core.labels import Structure
from weritas.core.scan import Scan
from weritas.features.prepared import PreparedImage
from weritas.fitting.steps import Step
from weritas.geometry.raster import Raster
from weritas.geometry.view import View
from weritas.locating.placement import Placement
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Which of a contour's points `(p,)` are shown as landmarks, and their names if the user gave any."""

    indices: Ints
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Boundary:
    """A method's answer. View coordinates, mm.

    Attributes:
        shape: closed surfaces in a volume, or closed contours in a single slice.
        error: `(n,)`, how far each point is expected to lie from the true boundary.
        landmarks: for each structure on each slice: the structure's index, the indices `(p,)` of its
            landmarks among the shape's points, and their names, if they have any.
    """

    shape: Shape
    error: Floats
    landmarks: tuple[tuple[int, Ints, tuple[str, ...]], ...] = ()

    @cached_property
    def confidence(self) -> float:
        """The Dice that the errors imply."""
        # Misplacing the boundary by e loses e times its area, over twice the volume, of Dice.
        return float(np.exp(-self.error @ self.shape.vertex_areas() / (2 * abs(self.shape.volume()) + 1e-9)))

    def only(self, kept: Sequence[int]) -> "Boundary":
        """The structures with those indices, in rising order, numbered afresh."""
        parts, own = self.shape.parts(), np.isin(self.shape.structure_index, kept)
        if own.all():
            return self
        places = np.cumsum(own) - 1
        return Boundary(
            Shape.joined([parts[index] for index in kept]),
            self.error[own],
            tuple((kept.index(n), places[points], names) for n, points, names in self.landmarks if n in kept),
        )


class Outliner(Protocol):
    """A trained method: a frozen dataclass that its folder's schema table lists."""

    @property
    def shape_model(self) -> ShapeModel:
        """The one to show to users; mid-organ, if the method has several."""

    def placed_mean(self, view: View, placement: Placement) -> Shape:
        """The closed mean shape in the box, in view coordinates. It needs no image."""

    def outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        """Find the boundary. Steps are in view coordinates, with slices numbered as in the view.

        The contours of a step on one slice of a volume have points `(n, 2)`.
        """


@dataclass(frozen=True, eq=False)
class WholeScanOutline:
    """What a `WholeScanOutliner` saw.

    Attributes:
        boundary: of the outer structures.
        structures: those that are there: the outer ones, and then any tissue inside them.
        cut: the names of those that the scan's edge cuts. Others may reach it where they end anyway.
        missing: the names of the outer ones that the scan should hold, but does not.
        convincing: if not, the scan is refused.
        notes: sentences for the user.
    """

    boundary: Boundary
    structures: tuple[Structure, ...]
    cut: tuple[str, ...]
    missing: tuple[str, ...]
    convincing: bool
    notes: tuple[str, ...]


@runtime_checkable
class WholeScanOutliner(Protocol):
    """A trained method that needs no placing and no mean shape. Its images are from `plain_signal`."""

    def find(self, scan: Scan, image: PreparedImage) -> Generator[Step, None, WholeScanOutline | None]:
        """None if the scan holds nothing of the kind. Steps are in view coordinates."""

    def tissue(self, image: PreparedImage, box: Floats) -> Generator[None, None, Raster]:
        """The probability of the tissue within an outer structure, whose `box` is `(2, 3)`, mm."""
