"""A folder of annotated scans, as a sequence of cases."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

from weritas.core.card import Card
from weritas.core.cases import Case, OutlineOrigin
from weritas.core.labels import Structure
from weritas.datasets.case_reader import CaseReader
from weritas.datasets.case_table import ORIGIN, PHASE, UNIT, columns_of, is_left_out, rows_by_case
from weritas.datasets.layouts import CaseFiles, Layout, child, find_layout, folded
from weritas.datasets.marker import MARKER_NAME
from weritas.datasets.structures import Naming, found_naming, selected_naming
from weritas.errors import WeritasError
from weritas.formats.masks import Selection, check_selection
from weritas.formats.names import PathLike, files_under
from weritas.formats.tables import Row
from weritas.training.case_list import CaseList
from weritas.wording import named_cases

TABLE_NAME = "cases.csv"


@dataclass(frozen=True, eq=False)
class Dataset(CaseList):
    """The cases to train on. Each one loads with the same `structures`, in the same order.

    Attributes:
        files: every file and folder that belongs to the dataset, so that none is overwritten.
    """

    structures: tuple[Structure, ...]
    files: tuple[Path, ...]


def read_dataset(
    folder: PathLike,
    *,
    labels: Selection | None = None,
    phase: int | None = None,
    suiting: Card | None = None,
) -> Dataset:
    """List a dataset folder's cases. Their images are read when a case is loaded.

    `labels` maps each structure's name to the label values or segment names that make it up. Without it,
    each value or name is a structure. `phase` picks one phase of dynamic series, from 0. `suiting`, a
    model's card, picks the phase and a study's series as outlining with that model would.
    """
    folder = Path(folder)
    layout = find_layout(folder)
    if not layout.cases:
        raise WeritasError(
            f"{folder} holds no cases. It needs a folder images, and labels or landmarks beside it."
        )
    edited = layout.marker is not None
    table = child(folder, TABLE_NAME)
    rows, unmatched = rows_by_case(table, [files.name for files in layout.cases]) if table else ({}, [])
    left_out = [name for name, row in rows.items() if is_left_out(row)]
    wanted = [files for files in layout.cases if files.name not in rows or not is_left_out(rows[files.name])]
    waiting = [files.name for files in wanted if not (files.labels or files.landmarks)]
    if waiting and not edited:
        raise WeritasError(f"There are no labels or landmarks for {named_cases(waiting)} in {folder}.")
    wanted = [files for files in wanted if files.labels or files.landmarks]
    if lost := [files.name for files in wanted if files.image is None]:
        raise WeritasError(f"There is no image for {named_cases(lost)} in {folder}.")
    if not wanted:
        raise WeritasError(f"Every case in {folder} is left out, or has no outline yet.")
    if table:
        _require_patients(table, [files.name for files in wanted], rows)

    notes = list(layout.notes)
    for reason, names in (
        ("Left out", left_out),
        ("Not used, for want of an outline", waiting),
        (f"In {TABLE_NAME}, but without files", [row["case"] for row in unmatched if row["case"]]),
    ):
        if names:
            notes.append(f"{reason}: {named_cases(names)}.")
    if layout.stacked_channels and phase is None:
        phase = (suiting.phase if suiting else None) or 0
        notes.append(
            f"The images have several channels; {f'number {phase}' if phase else 'the first'} is used."
        )

    readers = [reader_of(files, rows.get(files.name, Row()), phase) for files in wanted]
    readers = [replace(reader, suiting=suiting) for reader in readers]
    selection = _with_values(labels, layout) if labels else None
    if labels and not (layout.marker and (layout.marker.renamed or layout.marker.added)):
        check_selection(_typed_values(labels, layout), [files.labels for files in wanted if files.labels])
    cases = []
    named_readers = with_naming(readers, layout, selection)
    for load in named_readers:
        name = load.files.name
        row = rows.get(name, Row())
        columns = columns_of(row)
        # A training set fills in the case's name where nobody gave a patient.
        if edited and row.get("patient") == name:
            columns["patient"] = ""
        cases.append(Case(name, row.get("patient") or name, load, origin_of(row), columns, may_lack=edited))
    own = [path for name in (TABLE_NAME, MARKER_NAME, "dataset.json") if (path := child(folder, name))]
    named = [path for files in layout.cases for path in files.paths]
    paths = (*own, *named, *(file for path in named for file in files_under(path)))
    return Dataset(tuple(cases), tuple(notes), named_readers[0].naming.structures, paths)


def reader_of(files: CaseFiles, row: Row, phase: int | None = None) -> CaseReader:
    """A case's reader, still without the dataset's structures."""
    recorded = row.get(PHASE, "")
    if recorded and not (recorded.isdecimal() and len(recorded) < 6):
        raise WeritasError(f"Line {row.line} of {TABLE_NAME} has '{recorded}' under {PHASE}, not a number.")
    return CaseReader(
        files,
        phase=phase,
        recorded_phase=int(recorded) if recorded else None,
        in_pixels=row.get(UNIT) == "px",
    )


def origin_of(row: Row) -> OutlineOrigin:
    origin = row.get(ORIGIN, "").lower() or "drawn"
    if origin not in get_args(OutlineOrigin):
        raise WeritasError(
            f"Line {row.line} of {TABLE_NAME} has '{origin}' under {ORIGIN}. "
            "Use drawn, corrected or accepted."
        )
    return cast(OutlineOrigin, origin)


def with_naming(
    readers: Sequence[CaseReader], layout: Layout, selection: Selection | None = None
) -> list[CaseReader]:
    """The readers, with the structures that the user selected or that their files hold."""
    naming = selected_naming(selection) if selection else naming_of(readers, layout)
    if not selection and sum(structure.name.isdecimal() for structure in naming.structures) > 1:
        # By its values alone, a label image of nested structures has a hollow parent.
        with_legend = [replace(reader, legend=True) for reader in readers]
        with suppress(WeritasError):
            told = naming_of(with_legend, layout)
            if any(structure.inside for structure in told.structures):
                readers, naming = with_legend, told
    return [replace(reader, naming=naming, selection=selection) for reader in readers]


def naming_of(readers: Sequence[CaseReader], layout: Layout) -> Naming:
    """The structures in these cases' files. A file that cannot be read says so when its case is loaded."""
    found = []
    for reader in readers:
        with suppress(WeritasError):
            found += [(reader.files.name, own) for own in reader.contents()]
    return found_naming(found, layout.values, several=bool(layout.marker and layout.marker.added))


def _require_patients(table: Path, names: Sequence[str], rows: dict[str, Row]) -> None:
    advice = "Every case needs one, so that no patient is both trained and tested on."
    if unlisted := [name for name in names if name not in rows]:
        raise WeritasError(f"{table} has no row for {named_cases(unlisted)}. {advice}")
    unknown = [name for name in names if not rows[name]["patient"]]
    if 0 < len(unknown) < len(names):
        raise WeritasError(f"{table} names no patient for {named_cases(unknown)}. {advice}")


def _typed_values(labels: Selection, layout: Layout) -> Selection:
    """The selection without the names from `dataset.json`, whose values need not all occur."""
    described = set(map(folded, layout.values))
    return {name: [p for p in parts if folded(str(p)) not in described] for name, parts in labels.items()}


def _with_values(labels: Selection, layout: Layout) -> Selection:
    """The selection, with the names from `dataset.json` turned into their label values."""
    values = {folded(name): numbers for name, numbers in layout.values.items()}
    return {
        name: [value for part in parts for value in values.get(folded(str(part)), (part,))]
        for name, parts in labels.items()
    }
