"""The buttons that start a fit: at once, from a shape that the user places, or in spite of a refusal."""

import json
from collections.abc import Callable

import numpy as np
import qt
from slicer.i18n import tr as _
from weritas.fitting import Start

from WeritasLib.logic import Run
from WeritasLib.outlining.models import model_named
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.panel.choices import Choices
from WeritasLib.panel.placing import Placing
from WeritasLib.panel.player import Player
from WeritasLib.sample import START_ATTRIBUTE, load_sample
from WeritasLib.volumes import grid_of, shown_phase
from WeritasLib.widgets import Button, Notice, column, row


class Starting:
    """`changed` brings the whole panel up to date, and `fitted` takes each new outline."""

    def __init__(
        self,
        form: qt.QFormLayout,
        choices: Choices,
        placing: Placing,
        player: Player,
        notice: Notice,
        changed: Callable[[], None],
        fitted: Callable[[SceneOutline], None],
    ) -> None:
        self._choices, self._placing, self._player, self._notice = choices, placing, player, notice
        self._changed, self._fitted = changed, fitted
        self.segment_button = Button(
            _("Segment"), _("Find the organ and outline it."), self._segment, primary=True
        )
        self.place_button = Button(
            _("Place by hand"),
            _("Put the organ's mean shape on the scan yourself, if it is not found."),
            self._place,
        )
        self.place_button.setCheckable(True)
        self.sample_button = Button(
            _("Try a synthetic scan"), _("Generate a scan to practise on."), load_sample
        )
        self._under_segment = row(self.place_button, self._player.watch_box)
        self.missing_notice = Notice()
        doing = (self.segment_button, self._under_segment, self._placing.box, self._player.box)
        form.addRow(column(self._choices.summary, *doing, self.missing_notice, self.sample_button))

    def refresh(self) -> None:
        running, placing = self._player.running, self._placing.placement is not None
        missing = self._choices.missing_choice()
        self._choices.set_enabled(not running and not placing)
        volume = self._choices.volume
        plain = _("Segment again") if volume and SceneOutline.all(volume) else _("Segment")
        plain = _("Segment anyway") if self._may_insist() else plain
        self.segment_button.setText(_("Segment from here") if placing else plain)
        self.place_button.setVisible(self._choices.has_mean_shape)
        unplaced = _("Click on the organ first.") if placing and self._placing.start is None else None
        self.segment_button.setVisible(not running and volume is not None)
        self._choices.summary.setVisible(not placing)
        self.segment_button.disable_with_reason(
            _("The scan is being outlined.") if running else missing or unplaced
        )
        self.place_button.disable_with_reason(missing)
        self.place_button.setChecked(placing)
        self.place_button.setText(_("Stop placing") if placing else _("Place by hand"))
        self._under_segment.setVisible(not running and volume is not None)
        self.missing_notice.say(missing or SceneOutline.fault(volume))
        self.sample_button.setVisible(volume is None)

    def _may_insist(self) -> bool:
        """Whether this scan was refused by this model, which has no mean shape to overrule that with."""
        choices, refused = self._choices, self._player.refused
        same = refused is not None and refused[0] is choices.volume and refused[1].card == choices.card
        return same and not choices.has_mean_shape

    def _place(self) -> None:
        self._changed()
        self._notice.say("")
        if self._placing.placement is not None:
            self._placing.end()
        else:
            with self._notice.catching():
                self._placing.begin(self._choices.volume, model_named(self._choices.model))
        self._changed()

    def _segment(self) -> None:
        self._changed()
        volume, model, structures = self._choices.volume, self._choices.model, self._choices.structures
        assert volume is not None
        start = self._placing.start
        self._notice.say("")
        if self._may_insist():
            grid = grid_of(volume)
            start = Start(tuple(grid.to_ras(np.divide(grid.shape, 2))))
        elif start is None and self._choices.has_mean_shape and volume.GetAttribute(START_ATTRIBUTE):
            start = Start(tuple(json.loads(volume.GetAttribute(START_ATTRIBUTE))))
            self._notice.say(_("This scan is synthetic, so Weritas is told where its gland is."))
        self._player.start(
            model,
            lambda: Run(volume, model, start=start, phase=shown_phase(volume), structures=structures),
            self._fitted,
        )
