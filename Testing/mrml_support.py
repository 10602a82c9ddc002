"""Saving a scene as loose files, the way Slicer's Save dialog does (qSlicerSaveDataDialog.cxx)."""

import string

import slicer

KEPT = set(string.ascii_letters + string.digits + " -_.()$!~#'%^{}")


def save_as_mrml_and_reopen(desktop, folder):
    """With the file names that the dialog suggests, on a disk that ignores their case."""
    scene = slicer.mrmlScene
    folder.mkdir()
    for node in slicer.util.getNodesByClass("vtkMRMLStorableNode"):
        if node.GetHideFromEditors() or not node.GetSaveWithScene():
            continue
        node.AddDefaultStorageNode()
        if storage := node.GetStorageNode():
            name = "".join(filter(KEPT.__contains__, node.GetName())).strip().lower()
            storage.SetFileName(str(folder / f"{name}.{storage.GetDefaultWriteFileExtension()}"))
            assert storage.WriteData(node), node.GetName()
    path = str(folder / "scene.mrml")
    scene.SetURL(path)
    scene.SetRootDirectory(str(folder))
    assert scene.Commit()
    scene.Clear(0)
    desktop.settle()
    scene.SetURL(path)
    scene.SetRootDirectory(str(folder))
    assert scene.Import()
    desktop.settle()
