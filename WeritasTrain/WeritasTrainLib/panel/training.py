"""Keeping the model up to date in the background, and saying how that goes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil

import qt
from slicer.i18n import tr as _
from weritas.training import Finding
from WeritasLib.model_folder import model_folder
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.stepper import Stepper, Work, in_thread
from WeritasLib.widgets import Button, Notice, column, row, text_label

from WeritasTrainLib.annotating.conventions import usable
from WeritasTrainLib.logic import WeritasTrainLogic
from WeritasTrainLib.memory import recall, remember
from WeritasTrainLib.panel.options import OptionsGroup
from WeritasTrainLib.panel.parts import CaseLinks
from WeritasTrainLib.running.history import remove_old_interims
from WeritasTrainLib.running.job import TrainingJob
from WeritasTrainLib.running.run import TrainingRun
from WeritasTrainLib.set_state import SetState

_POLL_SECONDS = 0.2


class Trainer:
    """`changed` is called when a run starts, has a new result, or ends.

    The caller lays out `progress`, which stays in view, and has `add_options` make the rest.
    """

    def __init__(
        self, logic: WeritasTrainLogic, changed: Callable[[], None], open_case: Callable[[str], None]
    ) -> None:
        self._logic, self._changed = logic, changed
        self._stepper = Stepper()
        self._state = SetState()
        self._seen: tuple[str, ...] = ()
        self._queued = False
        self._cannot_start = False
        self.findings: list[Finding] = []
        self.run: TrainingRun | None = None

        self.status, self.notice, self.links = text_label(), Notice(), CaseLinks(open_case)
        self.bar = qt.QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedSize(50, 8)
        self.cancel_button = Button(_("Stop"), _("Stop now. The models so far stay."), self._stop)
        self.update_button = Button(
            _("Update the model"), _("Learn from the cases as they are now."), self._update
        )
        self.anyway_button = Button(
            _("Train anyway"), _("Train on the cases as they are."), self._train_anyway
        )
        line = row(self.status, self.bar, self.cancel_button, self.update_button)
        line.layout().setStretch(0, 1)
        self.progress = column(line, self.notice, self.links.label, self.anyway_button)
        self.progress.layout().setContentsMargins(6, 0, 6, 0)

    def add_options(self, form: qt.QFormLayout, chosen: Callable[[], None]) -> None:
        self.train_button = Button(
            _("Train and measure the accuracy"),
            _("Check the cases, make a model to keep, and test it on cases that it has not seen."),
            self._train,
        )
        form.addRow(self.train_button)
        self.options = OptionsGroup(form, chosen)

    @property
    def running(self) -> bool:
        return self._stepper.running

    def show_set(self, state: SetState) -> None:
        """An update that was cut short, as by closing Slicer, is taken up again."""
        another, self._state = state.training_set != self._state.training_set, state
        used = {entry.name for entry in usable(state.entries)}
        self.drop_findings(lambda finding: bool(finding.case) and finding.case not in used)
        if another and used and state.training_set and recall(state.training_set.folder).update_due:
            self.cases_changed()

    def cases_changed(self) -> None:
        """Update the model, after any training that is under way."""
        if self._state.training_set is not None and self.options.automatic:
            remember(self._state.training_set.folder, update_due=True)
            self._queued = self.running
            if not (self.running or self._cannot_start):
                self._update()

    def drop_findings(self, outdated: Callable[[Finding], bool]) -> None:
        """Stop showing what was found of cases that have changed since."""
        kept = [finding for finding in self.findings if not outdated(finding)]
        if self.findings and not kept:
            self.notice.say("")
        self.findings = kept
        self._show()

    def reset(self) -> None:
        """Cancel, and forget the last run, since it belongs to another training set."""
        self.cancel()
        self._seen, self._state = (), SetState()
        self.drop_findings(lambda _finding: True)
        self.notice.say("")

    def cancel(self) -> None:
        self._queued = False
        if self.run is not None and self.running:
            self._stepper.stop()
            self.run.cancel()
            self._ended(self.run)

    def _stop(self) -> None:
        if self._state.training_set is not None:
            remember(self._state.training_set.folder, update_due=False)
        self.cancel()

    def _update(self) -> None:
        self._start(replace(self.options.job, folds=0, interim=True))

    def _train_anyway(self) -> None:
        self._seen += tuple(map(str, self.findings))
        self._train()

    def _train(self) -> None:
        self.cancel()
        self._start(replace(self.options.job, seen=self._seen))

    def _start(self, job: TrainingJob) -> None:
        if self._state.training_set is None:
            return
        kind = job.settings.scan_kind or recall(self._state.training_set.folder).scan_kind
        self.findings, self._queued = [], False
        self.notice.say("")
        self._cannot_start = True  # Unless it does start, the user is not asked again after each case.
        with self.notice.catching():
            self.run = self._logic.start_training(
                replace(job, settings=replace(job.settings, scan_kind=kind))
            )
            self._cannot_start = False
            self._stepper.start(self._following(self.run))
        self._show()
        self._changed()

    def _following(self, run: TrainingRun) -> Work:
        training = None
        while (yield from in_thread(run.poll)):
            if run.training is not training:
                training = run.training
                self._changed()
            self._show()
            yield _POLL_SECONDS
        if run.training is not None:
            in_use = {outline.record.model for outline in SceneOutline.all()}
            yield from in_thread(
                partial(remove_old_interims, run.training.training_set, model_folder(), in_use)
            )
        self._stepper.stop()
        if not self._queued and self._state.training_set is not None:
            remember(self._state.training_set.folder, update_due=False)
        self._ended(run)
        if self._queued:
            self._update()

    def _ended(self, run: TrainingRun) -> None:
        if run.state == "halted" or (run.job.interim and run.state == "finished"):
            stopping = [finding for finding in run.findings if finding.stops or not run.job.interim]
            self.findings = stopping or [
                finding for finding in run.findings if finding.case and not finding.expected
            ]
        self.notice.say(*_verdict(run, self.options.job.report))
        self._show()
        self._changed()

    def _show(self) -> None:
        run, state = self.run if self.running else None, self._state
        measuring = run is not None and not run.job.interim
        obstacle = "" if usable(state.entries) else _("Training needs an outlined case.")
        self.train_button.disable_with_reason(_("Training is under way.") if measuring else obstacle)
        self.options.set_enabled(not measuring)
        self.status.setText(_status(run) if run else _resting_status(state))
        self.status.setVisible(bool(self.status.text))
        self.update_button.setVisible(run is None and state.outdated)
        for widget in (self.bar, self.cancel_button):
            widget.setVisible(run is not None)
        if run is not None:
            # With no maximum, the bar only shows that work goes on.
            self.bar.setMaximum(100 if run.done or run.seconds_left else 0)
            self.bar.setValue(round(100 * run.done))
        halted = self.run is not None and self.run.state == "halted"
        self.links.show([(finding.case, finding.text) for finding in self.findings], most=12 if halted else 1)
        self.anyway_button.setVisible(
            halted and bool(self.findings) and not any(f.stops for f in self.findings)
        )
        self.anyway_button.disable_with_reason(obstacle)


def _resting_status(state: SetState) -> str:
    if state.outdated:
        return (
            _("The model has yet to learn the latest cases.") if state.card else _("There is no model yet.")
        )
    if state.training is None:
        return ""
    if len(state.training.cases) == 1:
        return _("Your model has learned from one scan.")
    return _("Your model has learned from {count} scans.").format(count=len(state.training.cases))


def _status(run: TrainingRun) -> str:
    if run.job.interim:
        return _("Your model is improving…") if run.training else _("Your model is learning…")
    doing = {
        "check": _("Checking the cases…"),
        "train": _("Training the model…"),
        "measure": _("Measuring its accuracy…"),
        "report": _("Writing the report…"),
    }[run.stage]
    left = run.seconds_left
    if left is None:
        return doing
    if left < 90:
        return f"{doing} " + _("About {count} seconds left.").format(count=5 * ceil(left / 5))
    return f"{doing} " + _("About {count} minutes left.").format(count=round(left / 60))


def _verdict(run: TrainingRun, wanted_report: bool) -> tuple[str, str]:
    """How the run ended, and the kind of notice that is."""
    training = run.training
    if run.job.interim and run.state in ("finished", "cancelled"):
        return "", "info"
    if run.state == "halted":
        if any(finding.stops for finding in run.findings):
            return _("Training cannot start yet. Mend these cases, or untick them in the list."), "warning"
        return _(
            "Have a look at these before training. You can mend a case, or untick it in the list."
        ), "warning"
    if run.state == "finished":
        if wanted_report and run.job.folds and not run.job.report:
            return _(
                "Finished. There is no report, because matplotlib and jinja2 were not installed."
            ), "info"
        return _("Finished."), "good"
    if run.job.interim and training is not None:
        kept = _("The first, rough model stays.")
    elif training is None:
        kept = _("No new model was made; earlier ones are unchanged.")
    elif training.scores:
        kept = _("The model is ready and its accuracy is measured, but there is no report.")
    else:
        kept = _("The model is ready, but its accuracy was not measured.")
    if run.state == "cancelled":
        return (kept if training else _("Cancelled.") + " " + kept), "info"
    if run.state == "refused":
        return f"{kept} {run.error}", "info" if training else "warning"
    cause = run.error or _("The computer may have run out of memory.")
    return _("Training stopped unexpectedly.") + f" {kept}\n{cause}", "warning"
