"""What a model learned: how the shape varies, and which textures mark the boundary."""

from pathlib import Path

import numpy as np
import qt
from PIL import Image
from slicer.i18n import tr as _
from weritas.shapes import ShapeModel
from WeritasLib.outlining.models import loading_model
from WeritasLib.stepper import Stepper, Work
from WeritasLib.widgets import Notice, narrow_combo, quiet, text_label

from WeritasTrainLib.panel.parts import collapsible_group, show_row
from WeritasTrainLib.panel.pictures import shape_picture, show_picture
from WeritasTrainLib.running.history import Training

_MODES = 4
_STEPS_PER_SIGMA = 10
_WIDTH, _HEIGHT = 345, 130
_MAP_WIDTH = 220


class ShapeModes:
    """A slider for each of the main modes. The model is read only once the group is unfolded."""

    def __init__(self, form: qt.QFormLayout, notice: Notice) -> None:
        self._notice = notice
        self._file: Path | None = None
        self._model: ShapeModel | None = None
        self._loader = Stepper()
        self.box, self._form = collapsible_group(form, _("How the shape varies"))
        self.box.connect("toggled(bool)", lambda _open: self._load())
        self.picture = qt.QLabel()
        self.picture.setAlignment(qt.Qt.AlignCenter)
        self._form.addRow(self.picture)
        self.sliders = []
        for _mode in range(_MODES):
            slider = qt.QSlider(qt.Qt.Horizontal)
            slider.setRange(-3 * _STEPS_PER_SIGMA, 3 * _STEPS_PER_SIGMA)
            slider.setTickInterval(_STEPS_PER_SIGMA)
            slider.setTickPosition(qt.QSlider.TicksBelow)
            slider.setToolTip(_("The middle is the mean shape. Each tick is one standard deviation."))
            slider.connect("valueChanged(int)", lambda _value: self._draw())
            self._form.addRow(qt.QLabel(), slider)
            self.sliders.append(slider)

    @property
    def busy(self) -> bool:
        return self._loader.running

    def show(self, training: Training) -> None:
        if training.model != self._file:
            self._file, self._model = training.model, None
            self._loader.stop()
            self._load()

    def _load(self) -> None:
        if self._model is not None or self._file is None or self.box.collapsed:
            return
        self._loader.start(self._loading(self._file))

    def _loading(self, file: Path) -> Work:
        with self._notice.catching():
            self._model = (yield from loading_model(file)).shape_model
            variances = self._model.variances
            for mode, slider in enumerate(self.sliders):
                show_row(self._form, slider, mode < len(variances))
                with quiet(slider):
                    slider.setValue(0)
                if mode < len(variances):
                    percent = round(100 * variances[mode] / variances.sum())
                    title = _("Mode {number} ({percent} %):").format(number=mode + 1, percent=percent)
                    self._form.labelForField(slider).setText(title)
            self._draw()

    def _draw(self) -> None:
        if self._model is not None:
            sigmas = np.zeros(len(self._model.variances))
            mean = self._model.shape_at(sigmas)
            sigmas[:_MODES] = [slider.value / _STEPS_PER_SIGMA for slider in self.sliders][: len(sigmas)]
            show_picture(
                self.picture, shape_picture(self._model.shape_at(sigmas), mean, _WIDTH, _HEIGHT), _WIDTH
            )


class FeatureMaps:
    """The textures that were chosen most, each with its map. It hides for a method that chooses none."""

    def __init__(self, form: qt.QFormLayout) -> None:
        self._maps: list[Path] = []
        self.box, form = collapsible_group(form, _("Features chosen"))
        self.list = narrow_combo(_("The share is that of the boundary's points which use the feature."))
        self.list.connect("currentIndexChanged(int)", lambda _index: self._draw())
        self.picture = qt.QLabel()
        self.picture.setAlignment(qt.Qt.AlignCenter)
        for widget in (self.list, self.picture, text_label(_("The feature's map on one of your cases."))):
            form.addRow(widget)

    def show(self, training: Training) -> None:
        self.box.setVisible(bool(training.features))
        maps = [training.folder / feature.picture for feature in training.features]
        if maps != self._maps:
            self._maps = maps
            self.list.clear()
            self.list.addItems([f"{feature.name} ({feature.fraction:.0%})" for feature in training.features])

    def _draw(self) -> None:
        self.picture.clear()
        if 0 <= (index := self.list.currentIndex) < len(self._maps) and self._maps[index].is_file():
            with Image.open(self._maps[index]) as picture:
                show_picture(self.picture, picture, _MAP_WIDTH)
