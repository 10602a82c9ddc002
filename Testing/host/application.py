"""`slicer.app`, its main window, and the modules that the application adds to Python."""

import os
import shlex
import sys
import types

import slicer
from PySide6 import QtCore, QtGui, QtUiTools, QtWidgets
from PySide6.QtCore import Property, Signal

from host import ctk_widgets, dicom, modules, mrml_widgets, sample_data
from host.log import ErrorLog
from host.pythonqt import facade, wrap, wrapper_class
from host.scene import create_scene, qSlicerCoreIOManager
from host.views import qSlicerLayoutManager


class qSlicerMainWindow(QtWidgets.QMainWindow):
    def __init__(self, manager, views):
        super().__init__(objectName="qSlicerMainWindow", windowTitle="Stand-in for 3D Slicer")
        self._panel = modules.qSlicerModulePanel()
        self._panel.setFixedWidth(480)
        self._selector = modules.qSlicerModuleSelectorToolBar(manager, self._panel)
        self.setCentralWidget(QtWidgets.QWidget())
        layout = QtWidgets.QHBoxLayout(self.centralWidget())
        probe = ctk_widgets.ctkCollapsibleButton("Data Probe")
        probe.setObjectName("DataProbeCollapsibleWidget")
        side = QtWidgets.QVBoxLayout()
        side.addWidget(self._panel, 1)
        side.addWidget(probe)
        layout.addLayout(side)
        layout.addWidget(views, 1)
        self.resize(1200, 760)

    def moduleSelector(self):
        return self._selector


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = Signal()
    majorVersion = Property(int, lambda self: 5)
    minorVersion = Property(int, lambda self: 12)
    temporaryPath = Property(str, lambda self: str(self._home / "temporary"))
    cachePath = Property(str, lambda self: str(self._home / "cache"))
    slicerUserSettingsFilePath = Property(str, lambda self: QtCore.QSettings().fileName())
    defaultScenePath = Property(str, lambda self: str(self._home))

    def __init__(self, home, testing):
        super().__init__(["Slicer"])
        self._home, self._testing, self._has_window = home, testing, True
        self.setApplicationName("Slicer")
        self.setOrganizationName("Stand-in")
        self.setAttribute(QtCore.Qt.ApplicationAttribute.AA_DontUseNativeDialogs, testing)
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(home))
        for folder in ("temporary", "cache", "bin"):
            (home / folder).mkdir()
        if testing:
            os.environ.update(XDG_DATA_HOME=str(home / "data"), XDG_CONFIG_HOME=str(home / "config"))
        _put_python_slicer_on_path(home / "bin")

        self._logic = create_scene(self.cachePath)
        self._log, self._pauses = ErrorLog(), 0
        self._files = qSlicerCoreIOManager()
        self._manager = modules.qSlicerModuleManager()
        self._views = qSlicerLayoutManager(self._logic)
        self._window = qSlicerMainWindow(self._manager, self._views)
        self._install()

    def _install(self):
        slicer.app, slicer.selfTests = wrap(self), {}
        slicer.dicomDatabase = dicom.Database()
        slicer.dicomDatabase.openDatabase(self._home / "data" / "database" / "ctkDICOM.sql")
        sys.modules["DICOMLib"] = types.SimpleNamespace(DICOMUtils=dicom)
        sys.modules["qt"] = facade("qt", QtCore, QtGui, QtWidgets, QtUiTools)
        sys.modules["ctk"] = facade("ctk", ctk_widgets)
        sys.modules["ctk"].ctkDICOMDatabase = dicom.Database
        sys.modules["SampleData"] = sample_data
        for name, member in (vars(mrml_widgets) | vars(modules)).items():
            if name.startswith(("qMRML", "qSlicer")):
                setattr(slicer, name, wrapper_class(member))
        slicer.i18n = sys.modules["slicer.i18n"] = types.ModuleType("slicer.i18n")
        slicer.i18n.translate = self.translate
        slicer.i18n.tr = lambda text: self.translate("", text)
        from host import scripted

        slicer.ScriptedLoadableModule = sys.modules["slicer.ScriptedLoadableModule"] = scripted

    def testingEnabled(self):
        return self._testing

    def applicationLogic(self):
        return self._logic

    def errorLogModel(self):
        return self._log

    def coreIOManager(self):
        return self._files

    def moduleManager(self):
        return self._manager

    def layoutManager(self):
        return self._views if self._has_window else None

    def topLevelWidgets(self):
        return [self._window] if self._has_window else []

    def userSettings(self):
        return QtCore.QSettings()

    def pauseRender(self):
        self._logic.PauseRender()
        self._pauses += 1
        self._views.setUpdatesEnabled(False)

    def resumeRender(self):
        self._logic.ResumeRender()
        self._pauses -= 1
        self._views.setUpdatesEnabled(not self._pauses)


def _put_python_slicer_on_path(folder):
    program = folder / "PythonSlicer"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    program.chmod(0o755)
    os.environ["PATH"] += os.pathsep + str(folder)
