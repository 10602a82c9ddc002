"""A case report as HTML for a notebook's cell. Notebooks are shared, so it names no patient."""

from html import escape

from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.reporting import text as words
from weritas.reporting.case_report import CaseReport
from weritas.reporting.drawing import data_uri, sheet, structure_colour
from weritas.reporting.key_images import key_images


def report_html(report: CaseReport, labels: Labels, scan: Scan | None) -> str:
    """The key images, a table of the numbers, and any doubts."""
    picture = data_uri(sheet(key_images(labels, scan, report.calipers, 288), columns=3))
    rows = []
    for index, sizes in enumerate(report.measurements):
        swatch = f'<span style="color: rgb{structure_colour(index)}">&#9632;</span>'
        title = _as_text(words.structure_title(sizes))
        rows.append(f'<tr><th colspan="2" style="text-align: left">{swatch} {title}</th></tr>')
        rows += [
            f'<tr><td style="text-align: left">{_as_text(heading)}</td><td>{_as_text(value)}</td></tr>'
            for heading, value in words.value_lines(sizes, report.psa)
        ]
    # The classes keep Jupyter from reading a pair of dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><img src="{picture}" alt="The outlines on the scan">'
        f"<table>{''.join(rows)}</table><p>{_as_text(' '.join(words.closing_sentences(report)))}</p></div>"
    )


def _as_text(text: str) -> str:
    return escape(words.one_line(text))
