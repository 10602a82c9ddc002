"""Work a module's panel and the views as a user does, and read Slicer's log."""

import time
from collections.abc import Callable
from pathlib import Path

import ctk
import numpy as np
import qt
import slicer
from numpy.typing import ArrayLike

PANEL_HEIGHT = 540  # pixels that Slicer leaves a module on a screen 768 high
_LINE_HEIGHT = 17  # pixels, of the text that this holds for
_PATIENCE = 600  # seconds
_LEVEL_COLUMN = 2
_SLICERS_OWN = "invalid orientation preset name: Reformat"  # on opening any scene with an oblique view


class User:
    """Each action returns once the panel is no longer `busy`.

    Attributes:
        waits: by `clock`, how long the window was held up by each action and each turn of the event loop.
    """

    def __init__(self, module: str, clock: Callable[[], float] = time.perf_counter) -> None:
        self._module, self._clock = module, clock
        slicer.app.processEvents()  # What was printed before reaches the log only now.
        self._logged = slicer.app.errorLogModel().logEntryCount()
        self.waits: list[float] = []
        slicer.util.selectModule(module)
        self.panel = slicer.util.getModuleWidget(module).panel
        self.wait()

    def do(self, action: Callable[[], object]) -> None:
        self._timed(action)
        self.wait()

    def wait(self, until: Callable[[], object] | None = None) -> None:
        """Run the event loop, by default until the panel has nothing left to do."""
        deadline = time.monotonic() + _PATIENCE
        self._timed(slicer.app.processEvents)
        while not until() if until else self.panel.busy:
            assert time.monotonic() < deadline, "The panel did not finish its work."
            time.sleep(0.001)
            self._timed(slicer.app.processEvents)

    def press(self, button: qt.QAbstractButton, until: Callable[[], object] | None = None) -> None:
        """Open the button's step if it is folded, and press it."""
        holder = button
        while holder := holder.parent():
            if isinstance(holder, ctk.ctkCollapsibleButton) and holder.collapsed:
                self._timed(lambda step=holder: setattr(step, "collapsed", False))  # type: ignore[misc]
        assert button.isVisible() and button.enabled, f"'{button.text}' is out of reach: {button.toolTip}"
        self._timed(button.click)
        self.wait(until)

    def click(self, *path: ArrayLike, button: str = "Left") -> None:
        """Click in the red view where it shows a point `(3,)`, RAS, mm; or drag along several."""
        widget = slicer.app.layoutManager().sliceWidget("Red")
        interactor = widget.sliceView().interactor()
        to_pixels = np.linalg.inv(slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS()))
        first, *others = (np.rint(to_pixels @ np.append(point, 1))[:2].astype(int) for point in path)
        events = [(first, "MouseMove"), (first, f"{button}ButtonPress")]
        events += [(pixel, "MouseMove") for pixel in others]
        for pixel, event in [*events, (events[-1][0], f"{button}ButtonRelease")]:
            interactor.SetEventPosition(*pixel.tolist())
            self._timed(getattr(interactor, f"{event}Event"))
            self._timed(slicer.app.processEvents)
        self.wait()

    def visit(self, module: str) -> None:
        """Go to another module, and come back."""
        for name in (module, self._module):
            self.do(lambda name=name: slicer.util.selectModule(name))  # type: ignore[misc]

    def save_and_reopen(self, path: Path) -> None:
        """As a `.mrb`, or as a `.mrml` with a file beside it for each node."""
        for node in slicer.util.getNodesByClass("vtkMRMLStorableNode") if path.suffix == ".mrml" else ():
            if node.GetSaveWithScene() and not node.GetHideFromEditors() and node.AddDefaultStorageNode():
                ending = node.GetStorageNode() and node.GetStorageNode().GetDefaultWriteFileExtension()
                assert not ending or slicer.util.saveNode(
                    node, str(path.parent / f"{node.GetName()}.{ending}")
                )
        assert slicer.util.saveScene(str(path)), f"Slicer did not save {path}."
        self.do(lambda: slicer.mrmlScene.Clear(0))
        self.do(lambda: slicer.util.loadScene(str(path), {}))

    def assert_fits(self) -> None:
        """At its present width, it must need no scrolling on a laptop. The limit grows with the font."""
        for _ in range(5):  # A new height climbs the nested layouts one event at a time.
            slicer.app.processEvents()
        widget = slicer.util.getModuleWidget(self._module)
        developers = getattr(widget, "reloadCollapsibleButton", None)
        height = widget.parent.heightForWidth(widget.parent.width) - (developers.height if developers else 0)
        allowed = PANEL_HEIGHT * max(widget.parent.fontMetrics().height() / _LINE_HEIGHT, 1)
        assert height <= allowed, f"The panel is {height} pixels high."

    def errors(self) -> list[str]:
        """What Slicer has logged as errors since this user came."""
        slicer.app.processEvents()
        log = slicer.app.errorLogModel()
        cell = log.sourceModel.index
        return [
            log.logEntryDescription(row)
            for row in range(self._logged, log.logEntryCount())
            if cell(row, _LEVEL_COLUMN).data() in ("Error", "Critical", "Fatal")
            and _SLICERS_OWN not in log.logEntryDescription(row)
        ]

    def _timed(self, action: Callable[[], object]) -> None:
        start = self._clock()
        action()
        self.waits.append(self._clock() - start)
