"""A draft's scan and outline at one moment. It holds nothing of the scene, so a thread can work on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from weritas.arrays import Bools
from weritas.core import Case, Example, Labels, Outline, Scan
from weritas.evaluation import check
from weritas.shapes import closed_curve, labels_from_outlines, labels_on_slices
from weritas.training import filled_in
from WeritasLib.segments import read_mask
from WeritasLib.volumes import scan_from_volume

from WeritasTrainLib.annotating.conventions import numbered
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.nesting import settle


@dataclass(frozen=True, eq=False)
class Sketch:
    """It has either landmarks, or segments and drawn slices. Points are in the scan's own frame.

    Attributes:
        segments: a mask `[k, j, i]`, for some of the structures.
        drawn: each dense curve, with the array axis and the index of the slice that it replaces.
    """

    scan: Scan
    structures: Sequence[str]
    landmarks: Sequence[Outline] = ()
    segments: Mapping[str, Bools] = field(default_factory=dict)
    drawn: Sequence[tuple[Outline, int, int]] = ()

    def labels(self) -> Labels:
        """Landmarks are filled, with the slices between them. Drawn slices are left as they are."""
        grid, structures = self.scan.grid, numbered(self.structures)
        if self.landmarks:
            return labels_from_outlines(self.landmarks, grid, structures)
        masks = np.array([self.segments.get(name, np.zeros(grid.shape, bool)) for name in self.structures])
        for outline, axis, index in self.drawn:
            masks[self.structures.index(outline.structure)].swapaxes(0, axis)[index] = False
        drawn = labels_on_slices([outline for outline, _axis, _index in self.drawn], grid, structures)
        return Labels(masks | drawn.masks, grid, structures)

    def filling(self) -> dict[str, Bools]:
        """Each structure's whole mask `[k, j, i]` as training sees it, unless its segment is just that."""
        labels = self.labels() if self.landmarks else filled_in(Example(self.scan, self.labels())).labels
        whole = zip(self.structures, labels.masks, strict=True)
        return {name: mask for name, mask in whole if not np.array_equal(mask, self.segments.get(name, ()))}

    def fault(self) -> str:
        """Why training would stop at the drawn slices, without its advice; empty if it would not."""
        findings = check([Case.of("", Example(self.scan, self.labels()))]).findings if self.drawn else ()
        return next(
            (finding.text.partition(". ")[0].rstrip(".") for finding in findings if finding.stops), ""
        )


def sketch_of(draft: Draft, structures: Sequence[str]) -> Sketch:
    """Of those structures, as they are now."""
    scan = scan_from_volume(draft.volume)
    if draft.queued_as:
        scan = replace(scan, phase=draft.queued_phase)
    if draft.kind == "landmarks":
        outlines = [o for name in structures for o in draft.landmarks.outlines() if o.structure == name]
        return Sketch(scan, structures, outlines)
    if (proposal := draft.proposal) is not None:
        proposal.segments.settle()
    settle(draft.segmentation)
    chosen = {name: key for name, key in draft.segments.items() if name in structures}
    segments = {name: read_mask(draft.segmentation, key, draft.volume) for name, key in chosen.items()}
    drawn = [
        (Outline(curve.structure, closed_curve(curve.points)), curve.view.order[0], curve.slice or 0)
        for curve in draft.drawn_curves()
        if curve.structure in structures
    ]
    return Sketch(scan, structures, (), segments, drawn)
