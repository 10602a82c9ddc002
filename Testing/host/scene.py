"""A real MRML scene with the logic of Slicer's core modules, and reading and writing its files."""

import logging
import re
from pathlib import Path
from types import SimpleNamespace

import slicer
import vtk
from PySide6.QtCore import QObject

from host import faults

LOGICS = {
    "Colors": "vtkMRMLColorLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Models": "vtkSlicerModelsLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
}
_NO_ITEM = "Unable to find subject hierarchy item for segmentation node"


def create_scene(cache_folder):
    """Set `slicer.mrmlScene` and `slicer.modules`, and return the application logic."""
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.GetColorLogic().SetMRMLScene(scene)
    application.GetColorLogic().AddDefaultColorNodes()
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    crosshair = slicer.vtkMRMLCrosshairNode()
    crosshair.SetCrosshairName("default")
    scene.AddNode(crosshair)
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
    slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance().SetMRMLApplicationLogic(application)
    slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance().SetMRMLApplicationLogic(application)

    slicer.modules = SimpleNamespace()
    for name, class_name in LOGICS.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(name=name, logic=lambda logic=logic: logic))

    cache = slicer.vtkCacheManager()
    cache.SetRemoteCacheDirectory(str(cache_folder))
    transfers = slicer.vtkDataIOManager()
    transfers.SetCacheManager(cache)
    scene.SetDataIOManager(transfers)
    scene.SetCacheManager(cache)
    scene.AddObserver(scene.NodeAddedEvent, _watch_segmentation)
    scene.AddObserver(scene.NodeRemovedEvent, _turn_to_next_segmentation)
    scene.GetSubjectHierarchyNode()  # Slicer makes it before any data, so closing removes it first.
    scene.AddObserver(scene.EndCloseEvent, lambda *_: scene.GetSubjectHierarchyNode())
    return application


@vtk.calldata_type(vtk.VTK_OBJECT)
def _watch_segmentation(scene, _event, node):
    """Slicer's segmentations plugin looks for the node's item at each of these events.

    A hidden node never has one, and any other only while it and the hierarchy are in the scene.
    """

    def changed(caller, _event):
        if caller.GetHideFromEditors() or caller.GetScene() is None or not _has_hierarchy(scene):
            faults.record(f"{_NO_ITEM} {caller.GetName()}")

    if node.IsA("vtkMRMLSegmentationNode"):
        events = slicer.vtkSegmentation
        for event in (node.DisplayModifiedEvent, events.SegmentAdded, events.SegmentModified):
            node.AddObserver(event, changed)


@vtk.calldata_type(vtk.VTK_OBJECT)
def _turn_to_next_segmentation(scene, _event, node):
    """The slice views' bars do, and touch its display. So any two of them give this error on closing."""
    kind = "vtkMRMLSegmentationNode"
    others = slicer.util.getNodesByClass(kind) if node.IsA(kind) and not _has_hierarchy(scene) else ()
    if any(not own.GetHideFromEditors() for own in others):
        logging.error(_NO_ITEM)


def _has_hierarchy(scene):
    return not scene.IsClosing() or scene.GetFirstNodeByClass("vtkMRMLSubjectHierarchyNode") is not None


def _place_scene(path):
    slicer.mrmlScene.SetURL(path)
    slicer.mrmlScene.SetRootDirectory(str(Path(path).parent))


def save_nodes_by_name(folder):
    """As in the Save dialog: a file is named after its node, and replaces any of that name, in any case."""
    for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
        if node.GetSaveWithScene() and not node.GetHideFromEditors():
            node.AddDefaultStorageNode()
            if (storage := node.GetStorageNode()) is not None:
                name = re.sub(r"[^\w \-.()$!~#'%^{}]", "", node.GetName(), flags=re.ASCII).strip().lower()
                storage.SetFileName(str(folder / f"{name}.{storage.GetDefaultWriteFileExtension()}"))
                storage.WriteData(node)


class qSlicerCoreIOManager(QObject):
    """What `slicer.util.loadVolume`, `saveNode`, `loadScene` and their like call."""

    def fileWriterFileType(self, node):
        return "NodeFile"

    def loadNodes(self, file_type, properties, loaded, messages=None):
        path = str(properties["fileName"])
        if file_type == "SceneFile" and path.endswith(".mrml"):
            _place_scene(path)
            return bool(slicer.mrmlScene.Connect() if properties.get("clear") else slicer.mrmlScene.Import())
        if file_type == "SceneFile":
            return slicer.mrmlScene.ReadFromMRB(path, bool(properties.get("clear")))
        name = properties.get("name") or Path(path.removesuffix(".gz")).stem
        node = getattr(self, f"_load{file_type}")(path, name, properties)
        if node:
            loaded.AddItem(node)
        return node is not None

    def _loadVolumeFile(self, path, name, properties):
        is_labelmap = bool(properties.get("labelmap"))
        node = slicer.modules.volumes.logic().AddArchetypeVolume(path, name, int(is_labelmap))
        if node and properties.get("show", True):
            slicer.util.setSliceViewerLayers(**{"label" if is_labelmap else "background": node}, fit=True)
        return node

    def _loadSegmentationFile(self, path, name, properties):
        return slicer.modules.segmentations.logic().LoadSegmentationFromFile(path, True, name)

    def _loadMarkupsFile(self, path, name, properties):
        return slicer.mrmlScene.GetNodeByID(slicer.modules.markups.logic().LoadMarkups(path) or "")

    def saveNodes(self, file_type, properties, messages=None):
        path = str(properties["fileName"])
        if file_type == "SceneFile" and path.endswith(".mrml"):
            _place_scene(path)
            return bool(slicer.mrmlScene.Commit())
        if file_type == "SceneFile":
            return slicer.mrmlScene.WriteToMRB(path)
        node = slicer.mrmlScene.GetNodeByID(properties["nodeID"])
        node.AddDefaultStorageNode(path)
        node.GetStorageNode().SetFileName(path)
        return bool(node.GetStorageNode().WriteData(node))
