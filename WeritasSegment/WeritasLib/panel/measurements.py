"""Lay out an outline's report, lead to its calipers, and take the PSA."""

import html

import qt
from slicer.i18n import tr as _
from weritas.measuring import Value
from weritas.reporting import CaseReport

from WeritasLib.markups import interaction_node
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.views import show_section
from WeritasLib.widgets import NumberBox, text_label


class MeasurementRows:
    """The numbers of the table node, with a link in each caliper's row."""

    def __init__(self, form: qt.QFormLayout) -> None:
        self._outline: SceneOutline | None = None
        self._turned_to = ""  # the caliper whose plane a view shows
        self.numbers = text_label()
        self.numbers.setTextFormat(qt.Qt.RichText)
        self.numbers.setTextInteractionFlags(qt.Qt.TextBrowserInteraction)
        self.numbers.connect("linkActivated(QString)", self.follow)
        self.numbers.setToolTip(
            _("These follow every correction and edit. They are also in a table in the scene.")
        )
        form.addRow(self.numbers)

        self.psa_box = NumberBox(_("Serum PSA, for the PSA density."), self._psa_typed)
        self.psa_box.setPlaceholderText(_("not given"))
        self._psa_label = qt.QLabel(_("PSA (ng/mL):"))
        form.addRow(self._psa_label, self.psa_box)

    def commit(self) -> None:
        """Give a PSA that is still being typed to the outline that it was typed for."""
        self.psa_box.commit()

    def show(self, outline: SceneOutline | None, report: CaseReport | None) -> None:
        if outline is not self._outline:
            self.commit()
            self._turned_to = ""
        self._outline = outline
        psa = report.psa if report else None
        text = f"<table width='100%' cellspacing=1>{''.join(self._rows(report) if report else [])}</table>"
        if text != self.numbers.text:  # Setting it would drop the user's selection.
            self.numbers.setText(text)
        for widget in (self._psa_label, self.psa_box):
            widget.setVisible(bool(report and report.calipers))
        self.psa_box.show_value(psa or 0)

    def turn_back(self) -> None:
        """Give the views the scan's own slices again, in which corrections and brush strokes are made."""
        outline, turned, self._turned_to = self._outline, self._turned_to, ""
        if turned and outline is not None and outline.exists:
            outline.show_in_views()

    def _rows(self, report: CaseReport) -> list[str]:
        rows = []
        for sizes in report.measurements:
            name, calipers = sizes.structure.name, {f"{own.name}_mm": own for own in sizes.diameters}
            size, *others = (own for own in sizes.shown_values(report.psa) if own.key != "psa_ng_ml")
            cut_off = _(", cut off") * (name in report.cut_off)
            rows.append(_row(f"<b>{html.escape(name[:1].upper() + name[1:] + cut_off)}</b>", size))
            for value in others:
                is_density = value.key.endswith("psa_density")  # Its structure is named above it.
                heading = html.escape(_("PSA density") if is_density else value.quantity.heading)
                if caliper := calipers.get(value.key):
                    reset = f" {_link(f'reset:{caliper.name}', _('Reset'))}" * caliper.edited
                    heading = _link(f"show:{caliper.name}", value.quantity.heading) + reset
                rows.append(_row(f"&nbsp; &nbsp;{heading}", value))
        if self._turned_to:
            hint = html.escape(_("Drag the caliper's ends in the view."))
            rows.append(_wide_row(f"{hint} {_link('back:', _('Back to the slices'))}"))
        elif report.range_note:
            rows.append(_wide_row(f"<small>{html.escape(report.range_note)}</small>"))
        return rows

    def follow(self, link: str) -> None:
        """Do what a link says: "show:" or "reset:" with a caliper's name, or "back:"."""
        outline, (action, name) = self._outline, link.split(":")
        if outline is None or not outline.exists:
            return
        if action == "back":
            self.turn_back()
        elif action == "reset":
            outline.calipers.reset(name)
        for caliper in outline.report.calipers:
            if caliper.name == name:
                interaction_node().SwitchToViewTransformMode()  # So that the mouse can take its ends.
                self._turned_to = name
                show_section(outline.volume, outline.calipers.section(caliper))
        self.show(outline, outline.report)

    def _psa_typed(self, psa: float) -> None:
        if self._outline is not None and self._outline.exists:
            self._outline.set_psa(psa or None)


def _row(heading: str, value: Value) -> str:
    (_heading, text), *ranges = value.lines
    likely = "".join(f"<small>(90%: {html.escape(ends)})</small> " for _heading, ends in ranges)
    right = f"{likely}<b>{html.escape(text)}</b>"
    return f"<tr><td>{heading}</td><td align=right style='white-space: nowrap'>{right}</td></tr>"


def _wide_row(text: str) -> str:
    return f"<tr><td colspan=2>{text}</td></tr>"


def _link(target: str, text: str) -> str:
    return f"<a href='{target}'>{html.escape(text)}</a>"
