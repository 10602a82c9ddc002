"""One page with every outline of a batch, the doubtful ones first.

It is put together without a template library, because Slicer has none and rewrites it during review.
"""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

from weritas.batch.records import Record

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
_SHOWN = {
    "volume_ml": "{:.1f} mL",
    "area_mm2": "{:.0f} mm²",
    "area_px": "{:.0f} pixels",
    "volume_px": "{:.0f} voxels",
    "psa_density": "PSA density {:.3f}",
}


def summary(records: Sequence[Record]) -> str:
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
    return f"{done} of {len(records)} {'scan' if len(records) == 1 else 'scans'} outlined{rest}."


def overview_page(records: Sequence[Record]) -> str:
    """HTML that lies beside the folder `pictures`."""
    sections = "\n".join(_section(record) for record in sorted(records, key=lambda record: record.urgency))
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>Weritas outlines</title>\n<style>{_STYLE}</style>\n<h1>Weritas outlines</h1>\n"
        f"<p>{summary(records)} The least certain come first. "
        f'The numbers are in <a href="measurements.csv">measurements.csv</a>.</p>\n{sections}\n</html>\n'
    )


def _section(record: Record) -> str:
    marks = [record.status] * (record.status != "ok") + ["doubtful"] * record.doubtful
    marks += [record.decision] * bool(record.decision) + ["edited"] * record.edited
    lines = [record.error] if record.error else []
    picture = ""
    if record.status == "ok":
        facts = [_sizes(entry) for entry in record.measurements] + [f"confidence {record.confidence:.2f}"]
        if record.slices_to_check:
            facts.append(f"check slices {', '.join(map(str, record.slices_to_check))}")
        if record.cut_off:
            facts.append(f"cut off by the edge of the scan: {', '.join(record.cut_off)}")
        lines += [" · ".join(facts), *record.notes]
        address = f"pictures/{quote(record.case, errors='surrogateescape')}.png"
        picture = f'<img src="{address}" alt="The outline on the scan" loading="lazy">'
    badges = "".join(f'<span class="{escape(mark)}">{escape(mark)}</span>' for mark in marks)
    text = "".join(f"<p>{escape(line)}</p>" for line in lines)
    heading = f'<h2 title="{escape(record.source)}">{escape(record.case)}</h2>'
    return f"<section>{heading}{badges}{text}{picture}</section>"


def _sizes(entry: Mapping[str, Any]) -> str:
    shown = [pattern.format(entry[key]) for key, pattern in _SHOWN.items() if key in entry]
    return f"{entry['structure']}: {', '.join(shown)}"
