"""Take the pictures of docs/segment-tutorial.md and the README's animation, on synthetic scans.

Slicer --additional-module-paths WeritasSegment --python-script Testing/segment_screenshots.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import slicer
from PIL import Image

sys.path.insert(0, str(Path(__file__).parent))

from segment_support import add_sequence, beyond, mask_of, zones_model_file
from weritas.batch import Job
from weritas.breast_phantom import breast_exam
from weritas.formats import write_image
from weritas.phantoms import phantom_grid, zoned_phantom
from WeritasLib.selftest.batch import write_batch
from WeritasLib.selftest.user import User
from WeritasLib.views import show_slice, show_volume

RESOURCES = Path(__file__).parents[1] / "Resources"
LAYOUTS = slicer.vtkMRMLLayoutNode


def grab(folder):
    slicer.app.processEvents()
    slicer.util.forceRenderAllViews()
    slicer.util.mainWindow().grab().save(str(folder / "window.png"))
    return Image.open(folder / "window.png").convert("RGB")


def small(picture):
    return picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE)


def set_up_window():
    """Call it again after closing a scene."""
    slicer.util.mainWindow().resize(1366, 768)
    slicer.util.setStatusBarVisible(False)
    slicer.app.layoutManager().setLayout(LAYOUTS.SlicerLayoutFourUpView)
    space = slicer.util.getNode("vtkMRMLViewNode1")
    space.SetBackgroundColor2(space.GetBackgroundColor())  # A gradient would use up the palette.


def main(folder):
    def shoot(name):
        small(grab(folder)).save(RESOURCES / "Screenshots" / f"segment-{name}.png", optimize=True)

    def film(milliseconds):
        frames.append((grab(folder).resize((1024, 576), Image.Resampling.LANCZOS), milliseconds))

    set_up_window()
    user, frames = User("WeritasSegment"), []
    panel = user.panel
    user.press(panel.sample_button)
    user.do(lambda: panel.use_model(zones_model_file()))
    film(1200)
    user.press(panel.place_button)
    user.click((2, 3, 0))
    shoot("place")
    user.press(panel.place_button)

    user.press(panel.segment_button)
    film(1800)
    outline = panel.outline
    index = beyond(mask_of(outline), outline.view.grid, 1)
    show_slice(outline.volume, index[0])
    user.press(panel.correcting.click_button)
    film(700)
    user.click(outline.view.grid.to_ras(index))
    user.press(panel.correcting.click_button)
    shoot("correct")
    film(1600)

    user.press(panel.onward_button)
    user.do(lambda: panel.measurements.psa_box.setValue(6.5))
    user.do(lambda: panel.measurements.follow("show:anteroposterior"))
    caliper = outline.report.calipers[1]
    film(2600)
    outline.calipers.lines[1].SetNthControlPointPosition(1, *np.add(caliper.end, (0, 1.5, 0)))
    user.wait()
    shoot("calipers")
    first, *others = (small(picture) for picture, _ in frames)
    durations = [milliseconds for _, milliseconds in frames]
    first.save(RESOURCES / "demo.gif", save_all=True, append_images=others, duration=durations, loop=0)

    user.do(lambda: slicer.mrmlScene.Clear(0))
    set_up_window()
    scans = [folder / f"synthetic-{number}.nrrd" for number in (1, 2, 3)]
    for seed, path in enumerate(scans, 101):
        write_image(zoned_phantom(seed, phantom_grid((20, 160, 160), (3.6, 0.75, 0.75))).scan, path)
    write_batch(scans, folder / "results", Job(str(zones_model_file())))
    user.do(lambda: panel.reviewing.open(folder / "results"))
    user.press(panel.reviewing.accept_button)
    shoot("review")
    user.press(panel.reviewing.close_button)

    exam = breast_exam(phantom_grid((44, 168, 240), (4.0, 1.4, 1.4), centre=(0, -10, 0)))
    volume = add_sequence([exam.before, exam.after])
    volume.SetName("Synthetic breasts")
    volume.CreateDefaultDisplayNodes()
    volume.GetDisplayNode().SetAutoWindowLevel(False)  # It would turn all of the tissue white.
    volume.GetDisplayNode().SetWindowLevelMinMax(0, float(exam.after.voxels.max()))
    user.do(lambda: show_volume(volume))
    user.do(lambda: panel.use_model("breast"))
    user.press(panel.segment_button)
    user.press(panel.onward_button)
    shoot("breast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
    slicer.util.exit()
