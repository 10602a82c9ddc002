"""The ready models, corrections, the copied report and review need nothing beyond what Slicer ships."""

import subprocess
import sys

from host import REPOSITORY

# In a process of its own, since this one has long imported everything.
JOURNEY = """
import sys
from importlib.metadata import packages_distributions

import host

desktop = host.start()
SHIPPED = {"numpy", "scipy", "simpleitk", "pydicom", "pillow", "requests", "packaging", "vtk"}
STAND_IN = {"slicer-core", "pyside6_essentials", "shiboken6", "weritas"}
absent = {
    module
    for module, packages in packages_distributions().items()
    if not {package.lower() for package in packages} & (SHIPPED | STAND_IN)
}
assert {"skimage", "sklearn", "matplotlib", "joblib", "highdicom"} <= absent
for name in [*sys.modules, *absent]:
    if name.partition(".")[0] in absent:
        sys.modules[name] = None

desktop.load_modules()
assert not {"scipy", "SimpleITK", "weritas.core.scan"} & set(sys.modules), "the engine slows Slicer's start"

import slicer
from weritas.breast_phantom import breast_exam
from segment_support import add_sequence, beyond, distance_to_boundary, finish, mask_of, tabled
from WeritasLib.selftest import journeys
from WeritasLib.views import show_slice, show_volume

panel = desktop.open("WeritasSegment").panel
desktop.click(panel.sample_button)
panel.player.watch_box.setChecked(False)
assert panel.choices.model == "prostate-zones"
for model in ("prostate-zones", "prostate-weritas"):
    panel.use_model(model)
    desktop.click(panel.segment_button)
    outline = finish(desktop, panel)
    assert outline and outline.record.model == model, panel.notice.text
    grid, before = outline.view.grid, tabled(outline, "volume_ml")
    index = beyond(mask_of(outline), grid, 5)
    show_slice(outline.volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(grid.to_ras(index))
    finish(desktop, panel)
    assert distance_to_boundary(mask_of(outline), grid, grid.to_ras(index)) < 1.5
    assert tabled(outline, "volume_ml") > before > 5 and tabled(outline, "transverse_mm") > 20
    desktop.click(panel.reporting.copy_button)
    assert "Transverse diameter" in slicer.app.clipboard().text()

exam = breast_exam()
show_volume(add_sequence([exam.before, exam.after]))
panel.use_model("breast")
desktop.click(panel.segment_button)
assert tabled(finish(desktop, panel), "bpe_percent") > 20
journeys.travel(journeys.review)
desktop.reset()
"""


def test_segment_correct_and_measure_with_only_what_slicer_ships():
    done = subprocess.run(
        [sys.executable, "-c", JOURNEY], cwd=REPOSITORY / "Testing", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
