"""One page with every outline of a batch, the doubtful ones first.

It is put together without a template library, because Slicer has none and rewrites it during review.
"""

import os
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from weritas.batch.records import Record
from weritas.wording import counted

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 1.5rem auto; max-width: 1140px; padding: 0 1rem;
       background: #14161a; color: #e6e8eb }
h1 { font-size: 1.4rem; margin: 0 } h2 { display: inline; font-size: 1.05rem; overflow-wrap: anywhere }
section { border-top: 1px solid #343942; margin-top: .8rem; padding-top: .6rem }
p { margin: .2rem 0; color: #b4bac3; white-space: pre-wrap; overflow-wrap: anywhere }
a { color: #8ecbff } img { display: block; max-width: 100%; margin-top: .4rem }
span { border-radius: 4px; margin-left: .5rem; padding: 1px 7px; font-size: .85rem; background: #343942 }
.failed, .rejected { background: #a02c2c } .doubtful { background: #8a5a00 } .accepted { background: #1f6b45 }
"""


def summary(records: Sequence[Record], passed_over: int = 0) -> str:
    """One sentence that counts the outcomes."""
    counts = {
        "doubtful": sum(record.doubtful for record in records),
        "failed": sum(record.status == "failed" for record in records),
        "not yet done": sum(record.status == "waiting" for record in records),
        "accepted": sum(record.decision == "accepted" for record in records),
        "rejected": sum(record.decision == "rejected" for record in records),
    }
    done = sum(record.status == "ok" for record in records)
    rest = "".join(f", {count} {name}" for name, count in counts.items() if count)
    others = f" Passed over: {counted(passed_over, 'other item')}." if passed_over else ""
    return f"{done} of {counted(len(records), 'scan')} outlined{rest}.{others}"


def overview_page(records: Sequence[Record], passed_over: Mapping[Path, str], folder: Path) -> str:
    """HTML that lies in the batch's `folder`. It may be shared, so it says of no file where it lies."""
    sections = "\n".join(_section(record, folder) for record in sorted(records, key=lambda own: own.urgency))
    if passed_over:
        lines = "".join(f"<p>{escape(path.name)}: {escape(why)}</p>" for path, why in passed_over.items())
        sections += f"\n<section><h2>Passed over</h2>{lines}</section>"
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>Weritas outlines</title>\n<style>{_STYLE}</style>\n<h1>Weritas outlines</h1>\n"
        f"<p>{summary(records, len(passed_over))} The least certain come first. "
        f'The numbers are in <a href="measurements.csv">measurements.csv</a>.</p>\n{sections}\n</html>\n'
    )


def _section(record: Record, folder: Path) -> str:
    marks = [record.status] * (record.status != "ok") + ["doubtful"] * record.doubtful
    marks += [record.decision] * bool(record.decision) + ["edited"] * record.edited
    lines = [record.error] if record.error else []
    picture = ""
    if report := record.report:
        facts = " · ".join(f"{heading}: {value}" for heading, value in report.lines())
        lines += [facts.replace(" · Structure: ", "\n").removeprefix("Structure: "), *report.notes]
        address = f"pictures/{quote(record.case, errors='surrogateescape')}.png"
        picture = f'<img src="{address}" alt="The outline on the scan" loading="lazy">'
    badges = "".join(f'<span class="{escape(mark)}">{escape(mark)}</span>' for mark in marks)
    text = "".join(f"<p>{escape(_without_folders(line, record, folder))}</p>" for line in lines)
    return f"<section><h2>{escape(record.case)}</h2>{badges}{text}{picture}</section>"


def _without_folders(text: str, record: Record, folder: Path) -> str:
    places = {folder, Path(record.source).parent, Path(record.model).parent}
    for place in sorted((str(place) for place in places if place.name), key=len, reverse=True):
        text = text.replace(place + os.sep, "")
    return text
