"""Naming the cases that look wrong, before any time is spent on training."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from weritas.core.cases import Case, Example
from weritas.core.labels import Slices, all_of
from weritas.errors import WeritasError
from weritas.progress import Progress, silent
from weritas.training.case_comparison import compare_cases
from weritas.training.case_list import CaseList
from weritas.training.case_problems import FLAT_ENDS
from weritas.training.case_summary import summarise
from weritas.training.findings import Finding
from weritas.training.patients import KEY_COLUMN, has_code, telling_keys, with_patients_joined
from weritas.training_data.sparse import KeptFilling, filled_in


@dataclass(frozen=True, eq=False)
class CheckedCases(CaseList):
    """Cases that have been through the checks. Those of one patient have one code, and no two one name.

    Attributes:
        findings: with what stops training first.
        without_patient: the names of the cases whose patient neither the user nor a header gave.
        sparse: by the name of each case that was drawn on only some slices, those of all its structures.
            Such a case now loads with its masks filled in.
    """

    findings: tuple[Finding, ...]
    without_patient: tuple[str, ...]
    sparse: Mapping[str, Slices]


def run_checks(
    cases: Sequence[Case],
    progress: Progress = silent,
    loaded: Callable[[Case, Example], None] | None = None,
    *,
    for_training: bool = True,
) -> CheckedCases:
    """Read each case once, and show it to `loaded`.

    Cases that are not `for_training` are only measured against: they may lack a structure.
    """
    cases = _with_distinct_names(cases)
    findings = []
    summaries, sparse = {}, {}
    for done, case in enumerate(cases):
        progress(f"Checking {case.name}", done / len(cases))
        try:
            read = case.load()
        except WeritasError as error:
            findings.append(Finding(case.name, str(error), stops=True))
            continue
        flat_ends = case.columns.get(FLAT_ENDS) == "yes"
        example = filled_in(read, flat_ends)
        if example is not read:
            kept = KeptFilling(case.load, example.labels.annotated_slices, example.labels.packed())
            cases[done] = replace(case, load=kept)
        if drawn := example.labels.annotated_slices.values():
            sparse[case.name] = all_of(drawn)
        summaries[case.name] = summarise(example, flat_ends)
        findings += [Finding(case.name, *problem) for problem in summaries[case.name].problems]
        if loaded:
            loaded(case, example)
    # A note that is true of every case singles none out.
    shared = Counter(finding.text for finding in findings if not finding.stops)
    findings = [replace(f, case="") if shared[f.text] == len(cases) > 2 else f for f in findings]
    if for_training and not cases:
        findings.append(Finding("", "There is no case to learn from.", stops=True))
    findings += compare_cases(summaries, for_training, {case.name for case in cases if case.may_lack})
    stored = {case.name: case.columns.get(KEY_COLUMN, "") for case in cases}
    keys = telling_keys(cases, {name: s.patient_key or stored[name] for name, s in summaries.items()})
    findings += _same_header(cases, keys)
    return CheckedCases(
        tuple(with_patients_joined(cases, [(f.case, f.same_as) for f in findings if f.same_as])),
        (),
        tuple(sorted(dict.fromkeys(findings), key=lambda finding: not finding.stops)),
        tuple(c.name for c in cases if not has_code(c) and not keys.get(c.name, "").startswith("patient")),
        sparse,
    )


def _with_distinct_names(cases: Sequence[Case]) -> list[Case]:
    """Two datasets that were put together may each have a case001."""
    named: dict[str, Case] = {}
    for case in cases:
        names = (f"{case.name} ({number})" if number > 1 else case.name for number in count(1))
        name = next(name for name in names if name not in named)
        named[name] = case if name == case.name else replace(case, name=name)
    return list(named.values())


def _same_header(cases: Sequence[Case], keys: Mapping[str, str]) -> Iterator[Finding]:
    firsts: dict[str, Case] = {}
    for case in cases:
        first = firsts.setdefault(keys[case.name], case) if case.name in keys else case
        if first.patient != case.patient:
            shared = "PatientID" if keys[case.name].startswith("patient") else "study"
            text = f"The DICOM {shared} is that of case {first.name}, so they count as one patient"
            if has_code(case) and has_code(first):
                text += ", though their codes differ"
            elif len(keys) > 2 and len(set(keys.values())) == 1:
                text += ". If an anonymiser gave it to everybody, give each case its patient's code"
            yield Finding(case.name, f"{text}.", same_as=first.name)
