"""Outline a volume node. This works without a window, for scripts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic
from weritas.arrays import Bools, Floats
from weritas.core import ancestors
from weritas.fitting import CorrectionKind, Fit, Result, Start, Step, chosen_structures
from weritas.shapes import Shape
from weritas.stepping import finish

from WeritasLib.outlining.contrast import Phase
from WeritasLib.outlining.export import saving_outline
from WeritasLib.outlining.models import located, model_named
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.record import OutlineRecord, Part, start_to_view
from WeritasLib.outlining.reports import filing_in_database, saving_report
from WeritasLib.outlining.stored import VOLUME
from WeritasLib.segments import Segmentation, add_segments, lay_on, new_segmentation
from WeritasLib.volumes import Volume, from_world, phase_count, scan_from_volume, shown_phase, voxel_checksum

DEFAULT_MODEL = "prostate"


class Run:
    """A fit under way. The scene does not change until `keep`, so to cancel, just drop it.

    The arguments are those of `WeritasSegmentLogic.segment`, with positions in the volume's own frame.
    """

    def __init__(
        self,
        volume: Volume,
        model: str | Path,
        *,
        start: Start | None = None,
        points: ArrayLike = (),
        phase: int | None = None,
        structures: Sequence[str] | None = None,
    ) -> None:
        self.volume = volume
        self._model_name = located(model)
        self.model = model_named(model)
        card = self.model.card
        chosen = chosen_structures(card.structures, structures or ())
        self._walls = [index for n in chosen for index in (*ancestors(card.structures, n)[::-1], n)]
        self.scan = scan_from_volume(
            volume, card.phase if phase is None and phase_count(volume) > 1 else phase
        )
        self._checksum = voxel_checksum(volume, self.scan.phase)
        self.view = self.model.view(self.scan)
        self._start = start
        self._points = np.reshape(points, (-1, 3)).astype(float)
        self._fit = Fit(self.scan, self.model, start, structures=structures or ())
        self._result: Result | None = None

    def steps(self) -> Iterator[Step]:
        """Do the fit in short steps."""
        return self._fit.steps(self._points)

    def result(self) -> Result:
        """Finish the fit."""
        self._result = self._result or self._fit.result(self._points)
        return self._result

    def kept_points(self, shape: Shape) -> Bools:
        """`(n,)`: which points of a step's shape belong to the chosen structures, or to their parents."""
        return np.isin(shape.structure_index, self._walls)

    def middle(self, shape: Shape) -> Floats:
        """`(3,)`, RAS, mm: the middle of the first chosen structure in a step's shape."""
        first = shape.points[shape.structure_index == self._walls[0]]
        return (first if len(first) else shape.points).mean(axis=0)

    def keep(self, segmentation: Segmentation | None = None) -> SceneOutline:
        """Finish the fit and put it in the scene, in a new segmentation node unless one is given."""
        result = self.result()
        twin = self._untouched_twin() if segmentation is None else None
        # The volumes of a sequence need not be one patient's, so the phase must be the same too.
        earlier = [o for o in reversed(SceneOutline.all(self.volume)) if o.record.phase == self.scan.phase]
        psa = next((own.record.psa for own in earlier if own.record.psa is not None), None)
        after = next((own.contrast.after for own in earlier if own.contrast.after), None)
        if segmentation is None:
            name = _("{name} outline").format(name=self.volume.GetName())
            if twin:
                name = twin.segmentation.GetName()
                twin.remove()
            segmentation = new_segmentation(self.volume, name)
        elif not segmentation.GetSegmentation().GetNumberOfSegments():
            lay_on(segmentation, self.volume)
        segmentation.SetNodeReferenceID(VOLUME, self.volume.GetID())
        structures = result.labels.structures
        parts = tuple(map(Part, add_segments(segmentation, structures), structures))
        view = self.view
        start = start_to_view(self._start, view)
        record = OutlineRecord(
            self._model_name, view.plane, view.shape, self.scan.phase, start, parts, self._checksum, psa=psa
        )
        outline = SceneOutline(segmentation, record)
        outline.corrections.begin(self._fit, result)
        if outline.contrast.applies:
            outline.contrast.choose(after or outline.contrast.usual())
        return outline

    def _untouched_twin(self) -> SceneOutline | None:
        """An earlier outline of the same things that holds nothing of the user's, and so can be replaced."""
        names = {structure.name for structure in self.result().labels.structures}
        for outline in SceneOutline.all(self.volume):
            record = outline.record
            if (
                (record.model, record.phase) == (self._model_name, self.scan.phase)
                and {part.name for part in record.parts} <= names
                and outline.is_untouched()
            ):
                return outline
        return None


class WeritasSegmentLogic(ScriptedLoadableModuleLogic):
    """Segment, correct, measure and save. Positions are RAS, in mm, where Slicer displays them.

    Example:
        logic = WeritasSegmentLogic()
        outline = logic.segment(volume_node)
        logic.correct(outline, [(12.0, -31.5, 4.0)])
        print(outline.segmentation.GetName(), outline.measurements[0].volume_ml)
    """

    def segment(
        self,
        volume: Volume,
        model: str | Path = DEFAULT_MODEL,
        *,
        segmentation: Segmentation | None = None,
        start: Start | None = None,
        points: ArrayLike = (),
        phase: int | None = None,
        structures: Sequence[str] | None = None,
        post: Volume | None = None,
    ) -> SceneOutline:
        """Outline a volume. Segments that the user made or changed are never replaced.

        Args:
            model: a ready model's name, or a file.
            segmentation: a node to add the segments to; by default a new one.
            start: where the organ is, if the model is not to find it.
            points: `(p, 3)`, on the true boundary.
            phase: of a sequence, from 0; by default the one that the model learned from, or else the
                one on display.
            structures: those to keep, by name or by a word such as "left"; by default all.
            post: for breasts, the volume after contrast; by default the next of the sequence or study.

        Raises:
            OrganNotFound: if the volume does not seem to hold the organ, and there is no start or point.
        """
        if start is not None and start.centre is not None:
            start = replace(start, centre=tuple(from_world(volume, start.centre).tolist()))
        points = from_world(volume, np.reshape(points, (-1, 3)))
        run = Run(volume, model, start=start, points=points, phase=phase, structures=structures)
        outline = run.keep(segmentation)
        if post is not None:
            outline.contrast.choose(Phase(post, shown_phase(post)))
        outline.add_surface()
        outline.show_calipers(True)
        outline.measure()
        return outline

    def correct(
        self, outline: SceneOutline, points: ArrayLike, structure: str = "", kind: CorrectionKind = "boundary"
    ) -> None:
        """Correct a structure, by default the nearest, with points `(p, 3)` of a `Correction`'s kind.

        For "drawn" and "stroke" they are one line. `outline.corrections` has undo and redo.
        """
        points = from_world(outline.volume, np.reshape(points, (-1, 3)))
        finish(outline.corrections.adding(points, kind, structure))
        outline.measure()

    def outlines(self, volume: Volume | None = None) -> list[SceneOutline]:
        """The outlines in the scene, or those of one volume; the oldest first."""
        return SceneOutline.all(volume)

    def save(self, outline: SceneOutline, path: str | Path, format: str | None = None) -> None:
        """Write the segments as they are now, in any of the command line's formats."""
        finish(saving_outline(outline, Path(path), format))

    def save_report(self, outline: SceneOutline, path: str | Path) -> None:
        """Write the report as `.txt`, `.pdf`, or `.dcm` for a DICOM SR."""
        finish(saving_report(outline, Path(path)))

    def file_in_database(self, outline: SceneOutline) -> None:
        """Add a SEG and an SR to the scan's study in Slicer's DICOM database."""
        finish(filing_in_database(outline))
