"""Save an outline in the engine's formats, in the frame of its scan's own file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import vtk
from slicer.i18n import tr as _
from vtk.util import numpy_support
from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.images import read_image
from weritas.formats.results import DICOM_FORMATS, check_result, format_of, write_labels, write_result
from weritas.geometry.view import View
from weritas.shapes.shape import Shape

from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.sources import dicom_file
from WeritasLib.volumes import Volume, scan_from_volume


def why_not_dicom(volume: Volume) -> str | None:
    """Why an outline of the volume cannot be saved as DICOM; None if it can."""
    if dicom_file(volume) is not None:
        return None
    return _(
        "A DICOM result must refer to its source series, and '{name}' was not loaded from DICOM. "
        "Load the scan through the DICOM module, or save as NIfTI or NRRD."
    ).format(name=volume.GetName())


def save_outline(outline: SceneOutline, path: Path, format: str | None = None) -> None:
    """Write the segments as they are now. Any file at `path` is replaced, unless it is the scan's."""
    format = format_of(path, format)
    labels = outline.labels()
    if format in DICOM_FORMATS:
        scan = _dicom_scan(outline)
        labels = _reordered(labels, outline, scan)
    else:
        scan = scan_from_volume(outline.volume, outline.record.phase)
    check_result(scan, path, format=format, force=True)
    if format == "stl":
        from weritas.formats.stl import write_stl

        write_stl(_surfaces(outline), path)
    elif format == "landmarks":
        result = outline.corrections.preview(outline.corrections.points)
        names = {part.name for part in outline.parts}
        landmarks = tuple(landmarks for landmarks in result.landmarks if landmarks.structure in names)
        write_result(replace(result, landmarks=landmarks), scan, path, format=format)
    else:
        write_labels(labels, scan, path, format=format, edited=outline.origin() == "corrected")


def _dicom_scan(outline: SceneOutline) -> Scan:
    file = dicom_file(outline.volume)
    if file is None:
        raise WeritasError(why_not_dicom(outline.volume))
    return read_image(file, usual_phase=outline.record.phase)


def _reordered(labels: Labels, outline: SceneOutline, scan: Scan) -> Labels:
    """The masks on the series' own grid, whose slices Slicer may have stacked the other way round."""
    ours, theirs = outline.view, View.of(scan.grid, outline.record.plane)
    corners = np.vstack([np.zeros(ours.dimensions), np.diag(ours.shape * ours.spacing)])
    tolerance = ours.spacing.min() / 2
    if ours.shape != theirs.shape or not np.allclose(
        ours.to_ras(corners), theirs.to_ras(corners), 0, tolerance
    ):
        raise WeritasError(
            _("'{name}' no longer lies where its DICOM series does. Load and outline that again.").format(
                name=outline.volume.GetName()
            )
        )
    masks = np.zeros((len(labels.masks), *scan.grid.shape), bool)
    for target, mask in zip(masks, labels.masks, strict=True):
        theirs.upright(target)[...] = ours.upright(mask)
    return Labels(masks, scan.grid, labels.structures)


def _surfaces(outline: SceneOutline) -> Shape:
    """The segments' surfaces as the 3D view shows them, edits included."""
    outline.add_surface()
    parts = []
    for segment_id in outline.segment_ids:
        surface = vtk.vtkPolyData()
        outline.segmentation.GetClosedSurfaceRepresentation(segment_id, surface)
        triangulate = vtk.vtkTriangleFilter()  # One of Slicer's ways to make a surface gives quadrilaterals.
        triangulate.SetInputData(surface)
        triangulate.Update()
        surface = triangulate.GetOutput()
        if surface.GetNumberOfPolys():
            points = numpy_support.vtk_to_numpy(surface.GetPoints().GetData()).astype(float)
            triangles = numpy_support.vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
            part = Shape(points, triangles.copy(), np.zeros(len(points), int))
            parts.append(part if part.content() > 0 else replace(part, cells=part.cells[:, ::-1]))
    if not parts:
        raise WeritasError(_("The outline is empty, so it has no surface to save."))
    return Shape.joined(parts)
