"""Each journey starts with an empty scene and a folder of its own, and asserts what the user should see."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pydicom
import slicer
from weritas.arrays import Bools, Ints
from weritas.batch import Job, Review
from weritas.breast_phantom import breast_exam
from weritas.fitting import Start
from weritas.formats import read_labels, write_image
from weritas.geometry import dice
from weritas.phantoms import phantom_grid, zoned_phantom

from WeritasLib.selftest.batch import write_batch
from WeritasLib.selftest.dicom import load_study, temporary_database
from WeritasLib.selftest.user import User
from WeritasLib.views import show_slice


def travel(journey: Callable[[User, Path], None]) -> None:
    """Make a journey, which must leave no error in Slicer's log. The user's choice of model comes back."""
    slicer.mrmlScene.Clear(0)
    user, views = User("WeritasSegment"), slicer.app.layoutManager()
    choices, layout = user.panel.choices, views.layout
    chosen = choices.model if choices.chosen_by_user else None
    choices.chosen_by_user = False
    user.panel.player.watch_box.setChecked(False)
    views.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    with TemporaryDirectory(dir=slicer.app.temporaryPath, ignore_cleanup_errors=True) as folder:
        try:
            journey(user, Path(folder))
        finally:
            user.do(lambda: slicer.mrmlScene.Clear(0))
            views.setLayout(layout)
            choices.chosen_by_user = False
            choices.choose_model(chosen)
    assert not user.errors(), "Slicer logged errors:\n" + "\n".join(user.errors())


def correct_with_each_tool(user: User, folder: Path) -> None:
    panel, tools = user.panel, user.panel.correcting
    user.press(panel.sample_button)
    panel.use_model("prostate")
    user.press(panel.segment_button)
    outline = panel.outline
    grid, masks = outline.view.grid, [_gland(panel)]
    truth = zoned_phantom(100, grid).labels.masks[0]
    assert dice(masks[0], truth) > 0.7
    user.assert_fits()

    def use(kind: str, *indices: Any) -> Bools:
        show_slice(outline.volume, round(indices[0][0]))
        user.press(tools.tools.buttons[kind])
        for index in indices:
            user.click(grid.to_ras(index))
        if tools.tool:
            user.click(grid.to_ras(np.add(indices[-1], (0, 25, 0))), button="Right")
        masks.append(_gland(panel))
        assert not np.array_equal(masks[-2], masks[-1]), (
            f"The tool '{kind}' changed nothing. {tools.notice.text}"
        )
        return masks[-1]

    middle, slices = _middle(masks[0]), _slices(masks[0])
    edge = _beside(masks[0], 5)
    assert use("boundary", edge)[tuple(edge - (0, 0, 2))]
    user.click(*grid.to_ras(edge + np.outer(range(4), (0, 0, 1))))
    masks.append(_gland(panel))
    assert masks[-1][tuple(edge + np.array([0, 0, 1]))], "The outline did not follow a dragged point."
    missed = _beside(masks[0], 4, side=-1)
    assert use("inside", missed)[tuple(missed)]
    surplus = np.array([middle[0], np.flatnonzero(masks[-1][middle[0], :, middle[2]])[3], middle[2]])
    assert not use("outside", surplus)[tuple(surplus)]
    assert _slices(use("starts", (slices[1], *middle[1:])))[0] == slices[1]
    assert _slices(use("ends", (slices[-2], *middle[1:])))[-1] == slices[-2]
    angles = np.arange(8) * np.pi / 4
    ring = middle + np.column_stack([np.full(8, 2), 15 * np.sin(angles), 15 * np.cos(angles)])
    assert abs(use("drawn", *ring)[middle[0] + 2].sum() / (np.pi * 15**2) - 1) < 0.1
    use("stroke", *(middle + np.array([[-1, 16, -6], [-1, 17, 0], [-1, 16, 6]])))

    user.visit("SegmentEditor")
    for expected in masks[-2::-1]:
        user.press(tools.undo_button)
        assert np.array_equal(_gland(panel), expected), "Undo did not bring back the earlier outline."


def zones_report_and_scenes(user: User, folder: Path) -> None:
    panel = user.panel
    user.press(panel.sample_button)
    assert panel.choices.model == "prostate-zones"
    user.press(panel.segment_button)
    gland, peripheral, transition = panel.outline.labels().masks
    assert transition.any() and np.array_equal(peripheral.astype(int) + transition, gland)
    user.press(panel.correcting.click_button)
    edge = _beside(gland, 4)
    show_slice(panel.outline.volume, edge[0])
    user.click(panel.outline.view.grid.to_ras(edge))

    user.press(panel.onward_button)
    user.do(lambda: panel.measurements.psa_box.setValue(6.5))
    user.do(lambda: panel.measurements.follow("show:transverse"))
    caliper = panel.outline.report.calipers[0]
    user.click(
        *np.linspace(caliper.start, np.add(caliper.start, np.subtract(caliper.start, caliper.end) / 8), 3)
    )
    user.assert_fits()
    masks, text = panel.outline.labels().masks, _copied_report(user)
    assert "mm (edited)" in text and "Transition zone PSA density" in text

    for name in ("scene.mrb", "scene.mrml"):
        user.save_and_reopen(folder / name)
        user.visit("Data")
        assert np.array_equal(panel.outline.labels().masks, masks) and _copied_report(user) == text
    user.press(panel.correcting.undo_button)
    assert not np.array_equal(_gland(panel), masks[0]), "The click was not undone in the reopened scene."


def breasts(user: User, folder: Path) -> None:
    panel, exam = user.panel, breast_exam()
    for name, scan in (("exam_pre.nrrd", exam.before), ("exam_post.nrrd", exam.after)):
        write_image(scan, folder / name)
        user.do(partial(slicer.util.loadVolume, str(folder / name), {}))
    assert (panel.choices.model, panel.choices.volume.GetName()) == ("breast", "exam_pre")
    user.press(panel.segment_button)
    user.assert_fits()
    before = panel.outline.measurements[0].numbers()
    assert abs(before["bpe_percent"] - 40) < 10
    user.do(lambda: panel.threshold.slider.setValue(80))
    assert panel.outline.measurements[0].numbers()["density_percent"] > before["density_percent"]
    assert "Background enhancement" in _copied_report(user)
    user.assert_fits()


def dicom_study(user: User, folder: Path) -> None:
    panel, example = user.panel, zoned_phantom(100, phantom_grid(tilt=(10, 0, 0)))
    scan, middle = example.scan, _middle(example.labels.masks[0])
    with temporary_database(folder / "database"):
        user.do(lambda: load_study({"t2_tse_tra": scan, "ep2d_diff_ADC": scan}, folder / "study"))
        assert "t2_tse_tra" in panel.choices.volume.GetName() and panel.choices.model == "prostate-zones"
        user.press(panel.place_button)
        show_slice(panel.choices.volume, middle[0])
        user.click(scan.grid.to_ras(middle))
        user.assert_fits()
        user.press(panel.segment_button)
        assert "SYNTHETIC" in panel.heading.text and _gland(panel)[tuple(middle)]

        user.do(lambda: panel.exporting.save_as(folder / "outline.seg.nrrd"))
        saved = read_labels(folder / "outline.seg.nrrd", panel.outline.view.grid)[0]
        assert np.array_equal(saved.masks[0], _gland(panel))
        if find_spec("highdicom"):  # Slicer 5.10 lacks it, and a test installs nothing.
            user.press(panel.reporting.file_button)
            assert "Filed" in panel.reporting.notice.text, panel.reporting.notice.text
            filed = {
                pydicom.dcmread(file).Modality: file for file in (folder / "database").glob("dicom/**/*.dcm")
            }
            assert filed.keys() == {"SEG", "SR"}
            assert np.array_equal(read_labels(filed["SEG"], saved.grid)[0].masks[0], _gland(panel))


def review(user: User, folder: Path) -> None:
    panel, reviewing = user.panel, user.panel.reviewing
    scans = [folder / f"case{seed}.nrrd" for seed in (100, 101, 102)]
    for seed, path in enumerate(scans, 100):
        write_image(zoned_phantom(seed).scan, path)
    write_batch(scans, folder / "results", Job("prostate", start=Start((0, 0, 0))))
    user.do(lambda: reviewing.open(folder / "results"))
    user.assert_fits()

    cases, edge = [reviewing.case], _beside(_gland(panel), 3)
    show_slice(reviewing.volume, edge[0])
    user.press(panel.correcting.tools.buttons["inside"])
    user.click(panel.outline.view.grid.to_ras(edge))
    for button in (reviewing.accept_button, reviewing.next_button, reviewing.reject_button):
        user.press(button)
        cases.append(reviewing.case)
    assert cases[3] == cases[1] and len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    user.press(reviewing.close_button)

    batch = Review(folder / "results")
    states = {record.case: (record.decision, record.edited) for record in batch.records}
    assert [states[case] for case in cases[:3]] == [("accepted", True), ("", False), ("rejected", False)]
    assert batch.load(cases[0])[1].masks[0][tuple(edge)]


def _copied_report(user: User) -> str:
    clipboard = slicer.app.clipboard()
    users = clipboard.text()
    user.press(user.panel.reporting.copy_button)
    report = clipboard.text()
    clipboard.setText(users)
    return report[report.index("Volume") :]  # Saving a scene gives the scan another file.


def _gland(panel: Any) -> Bools:
    return panel.outline.labels().masks[0]


def _middle(mask: Bools) -> Ints:
    return np.rint(np.argwhere(mask).mean(axis=0)).astype(int)


def _slices(mask: Bools) -> list[int]:
    return np.flatnonzero(mask.any(axis=(1, 2))).tolist()


def _beside(mask: Bools, voxels: int, side: int = 1) -> Ints:
    """The index `(3,)` of a voxel beyond one end of the mask's middle row."""
    k, j, _i = _middle(mask)
    return np.array([k, j, np.flatnonzero(mask[k, j])[-1 if side > 0 else 0] + side * voxels])
