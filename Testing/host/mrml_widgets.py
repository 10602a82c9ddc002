"""The qMRML widgets that the panels use, with the members that Slicer's headers declare."""

import weakref

import shiboken6
import vtk
from PySide6 import QtWidgets
from PySide6.QtCore import Property, QSignalBlocker, Signal

from host.properties import stored


def observe(subject, events, method):
    """Call a widget's method on VTK events, for as long as the widget lives."""
    reference = weakref.WeakMethod(method)

    def callback(caller, event, node=None):
        if (alive := reference()) and shiboken6.isValid(alive.__self__):
            alive(node)
        else:
            for tag in tags:
                caller.RemoveObserver(tag)

    callback.CallDataType = vtk.VTK_OBJECT
    tags = [subject.AddObserver(event, callback) for event in events]


class qMRMLWidget(QtWidgets.QWidget):
    mrmlSceneChanged = Signal(object)
    _scene = None

    def mrmlScene(self):
        return self._scene

    def setMRMLScene(self, scene):
        if scene is not self._scene:
            self._scene = scene
            self.mrmlSceneChanged.emit(scene)


class qMRMLNodeComboBox(qMRMLWidget):
    currentNodeChanged = Signal((object,), (bool,))
    currentNodeIDChanged = Signal(str)
    nodeAddedByUser = Signal(object)
    nodeTypes = stored("QStringList", (), "_refill")
    noneEnabled = stored(bool, False, "_refill")
    noneDisplay = stored(str, "None", "_refill")
    showHidden = stored(bool, False, "_refill")
    showChildNodeTypes = stored(bool, True, "_refill")
    hideChildNodeTypes = stored("QStringList", (), "_refill")
    selectNodeUponCreation = stored(bool, True)
    addEnabled = stored(bool, True)
    removeEnabled = stored(bool, True)
    renameEnabled = stored(bool, False)
    editEnabled = stored(bool, False)
    baseName = stored(str, "")
    currentNodeID = Property(str, lambda self: self._current, lambda self, id: self.setCurrentNodeID(id))

    def __init__(self, parent=None):
        super().__init__(parent)
        self._current, self._attributes, self._watched = "", [], set()
        self._box = QtWidgets.QComboBox()
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)
        self._box.currentIndexChanged.connect(self._announce)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        if scene is not None and scene is not self._scene:
            events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
            observe(scene, events, self._refill)
        super().setMRMLScene(scene)
        self.setEnabled(scene is not None)
        self._refill()

    def addAttribute(self, nodeType: str, name: str, value=None):
        self._attributes.append((nodeType, name, value))
        self._refill()

    def nodeCount(self):
        return self._box.count() - self.noneEnabled

    def currentNode(self):
        return self._scene.GetNodeByID(self._current) if self._current else None

    def setCurrentNode(self, node):
        self.setCurrentNodeID(node.GetID() if node else "")

    def setCurrentNodeID(self, nodeID: str):
        self._refill()
        index = self._box.findData(nodeID)
        self._box.setCurrentIndex(0 if index < 0 and self.noneEnabled else index)

    def addNode(self):
        node = self._scene.AddNewNodeByClass(self.nodeTypes[0], self.baseName)
        if self.selectNodeUponCreation:
            self.setCurrentNode(node)
        self.nodeAddedByUser.emit(node)
        return node

    def _is_of_type(self, node):
        if self.showChildNodeTypes:
            return any(map(node.IsA, self.nodeTypes)) and not any(map(node.IsA, self.hideChildNodeTypes))
        return node.GetClassName() in self.nodeTypes

    def _is_listed(self, node):
        return (self.showHidden or not node.GetHideFromEditors()) and all(
            node.GetAttribute(name) is not None and value in (None, node.GetAttribute(name))
            for nodeType, name, value in self._attributes
            if node.IsA(nodeType)
        )

    def _refill(self, changed=None):
        if changed is not None and not self._is_of_type(changed):
            return
        nodes = list(filter(self._is_of_type, self._scene.GetNodes())) if self._scene else []
        identities = {(node.GetID(), node.GetAddressAsString("")): node for node in nodes}
        for identity in identities.keys() - self._watched:
            observe(identities[identity], ["ModifiedEvent"], self._refill)
        self._watched = set(identities)
        rows = [(self.noneDisplay, "")] * self.noneEnabled
        rows += [(node.GetName(), node.GetID()) for node in nodes if self._is_listed(node)]
        with QSignalBlocker(self._box):
            # As in any combo box, a first row gets selected, and a removed row hands over to its neighbour.
            row = self._box.currentIndex() if self._box.count() else 0
            self._box.clear()
            for name, nodeID in rows:
                self._box.addItem(name, nodeID)
            kept = self._box.findData(self._current)
            self._box.setCurrentIndex(kept if kept >= 0 else min(row, len(rows) - 1))
        self._announce()

    def _announce(self):
        previous, self._current = self._current, self._box.currentData() or ""
        if self._current != previous:
            self.currentNodeChanged[object].emit(self.currentNode())
            self.currentNodeChanged[bool].emit(bool(self._current))
            self.currentNodeIDChanged.emit(self._current)
