"""The CTK widgets that the panels use, with the members that CTK's headers declare."""

from pathlib import Path

from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import Property, QRect, Qt, Signal

from host.properties import stored


class ctkCollapsibleButton(QtWidgets.QAbstractButton):
    contentsCollapsed = Signal(bool)
    collapsed = Property(bool, lambda self: not self.isChecked(), lambda self, on: self.setChecked(not on))
    flat = stored(bool, False)
    collapsedHeight = stored(int, 14)
    _HEIGHT = 24

    def __init__(self, *title_and_parent):
        super().__init__(next((a for a in title_and_parent if not isinstance(a, str)), None))
        self.setText(next((a for a in title_and_parent if isinstance(a, str)), ""))
        self.setCheckable(True)
        self.setChecked(True)
        self.setContentsMargins(0, self._HEIGHT, 0, 0)
        self.setSizePolicy(QtWidgets.QSizePolicy.Policy.Preferred, QtWidgets.QSizePolicy.Policy.Maximum)
        self.toggled.connect(self._fold)

    def _fold(self, opened):
        for child in self.findChildren(QtWidgets.QWidget, options=Qt.FindDirectChildrenOnly):
            child.setVisible(opened)
        self.setMaximumHeight(16777215 if opened else self._HEIGHT)
        self.setMinimumHeight(0 if opened else self._HEIGHT)
        self.contentsCollapsed.emit(not opened)

    def hitButton(self, position):
        return position.y() < self._HEIGHT

    def paintEvent(self, event):
        painter = QtWidgets.QStylePainter(self)
        title = QRect(0, 0, self.width(), self._HEIGHT)
        painter.fillRect(title, self.palette().midlight())
        text = ("  ▾ " if self.isChecked() else "  ▸ ") + self.text()
        painter.drawText(title, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextShowMnemonic, text)


class ctkCollapsibleGroupBox(ctkCollapsibleButton):
    title = Property(str, lambda self: self.text(), lambda self, title: self.setText(title))

    def _fold(self, opened):
        """The real one does not show a child that Qt has yet to create."""
        children = self.findChildren(QtWidgets.QWidget, options=Qt.FindDirectChildrenOnly)
        unborn = [child for child in children if not child.testAttribute(Qt.WA_WState_Created)]
        super()._fold(opened)
        for child in unborn:
            child.hide()


def _of_spin_box(kind, name):
    setter = "set" + name[0].upper() + name[1:]
    return Property(
        kind, lambda self: getattr(self._box, name)(), lambda self, value: getattr(self._box, setter)(value)
    )


class ctkSliderWidget(QtWidgets.QWidget):
    valueChanged = Signal(float)
    value = _of_spin_box(float, "value")
    minimum = _of_spin_box(float, "minimum")
    maximum = _of_spin_box(float, "maximum")
    singleStep = _of_spin_box(float, "singleStep")
    decimals = _of_spin_box(int, "decimals")
    suffix = _of_spin_box(str, "suffix")
    pageStep = stored(float, 10.0)
    tracking = stored(bool, True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._slider = QtWidgets.QSlider(Qt.Orientation.Horizontal, maximum=1000)
        self._box = QtWidgets.QDoubleSpinBox(maximum=99)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._slider)
        layout.addWidget(self._box)
        self._slider.sliderMoved.connect(self._slide)
        self._box.valueChanged.connect(self.valueChanged)
        self._box.valueChanged.connect(self._slider.update)

    def setValue(self, value: float):
        self._box.setValue(value)

    def setRange(self, minimum: float, maximum: float):
        self._box.setRange(minimum, maximum)

    def _slide(self, position):
        self.setValue(self.minimum + position / 1000 * (self.maximum - self.minimum))

    def paintEvent(self, event):
        self._slider.setValue(round(1000 * (self.value - self.minimum) / (self.maximum - self.minimum or 1)))


class ctkPathLineEdit(QtWidgets.QWidget):
    Dirs, Files, Drives, Readable, Writable, NoDot, NoDotDot = 0x1, 0x2, 0x4, 0x10, 0x20, 0x2000, 0x4000
    currentPathChanged = Signal(str)
    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))
    filters = stored(int, 0x7)
    nameFilters = stored("QStringList", ())
    settingKey = stored(str, "")
    showHistoryButton = stored(bool, True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._edit = QtWidgets.QLineEdit()
        button = QtWidgets.QToolButton(text="...")
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._edit)
        layout.addWidget(button)
        self._edit.textChanged.connect(self.currentPathChanged)
        button.clicked.connect(self.browse)

    def setCurrentPath(self, path: str):
        self._edit.setText(path)

    def addCurrentPathToHistory(self):
        """The host keeps no history."""

    def browse(self):
        if self.filters & self.Files:
            path = QtWidgets.QFileDialog.getOpenFileName(self, filter=";;".join(self.nameFilters))[0]
        else:
            path = QtWidgets.QFileDialog.getExistingDirectory(self)
        self.setCurrentPath(path or self.currentPath)


class ctkDICOMIndexer(QtCore.QObject):
    def addDirectory(self, database, directoryName: str, copyFile: bool = False):
        for file in sorted(Path(directoryName).rglob("*")):
            if file.is_file():
                database._insert(file, copyFile)

    def waitForImportFinished(self):
        """The real one works in a thread."""


class ctkMessageBox(QtWidgets.QMessageBox):
    def deleteLater(self):
        """Slicer asks for this before showing the box. Outside an event loop, Qt would do it too soon."""
