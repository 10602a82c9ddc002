"""One scan and one model, from preparing the image to the corrected result."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from weritas.arrays import Floats
from weritas.errors import OrganNotFound, WeritasError
from weritas.features.prepared import PreparedImage, prepare
from weritas.fitting.assembly import assemble
from weritas.fitting.corrections import corrected
from weritas.fitting.locator import Locator
from weritas.fitting.model import Model, placement_of, within
from weritas.fitting.outliner import Boundary, Placement
from weritas.fitting.result import Result
from weritas.fitting.starts import PaperStart
from weritas.fitting.steps import Start, Step
from weritas.geometry.view import acquired_plane
from weritas.scan import Scan
from weritas.shapes.crossings import untangled
from weritas.stepping import finish, mapped

MOST_POINTS = 500
_THICK_SLICES = 2.0  # times the pixel size: too coarse to be read in another plane


class Fit:
    """Keeps the prepared image and the automatic boundary, so that each correction takes milliseconds."""

    def __init__(self, scan: Scan, model: Model, start: Start | None = None) -> None:
        self.scan, self.model, self.start = scan, model, start or Start()
        self._view = model.view(scan)
        self._image: PreparedImage | None = None
        self._automatic: Boundary | None = None
        self._elsewhere: tuple[bytes, Boundary] | None = None
        self._doubt = ""

    def steps(self, points: ArrayLike = ()) -> Iterator[Step]:
        """Do the work that is not yet done, a short step at a time. Shapes are in RAS, mm.

        To cancel, stop asking for steps. `points` are as for `result`.
        """
        return mapped(self._boundary(within(self._view, _checked(points), "point")), self._in_patient)

    def result(self, points: ArrayLike = ()) -> Result:
        """The outline, bent through `points` `(p, 3)` on the true boundary, RAS, mm.

        Raises `OrganNotFound` if the scan does not seem to hold the organ, unless there is a start or a point.
        """
        clicks = _checked(points)
        local = within(self._view, clicks, "point")
        image, boundary = finish(self._boundary(local))
        result = assemble(self.model, image, corrected(boundary, local, self.model.scales), clicks)
        return (
            replace(result, notes=(f"{self._doubt} Check the outline closely.",)) if self._doubt else result
        )

    def _boundary(self, points: Floats) -> Generator[Step, None, tuple[PreparedImage, Boundary]]:
        model, overruled = self.model, len(points) > 0 or self.start != Start()
        if self._image is None:
            work = prepare(self.scan, model.card.plane, model.scales)
            self._image = yield from mapped(work, lambda _: Step("prepare"))
        image = self._image
        if self._automatic is None:
            placement = yield from self._locate(model.locator, image, None)
            self._doubt = self._reason_to_refuse(image, placement)
            if overruled or not self._doubt:
                if model.start:
                    placement = yield from self._locate(model.start, image, None)
                self._automatic = yield from self._outline(image, placement)
        if self._automatic is None or (self._doubt and not overruled):
            raise OrganNotFound(self._doubt)
        if not len(points) or cdist(points, self._automatic.shape.points).min() < model.scales.size / 2:
            return image, self._automatic
        # Every point is far from what was found, so the user means something else.
        if self._elsewhere is None or self._elsewhere[0] != points.tobytes():
            placement = yield from self._locate(model.locator, image, points)
            self._elsewhere = points.tobytes(), (yield from self._outline(image, placement))
        return image, self._elsewhere[1]

    def _locate(
        self, locator: Locator | PaperStart, image: PreparedImage, near: Floats | None
    ) -> Generator[Step, None, Placement]:
        start = self.start
        if start.centre is None or near is not None:
            found = yield from mapped(locator.locate(image.raster, near), lambda _: Step("locate"))
            return replace(
                placement_of(replace(start, centre=None), image.view, found), by_user=near is not None
            )
        placement = placement_of(start, image.view, Placement(locator.extent, locator.extent))
        if start.size is not None:
            return placement
        extent = locator.measure_at(image.raster, placement.centre)
        return placement_of(start, image.view, Placement(placement.centre, extent))

    def _reason_to_refuse(self, image: PreparedImage, placement: Placement) -> str:
        card, grid = self.model.card, self.scan.grid
        plane = acquired_plane(grid)
        thick = grid.dimensions == 2 or grid.spacing.max() > _THICK_SLICES * grid.spacing.min()
        if plane not in (None, card.plane) and thick:
            return f"The scan's slices are {plane}, but the model learned from {card.plane} ones."
        if self.model.presence.holds(image.raster, placement.box):
            return ""
        names = [structure.name for structure in card.structures if not structure.name.isdigit()]
        return f"Nothing in the scan looks like the {' and '.join(names) or 'organ'} that the model learned."

    def _outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        outliner = self.model.outliner
        yield Step("locate", outliner.placed_mean(image.view, placement))
        boundary = yield from outliner.outline(image, placement)
        shape = untangled(boundary.shape)
        yield Step("fill", shape)
        return replace(boundary, shape=shape)

    def _in_patient(self, step: Step) -> Step:
        view, shape, number = self._view, step.shape, step.slice
        if shape is not None:
            points = shape.points
            if number is not None and points.shape[1] == 2:
                points = np.column_stack([np.full(len(points), number * view.spacing[0]), points])
            shape = shape.at(view.to_ras(points))
        return replace(step, shape=shape, slice=None if number is None else view.stored_slice(number))


def _checked(points: ArrayLike) -> Floats:
    array = np.array(points, float)
    if array.size and (array.ndim > 2 or array.shape[-1:] != (3,)):
        raise WeritasError(f"Points must have the shape (points, 3), not {array.shape}.")
    if array.size > 3 * MOST_POINTS:
        raise WeritasError(f"There are more than {MOST_POINTS} points. Edit the mask instead.")
    return array.reshape(-1, 3)
