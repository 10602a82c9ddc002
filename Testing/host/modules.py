"""Finding, loading, showing and reloading scripted modules, in Slicer's order."""

import importlib.util
import sys
from pathlib import Path

import slicer
from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import Property, QObject, Signal

from host.mrml_widgets import qMRMLWidget
from host.properties import stored
from host.pythonqt import guarded, wrap


class qSlicerScriptedLoadableModuleWidget(qMRMLWidget):
    isEntered = Property(bool, lambda self: self._entered)

    def __init__(self, name):
        super().__init__()
        self._name, self._entered, self._old_items = name, False, []
        QtWidgets.QVBoxLayout(self)
        self.reload()
        self.setMRMLScene(slicer.mrmlScene)

    def self(self):
        return self._scripted

    def reload(self):
        self._scripted = getattr(sys.modules[self._name], self._name + "Widget")(wrap(self))
        setattr(slicer.modules, self._name + "Widget", self._scripted)
        self._tell("setup")

    def _set_entered(self, entered):
        self._entered = entered
        self._tell("enter" if entered else "exit")

    def _tell(self, method):
        if hasattr(self._scripted, method):
            guarded(getattr(self._scripted, method))()


class qSlicerScriptedLoadableModule(QObject):
    title = stored(str, "")
    categories = stored("QStringList", ())
    dependencies = stored("QStringList", ())
    contributors = stored("QStringList", ())
    helpText = stored(str, "")
    acknowledgementText = stored(str, "")
    hidden = stored(bool, False)
    icon = stored(QtGui.QIcon, QtGui.QIcon())
    path = Property(str, lambda self: str(self._file))

    def __init__(self, file):
        super().__init__()
        self._file, self._widget = file, None
        name = file.stem
        self.setObjectName(name)
        specification = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(sys.modules[name])
        setattr(slicer.modules, name + "Instance", getattr(sys.modules[name], name)(wrap(self)))

    def widgetRepresentation(self):
        if self._widget is None:
            self._widget = qSlicerScriptedLoadableModuleWidget(self.objectName())
        return self._widget

    def _discard_widget(self):
        if self._widget is not None:
            self._widget._tell("cleanup")
            self._widget._old_items.clear()
            self._widget.deleteLater()
            self._widget = None
            delattr(slicer.modules, self.objectName() + "Widget")


class qSlicerModuleManager(QObject):
    moduleAboutToBeUnloaded = Signal(str)

    def __init__(self):
        super().__init__()
        self._modules = {}

    def module(self, name: str):
        return self._modules.get(name)

    def _load(self, folders):
        sys.path.extend(str(folder) for folder in folders if str(folder) not in sys.path)
        files = [file for folder in folders for file in sorted(Path(folder).glob("*.py"))]
        for file in files:
            if file.stem not in self._modules:
                self._modules[file.stem] = qSlicerScriptedLoadableModule(file)
                setattr(slicer.modules, file.stem.lower(), wrap(self._modules[file.stem]))
        for name, module in self._modules.items():
            for needed in set(module.dependencies) - {*self._modules, "SampleData"}:
                if not hasattr(slicer.modules, needed.lower()):
                    raise RuntimeError(f"{name} depends on {needed}, which is not loaded")


class qSlicerModulePanel(QtWidgets.QScrollArea):
    def __init__(self):
        super().__init__(widgetResizable=True)
        self.setWidget(QtWidgets.QWidget())
        self._column = QtWidgets.QVBoxLayout(self.widget())
        self._column.setSizeConstraint(QtWidgets.QLayout.SizeConstraint.SetMinAndMaxSize)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.addStretch()
        self._shown = None

    def _add(self, widget):
        self._shown = widget
        self._column.insertWidget(0, widget, 1)
        widget.show()

    def _remove(self):
        # Slicer never deletes this item. Qt goes on telling it of new heights, and not its successor.
        widget, self._shown = self._shown, None
        widget._old_items.append(self._column.takeAt(0))
        widget.hide()
        widget.setParent(None)


class qSlicerModuleSelectorToolBar(QtWidgets.QToolBar):
    """Shows the chosen module's panel. Any of Slicer's own modules is an empty panel here."""

    selectedModule = Property(str, lambda self: self._selected)

    def __init__(self, manager, panel):
        super().__init__()
        self._manager, self._panel, self._selected = manager, panel, "Data"

    def selectModule(self, name: str):
        if name == self._selected:
            return
        if left := self._manager.module(self._selected):
            left.widgetRepresentation()._set_entered(False)
            self._panel._remove()
        self._selected = name
        if entered := self._manager.module(name):
            self._panel._add(entered.widgetRepresentation())
            entered.widgetRepresentation()._set_entered(True)
