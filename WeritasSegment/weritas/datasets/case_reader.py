"""Reading one case of a dataset: its image, and its masks or landmarks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from weritas.core.card import Card
from weritas.core.cases import Example, Outline
from weritas.core.labels import Labels, Slices, Structure, with_names
from weritas.core.nesting import with_known_parents
from weritas.core.scan import Scan
from weritas.datasets.layouts import CaseFiles, entries, folded
from weritas.datasets.structures import Naming, says_nothing
from weritas.errors import WeritasError
from weritas.formats.images import read_image
from weritas.formats.markups import markups_stem, read_markups
from weritas.formats.masks import Selection, read_labels
from weritas.formats.names import is_plain_image
from weritas.geometry.grid import Grid
from weritas.shapes.drawn_slices import with_drawn_slices
from weritas.shapes.outlines import labels_from_outlines, on_slices
from weritas.wording import listed


@dataclass(frozen=True)
class CaseReader:
    """Calling it reads the case.

    Attributes:
        phase: which phase to take from a dynamic series.
        recorded_phase: which phase the file is, where one was saved alone.
        in_pixels: whether the file was saved from a picture without a pixel size.
        suiting: the card of a model, whose phase, plane and kind of scan choose where nothing else does.
        legend: whether a label image that Weritas wrote gives its names and nesting, or only its values.
    """

    files: CaseFiles
    naming: Naming = field(default_factory=lambda: Naming((), {}))
    selection: Selection | None = None
    phase: int | None = None
    recorded_phase: int | None = None
    in_pixels: bool = False
    suiting: Card | None = None
    legend: bool = False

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
            # DICOM contours have no grid of their own.
            scan = None if is_plain_image(self.files.labels) else self.scan()
            own = read_labels(self.files.labels, scan, legend=self.legend)[0].structures
            found.append(with_names(own, [self.files.called(structure.name) for structure in own]))
        if self.files.landmarks:
            names = {folded(o.structure): o.structure for o in self._landmarks(self.files.landmarks)[0]}
            found.append(tuple(Structure(name, 0) for name in names.values()))
        return found

    def __call__(self) -> Example:
        scan = self.scan()
        structures = self.naming.structures
        masks = np.zeros((len(structures), *scan.grid.shape), bool)
        notes = list(scan.notes)
        if self.files.labels:
            selection = self._selection_in(self.files.labels, scan)
            labels, mended = read_labels(self.files.labels, scan, selection=selection, legend=self.legend)
            notes += mended
            names = [own.name if selection else self.files.called(own.name) for own in labels.structures]
            indices = self._indices(names, self.files.labels)
            for mask, name in zip(labels.masks, names, strict=True):
                if (index := indices.get(folded(name))) is not None:
                    masks[index] |= mask
        annotated = {}
        outlines: tuple[Outline, ...] = ()
        if self.files.landmarks:
            placed, unused = self._landmarks(self.files.landmarks, scan)
            notes += unused
            indices = self._indices([outline.structure for outline in placed], self.files.landmarks)
            placed = [
                replace(outline, structure=structures[indices[folded(outline.structure)]].name)
                for outline in placed
                if folded(outline.structure) in indices
            ]
            try:
                outlines = on_slices(placed, scan.grid)
            except WeritasError as error:
                raise WeritasError(f"{self.files.landmarks}: {error}") from error
            for mask, structure in zip(masks, structures, strict=True):
                if not mask.any():
                    mask[...] = labels_from_outlines(outlines, scan.grid, [structure]).masks[0]
                    own = [outline for outline in outlines if outline.structure == structure.name]
                    annotated[structure.name] = _slices_of(own, scan.grid)
        labels = _with_whole_parents(Labels(masks, scan.grid, with_known_parents(structures)))
        lacking = [own.name for own, mask in zip(structures, labels.masks, strict=True) if not mask.any()]
        labels = replace(
            labels,
            annotated_slices={name: slices for name, slices in annotated.items() if slices},
            unannotated=tuple(lacking) if masks.any() else (),
        )
        return Example(scan, labels, outlines, tuple(notes))

    def _selection_in(self, path: Path, scan: Scan) -> Selection | None:
        """In a file's own names. It may be older than a structure's present name, or than the structure."""
        marker = self.files.marker
        if not (self.selection and (marker.renamed or marker.added)):
            return self.selection
        stored: dict[str, list[int | str]] = {folded(name): [] for name in marker.added}
        for own in read_labels(path, scan, legend=self.legend)[0].structures:
            stored.setdefault(folded(self.files.called(own.name)), []).append(own.name)
        return {
            name: [own for part in parts for own in stored.get(folded(str(part)), [part])]
            for name, parts in self.selection.items()
        }

    def _landmarks(self, path: Path, scan: Scan | None = None) -> tuple[Sequence[Outline], Sequence[str]]:
        outlines, notes = _read_landmarks(path, scan)
        return [replace(own, structure=self.files.called(own.structure)) for own in outlines], notes

    def _indices(self, names: Sequence[str], path: Path) -> Mapping[str, int]:
        """The dataset's structure that each of a file's names, folded, stands for."""
        keys = {folded(name) for name in names}
        if len(keys) == len(self.naming.structures) == 1 and says_nothing(min(keys), self.files.name):
            return dict.fromkeys(keys, 0)
        if keys and not self.selection and not keys & self.naming.indices.keys():
            wanted = listed([structure.name for structure in self.naming.structures])
            raise WeritasError(
                f"{path} has {listed(sorted(set(names)))}, but the dataset has {wanted}. "
                "Say which is which with --label."
            )
        return self.naming.indices


def _with_whole_parents(labels: Labels) -> Labels:
    """A sparse parent grows only on its own slices. On a child's, it would seem to be drawn as that child."""
    whole = labels.with_whole_parents()
    if whole is labels:
        return labels
    drawn = with_drawn_slices(labels)
    masks = [own | (whole.masks[index] & drawn.known(index)) for index, own in enumerate(labels.masks)]
    return replace(labels, masks=np.array(masks))


def _slices_of(outlines: Sequence[Outline], grid: Grid) -> Slices:
    """Those of a volume that one structure's outlines lie on. None if they lie askew, or skip no slice."""
    slices = set()
    for outline in outlines if grid.dimensions == 3 else ():
        indices = grid.to_index(outline.points)
        axis = int(np.ptp(indices, axis=0).argmin())
        if np.ptp(indices[:, axis]) > 0.5:
            return ()
        slices.add((axis, int(np.clip(round(indices[:, axis].mean()), 0, grid.shape[axis] - 1))))
    return tuple(sorted(slices)) if slices and max(slices)[1] - min(slices)[1] >= len(slices) else ()


def _read_landmarks(path: Path, scan: Scan | None = None) -> tuple[Sequence[Outline], Sequence[str]]:
    """Read one file, or a case's folder, where a file's name stands for a structure without one."""
    if not path.is_dir():
        return read_markups(path, scan)
    outlines: list[Outline] = []
    notes: list[str] = []
    for file in entries(path):
        if name := markups_stem(file):
            own, unused = read_markups(file, scan)
            outlines += [replace(outline, structure=outline.structure or name) for outline in own]
            notes += unused
    return outlines, notes
