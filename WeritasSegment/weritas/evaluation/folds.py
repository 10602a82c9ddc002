"""Splitting cases into folds, so that no patient is both learned from and tested."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from weritas.core.cases import Case
from weritas.datasets.case_table import as_code
from weritas.errors import WeritasError
from weritas.wording import counted, listed, named_cases

DEFAULT_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Fold:
    """Cases to learn from, and other patients' cases to test on."""

    name: str
    training: tuple[Case, ...]
    test: tuple[Case, ...]


Folds = int | str | Sequence[Fold] | None
"""So many at random, those of a column of `cases.csv`, or the user's own. None is `fold_count`."""


def is_truth(case: Case) -> bool:
    """An outline that a model made would flatter the next model, also after a correction."""
    return case.origin == "drawn"


def fold_order(name: str) -> str:
    """A sort key that puts fold 10 after fold 9."""
    return name.zfill(9) if name.isdigit() else name


def fold_count(cases: Sequence[Case], most: int = DEFAULT_FOLDS) -> int:
    """`most`, or one for each patient who can be tested if there are fewer."""
    return min(most, len({case.patient for case in cases if is_truth(case)}))


def split(cases: Sequence[Case], folds: Folds = None, seed: int = 0) -> list[Fold]:
    """Folds by patient. Only cases that have been through the checks have all their patients joined."""
    if not (folds is None or isinstance(folds, int | str)):
        return _own(cases, folds)
    patients = sorted({case.patient for case in cases if is_truth(case)})
    if len(patients) < 2:
        raise WeritasError(
            "Cross-validation needs drawn outlines of at least 2 patients, "
            f"and these cases have {len(patients)}. A model's outline does not count, even corrected."
        )
    if isinstance(folds, str):
        fold_of = _from_column(cases, folds)
    else:
        fold_of = _at_random(patients, fold_count(cases) if folds is None else folds, seed)

    made = []
    for name in sorted(set(fold_of.values()), key=fold_order):
        training = tuple(case for case in cases if fold_of.get(case.patient) != name)
        test = tuple(case for case in cases if fold_of.get(case.patient) == name and is_truth(case))
        if not training:
            raise WeritasError(
                f"Testing fold {name} leaves 0 cases to learn from. Split them into more folds."
            )
        if test:
            made.append(Fold(name, training, test))
    return made


def _own(cases: Sequence[Case], folds: Sequence[Fold]) -> list[Fold]:
    """The user's folds, of the checked cases of those names: with patients joined and masks filled in."""
    if not folds or not all(any(map(is_truth, fold.test)) for fold in folds):
        raise WeritasError("An evaluation needs at least one fold, and a case to test in each.")
    checked = {case.name: case for case in cases}
    made = []
    for fold in folds:
        if others := [case.name for case in (*fold.training, *fold.test) if case.name not in checked]:
            raise WeritasError(f"Fold {fold.name} has {named_cases(others)}, which the cases given lack.")
        training, test = (tuple(checked[case.name] for case in own) for own in (fold.training, fold.test))
        if both := {case.patient for case in training} & {case.patient for case in test}:
            raise WeritasError(f"Fold {fold.name} both learns from and tests patient {min(both)}.")
        made.append(Fold(fold.name, training, tuple(filter(is_truth, test))))
    return made


def _at_random(patients: Sequence[str], count: int, seed: int) -> dict[str, str]:
    if not 2 <= count <= len(patients):
        raise WeritasError(
            f"{counted(len(patients), 'patient')} cannot be split into {counted(count, 'fold')}. "
            f"Choose from 2 to {len(patients)} folds."
        )
    order = np.random.default_rng(seed).permutation(len(patients))
    return {patients[index]: str(place % count) for place, index in enumerate(order)}


def _from_column(cases: Sequence[Case], column: str) -> dict[str, str]:
    heading = column.strip().lower()
    headings = sorted({name for case in cases for name in case.columns})
    if heading not in headings:
        choice = f"it has {listed(headings)}" if headings else "this dataset has no such file"
        raise WeritasError(f"The folds are a number or a column of cases.csv, not '{column}': {choice}.")
    spellings: dict[str, str] = {}
    fold_of: dict[str, str] = {}
    for case in cases:
        cell = case.columns.get(heading, "").strip()
        if not cell:
            if is_truth(case):
                raise WeritasError(f"Case {case.name} has nothing under '{heading}' in cases.csv.")
            continue
        code = as_code(cell)
        name = spellings.setdefault(code, code if code.isdecimal() else cell)
        if fold_of.setdefault(case.patient, name) != name:
            raise WeritasError(
                f"Patient {case.patient} has both '{fold_of[case.patient]}' and '{name}' under '{heading}' "
                f"in cases.csv (see case {case.name}). All of a patient's cases must be in one fold, "
                "and cases with one DICOM PatientID or the same scan are one patient."
            )
    return fold_of
