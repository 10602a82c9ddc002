"""The WeritasSegment panel: it joins the steps, and keeps them in step with the scene."""

from pathlib import Path

import qt
from slicer.i18n import tr as _
from weritas.reporting import CaseReport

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
from WeritasLib.sources import caption
from WeritasLib.stepper import Stepper, Work
from WeritasLib.views import show_volume
from WeritasLib.volumes import Volume
from WeritasLib.widgets import Button, Notice, Steps, text_label


class SegmentPanel(ScenePanel):
    """One step is open at a time: segment, check, report, save. The last three wait for an outline."""

    def __init__(self, layout: qt.QLayout, logic: WeritasSegmentLogic) -> None:
        super().__init__(logic)
        self._entered = False
        self._volume: Volume | None = None
        self._stepped_for: SceneOutline | None = None
        self._surfacing = Stepper()
        self._screen_changed = True
        self._screen, self._follower = ScreenWatcher(self._screen_turned), ScanFollower()

        self.reviewing = Reviewing(layout, self._outline_of, self._show_case, self.refresh)
        self.heading = text_label()
        self.heading.setStyleSheet("QLabel { font-weight: bold; padding: 2px 4px; }")
        self.heading.setToolTip(_("The patient, date and series that this outline belongs to."))
        layout.addWidget(self.heading)
        self.steps = Steps(layout, self.refresh_soon)

        self.segment_step, form = self.steps.add(_("1. Segment"))
        self.choices = Choices(form, self._chosen)
        self.notice = Notice()
        layout.addWidget(self.notice)
        self.placing = Placing(self.notice, self._refresh_buttons)
        self.player = Player(self.notice, self.refresh)
        first = self._starting = Starting(
            form, self.choices, self.placing, self.player, self.notice, self.refresh, self._fitted
        )
        self.segment_button, self.place_button = first.segment_button, first.place_button
        self.sample_button, self.missing_notice = first.sample_button, first.missing_notice
        form.addRow(self.reviewing.open_button)

        self.check_step, form = self.steps.add(_("2. Check and correct"))
        self.outlines = OutlineChooser(form, self.refresh)
        self.correcting = Correcting(form)
        self.threshold = TissueThreshold(form, self.correcting.finish)
        self.onward_button = Button(
            _("Go on to the report"),
            _("See the measurements. You can come back and correct at any time."),
            lambda: self.steps.open(self.report_step),
            primary=True,
        )
        form.addRow(self.onward_button)

        self.report_step, form = self.steps.add("")
        self.measurements = MeasurementRows(form)
        self.contrast = ContrastChooser(form)
        self.reporting = Reporting(form, self._settled)
        self.save_step, form = self.steps.add(_("4. Save the outline"))
        self.exporting = Exporting(form, self._settled)
        self._more_step, form = self.steps.add(_("Settings, and about the model"))
        self.options = Options(form, self._align, self._relist)
        form.addRow(self.choices.details)
        layout.addStretch(1)
        self.follow_scene([self.choices, self.player, self.outlines, self.reviewing, self.options])

    @property
    def outline(self) -> SceneOutline | None:
        """The outline that the later steps work on."""
        return self.outlines.current

    @property
    def busy(self) -> bool:
        """Whether any work is still under way."""
        parts = (
            self.correcting,
            self.threshold,
            self.reviewing,
            self.reporting,
            self.exporting,
            self.outline,
        )
        return (
            self.player.running
            or any(part.busy for part in parts if part is not None)
            or self._surfacing.running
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
        self.refresh()

    def close(self) -> None:
        super().close()
        self._screen.close()

    def use_model(self, model: str | Path) -> None:
        self.player.cancel()
        self.choices.choose_model(model)
        self.refresh()
        self.steps.open(self.segment_step)

    def _show(self) -> None:
        for step in (self.segment_step, self.check_step, self.report_step):
            step.setEnabled(not self.reviewing.turning)
        if self.reviewing.turning:  # The scene may hold half a case.
            self.threshold.show(None)
            self.correcting.work_on(None)
            return
        gone = self._volume is None or self._volume.GetScene() is None
        if self._entered and (self._screen_changed or gone):
            self._follow_screen()
        volume, placement = self.choices.volume, self.placing.placement
        if volume is not self._volume:
            self._volume_changed(volume)
        elif placement and not placement.shape and not is_placing(placement.handles):
            self.placing.end()
        self.choices.refresh_phases()
        self.outlines.refresh(volume, self.refresh_soon)
        outline, running = self.outline, self.player.running
        idle = not running and self.placing.placement is None
        self.threshold.show(outline if self._entered and idle else None)
        self.correcting.work_on(outline if self._entered and idle else None)
        self.outlines.set_aside(not idle)
        self.reviewing.refresh(idle)
        report = outline and outline.report
        self._show_steps(outline, report, idle)
        self.exporting.show(outline)
        self.measurements.show(outline, report)
        self.contrast.show(outline)
        self.reporting.show(outline, report)
        self.options.apply(outline, self.correcting.doubt, self.steps.current is not self.report_step)
        self.placing.set_visible(not running)
        self._refresh_buttons()

    def _show_steps(self, outline: SceneOutline | None, report: CaseReport | None, idle: bool) -> None:
        """Open the step that is due for another outline, and put away what belongs to the folded ones."""
        reviewing, shown = self.reviewing.case is not None, outline is not None and idle
        for part in (self.heading, self.check_step, self.report_step):
            part.setVisible(shown)
        self.save_step.setVisible(shown and not reviewing)  # The batch has its own files.
        self._more_step.setVisible(idle and not reviewing)
        self.onward_button.setVisible(not reviewing)
        self.reporting.copy_button.set_primary(not reviewing)
        if outline is not self._stepped_for and idle:
            self._stepped_for = outline
            if not (shown and reviewing and self.steps.current is self.report_step):
                self.steps.open(self.check_step if shown else self.segment_step)
        if self.steps.current is not self.check_step and self.correcting.tool:
            self.correcting.put_down()
        measuring = self.steps.current is self.report_step
        if not (measuring and self._entered):
            self.measurements.turn_back()
        title = _("3. Measure and report")
        if outline is not None and report is not None:
            outline.show_calipers(measuring)
            self.heading.setText(caption(outline.volume, outline.record.phase))
            sizes = [own.values()[0].lines[0][1] for own in report.measurements if not own.structure.inside]
            if 0 < len(sizes) < 3 and outline.view.grid.unit == "mm":
                title += f": {', '.join(sizes)}"
        self.report_step.text = title

    def _screen_turned(self) -> None:
        self._screen_changed = True
        self.refresh()

    def _follow_screen(self) -> None:
        self._screen_changed = False
        if (
            shown := scan_on_screen(self._volume)
        ) is not self._volume or shown is not self._follower.suggested:
            self.choices.suit_model_to(shown)
        suited = self._follower.scan(self._volume, self.choices.card)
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
            if volume is not self._follower.suggested:  # That one was taken for the model's sake.
                self.choices.suit_model_to(volume)
            # A volume that is still being loaded has no voxels yet, and Slicer will show it anyway.
            shown = scan_on_screen(volume)
            removed = before is not None and before.GetScene() is None  # The views are still aimed at that.
            if (
                self._entered
                and (shown is not volume or removed)
                and (shown or before)
                and volume.GetImageData()
            ):
                self._align()

    def _align(self) -> None:
        volume, card = self.choices.volume, self.choices.card
        if volume is not None:
            with self.notice.catching():
                if outline := self.outlines.last_chosen(volume):
                    outline.show_in_views()
                else:
                    show_volume(volume, card.plane if card else None)

    def _fitted(self, outline: SceneOutline) -> None:
        self.placing.end()
        self._stepped_for = None
        if any(other is not outline for other in self._logic.outlines(outline.volume)):
            self.notice.say(_("Your earlier outline is hidden. Choose it under Outline to see it again."))
        self._take(outline)

    def _take(self, outline: SceneOutline) -> None:
        self.outlines.choose(outline)
        self._surfacing.start(self._presenting(outline))

    def _presenting(self, outline: SceneOutline) -> Work:
        if self._entered and outline.exists:
            outline.show_in_views()
        yield None
        # A rebuilt fit brings its own surfaces, and a case that is being left needs none.
        while self.correcting.busy or outline.busy or self.reviewing.turning:
            yield 0.05
        if outline.exists:
            outline.add_surface()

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

    def _show_case(self, volume: Volume) -> None:
        """Work on the case of a batch that has just been opened."""
        self.choices.volume_box.setCurrentNode(volume)
        self._take(self._logic.outlines(volume)[-1])

    def _let_go(self) -> None:
        self.player.leave()
        self.player.cancel()
        self._surfacing.stop()
        self.placing.end()
        self.reporting.finish()
        self.exporting.finish()
        self.reviewing.save()
        self.threshold.show(None)
        self.correcting.work_on(None)
        self.outlines.set_aside(False)
        self.outlines.refresh(None, self.refresh_soon)
        self._volume_changed(None)
        self.notice.say("")

    def _restored(self) -> None:
        self._screen_changed = True
