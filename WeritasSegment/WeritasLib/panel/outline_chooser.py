"""Which of a scan's outlines the panel works on. The row shows only when there are several."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.sources import same_study
from WeritasLib.volumes import Volume
from WeritasLib.widgets import narrow_combo, offer


class OutlineChooser:
    """Choosing an outline hides its study's other outlines of the same structures."""

    def __init__(self, form: qt.QFormLayout, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.current: SceneOutline | None = None
        self._chosen: list[SceneOutline] = []  # the latest last
        self._listed: list[SceneOutline] = []
        self._aside: SceneOutline | None = None
        self._label = qt.QLabel(_("Outline:"))
        self.box = narrow_combo(_("This scan has been outlined more than once."))
        self.box.connect("currentIndexChanged(int)", self._row_chosen)
        form.addRow(self._label, self.box)

    def last_chosen(self, volume: Volume | None) -> SceneOutline | None:
        """Of a volume's outlines, the one that was chosen last, or else the newest."""
        candidates = [*SceneOutline.all(), *self._chosen]
        return next((o for o in reversed(candidates) if o.exists and o.volume is volume), None)

    def choose(self, outline: SceneOutline) -> None:
        self.set_aside(False)
        self._chosen = [*(other for other in self._chosen if other is not outline and other.exists), outline]
        names = {part.name for part in outline.parts}
        for other in SceneOutline.all():
            if names & {part.name for part in other.parts} and same_study(outline.volume, other.volume):
                other.set_visible(other is outline)

    def set_aside(self, aside: bool) -> None:
        """Hide the present outline while a new one is placed or fitted, or show it again."""
        if aside and self._aside is None and self.current is not None and self.current.is_visible():
            self._aside = self.current
            self._aside.set_visible(False)
        elif not aside and self._aside is not None:
            outline, self._aside = self._aside, None
            if outline.exists:
                outline.set_visible(True)

    def refresh(self, volume: Volume | None, listener: Callable[[], None]) -> None:
        """List a volume's outlines. `listener` is called whenever the present one has been measured."""
        before, current = self.current, self.last_chosen(volume)
        self.current = current
        if current is not before:
            if before is not None:
                before.listeners.remove(listener)
                before.corrections.release()
            if current is not None:
                current.listeners.append(listener)
                if self._chosen[-1:] != [current] or not current.measurements:
                    self.choose(current)
                if not current.measurements:
                    current.measure_soon()
        self._listed = SceneOutline.all(volume) if volume else []
        names = {own.segmentation.GetID(): own.segmentation.GetName() for own in self._listed}
        offer(self.box, names, current.segmentation.GetID() if current else "")
        for widget in (self._label, self.box):
            widget.setVisible(len(names) > 1)

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetNodeReferenceID("Outline", self.current.segmentation.GetID() if self.current else None)

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        node = settings.GetNodeReference("Outline")
        self._chosen = [outline for outline in SceneOutline.all() if outline.segmentation is node]

    def _row_chosen(self, index: int) -> None:
        if index >= 0:
            self.choose(self._listed[index])
            self._changed()
