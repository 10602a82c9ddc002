"""The part of a panel that follows the scene as it is changed, saved, closed and opened."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from WeritasLib.markups import interaction_node
from WeritasLib.stepper import single_shot


class Stored(Protocol):
    """A section whose choices a scene keeps."""

    def store(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None: ...

    def restore(self, settings: slicer.vtkMRMLScriptedModuleNode) -> None: ...


class ScenePanel(slicer.util.VTKObservationMixin, ABC):
    """Call `follow_scene` once the sections are built.

    Attributes:
        held: whether the sections must be left alone: while they are built, or a scene is loaded or closed.
    """

    def __init__(self, logic: ScriptedLoadableModuleLogic) -> None:
        super().__init__()
        self._logic = logic
        self.held = self._restore_due = True
        self._stored: Sequence[Stored] = ()
        self._soon = single_shot(self.refresh)

    def follow_scene(self, stored: Sequence[Stored]) -> None:
        self._stored = stored
        scene, interaction = slicer.mrmlScene, interaction_node()
        self.addObserver(scene, scene.StartCloseEvent, self._closing, priority=1.0)  # Before the outlines go.
        self.addObserver(scene, scene.StartImportEvent, self._loading)
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._replaced)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self.refresh_soon)
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self.refresh_soon)
        self.refresh()

    def close(self) -> None:
        """Stop all work, and let go of the scene."""
        self._closing()
        self.removeObservers()
        self._soon.stop()

    def refresh(self) -> None:
        """Bring every section up to date with the choices and the scene."""
        if self._restore_due and not (slicer.mrmlScene.IsImporting() or slicer.mrmlScene.IsClosing()):
            self._restore()
        if self.held:
            return
        self._show()
        settings = self._logic.getParameterNode()
        with slicer.util.NodeModify(settings):
            for section in self._stored:
                section.store(settings)

    def refresh_soon(self, *_event: object) -> None:
        self._soon.start(0)

    @abstractmethod
    def _show(self) -> None:
        """The work of `refresh`."""

    @abstractmethod
    def _let_go(self) -> None:
        """Stop all work on the scene's nodes, which are about to go."""

    @abstractmethod
    def _restored(self) -> None:
        """The sections have the choices of a scene that has just been opened."""

    def _restore(self) -> None:
        self._restore_due, self.held = False, True
        try:
            for section in self._stored:
                section.restore(self._logic.getParameterNode())
        finally:
            self.held = False
        self._restored()

    def _closing(self, *_event: object) -> None:
        self.held = True
        self._let_go()

    def _loading(self, *_event: object) -> None:
        self.held = True

    def _replaced(self, *_event: object) -> None:
        self._restore_due = True
        self.refresh_soon()  # Not at once: the node lists catch up with the scene on this same event.
