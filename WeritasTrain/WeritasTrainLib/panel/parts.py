"""Small parts that several sections use."""

from collections.abc import Callable, Sequence
from html import escape

import ctk
import qt
from slicer.i18n import tr as _
from WeritasLib.widgets import text_label


def collapsible_group(form: qt.QFormLayout, title: str) -> tuple[qt.QWidget, qt.QFormLayout]:
    """Add a group that starts folded away to a section, and return it with its own form."""
    box = ctk.ctkCollapsibleGroupBox()
    box.title, box.flat, box.collapsedHeight = title, True, 0
    form.addRow(box)
    inside = qt.QFormLayout(box)
    inside.setContentsMargins(4, 4, 4, 4)
    holder, inner = group(inside)  # The box decides on the visibility of its own children.
    # It leaves them hidden, though, if it was itself hidden when the panel was first shown.
    box.connect("toggled(bool)", lambda opened: holder.setVisible(opened))
    box.collapsed = True
    return box, inner


def group(form: qt.QFormLayout) -> tuple[qt.QWidget, qt.QFormLayout]:
    """Add rows that can be hidden as one, and return their holder with its own form."""
    holder = qt.QWidget()
    form.addRow(holder)
    inner = qt.QFormLayout(holder)
    inner.setContentsMargins(0, 0, 0, 0)
    inner.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    return holder, inner


def headline() -> qt.QLabel:
    """A label in large, bold letters."""
    label = text_label()
    font = label.font
    font.setBold(True)
    font.setPointSizeF(1.25 * qt.QFontInfo(font).pointSizeF())
    label.setFont(font)
    return label


def show_row(form: qt.QFormLayout, field: qt.QWidget, visible: bool) -> None:
    """Show or hide a field with its label."""
    field.setVisible(visible)
    form.labelForField(field).setVisible(visible)


class CaseLinks:
    """Lines about cases, each led by a link that opens the case."""

    def __init__(self, open_case: Callable[[str], None]) -> None:
        self._cases: list[str] = []
        self.label = text_label()
        self.label.setTextFormat(qt.Qt.RichText)
        self.label.setToolTip(_("Click a case's name to open it."))
        self.label.connect("linkActivated(QString)", lambda line: open_case(self._cases[int(line)]))
        self.show([])

    def show(self, lines: Sequence[tuple[str, str]], most: int = 12) -> None:
        """Each line is a case's name, which may be empty, and a text."""
        self._cases = [case for case, _text in lines]
        rows = [
            f'<tr><td><a href="{number}">{escape(case)}</a>&nbsp;&nbsp;</td><td>{escape(text)}</td></tr>'
            for number, (case, text) in enumerate(lines[:most])
        ]
        if len(lines) > most:
            more = _("And {count} more: see the list of cases.").format(count=len(lines) - most)
            rows.append(f"<tr><td></td><td>{escape(more)}</td></tr>")
        self.label.setText(f'<table cellspacing="3">{"".join(rows)}</table>')
        self.label.setVisible(bool(lines))
