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
        self.diameter_box = qt.QCheckBox(_("Show calipers"))
        self.diameter_box.setToolTip(_("Draw the lines along which a prostate was measured."))
        for box in (self.doubt_box, self.diameter_box):
            box.setChecked(True)
            box.connect("toggled(bool)", lambda _ticked: changed())
        self.align_button = Button(_("Align views"), _("Turn the views to the scan's own slices."), align)
        self.folder_button = Button(
            _("Model folder…"), _("Choose where your own models are kept."), self._ask_folder
        )
        form.addRow(row(self.doubt_box, self.diameter_box))
        form.addRow(row(self.align_button, self.folder_button))

    def apply(self, outline: SceneOutline | None, doubt: ShapeDisplay) -> None:
        """Show or hide what goes with the present outline."""
        visible = outline is not None and outline.is_visible()
        if doubt.node is not None:
            doubt.node.SetDisplayVisibility(visible and self.doubt_box.checked)
        if outline is not None:
            outline.show_calipers(self.diameter_box.checked)

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        settings.SetParameter("Doubts", str(self.doubt_box.checked))
        settings.SetParameter("Diameters", str(self.diameter_box.checked))

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None:
        for box, name in ((self.doubt_box, "Doubts"), (self.diameter_box, "Diameters")):
            if settings.GetParameter(name):
                box.setChecked(settings.GetParameter(name) == "True")

    def _ask_folder(self) -> None:
        folder = qt.QFileDialog.getExistingDirectory(
            self.folder_button, _("Folder of your models"), str(model_folder())
        )
        if folder:
            qt.QSettings().setValue(FOLDER_SETTING, folder)
            self._changed()
