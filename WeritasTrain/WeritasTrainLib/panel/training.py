"""The third section: choose a method, and train."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil

import qt
from slicer.i18n import tr as _
from weritas.datasets import Entry
from weritas.training import Finding
from WeritasLib.stepper import Stepper, Work
from WeritasLib.widgets import Button, Notice, row, section, text_label

from WeritasTrainLib.annotating.conventions import usable
from WeritasTrainLib.logic import WeritasTrainLogic
from WeritasTrainLib.panel.options import OptionsGroup
from WeritasTrainLib.panel.parts import CaseLinks
from WeritasTrainLib.running.run import TrainingRun

_POLL_SECONDS = 0.2


class Trainer:
    """`changed` is called when a run starts, has a new result, or ends; `chosen` when an option changes."""

    def __init__(
        self,
        layout: qt.QLayout,
        logic: WeritasTrainLogic,
        changed: Callable[[], None],
        chosen: Callable[[], None],
        open_case: Callable[[str], None],
    ) -> None:
        self._logic, self._changed = logic, changed
        self._stepper = Stepper()
        self._obstacle = ""
        self._seen: tuple[str, ...] = ()
        self.findings: list[Finding] = []
        self.run: TrainingRun | None = None

        self.box, form = section(layout, _("3. Train"))
        self.options = OptionsGroup(form, chosen)
        self.train_button = Button(
            _("Train"),
            _("Check the cases, make a new model, and measure its accuracy."),
            self._train,
            primary=True,
        )
        self.status = text_label()
        self.bar = qt.QProgressBar()
        self.bar.setTextVisible(False)
        self.cancel_button = Button(_("Cancel"), _("Stop now. Earlier models stay."), self.cancel)
        self._progress = row(self.bar, self.cancel_button)
        self.notice = Notice()
        for widget in (self.train_button, self.status, self._progress, self.notice):
            form.addRow(widget)
        self.links = CaseLinks(form, open_case)
        self.anyway_button = Button(
            _("Train anyway"), _("Train on the cases as they are."), self._train_anyway
        )
        form.addRow(self.anyway_button)
        self._show()

    @property
    def running(self) -> bool:
        return self.run is not None and self.run.state == "running"

    def show_set(self, entries: Sequence[Entry]) -> None:
        used = {entry.name for entry in usable(entries)}
        self._obstacle = "" if used else _("Training needs an outlined case.")
        self.drop_findings(lambda finding: bool(finding.case) and finding.case not in used)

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
        self._seen = ()
        self.drop_findings(lambda _finding: True)
        self.notice.say("")

    def cancel(self) -> None:
        if self.run is not None and self.running:
            self._stepper.stop()
            self.run.cancel()
            self._ended(self.run)

    def _train_anyway(self) -> None:
        self._seen += tuple(map(str, self.findings))
        self._train()

    def _train(self) -> None:
        self.findings = []
        self.notice.say("")
        with self.notice.catching():
            self.run = self._logic.start_training(replace(self.options.job, seen=self._seen))
            self._stepper.start(self._following(self.run))
        self._show()
        self._changed()

    def _following(self, run: TrainingRun) -> Work:
        training = None
        while run.poll():
            if run.training is not training:
                training = run.training
                self.notice.say(
                    _("The model is ready. You can use it while its accuracy is measured."), "good"
                )
                self._changed()
            self._show()
            yield _POLL_SECONDS
        self._ended(run)

    def _ended(self, run: TrainingRun) -> None:
        if run.state == "halted":
            self.findings = run.findings
        self.notice.say(*_verdict(run, self.options.job.report))
        self._show()
        self._changed()

    def _show(self) -> None:
        run = self.run if self.running else None
        self.train_button.setVisible(run is None)
        self.train_button.disable_with_reason(self._obstacle)
        self.options.set_enabled(run is None)
        self._progress.setVisible(run is not None)
        self.status.setVisible(run is not None or bool(self._obstacle))
        self.status.setText(_status(run) if run else self._obstacle)
        if run is not None:
            # With no maximum, the bar only shows that work goes on.
            self.bar.setMaximum(100 if run.done or run.seconds_left else 0)
            self.bar.setValue(round(100 * run.done))
            self.cancel_button.setText(_("Skip") if run.training else _("Cancel"))
        self.links.show([(finding.case, finding.text) for finding in self.findings])
        self.anyway_button.setVisible(bool(self.findings) and not any(f.stops for f in self.findings))
        self.anyway_button.disable_with_reason(self._obstacle)


def _status(run: TrainingRun) -> str:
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
    if training is None:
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
