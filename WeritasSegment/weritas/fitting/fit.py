"""One scan and one model, from preparing the image to the corrected result."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from weritas.arrays import Floats
from weritas.core.scan import Scan
from weritas.errors import OrganNotFound, WeritasError
from weritas.features.prepared import PreparedImage, prepare
from weritas.fitting.choice import chosen_structures
from weritas.fitting.confidence import calibrated
from weritas.fitting.correcting.corrector import Corrector
from weritas.fitting.corrections import Correction, as_points, meant_structures
from weritas.fitting.flags import Flag
from weritas.fitting.model import Model, placement_of, within
from weritas.fitting.multi_start import best_of_starts
from weritas.fitting.outliner import Boundary
from weritas.fitting.result import Provenance, Result
from weritas.fitting.steps import Start, Step
from weritas.fitting.suitability import appearance_flags, few_cases_flags, mismatch, voxel_size_flags
from weritas.fitting.tissue import DEFAULT_THRESHOLD
from weritas.fitting.whole_scan import PresentStructures, find
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.locating.placement import Placement
from weritas.locating.presence import Detection
from weritas.shapes.crossings import untangled
from weritas.stepping import finish, mapped

MOST_POINTS = 500
_POINTS_PER_LINE = 12


class Fit:
    """Keeps the prepared image and the automatic boundary, so that each correction takes milliseconds."""

    def __init__(
        self,
        scan: Scan,
        model: Model,
        start: Start | None = None,
        *,
        structures: Sequence[str] = (),
        post: Scan | None = None,
    ) -> None:
        """`structures`: the names or sides that results keep and corrections may change; by default all.

        `post`: the phase after contrast, for a model that measures enhancement.
        """
        self.scan, self.model, self.start = scan, model, start or Start()
        self._kept = chosen_structures(model.card.structures, structures)
        self._view = model.view(scan)
        self._image: PreparedImage | None = None
        self._automatic: Boundary | None = None
        self._elsewhere: tuple[bytes, Boundary] | None = None
        self._corrector: Corrector | None = None
        self._doubt = ""
        self._flags = few_cases_flags(model.card) + voxel_size_flags(scan, model.scales)
        self.post, self.threshold = post, DEFAULT_THRESHOLD  # the latter of the tissue within a breast
        self._names = structures
        self._found: PresentStructures | None = None

    def steps(self, points: ArrayLike = (), corrections: Sequence[Correction] = ()) -> Iterator[Step]:
        """Do the work that is not yet done, a short step at a time. Shapes are in RAS, mm.

        To cancel, stop asking for steps. The arguments are as for `result`.
        """
        return mapped(self._uncorrected(_checked(points, corrections)), self._in_patient)

    def result(self, points: ArrayLike = (), corrections: Sequence[Correction] = ()) -> Result:
        """The outline, given `points` `(p, 3)` on the true boundary, RAS, mm, and other `corrections`.

        Raises `OrganNotFound` if the organ does not seem to be there, unless a start's centre or a
        correction says where it is.
        """
        given = _checked(points, corrections)
        corrector = finish(self._uncorrected(given))
        on_walls, on_tissue = self._found.parted(given) if self._found else (given, ())
        result, model = corrector.result(on_walls), self._outlining
        flags = self._flags
        if self._doubt:
            flags = (Flag("refusal_overridden", f"{self._doubt} Check the outline closely."), *flags)
        result = replace(
            result,
            provenance=Provenance(self.scan.source, self.scan.phase, model.origin.name, model.origin.hash),
            flags=flags + result.flags,
            notes=(*self.scan.notes, *(flag.text for flag in flags), *result.notes),
        )
        if self._found:
            result = self._found.completed(result, self.threshold, on_tissue)
        return calibrated(result, model.card)

    @property
    def _outlining(self) -> Model:
        """The model, of just the outer structures that are there if it read the whole scan."""
        return self._found.outer_model if self._found else self.model

    def _uncorrected(self, corrections: Sequence[Correction]) -> Generator[Step, None, Corrector]:
        """The image, the walls and the inner structures, before the corrections bend them."""
        model = self.model
        # A size, a rotation, a pair of slices or a point outside does not say that the organ is there.
        placing = [own for own in corrections if own.kind in ("boundary", "inside") or own.lines]
        overruled = bool(placing) or self.start.centre is not None
        if model.reads_whole_scan:
            if self._found is None:
                self._found = yield from find(self.scan, self.post, model, self.start, self._names, overruled)
                self._kept, self._doubt = self._found.kept, self._found.doubt
            if self._doubt and not overruled:
                raise OrganNotFound.because(self._doubt)
            image, walls = self._found.image, self._found.outline.boundary
        else:
            image, walls = yield from self._boundary(self._on_walls(placing), overruled)
        if self._corrector is None or self._corrector.walls is not walls:
            logits: Sequence[Raster] = ()
            if model.interior:
                work = model.interior.predict(image.raster, box_round(walls.shape.points))
                logits = yield from mapped(work, lambda _: Step("fill", walls.shape))
            self._corrector = Corrector(self._outlining, image, walls, logits, self._kept)
        return self._corrector

    def _on_walls(self, corrections: Sequence[Correction]) -> Floats:
        """`(p, d)`, view coordinates: some points of each correction that may be of an outer structure."""
        structures = self.model.card.structures
        points: list[Floats] = [np.zeros((0, 3))]
        for own in corrections:
            if min(meant_structures(structures, own.structure, self._kept)) < self.model.shape_count:
                points.append(own.points[:: len(own.points) // _POINTS_PER_LINE + 1])
        return within(self._view, np.vstack(points), "point")

    def _boundary(
        self, points: Floats, overruled: bool
    ) -> Generator[Step, None, tuple[PreparedImage, Boundary]]:
        model = self.model
        if self._image is None:
            work = prepare(self.scan, model.card.plane, model.scales)
            self._image = yield from mapped(work, lambda _: Step("prepare"))
        image = self._image
        if self._automatic is None:
            self._automatic = yield from self._first_boundary(image, overruled)
        if self._doubt and not overruled:
            raise OrganNotFound.because(self._doubt)
        if not len(points) or not self._mean_something_else(points, self._automatic):
            return image, self._automatic
        if self._elsewhere is None or self._elsewhere[0] != points.tobytes():
            assert model.locator is not None
            spans = np.ptp(points, axis=0)
            if (spans > model.locator.extent / 2).all():  # Points on all sides say more than the locator.
                found = Placement(points.min(axis=0) + spans / 2, spans)
            else:
                found = (yield from self._likeliest(image, points)).placement
            placement = placement_of(replace(self.start, centre=None), image.view, found)
            self._elsewhere = points.tobytes(), (yield from self._outline(image, placement))
        return image, self._elsewhere[1]

    def _mean_something_else(self, points: Floats, found: Boundary) -> bool:
        """Whether every point is far from what was found, or any is, if that was only a doubted guess."""
        from scipy.spatial.distance import cdist

        misses = cdist(points, found.shape.points).min(axis=1) / self.model.scales.size
        guessed = (self._doubt or self.model.card.knows_little) and self.start.centre is None
        return bool((misses.max() if guessed else misses.min()) > 0.5)

    def _first_boundary(self, image: PreparedImage, overruled: bool) -> Generator[Step, None, Boundary]:
        """The boundary before any correction. Sets the reason to doubt it, or refuses early."""
        model, start, raster = self.model, self.start, image.raster
        assert model.locator is not None and model.presence is not None
        other_kind = mismatch(self.scan, model.card)
        if other_kind and not overruled:
            raise OrganNotFound.because(other_kind)

        def outline(found: Placement) -> Generator[Step, None, Boundary]:
            return self._outline(image, placement_of(start, image.view, found))

        boundary = None
        if start.centre is None and model.locator.prior and not model.start:
            detection, boundary = yield from best_of_starts(model.locator, model.presence, raster, outline)
        elif start.centre is None:
            detection = yield from self._likeliest(image, None)
            found = detection.placement
            if model.start:
                found = yield from mapped(model.start.locate(raster), lambda _: Step("locate"))
        else:
            centre = within(image.view, np.array([start.centre]), "centre")[0]
            found = Placement(centre, (model.start or model.locator).measure_at(raster, centre))
            detection = model.presence.measure(raster, found, np.inf)
        lenient = model.card.knows_little
        if model.presence.rule.rejects_early(detection) and not (overruled or lenient):
            raise OrganNotFound.because(self._not_found())
        boundary = boundary or (yield from outline(found))
        outlined = box_round(boundary.shape.points), boundary.confidence
        after_fit = cache(partial(model.presence.after_fit, raster, detection, model.locator, *outlined))
        accepted = model.presence.rule.accepts(detection, after_fit)
        self._doubt = other_kind or ("" if accepted or lenient else self._not_found())
        if lenient and not accepted:
            text = "The scan is unlike the few that the model knows: check that this is the right structure."
            self._flags += (Flag("unusual_scan", text),)
        elif not self._doubt:
            self._flags += appearance_flags(self.scan, image, model, detection, after_fit)
        return boundary

    def _likeliest(self, image: PreparedImage, near: Floats | None) -> Generator[Step, None, Detection]:
        """The best of the locator's boxes after a closer look."""
        assert self.model.locator is not None and self.model.presence is not None
        candidates = yield from mapped(
            self.model.locator.candidates(image.raster, near), lambda _: Step("locate")
        )
        return (
            yield from mapped(
                self.model.presence.likeliest(image.raster, candidates), lambda _: Step("locate")
            )
        )

    def _not_found(self) -> str:
        names = [
            structure.name
            for structure in self.model.card.structures
            if not (structure.name.isdigit() or structure.inside)
        ]
        return f"Nothing in the scan looks like the {' and '.join(names) or 'organ'} that the model learned."

    def _outline(self, image: PreparedImage, placement: Placement) -> Generator[Step, None, Boundary]:
        outliner = self.model.placed_outliner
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


def _checked(points: ArrayLike, corrections: Sequence[Correction]) -> tuple[Correction, ...]:
    given = (*map(Correction, as_points(points)), *corrections)
    if sum(own.kind != "drawn" for own in given) > MOST_POINTS:
        raise WeritasError(f"There are more than {MOST_POINTS} points. Edit the mask instead.")
    return given
