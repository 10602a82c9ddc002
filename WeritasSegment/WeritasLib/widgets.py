"""The small parts that both panels are built from."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import ctk
import qt
import slicer
from slicer.i18n import tr as _
from weritas.errors import WeritasError

# Translucent, so that they suit Slicer's light and dark styles alike.
_TINTS = {"info": "70, 130, 200", "good": "60, 160, 90", "warning": "235, 140, 20"}
_PANEL_WIDTH, _ROOMY_WINDOW = 24, 54  # in lines of text
ACCEPT_KEY, REJECT_KEY, NEXT_KEY = "A", "X", "N"  # Slicer's views take B, F, G, R, S, T and V.


def _section(parent: qt.QLayout, title: str, *, collapsed: bool) -> tuple[qt.QWidget, qt.QFormLayout]:
    box = ctk.ctkCollapsibleButton()
    box.text = title
    box.collapsedHeight = 0
    parent.addWidget(box)
    content = qt.QWidget()  # The section decides on the visibility of its own children.
    form = qt.QFormLayout(content)
    form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
    form.setContentsMargins(0, 0, 0, 0)
    inside = qt.QVBoxLayout(box)
    inside.setContentsMargins(6, 4, 6, 6)
    inside.addWidget(content)
    box.collapsed = collapsed
    return box, form


class Steps:
    """Sections of which at most one is open. `changed` is called when any opens or folds."""

    def __init__(self, layout: qt.QLayout, changed: Callable[[], None] = lambda: None) -> None:
        self._layout, self._changed = layout, changed
        self._boxes: list[qt.QWidget] = []
        layout.setSpacing(3)

    @property
    def current(self) -> qt.QWidget | None:
        return next((box for box in self._boxes if not box.collapsed), None)

    def add(self, title: str) -> tuple[qt.QWidget, qt.QFormLayout]:
        """Add a section, and return it with its form. The first starts open."""
        box, form = _section(self._layout, title, collapsed=bool(self._boxes))
        box.connect("contentsCollapsed(bool)", lambda folded: self._toggled(box, folded))
        self._boxes.append(box)
        return box, form

    def open(self, box: qt.QWidget) -> None:
        box.collapsed = False

    def _toggled(self, box: qt.QWidget, folded: bool) -> None:
        for other in () if folded else self._boxes:
            other.collapsed = other is not box
        self._changed()


def row(*widgets: qt.QWidget) -> qt.QWidget:
    """Widgets side by side, which can be hidden as one."""
    return _held(qt.QHBoxLayout, widgets)


def column(*widgets: qt.QWidget) -> qt.QWidget:
    """Widgets one below another. Unlike a form's rows, the hidden ones leave no gaps."""
    return _held(qt.QVBoxLayout, widgets)


def _held(kind: type, widgets: Sequence[qt.QWidget]) -> qt.QWidget:
    holder = qt.QWidget()
    layout = kind(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def text_label(text: str = "") -> qt.QLabel:
    """A label that wraps, and never reads a name as markup."""
    label = qt.QLabel()
    label.setTextFormat(qt.Qt.PlainText)
    label.setWordWrap(True)
    label.setText(text)
    return label


def narrow_combo(tip: str) -> qt.QComboBox:
    """A list that long names cannot make wider than the panel."""
    box = qt.QComboBox()
    box.setToolTip(tip)
    box.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    box.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
    return box


def offer(box: qt.QComboBox, titles: Mapping[str, str], chosen: str) -> None:
    """Fill a list with titles by their keys, and choose one, without its signals firing."""
    with quiet(box):
        if list(titles.items()) != [(box.itemData(n), box.itemText(n)) for n in range(box.count)]:
            box.clear()
            for key, title in titles.items():
                box.addItem(title, key)
        box.setCurrentIndex(box.findData(chosen))


def volume_selector(tip: str) -> qt.QWidget:
    """A list of the scene's scans and pictures, without its label maps."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode", "vtkMRMLVectorVolumeNode", "vtkMRMLMultiVolumeNode"]
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.setMRMLScene(slicer.mrmlScene)
    selector.setToolTip(tip)
    return selector


def ask_save_path(
    parent: qt.QWidget, title: str, suggested: Path, kind: str, endings: Sequence[str]
) -> Path | None:
    """Ask where to save a file of this `kind`. A name typed without one of the `endings` gets the first."""
    kinds = f"{kind} ({' '.join(f'*{ending}' for ending in endings)})"
    typed = qt.QFileDialog.getSaveFileName(parent, title, str(suggested), kinds)
    if not typed or typed.lower().endswith(tuple(endings)):
        return Path(typed) if typed else None
    path = Path(typed + endings[0])  # The dialog asked only about the name as it was typed.
    question = _("{name} exists already. Replace it?").format(name=path.name)
    return path if not path.exists() or slicer.util.confirmOkCancelDisplay(question) else None


@contextmanager
def quiet(widget: qt.QObject) -> Iterator[None]:
    """Change a widget without its signals firing."""
    was_blocked = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(was_blocked)


class FullHeight(qt.QObject):
    """Keeps a module's widget as tall as its content, and on a low screen folds the Data Probe for it.

    Once the user has left a module and come back, Slicer's layout goes on using the first height that it
    worked out for the widget, and squeezes whatever appears later.
    """

    def __init__(self, widget: qt.QWidget) -> None:
        qt.QObject.__init__(self, widget)
        self._widget = widget
        self._folded: qt.QWidget | None = None
        widget.setMinimumWidth(_PANEL_WIDTH * widget.fontMetrics().height())  # The same in every step.
        widget.installEventFilter(self)

    def eventFilter(self, _watched: qt.QObject, event: qt.QEvent) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            self._widget.setMinimumHeight(max(self._widget.heightForWidth(self._widget.width), 0))
        elif event.type() == qt.QEvent.Show:
            self._fold_probe()
        elif event.type() == qt.QEvent.Hide:
            self._unfold_probe()
        return False

    def close(self) -> None:
        self._widget.removeEventFilter(self)
        self._unfold_probe()

    def _fold_probe(self) -> None:
        window = slicer.util.mainWindow()
        if window and window.height < _ROOMY_WINDOW * window.fontMetrics().height():
            for probe in window.findChildren(ctk.ctkCollapsibleButton, "DataProbeCollapsibleWidget"):
                if not probe.collapsed:
                    probe.collapsed, self._folded = True, probe

    def _unfold_probe(self) -> None:
        probe, self._folded = self._folded, None
        if probe:
            probe.collapsed = False


class Button(qt.QPushButton):
    """A button that, while it is disabled, says why in its tooltip.

    Its `key` works anywhere in the window, while the button is shown and enabled.
    """

    def __init__(
        self, text: str, tip: str, action: Callable[[], object], *, primary: bool = False, key: str = ""
    ) -> None:
        qt.QPushButton.__init__(self)
        self._tip = tip
        self.setText(f"{text} ({key})" if key else text)
        self.setToolTip(tip)
        self.connect("clicked()", lambda: action())
        if key:
            # The button's own shortcut would take the focus, and with it the arrow keys, from the slice view.
            shortcut = qt.QShortcut(qt.QKeySequence(key), self)
            shortcut.setAutoRepeat(False)  # A key that is held down must not accept cases unseen.
            shortcut.connect("activated()", lambda: self.click())
        if primary:
            self.set_primary(True)

    def set_primary(self, primary: bool) -> None:
        """Make it stand out as the panel's main action, or not."""
        font = qt.QFont(self.font)
        font.setBold(primary)
        self.setFont(font)
        self.setMinimumHeight(34 * primary)

    def disable_with_reason(self, reason: str | None) -> None:
        """Disable the button with a sentence that says why, or enable it with None or ""."""
        self.setEnabled(not reason)
        self.setToolTip(reason or self._tip)


class NumberBox(qt.QLineEdit):
    """For a positive number with a point or a comma; empty for 0. `typed` gets each new value.

    A spin box would have to be emptied before typing, and changes under the mouse's wheel.
    """

    def __init__(self, tip: str, typed: Callable[[float], None]) -> None:
        qt.QLineEdit.__init__(self)
        self._typed, self.value = typed, 0.0
        self.setToolTip(tip)
        self.setValidator(qt.QRegularExpressionValidator(qt.QRegularExpression(r"\d{0,5}([.,]\d*)?"), self))
        self.connect("editingFinished()", self.commit)
        self.connect("returnPressed()", lambda: self.clearFocus())  # It would take the panel's keys.

    def setValue(self, value: float) -> None:
        """As if it had been typed."""
        self.show_value(value)
        self._typed(value)

    def show_value(self, value: float) -> None:
        if value != self.value:
            self.value = value
            self.setText(f"{value:.5f}".rstrip("0").rstrip(".") if value else "")

    def commit(self) -> None:
        """Take what is still being typed."""
        if self.isModified():
            self.setModified(False)
            self.value = float("0" + self.text.replace(",", "."))
            self._typed(self.value)


class Notice(qt.QLabel):
    """A tinted line of news inside a panel. It takes no room while it has nothing to say."""

    def __init__(self) -> None:
        qt.QLabel.__init__(self)
        self.setTextFormat(qt.Qt.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        self.say("")

    def say(self, text: str, kind: str = "info") -> None:
        """Show a text as "info", "good" or "warning"; or hide, given none."""
        tint = _TINTS[kind]
        style = (
            f"QLabel {{ background: rgba({tint}, 40); border-left: 3px solid rgb({tint}); padding: 6px; }}"
        )
        if self.styleSheet != style:
            self.setStyleSheet(style)
        self.setText(text)
        self.setVisible(bool(text))

    def guarded(self, action: Callable[[], object], then: Callable[[], None]) -> Callable[[], None]:
        """For a button: clear the notice, show any fault of the `action` in it, and call `then`."""

        def act() -> None:
            self.say("")
            with self.catching():
                action()
            then()

        return act

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Show a fault in the user's input or files here, instead of raising it."""
        try:
            yield
        except (WeritasError, OSError) as error:
            logging.info("Weritas: %s", error)
            self.say(str(error), "warning")
