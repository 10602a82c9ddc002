"""Lay out an outline's report, and take the PSA."""

import html
from dataclasses import replace

import qt
from slicer.i18n import tr as _

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.sources import caption
from WeritasLib.volumes import is_resized
from WeritasLib.widgets import quiet, text_label


class MeasurementRows:
    """The numbers of the table node, for reading and copying."""

    def __init__(self, form: qt.QFormLayout) -> None:
        self._outline: SceneOutline | None = None
        self.heading = text_label()
        self.heading.setStyleSheet("QLabel { font-weight: bold; }")
        self.heading.setToolTip(_("The patient, date and series that these numbers belong to."))
        form.addRow(self.heading)
        self.numbers = text_label()
        self.numbers.setTextFormat(qt.Qt.RichText)
        self.numbers.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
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
        self._outline = outline
        report = outline.report if outline else None
        measurements, psa = (report.measurements, report.psa) if report else ((), None)
        self.heading.setText(caption(outline.volume, outline.record.phase) if outline else "")
        lines = replace(report, confidence=None).lines() if report else []  # The verdict has the confidence.
        rows = [_row(what, value) for what, value in lines]
        if outline and is_resized(outline.volume):
            caution = _("Measured as displayed. The scan's transform changes its sizes.")
            rows.append(f"<tr><td colspan=2><i>{html.escape(caution)}</i></td></tr>")
        text = f"<table width='100%' cellspacing=3>{''.join(rows)}</table>"
        if text != self.numbers.text:  # Setting it would drop the user's selection.
            self.numbers.setText(text)
        for widget in (self._psa_label, self.psa_box):
            widget.setVisible(any(measured.diameters for measured in measurements))
        if self.psa_box.value != (psa or 0):
            with quiet(self.psa_box):
                self.psa_box.setValue(psa or 0)

    def _psa_typed(self, psa: float) -> None:
        if self._outline is not None and self._outline.exists:
            self._outline.set_psa(psa or None)


def _row(what: str, value: str) -> str:
    if what == "Structure":
        return f"<tr><td colspan=2><i>{html.escape(value)}</i></td></tr>"
    return f"<tr><td>{html.escape(what)}</td><td align=right><b>{html.escape(value)}</b></td></tr>"
