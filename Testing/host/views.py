"""Slicer's own slice views, drawn into Qt widgets, and the layout that holds them."""

import slicer
import vtk
from PySide6 import QtGui, QtWidgets
from PySide6.QtCore import Property, QPoint, Qt, QTimer, Signal
from vtk.util.numpy_support import vtk_to_numpy

MANAGERS = (
    "vtkMRMLCrosshairDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLModelSliceDisplayableManager",
)
ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
BUTTONS = {Qt.MouseButton.LeftButton: "Left", Qt.MouseButton.RightButton: "Right"}
FRAME_MILLISECONDS = 30


class qMRMLSliceView(QtWidgets.QWidget):
    def __init__(self, logic):
        super().__init__()
        self._logic = logic
        self._renderer = vtk.vtkRenderer()
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(1)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._interactor.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._interactor.EnableRenderOff()
        self._interactor.Initialize()

        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        for name in MANAGERS:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, self._renderer)
        self._managers.SetMRMLDisplayableNode(logic.GetSliceNode())
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(logic)
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._interactor)

        mapper = vtk.vtkImageMapper(color_window=255, color_level=127.5)
        self._picture = vtk.vtkActor2D(mapper=mapper)
        self._picture.GetProperty().SetDisplayLocationToBackground()
        self._renderer.AddViewProp(self._picture)

        self._frame = QTimer(self, singleShot=True, interval=FRAME_MILLISECONDS, timeout=self.update)
        self._managers.AddObserver("UpdateEvent", lambda *_: self.scheduleRender())
        logic.AddObserver("ModifiedEvent", lambda *_: self.scheduleRender())
        self.setMouseTracking(True)
        self.resize(400, 400)
        self.resizeEvent(None)

    def scheduleRender(self):
        if not self._frame.isActive():
            self._frame.start()

    def forceRender(self):
        self.repaint()

    def interactor(self):
        return self._interactor

    def renderWindow(self):
        return self._window

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def _pixel(self, ras):
        to_xy = vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(self.mrmlSliceNode().GetXYToRAS(), to_xy)
        x, y, _, _ = to_xy.MultiplyPoint([*ras, 1])
        return QPoint(round(x), self.height() - 1 - round(y))

    def resizeEvent(self, event):
        self._window.SetSize(self.width(), self.height())
        self._interactor.SetSize(self.width(), self.height())
        self._logic.ResizeSliceNode(self.width(), self.height())

    def paintEvent(self, event):
        image = self._logic.GetImageDataConnection()
        self._picture.GetMapper().SetInputConnection(image)
        self._picture.SetVisibility(image is not None)
        self._window.Render()
        width, height = self._window.GetSize()
        pixels = vtk.vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, width - 1, height - 1, 1, pixels, 0)
        rows = vtk_to_numpy(pixels).reshape(height, -1)[::-1].tobytes()
        with QtGui.QPainter(self) as painter:
            painter.drawImage(0, 0, QtGui.QImage(rows, width, height, 3 * width, QtGui.QImage.Format_RGB888))

    def _forward(self, event, name):
        control, shift = (bool(event.modifiers() & key) for key in (Qt.ControlModifier, Qt.ShiftModifier))
        position = event.position().toPoint()
        self._interactor.SetEventInformationFlipY(position.x(), position.y(), control, shift, chr(0), 0, None)
        self._interactor.InvokeEvent(name)

    def mouseMoveEvent(self, event):
        self._forward(event, "MouseMoveEvent")

    def mousePressEvent(self, event):
        self._forward(event, BUTTONS.get(event.button(), "Middle") + "ButtonPressEvent")

    def mouseReleaseEvent(self, event):
        self._forward(event, BUTTONS.get(event.button(), "Middle") + "ButtonReleaseEvent")

    def wheelEvent(self, event):
        self._forward(event, f"MouseWheel{'Forward' if event.angleDelta().y() > 0 else 'Backward'}Event")


class qMRMLSliceWidget(QtWidgets.QWidget):
    def __init__(self, name, application_logic):
        super().__init__()
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(application_logic)
        self._logic.SetMRMLScene(slicer.mrmlScene)
        node = self._logic.AddSliceNode(name)
        node.SetDefaultOrientation(ORIENTATIONS[name])
        node.SetOrientation(ORIENTATIONS[name])
        application_logic.GetSliceLogics().AddItem(self._logic)
        self._view = qMRMLSliceView(self._logic)
        layout = QtWidgets.QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._view)

    def sliceLogic(self):
        return self._logic

    def sliceView(self):
        return self._view

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()

    def fitSliceToBackground(self):
        self._logic.FitSliceToBackground()


class qSlicerLayoutManager(QtWidgets.QWidget):
    """Shows one slice view, or all three in any other layout. There are no 3D, table or plot views."""

    layoutChanged = Signal(int)
    layout = Property(int, lambda self: self._layout, lambda self, layout: self.setLayout(layout))
    threeDViewCount = Property(int, lambda self: 0)
    tableViewCount = Property(int, lambda self: 0)
    plotViewCount = Property(int, lambda self: 0)

    def __init__(self, application_logic):
        super().__init__()
        self._logics = application_logic.GetSliceLogics()
        self._widgets = {name: qMRMLSliceWidget(name, application_logic) for name in ORIENTATIONS}
        grid = QtWidgets.QGridLayout(self, spacing=2)
        grid.setContentsMargins(0, 0, 0, 0)
        for widget, cell in zip(self._widgets.values(), [(0, 0, 1, 2), (1, 0), (1, 1)], strict=True):
            grid.addWidget(widget, *cell)
        self.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)

    def setLayout(self, layout: int):
        self._layout = layout
        alone = [
            name
            for name in self._widgets
            if layout == getattr(slicer.vtkMRMLLayoutNode, f"SlicerLayoutOneUp{name}SliceView")
        ]
        for name, widget in self._widgets.items():
            widget.setVisible(name in alone or not alone)
            widget.mrmlSliceNode().SetMappedInLayout(name in alone or not alone)
        self.layoutChanged.emit(layout)

    def sliceViewNames(self):
        return list(self._widgets)

    def sliceWidget(self, name: str):
        return self._widgets.get(name)

    def mrmlSliceLogics(self):
        return self._logics

    def resetSliceViews(self):
        for widget in self._widgets.values():
            widget.fitSliceToBackground()

    def resetThreeDViews(self):
        """There is none to reset."""
