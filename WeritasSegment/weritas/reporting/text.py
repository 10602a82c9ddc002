"""A case report in words: the sentences that every kind of report shares, and plain text for dictation."""

from pathlib import PureWindowsPath

from weritas.measuring.measurements import Measurements
from weritas.reporting.case_report import CaseReport
from weritas.wording import listed

RESEARCH_USE = "For research use only."


def report_text(report: CaseReport) -> str:
    """Short lines that need no fixed-width font. It names no patient: it goes into their report."""
    blocks = [[f"{heading}: {text}" for heading, text in scan_lines(report)]]
    for sizes in report.measurements:
        lines = [f"{heading}: {text}" for heading, text in value_lines(sizes, report.psa)]
        blocks.append([structure_title(sizes), *lines])
    blocks.append(closing_sentences(report))
    return "\n\n".join("\n".join(map(one_line, block)) for block in blocks if block) + "\n"


def one_line(text: str) -> str:
    """Users' text without line breaks or control codes. A file's name need not be valid text."""
    valid = text.encode(errors="replace").decode()
    return " ".join("".join(" " if c < " " or "\x7f" <= c < "\xa0" else c for c in valid).split())


def scan_lines(report: CaseReport) -> list[tuple[str, str]]:
    """Headings and values that say which scan it is, as far as they are known."""
    source, phase = report.provenance.source, report.provenance.phase
    if source is None:
        return []
    is_mask = source.path.name == report.mask_file
    lines = [
        ("Study date", source.date),
        ("Series", source.series) if source.series else ("Image", "" if is_mask else source.path.name),
        ("Phase", "" if phase is None else str(phase)),
    ]
    return [(heading, text) for heading, text in lines if text]


def structure_title(sizes: Measurements) -> str:
    name = sizes.structure.name
    if name.isdigit():
        return f"Label {name}"
    return name.capitalize() if name.islower() else name


def value_lines(sizes: Measurements, psa: float | None) -> list[tuple[str, str]]:
    """With the PSA, so that a reader can check the density."""
    return [line for value in sizes.shown_values(psa) for line in value.lines]


def range_sentences(report: CaseReport) -> list[str]:
    """The ranges, for a layout that has no place for them beside the numbers."""
    return [
        f"{structure_title(sizes)}. {heading}: {text}."
        for sizes in report.measurements
        for value in sizes.shown_values(report.psa)
        for heading, text in value.lines[1:]
    ]


def closing_sentences(report: CaseReport) -> list[str]:
    """All that is said beside the numbers."""
    return [*doubts(report), *edits(report), *remarks(report), origin(report), RESEARCH_USE]


def doubts(report: CaseReport) -> list[str]:
    return list(dict.fromkeys(flag.text for flag in report.flags))


def edits(report: CaseReport) -> list[str]:
    """What a person changed."""
    sentences = ["The outline was edited by hand."] * report.edited
    if moved := [caliper.name for caliper in report.calipers if caliper.edited]:
        which = f"{listed(moved)} {'calipers were' if len(moved) > 1 else 'caliper was'}"
        sentences.append(f"The {which} edited by hand, and the ellipsoid volume follows.")
    return sentences


def remarks(report: CaseReport) -> list[str]:
    """The notes that are not doubts, and why a size has no range."""
    return [note for note in (*report.notes, report.range_note) if note and note not in doubts(report)]


def origin(report: CaseReport) -> str:
    """A sentence on the model and the program. It says of no file where it lies."""
    made = report.provenance
    if report.mask_file:
        return f"Measured in {report.mask_file} by Weritas {made.version}."
    # A Windows path takes both kinds of slash, so it suits a record from any computer.
    model = f", model {PureWindowsPath(made.model).name}" if made.model else ""
    model += f" ({made.model_hash[:12]})" if made.model_hash else ""
    if report.confidence is None:
        return f"Measured by Weritas {made.version}{model}."
    when = " before editing" * report.edited
    return f"Outlined by Weritas {made.version}{model}, with a confidence of {report.confidence:.2f}{when}."
