"""The WeritasSegment panel: it joins the sections, and keeps them in step with the scene."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.markups import is_placing
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.panel.breast import ContrastChooser, TissueThreshold
from WeritasLib.panel.choices import Choices
from WeritasLib.panel.correcting import Correcting
from WeritasLib.panel.exporting import Exporting
from WeritasLib.panel.measurements import MeasurementRows
from WeritasLib.panel.options import Options
from WeritasLib.panel.outline_chooser import OutlineChooser
from WeritasLib.panel.placing import Placing
from WeritasLib.panel.player import Player
from WeritasLib.panel.reporting import Reporting
from WeritasLib.panel.reviewing import Reviewing
from WeritasLib.panel.scene_panel import ScenePanel
from WeritasLib.panel.starting import Starting
from WeritasLib.screen import ScreenWatcher, scan_on_screen
from WeritasLib.series_choice import ScanFollower
from WeritasLib.stepper import Stepper, Work
from WeritasLib.views import show_point, show_volume
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Notice, section


class SegmentPanel(ScenePanel):
    """From top to bottom: choose, segment, check, measure, keep. The last three wait for an outline."""

    def __init__(self, layout: qt.QLayout, logic: WeritasSegmentLogic) -> None:
        super().__init__(logic)
        self._entered = False
        self._volume: Volume | None = None
        self._surfacing = Stepper()
        self._screen_changed = True
        self._screen, self._follower = ScreenWatcher(self._screen_turned), ScanFollower()

        self._first_box, form = section(layout, _("Segment"))
        self.choices = Choices(form, self._chosen)
        self.notice = Notice()
        self.placing = Placing(self.notice, self._refresh_buttons)
        self.player = Player(self.notice, self.refresh)
        first = self._starting = Starting(
            form, self.choices, self.placing, self.player, self.notice, self.refresh, self._fitted
        )
        self.segment_button, self.place_button = first.segment_button, first.place_button
        self.sample_button, self.missing_notice = first.sample_button, first.missing_notice

        self._check_box, form = section(layout, _("Check and correct"))
        self.outlines = OutlineChooser(form, self.refresh)
        self.correcting = Correcting(form)
        self.threshold = TissueThreshold(form, self.correcting.finish)
        self._measure_box, form = section(layout, _("Measurements and report"))
        self.measurements = MeasurementRows(form, lambda: self.options.diameter_box.setChecked(True))
        self.contrast = ContrastChooser(form)
        self.reporting = Reporting(form, self._settled)
        self._export_box, form = section(layout, _("Keep"))
        self.exporting = Exporting(form, self._settled)
        self._review_box, form = section(layout, _("Review a batch"), collapsed=True)
        self.reviewing = Reviewing(form, self._outline_of, self._show_case)
        section(layout, _("About the model"), collapsed=True)[1].addRow(self.choices.details)
        self.options = Options(section(layout, _("Advanced"), collapsed=True)[1], self._align, self._relist)
        layout.addStretch(1)
        self.follow_scene([self.choices, self.player, self.outlines, self.reviewing, self.options])

    @property
    def outline(self) -> SceneOutline | None:
        """The outline that the lower sections work on."""
        return self.outlines.current

    @property
    def busy(self) -> bool:
        """Whether any work is still under way."""
        measuring = self.outline is not None and self.outline.busy
        return (
            self.player.running
            or self.correcting.busy
            or self.threshold.busy
            or self._surfacing.running
            or measuring
            or self._soon.isActive()
            or self._screen.pending
        )

    def enter(self) -> None:
        self._entered = self._screen_changed = True
        self._relist()

    def exit(self) -> None:
        self._entered = False
        self.player.leave()
        self.placing.end()
        self.measurements.turn_back()
        self.refresh()

    def close(self) -> None:
        super().close()
        self._screen.close()

    def use_model(self, model: str | Path) -> None:
        self.player.cancel()
        self.choices.choose_model(model)
        self._first_box.collapsed = False

    def _show(self) -> None:
        gone = self._volume is None or self._volume.GetScene() is None
        if self._entered and (self._screen_changed or gone):
            self._follow_screen()
        volume, placement = self.choices.volume, self.placing.placement
        if volume is not self._volume:
            self._volume_changed(volume)
        elif placement and not placement.shape and not is_placing(placement.handles):
            self.placing.end()
        self.choices.refresh_phases()
        self.outlines.refresh(volume, self._measured)
        outline, running = self.outline, self.player.running
        idle = not running and self.placing.placement is None
        self.threshold.show(outline if self._entered and idle else None)
        self.correcting.work_on(outline if self._entered and idle else None)
        self.outlines.set_aside(not idle)
        for box in (self._check_box, self._measure_box, self._export_box):
            box.setVisible(outline is not None and idle)
        self._review_box.setVisible(idle)
        self.reviewing.refresh()
        self.exporting.show(outline)
        if self.correcting.tool:
            self.measurements.turn_back()
        self.measurements.show(outline)
        self.contrast.show(outline)
        self.reporting.show(outline)
        self.options.apply(outline, self.correcting.doubt)
        self.placing.set_visible(not running)
        self._refresh_buttons()

    def _screen_turned(self) -> None:
        self._screen_changed = True
        self.refresh()

    def _follow_screen(self) -> None:
        self._screen_changed = False
        shown, suited = scan_on_screen(self._volume), self._follower.scan(self._volume, self.choices.card)
        if shown is not None:
            self.choices.volume_box.setCurrentNode(shown if SceneOutline.all(shown) else suited)

    def _refresh_buttons(self) -> None:
        if not self.held:
            self._starting.refresh()

    def _chosen(self) -> None:
        if not self.held:
            # Another model may suit another series of the study.
            self._screen_changed |= self.choices.volume is self._volume
            self.notice.say("")
            self._refresh_buttons()
            self.refresh_soon()  # The list of scans may be reporting a node that is half removed.

    def _volume_changed(self, volume: Volume | None) -> None:
        before, self._volume = self._volume, volume
        if before is not None:
            self.removeObserver(before, before.ImageDataModifiedEvent, self.refresh_soon)
        self.placing.end()
        self.player.leave()  # Or cancelling would bring back the scan that the user has just left.
        self.player.cancel()
        if volume is not None:
            self.addObserver(volume, volume.ImageDataModifiedEvent, self.refresh_soon)  # Another phase.
            # A volume that is still being loaded has no voxels yet, and Slicer will show it anyway.
            shown = scan_on_screen(volume)
            if self._entered and shown is not volume and (shown or before) and volume.GetImageData():
                self._align()

    def _align(self) -> None:
        volume, card = self.choices.volume, self.choices.card
        if volume is not None:
            with self.notice.catching():
                show_volume(volume, card.plane if card else None)

    def _fitted(self, outline: SceneOutline) -> None:
        self.placing.end()
        if any(other is not outline for other in self._logic.outlines(outline.volume)):
            self.notice.say(
                _("Your earlier outline is kept, and hidden. Choose it under Outline to see it again.")
            )
        self._take(outline)

    def _take(self, outline: SceneOutline) -> None:
        self.outlines.choose(outline)
        self._surfacing.start(self._adding_surface(outline))

    def _adding_surface(self, outline: SceneOutline) -> Work:
        yield None
        if outline.exists:
            outline.add_surface()
            outline.measure_soon()
            if self._entered:
                outline.show_in_views()

    def _measured(self) -> None:
        self.refresh()

    def _relist(self) -> None:
        self.choices.choose_model()
        self.refresh()

    def _settled(self) -> SceneOutline:
        self._finish_changes()
        assert self.outline is not None
        return self.outline

    def _outline_of(self, volume: Volume) -> SceneOutline | None:
        self._finish_changes()
        return self.outlines.last_chosen(volume)

    def _finish_changes(self) -> None:
        self.threshold.finish()
        self.correcting.finish()
        self.measurements.commit()

    def _show_case(self, volume: Volume | None) -> None:
        """Work on the case of a batch that has just been opened."""
        self._fold_for_review()
        if volume is not None:
            outline = self._logic.outlines(volume)[-1]
            self.choices.volume_box.setCurrentNode(volume)
            self.choices.choose_model(outline.record.model)
            self._take(outline)
            show_volume(volume, outline.record.plane)
            if (middle := outline.middle()) is not None:
                show_point(volume, middle)
        self.refresh()

    def _let_go(self) -> None:
        self.player.leave()
        self.player.cancel()
        self._surfacing.stop()
        self.placing.end()
        self.reviewing.save()
        self.threshold.show(None)
        self.correcting.work_on(None)
        self.outlines.set_aside(False)
        self.outlines.refresh(None, self._measured)
        self._volume_changed(None)
        self.notice.say("")

    def _restored(self) -> None:
        self._screen_changed = True
        self._fold_for_review()

    def _fold_for_review(self) -> None:
        """In a review, keep correcting and deciding close together."""
        reviewing = self.reviewing.review is not None
        self._first_box.collapsed = self._export_box.collapsed = reviewing
        self._review_box.collapsed = not reviewing
