"""Save an outline in the engine's formats, in the frame of its scan's own file."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _
from weritas.core import Labels, Scan
from weritas.errors import WeritasError
from weritas.fitting import Result
from weritas.formats import DICOM_FORMATS, check_result, format_of, read_image, write_labels, write_result
from weritas.geometry import View
from weritas.shapes import Shape

from WeritasLib.libraries import require
from WeritasLib.outlining.outline import SceneOutline
from WeritasLib.outlining.record import Part
from WeritasLib.outlining.surfaces import TO_SAVE, surface_of
from WeritasLib.sources import dicom_file
from WeritasLib.stepper import Work, in_thread
from WeritasLib.volumes import scan_from_volume

_LIBRARIES = {"dicom-seg": ("DICOM Segmentation", "highdicom"), "rtstruct": ("RT Structure Set", "skimage")}


def require_writer(format: str) -> None:
    """Install, with consent, any library that writing this format needs and Slicer lacks."""
    if format in _LIBRARIES:
        require(*_LIBRARIES[format])


def why_not_saved(outline: SceneOutline, format: str) -> str | None:
    """Why the outline, as it is now, cannot be saved in this format; None if nothing is known against it."""
    flat = outline.view.dimensions == 2
    if format == "png" and not flat:
        return _("A PNG holds only one slice.")
    if format == "stl" and flat:
        return _("A single slice has no surface.")
    if format in DICOM_FORMATS and dicom_file(outline.volume) is None:
        return _(
            "A DICOM result must refer to its source series, and '{name}' was not loaded from DICOM. "
            "Load the scan through the DICOM module, or save as NIfTI or NRRD."
        ).format(name=outline.volume.GetName())
    if format == "landmarks":
        if (result := outline.corrections.result) is not None and not result.landmarks:
            return _("This model has no landmarks.")
        if any(map(outline.is_painted, outline.parts)) or outline.corrections.model_changed():
            return _(
                "Landmarks come from the model's fit, and this outline is no longer that fit. "
                "Save it as a mask, which has your edits."
            )
    return None


def prepare_saving(outline: SceneOutline, format: str) -> None:
    """Do and refuse all that does not depend on the file's name."""
    if format == "landmarks":
        outline.corrections.preview(outline.corrections.points)
    if reason := why_not_saved(outline, format):
        raise WeritasError(reason)
    require_writer(format)


def saving_outline(outline: SceneOutline, path: Path, format: str | None = None) -> Work:
    """Write the segments as they are now. Any file at `path` is replaced, unless it is the scan's."""
    format = format_of(path, format)
    prepare_saving(outline, format)
    edited, parts = outline.origin() == "corrected", outline.parts
    view, result = outline.view, outline.corrections.result if outline.corrections.ready else None
    landmarks = _landmarks(outline) if format == "landmarks" else None
    labels, scan = yield from (on_dicom_series(outline) if format in DICOM_FORMATS else on_volume(outline))
    yield from in_thread(partial(check_result, scan, path, format=format, force=True))
    if format == "stl":
        from weritas.formats import write_stl

        surfaces = yield from in_thread(partial(_surfaces, labels, parts, view, result))
        if not surfaces:
            raise WeritasError(_("The outline is empty, so it has no surface to save."))
        yield from in_thread(partial(write_stl, Shape.joined(surfaces), path))
    elif landmarks is not None:
        yield from in_thread(partial(write_result, landmarks, scan, path, format=format))
    else:
        yield from in_thread(partial(write_labels, labels, scan, path, format=format, edited=edited))


def on_volume(outline: SceneOutline) -> Generator[None, None, tuple[Labels, Scan]]:
    """The masks and the volume as they are now."""
    labels, scan = outline.labels_later(), scan_from_volume(outline.volume, outline.record.phase)
    return in_thread(lambda: (labels(), scan))


def on_dicom_series(outline: SceneOutline) -> Generator[None, None, tuple[Labels, Scan]]:
    """The masks as they are now on the series' own grid, which Slicer may have stacked backwards."""
    file, phase = dicom_file(outline.volume, outline.record.phase), outline.record.phase
    assert file is not None
    moved = _("'{name}' no longer lies where its DICOM series does. Load and outline that again.")
    fault = moved.format(name=outline.volume.GetName())
    labels, view = outline.labels_later(), outline.view
    return in_thread(lambda: _on_series(labels(), view, file, phase, fault))


def _on_series(labels: Labels, ours: View, file: Path, phase: int | None, fault: str) -> tuple[Labels, Scan]:
    scan = read_image(file, usual_phase=phase)
    theirs = View.of(scan.grid, ours.plane)
    corners = np.vstack([np.zeros(ours.dimensions), np.diag(ours.shape * ours.spacing)])
    tolerance = ours.spacing.min() / 2
    if ours.shape != theirs.shape or not np.allclose(
        ours.to_ras(corners), theirs.to_ras(corners), 0, tolerance
    ):
        raise WeritasError(fault)
    masks = np.zeros((len(labels.masks), *scan.grid.shape), bool)
    for target, mask in zip(masks, labels.masks, strict=True):
        theirs.upright(target)[...] = ours.upright(mask)
    return Labels(masks, scan.grid, labels.structures), scan


def _landmarks(outline: SceneOutline) -> Result:
    """The fit's result, with the landmarks of the segments that are left, under their names."""
    result = outline.corrections.preview(outline.corrections.points)
    names = {part.name: own.name for part, own in zip(outline.parts, outline.structures, strict=True)}
    kept = (
        replace(own, structure=names[own.structure]) for own in result.landmarks if own.structure in names
    )
    return replace(result, landmarks=tuple(kept))


def _surfaces(labels: Labels, parts: Sequence[Part], view: View, result: Result | None) -> list[Shape]:
    """In RAS, facing outwards, with any edits. `labels` has a mask for each of the `parts`."""
    pairs = zip(labels.masks, parts, strict=True)
    found = filter(None, (surface_of(mask, part, view, result, TO_SAVE) for mask, part in pairs))
    return [own if own.volume() > 0 else replace(own, faces=own.faces[:, ::-1]) for own in found]
