"""The stand-in itself: it must fail where Slicer would, or the panels' tests prove little."""

import ctk
import numpy as np
import pytest
import qt
import slicer
from host import faults
from PIL import Image

PROBE = """
import qt, slicer
from slicer.ScriptedLoadableModule import *

calls = slicer.probeCalls

class Probe(ScriptedLoadableModule):
    def __init__(self, parent):
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = "A probe"
        parent.categories = ["Testing"]

class ProbeLogic(ScriptedLoadableModuleLogic):
    pass

class ProbeWidget(ScriptedLoadableModuleWidget):
    def setup(self):
        calls.append("setup")
        self.logic = ProbeLogic()
        self.button = qt.QPushButton("Press")
        self.layout.addWidget(self.button)
    def enter(self): calls.append("enter")
    def exit(self): calls.append("exit")
    def cleanup(self): calls.append("cleanup")
"""


@pytest.fixture
def probe(desktop, tmp_path_factory):
    calls = vars(slicer).setdefault("probeCalls", [])
    calls.clear()
    folder = tmp_path_factory.mktemp("probe")
    (folder / "Probe.py").write_text(PROBE)
    desktop.load_modules([folder])
    return desktop.open("Probe")


@pytest.fixture
def volume():
    voxels = np.zeros((9, 64, 64), np.int16)
    voxels[:, 16:48, 16:48] = 1000
    node = slicer.util.addVolumeFromArray(voxels, name="square")
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node


def test_changing_a_hidden_segmentation_is_a_fault(desktop):
    node = slicer.vtkMRMLSegmentationNode()
    node.SetHideFromEditors(True)
    slicer.mrmlScene.AddNode(node).GetSegmentation().AddEmptySegment()
    assert "subject hierarchy item" in faults.take()[0]


def test_a_module_is_set_up_once_entered_on_each_switch_and_cleaned_up_on_reload(desktop, probe):
    desktop.open("Data")
    assert desktop.open("Probe") is probe
    assert desktop.reload("Probe") is not probe
    assert slicer.probeCalls == ["setup", "enter", "exit", "enter", "cleanup", "setup"]
    assert slicer.modules.probe.categories == ("Testing",)


def test_parameters_survive_saving_and_reopening(desktop, probe, volume, tmp_path):
    probe.logic.getParameterNode().SetNodeReferenceID("volume", volume.GetID())
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    reopened = probe.logic.getParameterNode().GetNodeReference("volume")
    assert reopened is not volume
    assert slicer.util.arrayFromVolume(reopened).max() == 1000


def test_an_exception_in_a_slot_fails_the_test(desktop, probe):
    probe.button.connect("clicked()", lambda: 1 / 0)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        desktop.click(probe.button)


def test_an_exception_in_an_observer_fails_the_test(desktop, volume):
    tag = volume.AddObserver("ModifiedEvent", lambda *_: 1 / 0)
    volume.Modified()
    volume.RemoveObserver(tag)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        desktop.settle()


def test_a_disabled_button_cannot_be_clicked(desktop, probe):
    probe.button.enabled = False
    with pytest.raises(AssertionError, match="disabled"):
        desktop.click(probe.button)


def test_the_mouse_places_and_drags_a_point(desktop, volume):
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    slicer.modules.markups.logic().SetActiveList(points)
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    interaction.SetCurrentInteractionMode(interaction.Place)
    desktop.click_in_view((20, 30, 4))
    np.testing.assert_allclose(points.GetNthControlPointPositionWorld(0), (20, 30, 4), atol=0.2)
    desktop.drag_in_view((20, 30, 4), (40, 25, 4))
    assert points.GetNumberOfDefinedControlPoints() == 1
    np.testing.assert_allclose(points.GetNthControlPointPositionWorld(0), (40, 25, 4), atol=0.2)


def test_a_screenshot_shows_the_volume(desktop, volume, tmp_path):
    desktop.screenshot(tmp_path / "window.png")
    picture = Image.open(tmp_path / "window.png").convert("L")
    assert picture.getpixel((840, 380)) > 200
    assert picture.getpixel((840, 100)) < 50


def test_a_node_selector_follows_the_scene(volume):
    selector, chosen = slicer.qMRMLNodeComboBox(), []
    selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
    selector.showChildNodeTypes = False
    selector.connect("currentNodeChanged(vtkMRMLNode*)", chosen.append)
    assert not selector.enabled
    selector.setMRMLScene(slicer.mrmlScene)
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    second = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")
    assert selector.nodeCount() == 2
    slicer.mrmlScene.RemoveNode(volume)
    slicer.mrmlScene.Clear(0)
    assert chosen == [volume, second, None]


def test_imitated_widgets_are_as_strict_as_qts():
    slider = ctk.ctkSliderWidget()
    slider.maximum = 5
    slider.value = 9
    assert slider.value == 5
    with pytest.raises(AttributeError):
        slider.maximun = 3
    with pytest.raises(AttributeError):
        ctk.ctkCollapsibleButton("title").colapsed = True


def test_dialogs_get_the_prepared_answers_and_an_unexpected_one_fails(desktop, tmp_path):
    desktop.answer(tmp_path, True, False)
    assert qt.QFileDialog.getExistingDirectory(None, "Folder") == str(tmp_path)
    assert slicer.util.confirmOkCancelDisplay("Install?")
    assert not slicer.util.confirmOkCancelDisplay("Really?")
    assert desktop.dialogs == ["Folder", "Install?", "Really?"]
    assert not faults.take()
    slicer.util.errorDisplay("Broken")
    assert faults.take() == ["Nobody answers the dialog 'Broken'"]


def test_links_are_noted_and_not_opened(desktop):
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile("/report.html"))
    assert desktop.opened_urls == ["file:///report.html"]
