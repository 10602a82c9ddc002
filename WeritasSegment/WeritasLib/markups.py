"""Points that the user places with the mouse."""

from typing import TypeAlias

import numpy as np
import slicer
from weritas.arrays import Floats

from WeritasLib.volumes import Volume, from_world

Markups: TypeAlias = slicer.vtkMRMLMarkupsNode


def placed_points(node: Markups, volume: Volume) -> Floats:
    """`(n, 3)`, in the volume's own frame. The point that follows the cursor while placing is left out."""
    placed = [
        index
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    if node.GetTransformNodeID() == volume.GetTransformNodeID():
        return np.reshape([tuple(node.GetNthControlPointPosition(index)) for index in placed], (-1, 3))
    world = [tuple(node.GetNthControlPointPositionWorld(index)) for index in placed]
    return from_world(volume, np.reshape(world, (-1, 3)))


def referred_to(owner: slicer.vtkMRMLNode, role: str) -> list[Markups]:
    """Those that a node refers to in a role and that are still in the scene, the oldest first."""
    count = owner.GetNumberOfNodeReferences(role)
    return [node for number in range(count) if (node := owner.GetNthNodeReference(role, number))]


def start_placing(node: Markups, *, several: bool) -> None:
    """Let clicks in the views add one point to the node, or several until a right click."""
    slicer.modules.markups.logic().SetActiveList(node)
    interaction = interaction_node()
    interaction.SetPlaceModePersistence(int(several))
    interaction.SetCurrentInteractionMode(interaction.Place)


def is_placing(node: Markups | None) -> bool:
    """Whether a click in a view would add a point to the node."""
    interaction = interaction_node()
    return (
        node is not None
        and interaction is not None
        and interaction.GetCurrentInteractionMode() == interaction.Place
        and slicer.app.applicationLogic().GetSelectionNode().GetActivePlaceNodeID() == node.GetID()
    )


def stop_placing(node: Markups | None) -> None:
    """Give the mouse back to the views, if it is placing points of this node."""
    if is_placing(node):
        interaction = interaction_node()
        interaction.SetCurrentInteractionMode(interaction.ViewTransform)


def interaction_node() -> slicer.vtkMRMLInteractionNode:
    """The node that says what the mouse does. Its `InteractionModeChangedEvent` tells when placing ends."""
    return slicer.app.applicationLogic().GetInteractionNode()
