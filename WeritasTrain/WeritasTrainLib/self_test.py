"""The self-test's journey through the real panel, on synthetic scans."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import qt
import slicer
from scipy import ndimage
from weritas.arrays import Bools, Floats
from weritas.core import Example, Settings
from weritas.formats import write_image
from weritas.geometry import View, dice
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.model_folder import FOLDER_SETTING
from WeritasLib.segments import read_mask
from WeritasLib.selftest.user import User
from WeritasLib.views import show_slice

from WeritasTrainLib.running.job import TrainingJob

GRID = phantom_grid((16, 60, 64), (3.6, 1.6, 1.6), tilt=(6, 0, 3))
_STRUCTURE = "nodule"  # No ready model knows it.


@contextmanager
def settings_kept() -> Iterator[None]:
    """Leave the user's training sets and models alone."""
    settings = qt.QSettings()
    settings.beginGroup("Weritas")
    before = {key: settings.value(key) for key in settings.allKeys()}
    settings.remove("")
    try:
        yield
    finally:
        settings.remove("")
        for key, value in before.items():
            settings.setValue(key, value)


def ring_on(example: Example, axis: int, index: int, count: int = 10) -> Floats:
    """`(count, 3)`, RAS, mm: points round the first structure, on a slice across an array axis."""
    grid, section = example.scan.grid, example.labels.masks[0].take(index, axis)
    inside, angles = np.argwhere(section), np.linspace(0, 2 * np.pi, count, endpoint=False)
    rays = np.column_stack([np.sin(angles), np.cos(angles)]) * (np.ptp(inside, axis=0) + 1)
    walks = inside.mean(axis=0) + np.linspace(0, 1, 200)[:, None, None] * rays
    left = ndimage.map_coordinates(section.astype(float), walks.transpose(2, 0, 1), order=1) < 0.5
    return grid.to_ras(np.insert(walks[left.argmax(axis=0), np.arange(count)], axis, index, axis=1))


def few_slices(example: Example) -> list[tuple[int, int]]:
    """The array axis and index of four slices as acquired, and of one across them."""
    mask, (along, _rows, across) = example.labels.masks[0], View.of(example.scan.grid).order
    first, last = np.flatnonzero(mask.swapaxes(0, along).sum(axis=(1, 2)) > 20)[[0, -1]]
    spread = np.linspace(first, last, 4).round().astype(int).tolist()
    return [*((along, index) for index in spread), (across, round(np.argwhere(mask)[:, across].mean()))]


class Journey:
    """Draw a few slices of one scan, then correct and accept the proposals for two more."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._examples = {f"scan{seed}": phantom(seed, GRID) for seed in range(3)}
        for name, example in self._examples.items():
            write_image(example.scan, folder / "scans" / f"{name}.nrrd")
        qt.QSettings().setValue(FOLDER_SETTING, str(folder / "models"))
        self._user = User("WeritasTrain")
        self._panel, self._editor = self._user.panel, self._user.panel.editor
        self._logic = slicer.util.getModuleWidget("WeritasTrain").logic

    def run(self, *, training: bool) -> None:
        """Without `training`, it ends once the first scan is saved."""
        options = self._panel.trainer.options
        job, automatic = options.job, options.automatic
        try:
            options.show(TrainingJob(settings=Settings(effort=0.04)))
            options.automatic_box.setChecked(training)
            self._draw_the_first()
            if training:
                self._correct_the_second()
                self._accept_the_third()
            assert not self._user.errors(), self._user.errors()
        finally:
            self._panel.trainer.cancel()
            slicer.mrmlScene.Clear(0)
            self._user.do(self._logic.close_set)
            options.show(job)
            options.automatic_box.setChecked(automatic)

    def _draw_the_first(self) -> None:
        user, editor = self._user, self._editor
        self._logic.create_set(self._folder / "set")
        user.do(self._panel.refresh)
        self._panel.structures.edit.setText(_STRUCTURE)
        self._panel.steps.open(editor.box)
        user.do(editor.kind_choices["slices"].click)
        user.do(lambda: editor.next_scan.use_folder(self._folder / "scans"))
        for axis, index in few_slices(self._example())[:-1]:
            show_slice(editor.draft.volume, index)
            user.press(editor.tools.drawing.draw_button)
            for point in (ring := ring_on(self._example(), axis, index)):
                user.click(point)
            user.click(ring.mean(axis=0), button="Right")
        user.save_and_reopen(self._folder / "drawing.mrml")
        self._expect(read_mask(editor.watcher.preview.node, _STRUCTURE, editor.draft.volume), 0.85)
        user.press(editor.save_button)
        assert editor.draft.volume.GetName() == "scan1", f"The next scan did not open. {editor.notice.text}"

    def _correct_the_second(self) -> None:
        user, editor, correcting = self._user, self._editor, self._editor.tools.correcting
        user.wait(lambda: editor.draft.proposal or not (self._panel.busy or self._learning()))
        user.wait()
        self._expect(self._mask(), 0.7)
        user.press(correcting.click_button)  # From now on, a better model leaves the proposal alone.
        proposed = self._mask()
        voxels = np.argwhere(proposed)
        beside = voxels[voxels[:, 2].argmax()] + (0, 0, 1)
        show_slice(editor.draft.volume, beside[0])
        user.click(GRID.to_ras(beside + np.array([0, 0, 2])))
        corrected = self._mask()
        assert corrected[tuple(beside)], "The boundary did not follow the click."
        user.assert_fits()
        user.press(correcting.undo_button)
        assert np.array_equal(self._mask(), proposed), "Undo did not bring the proposal back."
        user.press(correcting.redo_button)
        user.visit("WeritasSegment")
        user.save_and_reopen(self._folder / "correcting.mrb")
        user.press(editor.save_button)
        saved = self._logic.training_set.load("case002").labels.masks[0]
        assert np.array_equal(saved, corrected), "The case is not the corrected outline."

    def _accept_the_third(self) -> None:
        self._expect(self._mask(), 0.7)
        self._user.press(self._editor.save_button, until=lambda: not (self._panel.busy or self._learning()))
        state = self._panel.state
        assert [entry.origin for entry in state.entries] == ["drawn", "corrected", "accepted"]
        assert (state.card.cases, state.outdated) == (3, False), self._panel.trainer.notice.text

    def _learning(self) -> bool:
        time.sleep(0.05)  # This leaves the processor to the training.
        return self._panel.trainer.running

    def _example(self) -> Example:
        return self._examples[self._editor.draft.volume.GetName()]

    def _mask(self) -> Bools:
        draft = self._editor.draft
        assert draft.proposal, (
            f"No proposal came. {self._editor.notice.text} {self._panel.trainer.notice.text}"
        )
        return read_mask(draft.segmentation, draft.segments[_STRUCTURE], draft.volume)

    def _expect(self, mask: Bools, least_dice: float) -> None:
        overlap = dice(mask, self._example().labels.masks[0])
        assert overlap > least_dice, f"The outline has a Dice of only {overlap:.2f}."
