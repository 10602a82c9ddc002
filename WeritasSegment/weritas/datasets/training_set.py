"""A dataset folder that is edited case by case. Each change is saved at once."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from weritas.core.cases import Example, Outline, OutlineOrigin
from weritas.core.labels import Labels, with_names
from weritas.core.scan import Scan
from weritas.datasets.case_reader import CaseReader
from weritas.datasets.case_table import LEFT_OUT, ORIGIN, PHASE, UNIT, is_left_out, rows_by_case
from weritas.datasets.dataset import (
    TABLE_NAME,
    origin_of,
    read_dataset,
    reader_of,
    with_naming,
)
from weritas.datasets.layouts import CaseFiles, child, find_layout, folded, marker_in
from weritas.datasets.marker import MARKER_NAME, Marker
from weritas.datasets.renaming import as_stored, structure_names, with_added, with_renamed
from weritas.datasets.structures import Naming
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.images import ScanLike, read_image, write_image
from weritas.formats.markups import write_markups
from weritas.formats.masks import Selection
from weritas.formats.names import PathLike
from weritas.formats.seg_nrrd import write_seg_nrrd
from weritas.formats.tables import Row, write_table
from weritas.progress import Progress, silent
from weritas.shapes.anchors import given_names
from weritas.shapes.outlines import labels_from_outlines, on_slices
from weritas.training.case_problems import FLAT_ENDS
from weritas.training.patients import KEY_COLUMN, patient_key

REPLACED_FOLDER = "replaced"


@dataclass(frozen=True)
class Entry:
    """A case as a list shows it. With neither labels nor landmarks, it still waits for its outline."""

    name: str
    patient: str
    origin: OutlineOrigin
    left_out: bool
    has_labels: bool
    has_landmarks: bool
    phase: int | None

    @property
    def outlined(self) -> bool:
        return self.has_labels or self.has_landmarks


@dataclass(frozen=True)
class TrainingSet:
    """Use `create` or `open`. Nothing is kept in memory, so changes made by hand show at once."""

    folder: Path

    def __fspath__(self) -> str:
        """It stands for its folder, as in `weritas.train(training_set)`."""
        return str(self.folder)

    @classmethod
    def create(cls, folder: PathLike) -> "TrainingSet":
        """Start a training set in a new folder, or in one that holds no cases."""
        created = cls(Path(folder))
        if created.folder.is_dir() and find_layout(created.folder).cases:
            raise WeritasError(f"{folder} already holds cases. Open it, or choose another folder.")
        created._mark(Marker())
        return created

    @classmethod
    def open(cls, folder: PathLike) -> "TrainingSet":
        """Open a training set, or a dataset folder made elsewhere. Opening changes nothing."""
        folder = Path(folder)
        cases = find_layout(folder).cases
        if not marker_in(folder) and not child(folder, "images"):
            advice = "Create one, and add this folder's cases to it." if cases else "It has no folder images."
            raise WeritasError(f"{folder} is not a training set. {advice}")
        opened = cls(folder)
        opened.entries()
        return opened

    def entries(self) -> list[Entry]:
        """Every case, also those left out. No image is read."""
        cases, rows = self._contents()
        entries = []
        for name, files in cases.items():
            row = rows.get(name, Row())
            state = (origin_of(row), is_left_out(row), bool(files.labels), bool(files.landmarks))
            entries.append(Entry(name, row.get("patient", ""), *state, reader_of(files, row).recorded_phase))
        return entries

    def structures(self) -> tuple[str, ...]:
        """The names of those that any case has, or that were added. It reads every outline."""
        return structure_names(*self._naming())

    def add_structure(self, name: str) -> None:
        """Earlier cases count it as not annotated, until it is outlined on them."""
        self._mark(with_added(*self._naming(), name))

    def rename_structure(self, old: str, new: str) -> None:
        """Every case loads with the new name from now on. Their files stay as they are."""
        self._mark(with_renamed(*self._naming(), old, new))

    def scan(self, name: str, phase: int | None = None) -> Scan:
        """A case's image alone, which can be read even if its outline cannot."""
        files, rows = self._case(name)
        return reader_of(files, rows[name], phase).scan()

    def load(self, name: str, phase: int | None = None) -> Example:
        """One case with the structures that it has itself: none, if it is not outlined yet."""
        files, rows = self._case(name)
        return with_naming([reader_of(files, rows[name], phase)], find_layout(self.folder))[0]()

    def add(
        self,
        scan: ScanLike,
        *,
        labels: Labels | None = None,
        outlines: Sequence[Outline] = (),
        patient: str = "",
        origin: OutlineOrigin = "drawn",
    ) -> str:
        """Save a scan as a new case, and return its name.

        Only its voxels, grid and phase are kept, and a one-way key of its DICOM patient. Without `patient`,
        it gets the code of an earlier case with that key.
        """
        cases, rows = self._contents()
        name = _new_name([*cases, *rows])
        self._add(rows, Row(case=name, patient=patient.strip()), read_image(scan), labels, outlines, origin)
        return name

    def add_folder(
        self,
        folder: PathLike,
        *,
        labels: Selection | None = None,
        phase: int | None = None,
        progress: Progress = silent,
    ) -> tuple[list[str], list[str]]:
        """Copy in the cases of a dataset in any layout. Returns their names, and why any was not copied.

        A case keeps its name, unless that is taken or the scan is DICOM, whose folder may name the patient.
        """
        if Path(folder).resolve() == self.folder.resolve():
            raise WeritasError(f"{folder} is this training set itself.")
        dataset = read_dataset(folder, labels=labels, phase=phase)
        cases, rows = self._contents()
        taken = {folded(name) for name in (*cases, *rows)}
        added, notes = [], list(dataset.notes)
        stand_ins: dict[str, str] = {}
        shared = {case.patient for case in dataset if case.patient != case.name}
        for done, case in enumerate(dataset):
            progress(f"Adding {case.name}", done / len(dataset))
            try:
                example = case.load()
            except WeritasError as error:
                notes.append(f"Case {case.name} was not added. {error}")
                continue
            dicom = bool(example.scan.source and example.scan.source.series_uid)
            name = _new_name(list(taken)) if dicom or folded(case.name) in taken else case.name
            taken.add(folded(name))
            # A DICOM export's table may name people too, so none of its free text is copied but the code.
            code = case.patient if case.columns.get("patient") or case.patient in shared else ""
            copied = {key: cell for key, cell in case.columns.items() if not dicom or key == FLAT_ENDS}
            row = Row(copied, case=name, patient=code)
            if code and example.scan.source and folded(code) == folded(example.scan.source.patient_id):
                stand_ins.setdefault(code, name)
            masks = None if _only_landmarks(example) else example.labels
            self._add(rows, row, example.scan, masks, example.outlines, case.origin)
            added.append(name)
        # A code that is the DICOM PatientID itself gives way to the name of that patient's first case.
        if stand_ins:
            for row in rows.values():
                row["patient"] = stand_ins.get(row["patient"], row["patient"])
            self._save(rows)
        return added, notes

    def set_outline(
        self,
        name: str,
        *,
        labels: Labels | None = None,
        outlines: Sequence[Outline] = (),
        origin: OutlineOrigin = "drawn",
    ) -> None:
        """Replace a case's masks and landmarks. Files of another kind move to the folder `replaced`."""
        if labels is None and not outlines:
            raise WeritasError(f"There is no outline to save for case {name}.")
        files, rows = self._case(name)
        scan = CaseReader(files, phase=0).scan() if outlines else None
        if scan:
            on_slices(outlines, scan.grid)
        rows[name][ORIGIN] = origin
        # Should this be cut short, a model's outline must not pass for a drawn one.
        if origin != "drawn":
            self._save(rows)
        self._write_outline(files, labels, outlines, scan)
        self._save(rows)

    def set_patient(self, name: str, patient: str) -> None:
        """Cases with one patient code always share a fold."""
        self._set(name, "patient", patient.strip() or name)

    def set_left_out(self, name: str, left_out: bool) -> None:
        """Keep a case's files, but neither train nor test on it."""
        self._set(name, LEFT_OUT, "yes" if left_out else "")

    def set_flat_ends(self, name: str, flat: bool = True) -> None:
        """Record that a case's outline is cut off on purpose, so that the checks let it pass."""
        self._set(name, FLAT_ENDS, "yes" if flat else "")

    def _set(self, name: str, column: str, value: str) -> None:
        rows = self._case(name)[1]
        rows[name][column] = value
        self._save(rows)

    def _contents(self) -> tuple[dict[str, CaseFiles], dict[str, Row]]:
        """The files, and the table's rows, by case. Rows without files are kept for when they return."""
        cases = {files.name: files for files in find_layout(self.folder).cases}
        table = child(self.folder, TABLE_NAME)
        rows, others = rows_by_case(table, list(cases)) if table else ({}, [])
        if not any(row["patient"] for row in rows.values()):
            for name in cases:
                rows.setdefault(name, Row(case=name))["patient"] = name
        for row in others:
            rows[row["case"] if row["case"] not in rows else f"line {row.line}"] = row
        return cases, rows

    def _case(self, name: str) -> tuple[CaseFiles, dict[str, Row]]:
        cases, rows = self._contents()
        if name not in cases:
            raise WeritasError(f"There is no case {name} in {self.folder}.")
        rows.setdefault(name, Row(case=name, patient=name))
        return cases[name], rows

    def _add(
        self,
        rows: dict[str, Row],
        row: Row,
        scan: Scan,
        labels: Labels | None,
        outlines: Sequence[Outline],
        origin: OutlineOrigin,
    ) -> None:
        on_slices(outlines, scan.grid)
        name = row["case"]
        if key := patient_key(scan.source):
            row[KEY_COLUMN] = key
        row["patient"] = row["patient"] or _code_of(row.get(KEY_COLUMN, ""), rows.values()) or name
        row.update(
            {ORIGIN: origin, PHASE: "" if scan.phase is None else str(scan.phase), UNIT: scan.grid.unit}
        )
        rows[name] = row
        # In this order, the folder is a valid training set after each step.
        self._save(rows)
        write_image(scan, self._place("images") / f"{name}.nrrd")
        self._write_outline(CaseFiles(name), labels, outlines)

    def _write_outline(
        self, files: CaseFiles, labels: Labels | None, outlines: Sequence[Outline], scan: Scan | None = None
    ) -> None:
        labels, outlines = self._as_stored(labels, outlines)
        retired = [files.labels, files.landmarks]
        if outlines:
            with atomic_path(path := self._place("landmarks") / f"{files.name}.mrk.json") as temporary:
                write_markups([_without_stock_labels(outline) for outline in outlines], temporary, scan)
                self._retire(retired.pop(), unless=path)
        if labels is not None:
            with atomic_path(path := self._place("labels") / f"{files.name}.seg.nrrd") as temporary:
                write_seg_nrrd(labels, temporary)
                self._retire(retired.pop(0), unless=path)
        for earlier in retired:
            self._retire(earlier)

    def _as_stored(
        self, labels: Labels | None, outlines: Sequence[Outline]
    ) -> tuple[Labels | None, Sequence[Outline]]:
        marker, structures = marker_in(self.folder) or Marker(), labels.structures if labels else ()
        names = [*(own.name for own in structures), *(own.structure for own in outlines)]
        grown, stored = as_stored(marker, names)
        if stored == names:
            return labels, outlines
        self._mark(grown)
        return (
            labels and replace(labels, structures=with_names(structures, stored[: len(structures)])),
            [
                replace(own, structure=name)
                for own, name in zip(outlines, stored[len(structures) :], strict=True)
            ],
        )

    def _retire(self, path: Path | None, unless: Path | None = None) -> None:
        if path is None or path == unless:
            return
        places = (self.folder / REPLACED_FOLDER / str(number) / path.name for number in count(1))
        place = next(place for place in places if not place.exists())
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            path.rename(place)
        except OSError as error:
            raise WeritasError(f"{path} could not be moved aside: {error.strerror}.") from error

    def _place(self, name: str) -> Path:
        return child(self.folder, name) or self.folder / name

    def _save(self, rows: dict[str, Row]) -> None:
        if not marker_in(self.folder):
            self._mark(Marker())
        columns = dict.fromkeys(["case", "patient", *(column for row in rows.values() for column in row)])
        write_table(self._place(TABLE_NAME), list(columns), rows.values())

    def _mark(self, marker: Marker) -> None:
        marker.write(self._place(MARKER_NAME) if self.folder.is_dir() else self.folder / MARKER_NAME)

    def _naming(self) -> tuple[Marker, Naming]:
        """Of every case, also those left out."""
        layout = find_layout(self.folder)
        readers = with_naming([reader_of(files, Row(), 0) for files in layout.cases], layout)
        return layout.marker or Marker(), readers[0].naming if readers else Naming((), {})


def _new_name(taken: Sequence[str]) -> str:
    numbers = [int(found[1]) for name in taken if (found := re.fullmatch(r"case(\d{1,9})", folded(name)))]
    return f"case{max(numbers, default=0) + 1:03}"


def _code_of(key: str, rows: Iterable[Row]) -> str:
    """The patient's code of the cases with this DICOM key: one that the user typed, or else the first."""
    own = [row for row in rows if key and row.get(KEY_COLUMN) == key]
    typed = [row["patient"] for row in own if not re.fullmatch(r"case\d+|", row["patient"])]
    # Several codes under one key are an anonymiser's doing, and say nothing of the next scan.
    return "" if len(set(typed)) > 1 else next(iter(typed or [row["patient"] for row in own]), "")


def _only_landmarks(example: Example) -> bool:
    """Whether the masks say no more than the landmarks do."""
    if not example.outlines:
        return False
    filled = labels_from_outlines(example.outlines, example.scan.grid, example.labels.structures)
    return bool((filled.masks == example.labels.masks).all())


def _without_stock_labels(outline: Outline) -> Outline:
    """Slicer labels points after their list, which may be named after a patient."""
    given = {number: name for name, number in given_names(outline.names).items()}
    return replace(outline, names=tuple(given.get(n, str(n + 1)) for n in range(len(outline.points))))
