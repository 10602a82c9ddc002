"""Reading one case of a dataset: its image, and its masks or landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from weritas.core.card import Card
from weritas.core.cases import Example, Outline
from weritas.core.labels import Labels, Structure
from weritas.core.scan import Scan
from weritas.datasets.layouts import CaseFiles, entries, folded
from weritas.datasets.structures import Naming, says_nothing
from weritas.errors import WeritasError
from weritas.formats.images import read_image
from weritas.formats.markups import markups_stem, read_markups, slicer_scale
from weritas.formats.masks import Selection, read_labels
from weritas.shapes.outlines import labels_from_outlines, on_slices


@dataclass(frozen=True)
class CaseReader:
    """Calling it reads the case.

    Attributes:
        phase: which phase to take from a dynamic series.
        recorded_phase: which phase the file is, where one was saved alone.
        in_pixels: whether the file was saved from a picture without a pixel size.
        suiting: the card of a model, whose phase, plane and kind of scan choose where nothing else does.
    """

    files: CaseFiles
    naming: Naming = field(default_factory=lambda: Naming((), {}))
    selection: Selection | None = None
    phase: int | None = None
    recorded_phase: int | None = None
    in_pixels: bool = False
    suiting: Card | None = None

    def scan(self) -> Scan:
        if self.files.image is None:
            raise WeritasError(f"Case {self.files.name} has no image.")
        if self.recorded_phase is None and (card := self.suiting):
            phase = card.phase if self.phase is None else self.phase
            scan = read_image(
                self.files.image, usual_phase=phase, plane=card.plane, kind=card.settings.scan_kind
            )
        elif self.recorded_phase is None:
            scan = read_image(self.files.image, usual_phase=self.phase)
        elif self.phase in (None, self.recorded_phase):
            scan = replace(read_image(self.files.image), phase=self.recorded_phase)
        else:
            raise WeritasError(f"Case {self.files.name} was saved from another phase than the one asked for.")
        return replace(scan, grid=replace(scan.grid, unit="px")) if self.in_pixels else scan

    def contents(self) -> list[tuple[Structure, ...]]:
        """What the mask file and the landmarks each call their structures. Landmarks have the label 0."""
        found = []
        if self.files.labels:
            try:
                labels = read_labels(self.files.labels)[0]
            except WeritasError:
                # Contours have no grid of their own.
                labels = read_labels(self.files.labels, self.scan().grid)[0]
            found.append(labels.structures)
        if self.files.landmarks:
            names = {folded(o.structure): o.structure for o in _landmarks(self.files.landmarks)[0]}
            found.append(tuple(Structure(name, 0) for name in names.values()))
        return found

    def __call__(self) -> Example:
        scan = self.scan()
        structures = self.naming.structures
        masks = np.zeros((len(structures), *scan.grid.shape), bool)
        notes = list(scan.notes)
        if self.files.labels:
            labels, mended = read_labels(self.files.labels, scan.grid, selection=self.selection)
            notes += mended
            for mask, structure in zip(labels.masks, labels.structures, strict=True):
                if (index := self.naming.indices.get(folded(structure.name))) is not None:
                    masks[index] |= mask
        outlines: tuple[Outline, ...] = ()
        if self.files.landmarks:
            placed, unused = _landmarks(self.files.landmarks)
            notes += unused
            scale = slicer_scale(scan)
            placed = [replace(outline, points=outline.points / scale) for outline in placed]
            try:
                outlines = on_slices(self._renamed(placed), scan.grid)
            except WeritasError as error:
                raise WeritasError(f"{self.files.landmarks}: {error}") from error
            for mask, structure in zip(masks, structures, strict=True):
                if not mask.any():
                    mask[...] = labels_from_outlines(outlines, scan.grid, [structure]).masks[0]
        return Example(scan, Labels(masks, scan.grid, structures), outlines, tuple(notes))

    def _renamed(self, outlines: Sequence[Outline]) -> list[Outline]:
        """The outlines of the dataset's structures, under the dataset's names for them."""
        names = {folded(outline.structure) for outline in outlines}
        indices = self.naming.indices
        if len(names) == len(self.naming.structures) == 1 and says_nothing(min(names), self.files.name):
            indices = dict.fromkeys(names, 0)
        return [
            replace(outline, structure=self.naming.structures[indices[folded(outline.structure)]].name)
            for outline in outlines
            if folded(outline.structure) in indices
        ]


def _landmarks(path: Path) -> tuple[Sequence[Outline], Sequence[str]]:
    """Read one file, or a case's folder, where a file's name stands for a structure without one."""
    if not path.is_dir():
        return read_markups(path)
    outlines: list[Outline] = []
    notes: list[str] = []
    for file in entries(path):
        if name := markups_stem(file):
            own, unused = read_markups(file)
            outlines += [replace(outline, structure=outline.structure or name) for outline in own]
            notes += unused
    return outlines, notes
