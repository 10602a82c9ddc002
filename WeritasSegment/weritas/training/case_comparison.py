"""What is wrong with a case, compared with the others."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from itertools import combinations

import numpy as np

from weritas.arrays import Bools, Floats
from weritas.core.anatomy import parse_name
from weritas.shapes.anchors import anchored_outlines
from weritas.shapes.curves import signed_area
from weritas.training.case_problems import called
from weritas.training.case_summary import Summary
from weritas.training.findings import Finding

MIN_TO_COMPARE = 5
OUTLIER_SIGMAS = 4.0
Summaries = dict[str, Summary]


def compare_cases(summaries: Summaries, for_training: bool, may_lack: Set[str]) -> Iterator[Finding]:
    """Cases that are not `for_training` may lack a structure, as may those named in `may_lack`."""
    names = list(dict.fromkeys(s.name for summary in summaries.values() for s in summary.structures))
    yield from _lacking(summaries, names, for_training, may_lack)
    yield from _other_kinds(summaries)
    yield from _repeated(summaries)
    for first, second in combinations(names, 2):
        yield from _swapped(summaries, first, second)
    for name in names:
        yield from _unlike(summaries, name)
        yield from _misplaced(summaries, name)


def _lacking(
    summaries: Summaries, names: Sequence[str], for_training: bool, may_lack: Set[str]
) -> Iterator[Finding]:
    for case, summary in summaries.items():
        if not summary.masks:
            yield Finding(case, "The mask is empty.", stops=True)
        elif not for_training:
            for name in summary.unannotated:
                yield Finding(case, f"Nobody outlined {called(name)}, so it is not scored.")
    outlined = {case: summary for case, summary in summaries.items() if summary.masks}
    for name in names if outlined and for_training else ():
        having = [case for case, summary in outlined.items() if name in summary.masks]
        if not having:
            yield Finding("", f"The mask of {called(name)} is empty in every case.", stops=True)
        # A value without a name, in just one case, is likelier a slip than a new structure.
        elif (having[1:] or not name.isdigit()) and all(name in outlined[case].parents for case in having):
            yield from _lacking_inner(outlined, name, having)
        elif may_lack >= (lacking := outlined.keys() - having):
            text = f"Nobody outlined {called(name)}. A model of the other cases will, for training only."
            yield from (Finding(case, text, expected=True) for case in outlined if case in lacking)
        elif 2 * len(having) < len(outlined):
            text = f"It has {called(name)}, which most cases lack. Remove that, or choose with --label."
            yield from (Finding(case, text, stops=True) for case in having)
        else:
            advice = " Choose or merge structures with --label." if 2 * len(having) == len(outlined) else ""
            for case in (case for case in outlined if case not in having):
                state = "was not outlined" if name in outlined[case].unannotated else "is empty"
                text = f"The mask of {called(name)} {state}, unlike that of case {having[0]}.{advice}"
                yield Finding(case, text, stops=True)


def _lacking_inner(summaries: Summaries, name: str, having: Sequence[str]) -> Iterator[Finding]:
    """A case may leave a structure undivided. One that has only some of its usual parts has lost the rest."""
    first = summaries[having[0]]
    parent = first.parents[name]
    companions = [
        other
        for other in first.masks
        if first.parents.get(other) == parent and all(other in summaries[case].masks for case in having)
    ]
    size = sum(first.masks[other].size for other in companions)
    fill_it = parent not in first.masks or size > 0.9 * first.masks[parent].size
    for case, summary in summaries.items():
        if case in having:
            continue
        present = [other for other in companions if other in summary.masks]
        if present and fill_it:
            text = f"It has {called(present[0])} but not {called(name)}, unlike case {having[0]}."
            yield Finding(case, f"{text} Outline both, or only {called(parent)}.", stops=True)
        else:
            text = f"It lacks {called(name)}, which is learned from the other cases alone."
            yield Finding(case, text, expected=True)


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
