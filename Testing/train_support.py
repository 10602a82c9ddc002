"""A user of the Weritas Train panel, who knows where a phantom's boundary is."""

import time

import numpy as np
import qt
import slicer
from weritas.datasets.training_set import TrainingSet
from weritas.geometry.view import View
from weritas.phantoms import phantom
from weritas.shapes.contours import Masked, outline_of
from WeritasLib.model_folder import FOLDER_SETTING, model_folder
from WeritasLib.views import show_point, show_slice
from WeritasLib.volumes import to_world, volume_from_scan
from WeritasTrainLib.annotating.guide import Guide
from WeritasTrainLib.running.history import Training, copy_whole
from WeritasTrainLib.self_test import few_slices, ring_on

EFFORT = 0.03


def keep_models_in(folder):
    qt.QSettings().setValue(FOLDER_SETTING, str(folder))
    return folder


def phantom_set(folder, count, **kind):
    """A training set of masks."""
    training_set = TrainingSet.create(folder)
    for seed in range(count):
        example = phantom(seed, **kind)
        training_set.add(example.scan, labels=example.labels)
    return training_set


def give_model(training_set, file):
    """As if an update had just made it."""
    training = Training.next(training_set.folder, model_folder(), interim=True)
    copy_whole(file, training.model)
    training.save()
    return training


def true_points(example, index, count=8, structure=0):
    """Landmarks `(count, 3)` in RAS on the true boundary of a slice: from the top, clockwise."""
    view = View.of(example.scan.grid)
    mask = view.upright(example.labels.masks[structure])
    if view.dimensions == 2:
        return view.to_ras(Guide.circle(count).laid_on(outline_of(Masked(mask, view.spacing))))
    number = view.stored_slice(index)
    ring = Guide.circle(count).laid_on(outline_of(Masked(mask[number], view.spacing[1:])))
    return view.to_ras(np.insert(ring, 0, number * view.spacing[0], axis=1))


def key_slices(example):
    """The first and last slice on which the gland is large enough to click round, and three between."""
    view = View.of(example.scan.grid)
    areas = np.moveaxis(example.labels.masks[0], view.order[0], 0).sum(axis=(1, 2))
    first, last = np.flatnonzero(areas > 20)[[0, -1]]
    return np.unique(np.rint(first + (last - first) * np.array([0, 0.2, 0.5, 0.8, 1]))).astype(int).tolist()


def markups_of(example, slices, kind="vtkMRMLMarkupsClosedCurveNode"):
    """A node of true landmarks for each slice, as made in Slicer's Markups module."""
    nodes = []
    for index in slices:
        nodes.append(slicer.mrmlScene.AddNewNodeByClass(kind, slicer.mrmlScene.GenerateUniqueName("Doe CC")))
        nodes[-1].CreateDefaultDisplayNodes()
        slicer.util.updateMarkupsControlPointsFromArray(nodes[-1], true_points(example, index))
    return nodes


class User:
    """Unless the model is to be `updated` after each case, only the buttons train, which spares the time."""

    def __init__(self, desktop, *, updated=False):
        self.desktop = desktop
        self.widget = desktop.open("WeritasTrain")
        self.panel = panel = self.widget.panel
        self.cases, self.editor, self.trainer = panel.cases, panel.editor, panel.trainer
        self.results, self.structures, self.next_scan = (
            panel.results,
            panel.structures,
            panel.editor.next_scan,
        )
        tools = panel.editor.tools
        self.tools, self.drawing, self.correcting = tools.landmarks, tools.drawing, tools.correcting
        self.segments, self.proposer = tools.segments, tools.proposer
        self.trainer.options.automatic_box.setChecked(updated)
        self.settle()

    def settle(self):
        self.desktop.wait_until(lambda: not self.panel.busy)

    def refresh(self):
        self.panel.refresh()
        self.settle()

    def open_case(self, name):
        self.panel.open_case(name)
        self.settle()

    def use(self, kind):
        """Outline with "slices", "landmarks" or "segments" from now on."""
        self.editor.kind_choices[kind].click()
        self.settle()

    def press(self, button, *answers):
        self.desktop.answer(*answers)
        self.desktop.click(button)
        self.settle()

    def new_set(self, folder, structures="gland", points=8, kind="landmarks"):
        folder.mkdir()
        if self.panel.state.training_set:
            self.press(self.cases.new_button)
        self.structures.edit.setText(structures or "any")
        self.press(self.cases.start_button, folder)
        self.structures.edit.setText(structures)
        self.tools.count_box.setValue(points)
        self.use(kind)
        return TrainingSet.open(folder)

    def open_set(self, training_set):
        self.press(self.cases.open_button, training_set.folder)

    def load(self, example, name="scan"):
        volume = volume_from_scan(example.scan, name)
        self.settle()
        return volume

    def scroll_to(self, index):
        show_slice(self.editor.draft.volume, index)
        self.settle()

    def click(self, *points, view="Red"):
        for point in points:
            self.desktop.click_in_view(to_world(self.editor.draft.volume, point), view)
            self.settle()

    def drag(self, start, end, view="Red"):
        self.desktop.drag_in_view(*to_world(self.editor.draft.volume, [start, end]), view)
        self.settle()

    def outline(self, example, index=0, structure=0):
        """Click round the true boundary of one slice, and return the points."""
        self.scroll_to(index)
        self.press(self.tools.place_button)
        points = true_points(example, index, len(self.tools.guide(self.tools.structure).points), structure)
        self.click(*points)
        return points

    def draw(self, example, slices=None):
        """Click round the true boundary of slices, by array axis and index; by default of a few."""
        grid = example.scan.grid
        for axis, index in slices or few_slices(example):
            points = ring_on(example, axis, index)
            view = ("Red", "Green", "Yellow")[View.of(grid).order.index(axis)]
            self.press(self.drawing.draw_button)
            show_point(self.editor.draft.volume, points.mean(axis=0))
            self.click(*points, view=view)
            self.desktop.click_in_view(points.mean(axis=0), view, right=True)
            self.settle()

    def annotate(self, example):
        """Load a scan, outline it and save it."""
        self.load(example)
        for index in key_slices(example) if example.scan.grid.dimensions == 3 else [0]:
            self.outline(example, index)
        self.press(self.editor.save_button)

    def load_with_markups(self, example, slices):
        """Load a scan and give it the user's own curves, which is quicker than clicking."""
        self.load(example)
        nodes = markups_of(example, slices)
        self.settle()
        for node in nodes:
            self.tools.picker.list.findItems(node.GetName(), qt.Qt.MatchExactly)[0].setCheckState(
                qt.Qt.Checked
            )
        self.press(self.tools.picker.button)

    def choose_segmentation(self, node):
        box = self.segments.segmentation_box
        box.setCurrentIndex(box.findData(node.GetID()))
        self.settle()

    def choose(self, method, folds=2, report=False):
        options = self.trainer.options
        options.method_box.setCurrentIndex(options.method_box.findData(method))
        options.effort_box.setValue(round(100 * EFFORT))
        options.setting_boxes["levels"].setValue(2)
        options.folds_box.setValue(folds)
        options.report_box.setChecked(report)

    def train(self, button=None):
        self.press(button or self.trainer.train_button)
        self.wait_for_training()
        self.settle()
        return self.trainer.run

    def wait_for_training(self, enough=lambda: False):
        """Until it ends or is far enough. Looking seldom leaves the processor to the child."""
        self.desktop.wait_until(lambda: not self.trainer.running or enough() or time.sleep(0.1), timeout=600)

    def table(self):
        table = self.cases.table
        return [[table.item(row, column).text() for column in range(3)] for row in range(table.rowCount)]
