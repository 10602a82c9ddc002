"""Files whose names say that they are the phases of one exam, as one case."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from weritas.batch.studies import Input
from weritas.formats.names import stem

# A bare number is a phase only as nnU-Net writes it, after the case's number. Otherwise it counts patients.
_PHASE = re.compile(
    r"""(?:^|[ _.-]+)(?:
        (?P<before>pre|before)(?:[ _-]?(?:contrast|gad|gd))?
      | (?:post|after)(?:[ _-]?(?:contrast|gad|gd))?[ _-]?(?P<after>\d{0,2})
      | (?:phase|ph|dyn|dce)[ _-]?(?P<count>\d{1,2})
    )(?=$|[ _.-])
    | (?<=\d\d)_(?P<channel>000\d)$""",
    re.IGNORECASE | re.VERBOSE,
)


def with_phases_joined(scans: Sequence[Input]) -> tuple[list[Input], dict[Path, str]]:
    """Each exam's file before contrast, with the first after it; and why the later ones are passed over."""
    exams: dict[tuple[Path, str], list[tuple[int, Input]]] = defaultdict(list)
    for scan in (scan for scan in scans if not scan.files):
        if found := [*_PHASE.finditer(name := stem(scan.path))]:
            last = found[-1]
            rest = (name[: last.start()] + name[last.end() :]).strip(" _.-")
            number = -1 if last["before"] else int(last["after"] or last["count"] or last["channel"] or 1)
            exams[scan.path.parent, rest].append((number + (100 if last["after"] is not None else 0), scan))
    joined: dict[Input, Input | None] = {}
    later: dict[Path, str] = {}
    for (folder, name), phases in exams.items():
        numbers = sorted(number for number, _ in phases)
        if len(phases) < 2 or len({*numbers}) < len(numbers) or numbers[0] > 1:
            continue
        first, second, *others = (scan for _, scan in sorted(phases, key=lambda phase: phase[0]))
        named_as = (
            first.path.with_name(name + first.path.name.removeprefix(stem(first.path))) if name else folder
        )
        joined |= {
            first: replace(first, named_as=named_as, post=second.path),
            **dict.fromkeys([second, *others]),
        }
        later |= {scan.path: f"a later phase of {stem(named_as)}" for scan in others}
    return [own for scan in scans if (own := joined.get(scan, scan))], later
