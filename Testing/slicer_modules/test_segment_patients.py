"""With several scans in the scene, the panel's numbers and outlines are those of the scan on screen."""

import numpy as np
import pytest
import slicer
from host import REPOSITORY
from host.pythonqt import unwrap
from PySide6.QtTest import QTest
from segment_support import beyond, dicom_volume, finish, mask_of, open_panel
from weritas.formats.images import read_image
from weritas.phantoms import phantom, phantom_grid
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.screen import scan_on_screen
from WeritasLib.volumes import volume_from_scan

MODEL = REPOSITORY / "Testing" / "fixtures" / "model_v1_cascade_volumes.weritas"
SCAN = phantom(100).scan
T2 = {"SeriesDescription": "t2_tse_tra", "StudyDate": "20200131"}
SECOND = T2 | {"PatientID": "SECOND", "StudyInstanceUID": "2.25.8", "FrameOfReferenceUID": "2.25.9"}


def segmented(desktop, panel):
    finish(desktop, panel)
    desktop.click(panel.segment_button)
    return finish(desktop, panel)


def drawn_in(outline, view="Red"):
    """Whether any of the outline's nodes is drawn in a slice view."""
    view = slicer.app.layoutManager().sliceWidget(view).mrmlSliceNode().GetID()
    nodes = filter(None, [outline.segmentation, outline.corrections.node, *outline.calipers.lines])
    return any(node.GetDisplayNode().GetVisibility(view) for node in nodes)


def show(volume, view):
    slicer.app.layoutManager().sliceWidget(view).mrmlSliceCompositeNode().SetBackgroundVolumeID(
        volume.GetID()
    )


@pytest.mark.parametrize("loaded_in", ["WeritasSegment", "DICOM"])
def test_a_new_patient_gets_neither_the_numbers_nor_the_outline_of_the_last(desktop, tmp_path, loaded_in):
    panel = open_panel(desktop, MODEL)
    dicom_volume(tmp_path / "first", SCAN, 4, **T2)
    first = segmented(desktop, panel)
    WeritasSegmentLogic().correct(first, [SCAN.grid.to_ras(beyond(mask_of(first), SCAN.grid))])
    finish(desktop, panel)
    assert panel.heading.text == "Synthetic Phäntom (SYNTHETIC) · 2020-01-31 · 4 t2_tse_tra"
    desktop.click(panel.onward_button)
    QTest.keyClicks(unwrap(panel.measurements.psa_box), "6.5")  # with no Enter

    desktop.open(loaded_in)
    volume = dicom_volume(tmp_path / "second", phantom(101).scan, 5, **SECOND)
    desktop.wait_until(lambda: not drawn_in(first), timeout=5)
    desktop.open("WeritasSegment")
    assert finish(desktop, panel) is None and panel.choices.volume is volume
    assert not panel.measurements.numbers.isVisible()
    second = segmented(desktop, panel)
    panel.measurements.psa_box.commit()
    assert "(SECOND)" in panel.heading.text and not drawn_in(first)
    assert (first.record.psa, second.record.psa, panel.measurements.psa_box.value) == (6.5, None, 0)

    slicer.util.setSliceViewerLayers(background=first.volume)
    assert finish(desktop, panel) is first and first.is_visible() and not drawn_in(second)
    desktop.click(panel.onward_button)
    assert all(line.GetDisplayVisibility() for line in first.calipers.lines)


def test_a_volume_node_that_is_reused_for_the_next_patient_passes_nothing_on(desktop):
    volume = volume_from_scan(SCAN, "filter output")
    panel = open_panel(desktop, MODEL)
    first = segmented(desktop, panel)
    panel.measurements.psa_box.setValue(6.5)
    slicer.util.updateVolumeFromArray(volume, phantom(101).scan.voxels[1:])

    assert finish(desktop, panel) is None and not first.is_visible()
    assert "has changed since" in panel.missing_notice.text
    assert segmented(desktop, panel).record.psa is None and not panel.missing_notice.text


def test_scans_side_by_side_each_have_their_own_outline(desktop, tmp_path):
    panel = open_panel(desktop, MODEL)
    other = volume_from_scan(phantom(101).scan, "another patient")
    adc = dicom_volume(tmp_path, SCAN, 7, SeriesDescription="ep2d_diff_ADC")
    dicom_volume(tmp_path, SCAN, 4, **T2)
    outline = segmented(desktop, panel)
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
    show(adc, "Green")
    show(other, "Yellow")
    assert finish(desktop, panel) is outline
    assert [drawn_in(outline, view) for view in ("Red", "Green", "Yellow")] == [True, True, False]

    outline.segmentation.SetDisplayVisibility(False)
    for volume in (other, outline.volume):
        slicer.util.setSliceViewerLayers(background=volume)
        finish(desktop, panel)
    assert not outline.is_visible()


def test_loading_a_scan_in_mid_fit_ends_the_fit_and_leaves_the_new_scan_shown(desktop, tmp_path):
    panel = open_panel(desktop, MODEL)
    dicom_volume(tmp_path / "first", SCAN, 4, **T2)
    first = segmented(desktop, panel)
    panel.player.watch_box.setChecked(True)
    desktop.click(panel.segment_button)
    desktop.click(panel.player.pause_button)
    desktop.wait_until(lambda: panel.player.display.node is not None)

    volume = dicom_volume(tmp_path / "second", SCAN, 5, **SECOND)
    assert finish(desktop, panel) is None
    assert panel.choices.volume is volume is scan_on_screen() and not drawn_in(first)


@pytest.mark.parametrize("opened_first", [True, False])
def test_of_a_whole_study_the_panel_takes_the_command_lines_series(desktop, tmp_path, opened_first):
    if opened_first:
        desktop.open("WeritasSegment")
    volumes = [
        dicom_volume(tmp_path, phantom(100, phantom_grid(tilt=(0, 90, 0))).scan, 3, SeriesDescription="t2"),
        dicom_volume(tmp_path, SCAN, 4, SeriesDescription="tra", EchoTime=100, RepetitionTime=4000),
        dicom_volume(tmp_path, SCAN, 5, SeriesDescription="t1_tra"),
        dicom_volume(tmp_path, SCAN, 7, SeriesDescription="map", ImageType=["DERIVED", "PRIMARY", "ADC"]),
    ]
    panel = desktop.open("WeritasSegment").panel
    finish(desktop, panel)
    assert read_image(tmp_path, plane="axial", kind="T2").source.series == "4 tra"
    assert panel.choices.volume is volumes[1] is scan_on_screen()

    slicer.util.setSliceViewerLayers(background=volumes[3])
    assert segmented(desktop, panel) is None and panel.choices.volume is volumes[3]
    assert "it is ADC" in panel.notice.text


def test_every_node_of_every_outline_survives_saving_as_mrml(desktop, tmp_path):
    logic, saved = WeritasSegmentLogic(), []
    for seed, name in ((100, "前列腺"), (101, "膀胱")):  # Slicer drops such letters from a file's name.
        outline = logic.segment(volume_from_scan(phantom(seed).scan, name), MODEL)
        logic.correct(outline, [SCAN.grid.to_ras(beyond(mask_of(outline), SCAN.grid))])
        saved.append((mask_of(outline), outline.corrections.points))
    desktop.save_and_reopen(tmp_path / "scene.mrml")

    assert len(list(tmp_path.glob("*.schema.tsv"))) == 2
    assert len(list(tmp_path.glob("*.mrk.json"))) == 2 * 4  # a point list and three diameters each
    for outline, (mask, points) in zip(logic.outlines(), saved, strict=True):
        assert np.array_equal(mask_of(outline), mask) and np.allclose(outline.corrections.points, points)
        assert outline.corrections.moved_points() is None
