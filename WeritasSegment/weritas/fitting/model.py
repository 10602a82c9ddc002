"""A trained model."""

from dataclasses import dataclass, field, replace

import numpy as np

from weritas.arrays import Floats
from weritas.core.card import Card
from weritas.core.cases import Outline
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.features.prepared import Scales
from weritas.fitting.outliner import Outliner, WholeScanOutliner
from weritas.fitting.steps import Start
from weritas.geometry.view import View, acquired_plane, in_patient
from weritas.interiors.segmenter import InteriorSegmenter
from weritas.locating.locator import Locator
from weritas.locating.paper_start import PaperStart
from weritas.locating.placement import Placement
from weritas.locating.presence import Presence
from weritas.shapes.model import ShapeModel
from weritas.shapes.shape import Shape


@dataclass(frozen=True)
class ModelOrigin:
    """The ready model's name or the file that a model was read from, and the hash of its content."""

    name: str = ""
    hash: str = ""


@dataclass(frozen=True, eq=False)
class Model:
    """All that training learned.

    Attributes:
        locator, presence: None if the outliner reads the whole scan.
        overlapping: the pairs of structures, by index, that overlap in the training masks.
        start: places the first shape instead of the locator, which still serves to refuse a scan.
        confines: whether an inner structure is cut to its parent. Version 1 of the format did not do that.
        interior: finds the inner structures that have no shape. The card lists those last.
        max_edge_section: a structure is cut off if its section at the scan's edge is over this fraction of
            its largest one.
        origin: empty for a model that was trained or changed in memory.
    """

    card: Card
    scales: Scales
    locator: Locator | None
    presence: Presence | None
    outliner: Outliner | WholeScanOutliner
    overlapping: tuple[tuple[int, int], ...]
    start: PaperStart | None = None
    confines: bool = False
    interior: InteriorSegmenter | None = None
    max_edge_section: float = 0.0
    origin: ModelOrigin = field(default=ModelOrigin(), init=False)

    def read_from(self, origin: ModelOrigin) -> "Model":
        """The same model, with an origin that `dataclasses.replace` does not pass on."""
        model = replace(self)
        object.__setattr__(model, "origin", origin)
        return model

    @property
    def shape_model(self) -> ShapeModel:
        return self.placed_outliner.shape_model

    @property
    def reads_whole_scan(self) -> bool:
        """If so it has no mean shape, and takes no size or rotation to start from."""
        return self.locator is None

    @property
    def placed_outliner(self) -> Outliner:
        """The outliner, or an error if it has no mean shape to place."""
        if isinstance(self.outliner, WholeScanOutliner):
            raise WeritasError("This model reads the whole scan, and has no mean shape to show or to place.")
        return self.outliner

    @property
    def shape_count(self) -> int:
        """How many of the card's structures, from the first, the outliner finds."""
        return sum(not (self.interior and structure.inside) for structure in self.card.structures)

    def view(self, scan: Scan) -> View:
        """The scan as this model sees it, or an error if it cannot outline such a scan at all."""
        kinds = {2: "a single slice", 3: "a volume"}
        if scan.grid.dimensions != self.card.dimensions:
            raise WeritasError(
                f"The scan is {kinds[scan.grid.dimensions]}, "
                f"but the model outlines {kinds[self.card.dimensions]}."
            )
        if scan.grid.unit != self.card.unit:
            raise WeritasError(
                "The scan states no pixel size, but the model learned in millimetres."
                if scan.grid.unit == "px"
                else "The scan is in millimetres, but the model learned from pictures without a pixel size."
            )
        plane = acquired_plane(scan.grid)
        return View.of(scan.grid, plane if plane in self.card.planes else self.card.plane)

    def placed_mean(self, scan: Scan, start: Start) -> Shape:
        """The mean shape where `start` puts it, RAS, mm; by default in the middle, at the typical size."""
        view, outliner = self.view(scan), self.placed_outliner
        assert self.locator is not None
        middle = (np.array(view.shape) - 1) * view.spacing / 2
        shape = outliner.placed_mean(view, placement_of(start, view, Placement(middle, self.locator.extent)))
        return shape.at(view.to_ras(shape.points))

    def mean_landmarks(self) -> tuple[Outline, ...]:
        """Those of the mean shape, at its typical size round the origin. A surface's match a result's."""
        model, dimensions = self.shape_model, self.shape_model.mean.points.shape[1]
        assert self.locator is not None
        points = model.shape(model.placed(np.zeros(dimensions), self.locator.extent[-dimensions:])).points
        return tuple(
            Outline(structure.name, in_patient(points[own], self.card.plane), on_surface=dimensions == 3)
            for structure, own in zip(self.card.structures, model.mean.landmarks(), strict=False)
        )


def placement_of(start: Start, view: View, found: Placement) -> Placement:
    """The user's start in view coordinates, with whatever it leaves open taken from `found`."""
    centre = (
        found.centre.copy() if start.centre is None else within(view, np.array([start.centre]), "centre")[0]
    )
    extent = found.extent.copy()
    if start.size is not None:
        if not 0 < start.size < 2 * (view.shape * view.spacing).max():
            raise WeritasError(f"A size of {start.size:g} {view.grid.unit} does not fit the scan.")
        extent *= start.size / extent[-1]
    if not np.isfinite(start.rotation):
        raise WeritasError("The rotation is not a number.")
    placement = Placement(centre, extent, np.radians(start.rotation))
    if start.slices is None or view.dimensions == 2:
        return placement
    first, last = sorted(view.stored_slice(int(index)) for index in start.slices)
    if first < 0 or last >= view.shape[0]:
        raise WeritasError(f"The first and last slice must lie between 0 and {view.shape[0] - 1}.")
    centre[0], extent[0] = (first + last) / 2 * view.spacing[0], (last - first + 1) * view.spacing[0]
    return replace(placement, slices=(first, last))


def within(view: View, points: Floats, role: str) -> Floats:
    """RAS points `(p, 3)` in view coordinates `(p, d)`, or an error for one that lies outside the scan."""
    local = view.from_ras(points)
    inside = ((local > -view.spacing) & (local < view.shape * view.spacing)).all(axis=1)
    if not inside.all():
        text = ", ".join(f"{value:g}" for value in points[inside.argmin()])
        raise WeritasError(f"The {role} ({text}) lies outside the scan. Give it in RAS, as Slicer shows it.")
    return local
