"""What saving an outline and its report share: asking for a file, and writing it in the background."""

import re
from collections.abc import Generator, Sequence
from pathlib import Path

import qt
from slicer.i18n import tr as _

from WeritasLib.stepper import Stepper, Work
from WeritasLib.widgets import Notice, ask_save_path

_FOLDER_SETTING = "Weritas/ResultFolder"


def ask_result_path(
    parent: qt.QWidget, title: str, name: str, kind: str, endings: Sequence[str]
) -> Path | None:
    """Like `ask_save_path`, suggesting `name` in the folder of the last result."""
    folder = Path(qt.QSettings().value(_FOLDER_SETTING) or Path.home())
    suggested = folder / (re.sub(r'[<>:"/\\|?*]', "_", name) + endings[0])
    if path := ask_save_path(parent, title, suggested, kind, endings):
        qt.QSettings().setValue(_FOLDER_SETTING, str(path.parent))
    return path


class HandingOn:
    """A step that writes one file at a time, and says in its `notice` how that went."""

    def __init__(self) -> None:
        self.notice = Notice()
        self._stepper = Stepper()

    @property
    def busy(self) -> bool:
        return self._stepper.running

    def finish(self) -> None:
        """Wait until any file has been written."""
        self._stepper.finish()

    def _write(self, writing: Generator[float | None, None, Sequence[str] | None], done: str) -> None:
        """`writing` takes what it needs from the scene in its first step, and may give notes for the user."""
        self.finish()
        self.notice.say(_("Writing…"))
        work = self._telling(writing, done)
        next(work, None)  # At once, before the outline can change.
        self._stepper.start(work)

    def _telling(self, writing: Generator[float | None, None, Sequence[str] | None], done: str) -> Work:
        with self.notice.catching():
            notes = (yield from writing) or ()
            self.notice.say("\n".join([done, *notes]), "warning" if notes else "good")
