"""The settings that most users never need."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from WeritasLib.model_folder import FOLDER_SETTING, model_folder
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.shape_display import ShapeDisplay
from WeritasLib.widgets import Button, row


class Options:
    """What is drawn beside the outline, and where the user's models are kept."""

    def __init__(self, form: qt.QFormLayout, align: Callable[[], None], changed: Callable[[], None]) -> None:
        self._changed = changed
        self.doubt_box = qt.QCheckBox(_("Colour doubtful parts"))
        self.doubt_box.setToolTip(_("Draw the boundary yellow where the model is unsure."))
        self.doubt_box.setChecked(True)
        self.doubt_box.connect("toggled(bool)", lambda _ticked: changed())
        self._display: slicer.vtkMRMLSegmentationDisplayNode | None = None
        self.fill_box = qt.QCheckBox(_("Fill the outline"))
        self.fill_box.setToolTip(_("Tint what lies inside this outline."))
        self.fill_box.connect("clicked(bool)", self._fill)
        self.align_button = Button(
            _("Reset the views"), _("Show the scan's own slices, and the organ."), align
        )
        self.folder_button = Button(
            _("Model folder…"), _("Choose where your own models are kept."), self._ask_folder
        )
        form.addRow(row(self.doubt_box, self.fill_box))
        form.addRow(row(self.align_button, self.folder_button))

    def apply(self, outline: SceneOutline | None, doubt: ShapeDisplay, checking: bool) -> None:
        """Show or hide what goes with the present outline. Doubts are for `checking` it."""
        self._display = outline and outline.segmentation.GetDisplayNode()
        self.fill_box.setEnabled(bool(self._display))
        self.fill_box.setChecked(bool(self._display and self._display.GetVisibility2DFill()))
        if doubt.node is not None:
            wanted = checking and self.doubt_box.checked
            doubt.node.SetDisplayVisibility(bool(wanted and outline and outline.is_visible()))

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("Doubts", str(self.doubt_box.checked))

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        if settings.GetParameter("Doubts"):
            self.doubt_box.setChecked(settings.GetParameter("Doubts") == "True")

    def _fill(self, filled: bool) -> None:
        if self._display:
            self._display.SetVisibility2DFill(filled)

    def _ask_folder(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(
            self.folder_button, _("Folder of your models"), str(model_folder())
        )
        if folder:
            qt.QSettings().setValue(FOLDER_SETTING, folder)
            self._changed()
