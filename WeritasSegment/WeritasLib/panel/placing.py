"""The controls that appear while the user places the mean shape."""

from collections.abc import Callable

import ctk
import qt
from slicer.i18n import tr as _
from weritas.fitting import Model, Start

from WeritasLib.outlining.start_handles import StartHandles
from WeritasLib.views import show_volume, shown_slice
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Button, Notice, column, quiet, row, text_label


class Placing:
    """Sliders that mirror the handles in the view, and buttons for the first and last slice."""

    def __init__(self, notice: Notice, changed: Callable[[], None]) -> None:
        self._notice, self._changed = notice, changed
        self.placement: StartHandles | None = None
        self.hint = Notice()
        self._controls = qt.QWidget()
        self.box = column(self.hint, self._controls)
        form = qt.QFormLayout(self._controls)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)

        self.size_slider = self._slider("size", _("The width of the shape."))
        form.addRow(_("Width:"), self.size_slider)
        self.turn_slider = self._slider("rotation", _("Turn the shape anticlockwise in the slice."))
        self.turn_slider.minimum, self.turn_slider.maximum, self.turn_slider.suffix = -180, 180, "°"
        form.addRow(_("Rotation:"), self.turn_slider)

        tip = _("Scroll to where the organ ends, then press this.")
        self.first_button = Button(_("Starts here"), tip, lambda: self._end_here(first=True))
        self.last_button = Button(_("Ends here"), tip, lambda: self._end_here(first=False))
        self.slices = text_label()
        self._slice_widgets = (qt.QLabel(_("Slices:")), row(self.slices, self.first_button, self.last_button))
        form.addRow(*self._slice_widgets)
        self._refresh()

    @property
    def start(self) -> Start | None:
        """What the user has placed; None before the click."""
        return self.placement.start if self.placement and self.placement.shape else None

    def begin(self, volume: Volume, model: Model) -> None:
        self.end()
        show_volume(volume, model.card.plane)
        self.placement = StartHandles(volume, model, self._refresh)
        view = self.placement.view
        with quiet(self.size_slider):
            self.size_slider.suffix = f" {view.grid.unit}"
            self.size_slider.maximum, self.size_slider.minimum = self.placement.size_limits[::-1]
        for widget in self._slice_widgets:
            widget.setVisible(view.dimensions == 3)
        self._refresh()

    def end(self) -> None:
        placement, self.placement = self.placement, None
        if placement is not None:
            placement.remove()
            self._refresh()

    def set_visible(self, visible: bool) -> None:
        """Step aside while a fit runs. If that is cancelled, the user has not lost the placing."""
        self.box.setVisible(visible and self.placement is not None)
        if self.placement is not None:
            self.placement.set_visible(visible)

    def _slider(self, field: str, tip: str) -> qt.QWidget:
        slider = ctk.ctkSliderWidget()
        slider.decimals = 0
        slider.setToolTip(tip)
        slider.connect("valueChanged(double)", lambda value: self._slid(field, value))
        return slider

    def _slid(self, field: str, value: float) -> None:
        if self.placement and self.start:
            with self._notice.catching():
                self.placement.change(**{field: value})

    def _end_here(self, *, first: bool) -> None:
        assert self.placement is not None
        index = shown_slice(self.placement.volume, self.placement.view.plane)
        if index is None:
            self._notice.say(_("Scroll to a slice of the scan first."), "warning")
            return
        self._notice.say("")
        with self._notice.catching():
            self.placement.end_at(index, first=first)

    def _refresh(self) -> None:
        placement, start = self.placement, self.start
        self._controls.setVisible(start is not None)
        if placement is None:
            self.hint.say("")
        elif start is None:
            self.hint.say(_("Scroll to the middle of the organ, and click on its centre."))
        else:
            self.hint.say(
                _("Drag the two handles until the shape fits roughly. Then press Segment from here.")
            )
            for slider, value in ((self.size_slider, placement.size), (self.turn_slider, start.rotation)):
                with quiet(slider):
                    slider.value = value
            first, last = placement.slices
            self.slices.setText(
                _("{first} to {last}").format(first=first, last=last) if start.slices else _("automatic")
            )
        self._changed()
