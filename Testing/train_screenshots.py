"""Take the pictures of docs/train-tutorial.md, on synthetic scans.

Slicer --additional-module-paths WeritasSegment WeritasTrain --python-script Testing/train_screenshots.py
"""

import sys
import tempfile
import time
from pathlib import Path

import qt
import slicer

sys.path.insert(0, str(Path(__file__).parent))

from segment_screenshots import RESOURCES, grab, set_up_window, small
from segment_support import beyond, mask_of
from weritas.formats import write_image
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.model_folder import FOLDER_SETTING
from WeritasLib.selftest.user import User
from WeritasLib.views import show_organ, show_slice
from WeritasTrainLib.self_test import few_slices, ring_on, settings_kept

GRID = phantom_grid((20, 128, 128), (3.6, 0.9, 0.9))


def main(folder):
    def shoot(name):
        small(grab(folder)).save(RESOURCES / "Screenshots" / f"train-{name}.png", optimize=True)

    examples = [phantom(seed, GRID) for seed in range(4)]
    for number, example in enumerate(examples, 1):
        write_image(example.scan, folder / "scans" / f"Synthetic {number}.nrrd")
    qt.QSettings().setValue(FOLDER_SETTING, str(folder / "models"))
    set_up_window()
    user, logic = User("WeritasTrain"), slicer.util.getModuleWidget("WeritasTrain").logic
    panel, editor = user.panel, user.panel.editor
    logic.create_set(folder / "nodules")
    user.do(panel.refresh)
    panel.structures.edit.setText("nodule")
    panel.steps.open(editor.box)
    user.do(lambda: editor.next_scan.use_folder(folder / "scans"))

    slices = few_slices(examples[0])
    for axis, index in slices:
        user.press(editor.tools.drawing.draw_button)
        curve = editor.draft.slices.being_drawn().node
        slicer.util.updateMarkupsControlPointsFromArray(curve, ring_on(examples[0], axis, index))
        user.press(editor.tools.drawing.draw_button)
    show_organ(editor.draft.volume, examples[0].labels.masks[0])
    show_slice(editor.draft.volume, slices[2][1])
    show_slice(editor.draft.volume, slices[-1][1], "sagittal")
    camera = slicer.util.getNodesByClass("vtkMRMLCameraNode")[0]
    camera.GetCamera().Azimuth(40)  # From the front, each curve would be seen edge on.
    camera.GetCamera().Elevation(25)
    camera.ResetClippingRange()
    user.wait()
    shoot("draw")

    user.press(editor.save_button, lambda: time.sleep(0.02) or (not panel.busy and editor.draft.proposal))
    index = beyond(mask_of(editor.draft.proposal), GRID, 1)
    show_slice(editor.draft.volume, index[0])
    user.press(editor.tools.correcting.click_button)
    user.click(GRID.to_ras(index))
    user.press(editor.tools.correcting.click_button)
    shoot("correct")
    panel.trainer.cancel()
    editor.next_scan.stop()
    logic.close_set()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, settings_kept():
        main(Path(scratch))
    slicer.util.exit()
