"""What a fit gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from weritas import __version__
from weritas.arrays import Floats, Ints, Point
from weritas.core.cases import Outline
from weritas.core.labels import Labels
from weritas.core.scan import Source
from weritas.fitting.corrections import Correction
from weritas.fitting.flags import Flag, Flagged
from weritas.fitting.places import slices_in_words
from weritas.fitting.tissue import Tissue
from weritas.geometry.view import Plane
from weritas.measuring.enhancement import Enhancement
from weritas.measuring.measurements import Measurements, measure
from weritas.shapes.shape import Shape

DOUBTFUL_BELOW = 0.5  # of a boundary point's confidence


@dataclass(frozen=True)
class DoubtfulSlice:
    """A slice worth checking.

    Attributes:
        index: its array index along the scan's slice axis.
        position: the most doubtful boundary point in it, RAS, mm.
    """

    index: int
    position: Point


@dataclass(frozen=True)
class Provenance:
    """The scan, the model and the program that a result came from.

    Attributes:
        source: None for a scan that came from no file.
        model: a ready model's name or a model's file. It and its hash are empty for a model in memory.
        version: of Weritas.
    """

    source: Source | None = None
    phase: int | None = None
    model: str = ""
    model_hash: str = ""
    version: str = __version__


@dataclass(frozen=True, eq=False)
class Result(Flagged):
    """An outlined scan.

    Attributes:
        shape: closed surfaces, or closed contours for a single slice; RAS, mm.
        labels: the filled shape, on the scan's own grid.
        plane: in which the slices are counted.
        point_confidence: `(n,)`, from 0 to 1, for each point of `shape`. Below 0.5 is doubtful.
        confidence: the Dice to expect, for the outer structures together.
        confidences: the same for each structure, inner ones too.
        slices_to_check: the most doubtful first. Empty for a single slice.
        flags: every reason to doubt it.
        corrections: the user's, each with the structure that it changed.
        landmarks: the fitted landmarks, an outline for each structure on each slice, or one for its surface.
        notes: sentences for the user.
        implied_dice: `confidences` before the model's calibration.
        size_factors: for each structure, see `ErrorCalibration.size_factor`.
        range_note: why a structure has no range; empty if each has one.
        tissue: moves the threshold of a breast's fibroglandular tissue.
        enhancement: the aligned phase after contrast, if one was given.
    """

    shape: Shape
    labels: Labels
    plane: Plane
    point_confidence: Floats
    confidence: float
    confidences: tuple[float, ...]
    slices_to_check: tuple[DoubtfulSlice, ...]
    flags: tuple[Flag, ...]
    corrections: tuple[Correction, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)
    landmarks: tuple[Outline, ...] = ()
    notes: tuple[str, ...] = ()
    implied_dice: tuple[float, ...] = ()
    size_factors: tuple[float | None, ...] = ()
    range_note: str = ""
    tissue: Tissue | None = None
    enhancement: Enhancement | None = None

    @property
    def points(self) -> Floats:
        """`(p, 3)`, RAS, mm: the points that the user put on the boundary."""
        return np.array([own.point for own in self.corrections if own.kind == "boundary"]).reshape(-1, 3)

    @property
    def where_to_check(self) -> str:
        """`slices_to_check` in words, such as "the base (slices 12 to 15) and the apex (2)"."""
        return slices_in_words([own.index for own in self.slices_to_check], self.labels, self.plane)

    @cached_property
    def mask(self) -> Ints:
        """`[k, j, i]` of label values, 0 outside."""
        return self.labels.label_map()

    @cached_property
    def measurements(self) -> tuple[Measurements, ...]:
        """One for each structure."""
        measured = measure(self.labels, enhancement=self.enhancement)
        return tuple(
            replace(own, size_factor=factor) for own, factor in zip_longest(measured, self.size_factors)
        )
