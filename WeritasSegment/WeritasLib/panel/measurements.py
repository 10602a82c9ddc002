"""Lay out an outline's report, lead to its calipers, and take the PSA."""

import html
from collections.abc import Callable
from dataclasses import replace

import qt
from slicer.i18n import tr as _
from weritas.measuring import Diameter
from weritas.reporting import CaseReport

from WeritasLib.markups import interaction_node
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.sources import caption
from WeritasLib.views import show_point, show_section, show_volume
from WeritasLib.widgets import quiet, text_label


class MeasurementRows:
    """The numbers of the table node, with a link in each caliper's row."""

    def __init__(self, form: qt.QFormLayout, reveal: Callable[[], None]) -> None:
        """`reveal` makes the calipers visible, if the user has turned them off."""
        self._reveal = reveal
        self._outline: SceneOutline | None = None
        self._turned_to = ""  # the caliper whose plane a view shows
        self.heading = text_label()
        self.heading.setStyleSheet("QLabel { font-weight: bold; }")
        self.heading.setToolTip(_("The patient, date and series that these numbers belong to."))
        form.addRow(self.heading)
        self.numbers = text_label()
        self.numbers.setTextFormat(qt.Qt.RichText)
        self.numbers.setTextInteractionFlags(qt.Qt.TextBrowserInteraction)
        self.numbers.connect("linkActivated(QString)", self._followed)
        self.numbers.setToolTip(
            _("These follow every correction and edit. They are also in a table in the scene.")
        )
        form.addRow(self.numbers)

        self.psa_box = qt.QDoubleSpinBox()
        self.psa_box.setRange(0, 100_000)
        self.psa_box.setSuffix(" ng/mL")
        self.psa_box.setSpecialValueText(_("not given"))
        self.psa_box.setKeyboardTracking(False)
        self.psa_box.setToolTip(_("Serum PSA, for the PSA density."))
        self.psa_box.connect("valueChanged(double)", self._psa_typed)
        self._psa_label = qt.QLabel(_("PSA:"))
        form.addRow(self._psa_label, self.psa_box)

    def commit(self) -> None:
        """Give a PSA that is still being typed to the outline that it was typed for."""
        self.psa_box.interpretText()

    def show(self, outline: SceneOutline | None) -> None:
        if outline is not self._outline:
            self.commit()
            self._turned_to = ""
        self._outline = outline
        report = outline.report if outline else None
        psa = report.psa if report else None
        self.heading.setText(caption(outline.volume, outline.record.phase) if outline else "")
        text = f"<table width='100%' cellspacing=3>{''.join(self._rows(report) if report else [])}</table>"
        if text != self.numbers.text:  # Setting it would drop the user's selection.
            self.numbers.setText(text)
        for widget in (self._psa_label, self.psa_box):
            widget.setVisible(bool(report and report.calipers))
        if self.psa_box.value != (psa or 0):
            with quiet(self.psa_box):
                self.psa_box.setValue(psa or 0)

    def turn_back(self) -> None:
        """Give the views the scan's own slices again, in which corrections and brush strokes are made."""
        outline, turned, self._turned_to = self._outline, self._turned_to, ""
        if turned and outline is not None and outline.exists:
            show_volume(outline.volume, outline.record.plane)
            if (middle := outline.middle()) is not None:
                show_point(outline.volume, middle)

    def _rows(self, report: CaseReport) -> list[str]:
        calipers = {
            value.quantity.heading: caliper
            for sizes in report.measurements
            for value in sizes.shown_values()
            for caliper in sizes.diameters
            if value.key == f"{caliper.name}_mm"
        }
        rows = []
        for what, value in replace(report, confidence=None).lines():  # The verdict has the confidence.
            if what == "Structure":
                rows.append(_wide_row(f"<b>{html.escape(value[:1].upper() + value[1:])}</b>"))
            elif value == report.range_note:
                rows.append(_wide_row(f"<small>{html.escape(value)}</small>"))
            elif what in calipers:
                rows += self._caliper_rows(calipers[what], what, value)
            else:
                rows.append(_row(html.escape(what), html.escape(value)))
        return rows

    def _caliper_rows(self, caliper: Diameter, what: str, value: str) -> list[str]:
        reset = [_link(f"reset:{caliper.name}", _("Reset"))] * caliper.edited
        rows = [_row(_link(f"show:{caliper.name}", what), html.escape(value), *reset)]
        if caliper.name == self._turned_to:
            hint = html.escape(_("Drag its ends in the view."))
            rows.append(_wide_row(f"{'&nbsp; ' * 4}{hint} {_link('back:', _('Back to the slices'))}"))
        return rows

    def _followed(self, link: str) -> None:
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
                self._reveal()
                show_section(outline.volume, outline.calipers.section(caliper))
        self.show(outline)

    def _psa_typed(self, psa: float) -> None:
        if self._outline is not None and self._outline.exists:
            self._outline.set_psa(psa or None)


def _row(what: str, value: str, *links: str) -> str:
    right = " &nbsp;".join([*links, f"<b>{value}</b>"])
    return f"<tr><td>&nbsp; &nbsp;{what}</td><td align=right>{right}</td></tr>"


def _wide_row(text: str) -> str:
    return f"<tr><td colspan=2>{text}</td></tr>"


def _link(target: str, text: str) -> str:
    return f"<a href='{target}'>{html.escape(text)}</a>"
