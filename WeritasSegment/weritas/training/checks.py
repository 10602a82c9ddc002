"""Naming the cases that look wrong, before any time is spent on training."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count
from typing import overload

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.anatomy import parse_name
from weritas.core.cases import Case, Example
from weritas.core.settings import MIN_CASES
from weritas.errors import WeritasError
from weritas.progress import Progress, silent
from weritas.shapes.anchors import anchored_outlines
from weritas.shapes.curves import signed_area
from weritas.training.case_summary import Summary, called, summarise
from weritas.training.patients import KEY_COLUMN, has_code, telling_keys, with_patients_joined
from weritas.wording import named_cases

MIN_TO_COMPARE = 5
OUTLIER_SIGMAS = 4.0
Summaries = dict[str, Summary]


@dataclass(frozen=True)
class Finding:
    """Something that the user should know before training.

    Attributes:
        case: its name; empty for a finding about the whole set.
        text: one or two sentences, which do not repeat the name.
        stops: whether training cannot go on until it is mended, or the case is left out.
        same_as: the case whose patient this one turns out to share, if that is the finding.
    """

    case: str
    text: str
    stops: bool = False
    same_as: str = ""

    def __str__(self) -> str:
        return f"Case {self.case}: {self.text}" if self.case else self.text


@dataclass(frozen=True, eq=False)
class CaseList(Sequence[Case]):
    """Cases, and `notes` on what was left out or chosen in listing them, in sentences for the user."""

    cases: tuple[Case, ...]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.cases)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Case]: ...
    def __getitem__(self, index: int | slice) -> Case | Sequence[Case]:
        return self.cases[index]


@dataclass(frozen=True, eq=False)
class CheckedCases(CaseList):
    """Cases that have been through the checks. Those of one patient have one code, and no two one name.

    Attributes:
        findings: with what stops training first.
        without_patient: the names of the cases whose patient neither the user nor a header gave.
    """

    findings: tuple[Finding, ...]
    without_patient: tuple[str, ...]


def check_cases(cases: Sequence[Case], progress: Progress = silent) -> list[Finding]:
    return list(run_checks(cases, progress).findings)


def with_repeats_joined(cases: Sequence[Case], findings: Sequence[Finding]) -> list[Case]:
    return with_patients_joined(cases, [(f.case, f.same_as) for f in findings if f.same_as])


def run_checks(
    cases: Sequence[Case],
    progress: Progress = silent,
    loaded: Callable[[Case, Example], None] | None = None,
    *,
    for_training: bool = True,
) -> CheckedCases:
    """Read each case once, and show it to `loaded`.

    Cases that are not `for_training` are only measured against: one will do, and masks may be empty.
    """
    cases = _with_distinct_names(cases)
    findings = []
    summaries = {}
    for done, case in enumerate(cases):
        progress(f"Checking {case.name}", done / len(cases))
        try:
            example = case.load()
        except WeritasError as error:
            findings.append(Finding(case.name, str(error), stops=True))
            continue
        summaries[case.name] = summarise(example)
        findings += [Finding(case.name, *problem) for problem in summaries[case.name].problems]
        if loaded:
            loaded(case, example)
    # A note that is true of every case singles none out.
    shared = Counter(finding.text for finding in findings if not finding.stops)
    findings = [replace(f, case="") if shared[f.text] == len(cases) > 2 else f for f in findings]
    names = list(dict.fromkeys(s.name for summary in summaries.values() for s in summary.structures))
    if for_training:
        if len(cases) < MIN_CASES:
            text = (
                f"Training needs at least {MIN_CASES} cases, and there is {'only one' if cases else 'none'}."
            )
            findings.append(Finding("", text, stops=True))
        findings += _empty(summaries, names)
    stored = {case.name: case.columns.get(KEY_COLUMN, "") for case in cases}
    keys = telling_keys(cases, {name: s.patient_key or stored[name] for name, s in summaries.items()})
    findings += [*_other_kinds(summaries), *_repeated(summaries), *_same_header(cases, keys)]
    for first, second in combinations(names, 2):
        findings += _swapped(summaries, first, second)
    for name in names:
        findings += [*_unlike(summaries, name), *_misplaced(summaries, name)]
    return CheckedCases(
        tuple(with_patients_joined(cases, [(f.case, f.same_as) for f in findings if f.same_as])),
        (),
        tuple(sorted(dict.fromkeys(findings), key=lambda finding: not finding.stops)),
        tuple(c.name for c in cases if not has_code(c) and not keys.get(c.name, "").startswith("patient")),
    )


def sentences(findings: Sequence[Finding], most: int = 20) -> list[str]:
    """One line for each different finding, which names up to `most` of its cases."""
    cases: dict[str, list[str]] = {}
    for finding in findings:
        cases.setdefault(finding.text, []).append(finding.case)
    return [
        f"C{named_cases(names, most)[1:]}: {text}" if any(names) else text for text, names in cases.items()
    ]


def require_trainable(findings: Sequence[Finding]) -> None:
    """Raise the findings that stop training, one to a line."""
    if lines := sentences([finding for finding in findings if finding.stops]):
        more = ["There are more; weritas check lists them all."] if len(lines) > 10 else []
        raise WeritasError("\n".join(lines[:10] + more))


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


def _empty(summaries: Summaries, names: Sequence[str]) -> Iterator[Finding]:
    for case, summary in summaries.items():
        if not summary.masks:
            yield Finding(case, "The mask is empty.", stops=True)
    outlined = {case: summary for case, summary in summaries.items() if summary.masks}
    for name in names if outlined else ():
        having = [case for case, summary in outlined.items() if name in summary.masks]
        if not having:
            yield Finding("", f"The mask of {called(name)} is empty in every case.", stops=True)
        elif 2 * len(having) < len(outlined):
            text = f"It has {called(name)}, which most cases lack. Remove that, or choose with --label."
            yield from (Finding(case, text, stops=True) for case in having)
        else:
            text = f"The mask of {called(name)} is empty, unlike that of case {having[0]}."
            if 2 * len(having) == len(outlined):
                text += " Choose or merge structures with --label."
            yield from (Finding(case, text, True) for case, s in outlined.items() if name not in s.masks)


def _other_kinds(summaries: Summaries) -> Iterator[Finding]:
    kinds: tuple[tuple[Callable[[Summary], Hashable], bool], ...] = (
        (lambda s: "a single slice" if s.dimensions == 2 else "a volume", True),
        (lambda s: "measured in pixels" if s.unit == "px" else "measured in millimetres", True),
        (lambda s: s.plane, False),
        (lambda s: None if s.phase is None else f"phase {s.phase}", False),
    )
    for kind, stops in kinds:
        known = {case: value for case, summary in summaries.items() if (value := kind(summary))}
        for usual, _ in Counter(known.values()).most_common(1):
            first = next(case for case, value in known.items() if value == usual)
            for case, value in known.items():
                if value != usual:
                    yield Finding(case, f"The scan is {value}, but that of case {first} is {usual}.", stops)


def _repeated(summaries: Summaries) -> Iterator[Finding]:
    scans: dict[bytes, str] = {}
    masks: dict[bytes, str] = {}
    for case, summary in summaries.items():
        scan, mask = scans.setdefault(summary.scan_digest, case), masks.setdefault(summary.mask_digest, case)
        if scan != case:
            yield Finding(
                case, f"The scan is a duplicate of case {scan}, and counts as its patient.", same_as=scan
            )
        elif mask != case and summary.masks:
            yield Finding(case, f"The mask is a duplicate of that of case {mask}, whose scan differs.")


def _side(name: str) -> int:
    """The sign, along R, of the side that a name states; 0 if it states none."""
    return {"right": 1, "left": -1, "": 0}[parse_name(name)[1]]


def _swapped(summaries: Summaries, first: str, second: str) -> Iterator[Finding]:
    pairs = {
        c: (s.masks[first], s.masks[second])
        for c, s in summaries.items()
        if {first, second} <= s.masks.keys()
    }
    if not pairs:
        return
    offsets = np.array([(a.centre - b.centre) / min(a.radius, b.radius) for a, b in pairs.values()])
    both = f"{called(first)} and {called(second)}"
    if _side(first) * _side(second) < 0:
        apart = offsets[:, 0] * _side(first)
        # A picture has no patient's left, so there the other cases decide.
        if np.count_nonzero(apart < -0.5) > len(apart) / 2:
            apart = -apart
            if all(summary.unit == "mm" for summary in summaries.values()):
                yield Finding("", f"In most cases, {both} each lie on the other's side of the patient.")
        for case in np.array(list(pairs))[apart < -0.5]:
            yield Finding(str(case), f"Left and right are swapped: {both} have changed places.", stops=True)
        return
    usual = np.median(offsets, axis=0)
    distance = np.linalg.norm(usual)
    opposite = offsets @ usual < -0.5 * distance**2
    if distance > 1 and np.mean(offsets @ usual > 0.5 * distance**2) >= 0.65:
        for case in np.array(list(pairs))[opposite]:
            yield Finding(str(case), f"Compared with the other cases, {both} seem to be swapped.")


def _unlike(summaries: Summaries, name: str) -> Iterator[Finding]:
    masks = {case: summary.masks[name] for case, summary in summaries.items() if name in summary.masks}
    if len(masks) < MIN_TO_COMPARE:
        return
    what = f"The mask of {called(name)}"
    for values, least, texts in (
        (np.log([m.size for m in masks.values()]), np.log(2), ("far smaller", "far larger")),
        (np.log([m.elongation for m in masks.values()]), np.log(1.6), ("far rounder", "far more elongated")),
    ):
        for case, odd, value in zip(masks, _outlying(values, least), values - np.median(values), strict=True):
            if odd:
                yield Finding(case, f"{what} is unlike the rest: it is {texts[int(value > 0)]}.")
    contrasts = np.array([mask.contrast for mask in masks.values()])
    usual = np.median(contrasts)
    weak = _outlying(contrasts, 0.5) & (contrasts * np.sign(usual) < abs(usual) / 2)
    for case in np.array(list(masks))[weak]:
        yield Finding(
            str(case), f"{what} does not follow an edge as the others do. It may be shifted or flipped."
        )


def _outlying(values: Floats, least: float) -> Bools:
    apart = np.abs(values - np.median(values))
    return apart > max(OUTLIER_SIGMAS * 1.4826 * np.median(apart), least)


def _misplaced(summaries: Summaries, name: str) -> Iterator[Finding]:
    """Outlines whose landmarks do not correspond to those of the rest."""
    owners = [
        (case, placed) for case, summary in summaries.items() for placed in summary.placed.get(name, ())
    ]
    if not owners:
        return
    what = f"The landmarks of {called(name)}"
    anchored, _ = anchored_outlines({number: placed for number, (_, placed) in enumerate(owners)})
    if not anchored:
        yield Finding("", f"{what} differ in number, start or direction, and are resampled as free outlines.")
        return
    for number, (case, placed) in enumerate(owners):
        if number not in anchored:
            yield Finding(
                case, f"{what} differ in number or names from the rest, and are resampled to match."
            )
        elif signed_area(anchored[number].ring) * signed_area(placed.points) < 0:
            yield Finding(case, f"{what} are reversed: they run the other way round, and are renumbered.")
        elif anchored[number].renumbered:
            yield Finding(case, f"{what} start at another place than the rest, and are renumbered.")
