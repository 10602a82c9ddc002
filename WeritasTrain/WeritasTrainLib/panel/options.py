"""The method, and the settings that are folded away."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import qt
from slicer.i18n import tr as _
from weritas.core import LIMITS, Settings
from weritas.methods import DEFAULT_METHOD, METHODS
from WeritasLib.widgets import narrow_combo

from WeritasTrainLib.panel.parts import collapsible_group, show_row
from WeritasTrainLib.running.job import TrainingJob

_MANUAL_SETTING = "Weritas/UpdateOnlyWhenAsked"


class OptionsGroup:
    """`changed` is called after any change that the user makes."""

    def __init__(self, form: qt.QFormLayout, changed: Callable[[], None]) -> None:
        self._changed: Callable[[], None] = lambda: None  # until all rows are there
        self.method_box = narrow_combo(_("How the model finds the boundary. The first suits most work."))
        for name, method in METHODS.items():
            note = _("recommended") if name == DEFAULT_METHOD else name
            self.method_box.addItem(f"{method.title} ({note})", name)
        form.addRow(_("Method:"), self.method_box)

        self.box, self._form = collapsible_group(form, _("Settings"))
        self.automatic_box = qt.QCheckBox(_("Update the model after each scan"))
        self.automatic_box.setChecked(qt.QSettings().value(_MANUAL_SETTING) != "yes")
        self.automatic_box.connect(
            "toggled(bool)", lambda on: qt.QSettings().setValue(_MANUAL_SETTING, "" if on else "yes")
        )
        self._form.addRow(self.automatic_box)
        self.kind_edit = qt.QLineEdit()
        self.kind_edit.setPlaceholderText(_("such as T2"))
        self.kind_edit.setToolTip(_("A note for those who use the model."))
        self._form.addRow(_("Kind of scan:"), self.kind_edit)
        percent = [100 * limit for limit in LIMITS["effort"]]
        self.effort_box = self._number(
            _("Effort:"), _("More can be more accurate, and takes longer."), *percent
        )
        self.effort_box.setSuffix(" %")
        self.effort_box.setSingleStep(10)
        self.setting_boxes = {
            name: self._number(title, tip, *LIMITS[name])
            for name, title, tip in (
                (
                    "landmarks",
                    _("Points on a contour:"),
                    _("Yours are kept; any more lie evenly between them."),
                ),
                ("levels", _("Resolutions:"), _("How many are searched, from coarse to fine.")),
                ("features", _("Features:"), _("How many textures each point uses.")),
                ("radius", _("Radius:"), _("Of the disc or profile at each point, in pixels.")),
            )
        }
        for name, box in self.setting_boxes.items():
            if getattr(Settings(), name) is None:
                box.setMinimum(box.minimum - 1)
                box.setSpecialValueText(_("Automatic"))
        self.folds_box = self._number(
            _("Accuracy folds:"),
            _("Each fold trains once more, and tests on the patients it left out."),
            1,
            20,
        )
        self.seed_box = self._number(
            _("Random seed:"), _("The same cases and seed give the same model."), 0, 99999
        )
        self.folds_box.setSpecialValueText(_("Do not measure"))
        self.report_box = qt.QCheckBox(_("Write a report"))
        self.report_box.setToolTip(
            _("A web page with the accuracy, pictures of the cases, and what was learned.")
        )
        self._form.addRow(self.report_box)
        self.reuse_box = qt.QCheckBox(_("Go on from the last or the ready model"))
        self.reuse_box.setToolTip(_("Far quicker, when you have only added cases since the last training."))
        self._form.addRow(self.reuse_box)

        self.show(TrainingJob())
        self.method_box.connect("currentIndexChanged(int)", self._edited)
        self.kind_edit.connect("textChanged(QString)", self._edited)
        for box in (self.report_box, self.reuse_box):
            box.connect("toggled(bool)", self._edited)
        self._changed = changed

    @property
    def automatic(self) -> bool:
        """Whether saving a case updates the model."""
        return self.automatic_box.checked

    @property
    def job(self) -> TrainingJob:
        """As the rows on show have it."""
        method = self.method_box.currentData
        settings = Settings(effort=self.effort_box.value / 100, scan_kind=self.kind_edit.text.strip())
        chosen: dict[str, Any] = {
            name: None if box.specialValueText and box.value == box.minimum else box.value
            for name, box in self.setting_boxes.items()
            if name in METHODS[method].settings
        }
        folds = self.folds_box.value if self.folds_box.value > 1 else 0
        return TrainingJob(
            method,
            replace(settings, **chosen),
            self.seed_box.value,
            folds,
            self.report_box.checked,
            self.reuse_box.checked,
        )

    def show(self, job: TrainingJob) -> None:
        self.method_box.setCurrentIndex(max(self.method_box.findData(job.method), 0))
        self.kind_edit.setText(job.settings.scan_kind)
        self.effort_box.setValue(round(100 * job.settings.effort))
        for name, box in self.setting_boxes.items():
            box.setValue(getattr(job.settings, name) or box.minimum)
        self.folds_box.setValue(job.folds)
        self.seed_box.setValue(job.seed)
        self.report_box.setChecked(job.report)
        self.reuse_box.setChecked(job.reuse)
        self._edited()

    def set_enabled(self, enabled: bool) -> None:
        self.method_box.setEnabled(enabled)
        self.box.setEnabled(enabled)

    def _number(self, title: str, tip: str, least: float, most: float) -> qt.QSpinBox:
        box = qt.QSpinBox()
        box.setRange(round(least), round(most))
        box.setToolTip(tip)
        box.connect("valueChanged(int)", self._edited)
        self._form.addRow(title, box)
        return box

    def _edited(self) -> None:
        for name, box in self.setting_boxes.items():
            show_row(self._form, box, name in METHODS[self.method_box.currentData].settings)
        self._changed()
