"""The application as a user meets it: modules, the mouse, dialogs and the screen."""

import contextlib
import re
import shutil
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import slicer
from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest

from host import MODULE_FOLDERS, faults
from host.application import qSlicerApplication
from host.ctk_widgets import ctkCollapsibleButton
from host.pythonqt import unwrap
from host.scene import save_nodes_by_name


class Desktop:
    def __init__(self, *, testing):
        self._home = tempfile.TemporaryDirectory(prefix="slicer-host-")
        self._app = qSlicerApplication(Path(self._home.name), testing)
        self.window = self._app._window
        self._answers = []
        self.dialogs = []  # the text or title of each dialog that was answered
        self.opened_urls = []
        faults.watch_observers()
        if testing:
            self._dialog_watch = QtCore.QTimer(interval=50, timeout=self._answer_dialog)
            self._dialog_watch.start()
            self._browser = _Browser(self.opened_urls)
        self.window.show()

    def load_modules(self, folders=MODULE_FOLDERS):
        """Start up with these additional module paths. Modules that are loaded already stay."""
        self._app._manager._load(folders)
        if not hasattr(slicer.modules, "sampledata"):  # Later modules miss the signal, as dropped ones do.
            slicer.modules.sampledata = SimpleNamespace(name="SampleData")
            self._app.startupCompleted.emit()
        faults.check()
        return list(self._app._manager._modules)

    def open(self, module):
        """Switch to a module, and return its scripted widget. "Data" leaves ours."""
        slicer.util.selectModule(module)
        self.settle()
        return getattr(slicer.modules, module + "Widget", None)

    def reload(self, module):
        slicer.util.reloadScriptedModule(module)
        self.settle()
        return slicer.util.getModuleWidget(module)

    def reset(self):
        """Leave and discard the panels, close the scene, and forget the settings."""
        self._app._testing = self._app._has_window = True
        slicer.util.selectModule("Data")
        for name, module in self._app._manager._modules.items():
            self._app._manager.moduleAboutToBeUnloaded.emit(name)
            module._discard_widget()
        slicer.mrmlScene.Clear(0)
        self._app._views.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
        QtCore.QSettings().clear()
        shutil.rmtree(self._app._home / "data", ignore_errors=True)
        for record in (self._answers, self.dialogs, self.opened_urls, slicer.dicomDatabase.files):
            record.clear()
        self.settle()

    def save_and_reopen(self, path):
        """Save the scene as a .mrb, or as a .mrml with the Save dialog's file names; close it; open it."""
        if Path(path).suffix == ".mrml":
            save_nodes_by_name(Path(path).parent)
        assert slicer.util.saveScene(str(path)), "the scene was not saved"
        slicer.mrmlScene.Clear(0)
        self.settle()
        slicer.util.loadScene(str(path), {})
        self.settle()

    @contextlib.contextmanager
    def without_main_window(self):
        """As under --no-main-window: there is no layout manager."""
        self._app._has_window = False
        try:
            yield
        finally:
            self._app._has_window = True

    def settle(self):
        """Run the event loop once, and raise whatever a slot or an observer raised."""
        self._app.processEvents()
        self._app.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        faults.check()

    def wait_until(self, condition, timeout=120):
        deadline = time.monotonic() + timeout
        self.settle()
        while not condition():
            assert time.monotonic() < deadline, f"still waiting after {timeout} s"
            time.sleep(0.002)
            self.settle()

    def unfold(self, widget):
        """Open the sections round a widget."""
        section = widget = unwrap(widget)
        while section := section.parentWidget():
            if isinstance(section, ctkCollapsibleButton):
                section.setChecked(True)
        return widget

    def click(self, button):
        """Press a button, which a user must be able to reach. Folded sections are opened first."""
        button = self.unfold(button)
        assert button.isVisible(), f"{button.text()!r} is hidden"
        assert button.isEnabled(), f"{button.text()!r} is disabled: {button.toolTip()}"
        button.click()
        self.settle()

    def press_keys(self, keys):
        """Type at whatever has the focus, with no turn of the event loop between the keys."""
        self.window.activateWindow()
        QTest.qWaitForWindowActive(self.window)
        QTest.keyClicks(self._app.focusWidget() or self.window, keys)
        self.settle()

    def click_link(self, label, text):
        """Follow the link with this text in a label, which a user must be able to reach."""
        label = self.unfold(label)
        assert label.isVisible() and label.textInteractionFlags() & Qt.LinksAccessibleByMouse
        targets = re.findall(f"<a href='([^']*)'>{re.escape(text)}</a>", label.text())
        assert len(targets) == 1, f"{len(targets)} links read {text!r}"
        label.linkActivated.emit(targets[0])
        self.settle()

    def click_in_view(self, ras, view="Red", *, right=False):
        """Click where a point, in RAS millimetres, projects onto the slice that the view shows."""
        self.drag_in_view(ras, ras, view, moves=0, right=right)

    def drag_in_view(self, start, end, view="Red", *, moves=4, right=False, until=lambda: True):
        """After each event of the mouse, wait `until` something holds."""
        widget = self._app._views.sliceWidget(view).sliceView()
        if not widget.isVisible():
            self._app._views.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.settle()
        button = Qt.MouseButton.RightButton if right else Qt.MouseButton.LeftButton
        nothing = Qt.MouseButton.NoButton
        path = [widget._pixel(ras) for ras in np.linspace(start, end, moves + 1)]
        assert all(map(widget.rect().contains, path)), f"{start} or {end} is outside the {view} view"
        events = [
            (QEvent.Type.MouseMove, path[0], nothing, nothing),
            (QEvent.Type.MouseButtonPress, path[0], button, button),
            *[(QEvent.Type.MouseMove, pixel, nothing, button) for pixel in path[1:]],
            (QEvent.Type.MouseButtonRelease, path[-1], button, nothing),
        ]
        for kind, pixel, changed, held in events:
            self._app.sendEvent(widget, QtGui.QMouseEvent(kind, pixel, pixel, changed, held, Qt.NoModifier))
            self.wait_until(until)

    def answer(self, *answers):
        """Leave testing mode and answer the next dialogs: a path or text, True to accept, False to cancel."""
        self._app._testing = False
        self._answers.extend(answers)

    def _answer_dialog(self):
        dialog = self._app.activeModalWidget()
        if dialog is None or isinstance(dialog, QtWidgets.QProgressDialog):
            return
        is_message = isinstance(dialog, QtWidgets.QMessageBox)
        self.dialogs.append(dialog.text() if is_message else dialog.windowTitle())
        if not self._answers:
            faults.record(f"Nobody answers the dialog {self.dialogs[-1]!r}")
        answer = self._answers.pop(0) if self._answers else False
        if is_message:
            roles = (dialog.ButtonRole.AcceptRole, dialog.ButtonRole.YesRole)
            buttons = [b for b in dialog.buttons() if (dialog.buttonRole(b) in roles) == answer]
            (buttons or dialog.buttons())[0].click()
        elif answer is False:
            dialog.reject()
        else:
            if answer is not True:
                dialog.findChild(QtWidgets.QLineEdit).setText(str(answer))
            dialog.accept()

    def squeezed_by(self):
        """How many pixels the open module's panel lacks to show all of itself."""
        for _ in range(5):  # A new height climbs the nested layouts one event at a time.
            self.settle()
        panel = self.window._panel._shown
        return max(panel.heightForWidth(panel.width()) - panel.height(), 0)

    def screenshot(self, path, *, height=None):
        """Save the window as a picture, by default tall enough to show the whole panel."""
        size, panel = self.window.size(), self.window._panel._shown
        self.settle()
        needed = (panel.heightForWidth(panel.width()), panel.sizeHint().height()) if panel else (0, 0)
        needed = needed[0] if needed[0] > 0 else needed[1]
        self.window.resize(size.width(), height or max(size.height(), needed + 50))
        self.settle()
        assert self.window.grab().save(str(path)), f"could not write {path}"
        self.window.resize(size)
        self.settle()


class _Browser(QtCore.QObject):
    """Notes the links that a panel opens, so that a test starts no browser."""

    def __init__(self, opened):
        super().__init__()
        self._opened = opened
        for scheme in ("file", "http", "https"):
            QtGui.QDesktopServices.setUrlHandler(scheme, self, "visit")

    @QtCore.Slot(QtCore.QUrl)
    def visit(self, url):
        self._opened.append(url.toString())
