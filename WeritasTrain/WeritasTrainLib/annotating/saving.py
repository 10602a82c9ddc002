"""Saving a draft as a case, without holding the window."""

from collections.abc import Generator, Sequence

import numpy as np
from slicer.i18n import tr as _
from weritas.core import Scan
from weritas.datasets import Entry, TrainingSet, folded
from weritas.errors import WeritasError
from weritas.geometry import View
from WeritasLib.stepper import in_thread

from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.origin import mask_checksums, origin_of
from WeritasTrainLib.annotating.ownership import other_scan_of
from WeritasTrainLib.annotating.sketch import sketch_of


def obstacle_to_saving(draft: Draft, structures: Sequence[str]) -> str:
    """What keeps it from being saved, in a sentence; empty if nothing does."""
    if not structures:
        return _("Name the structure to outline first.")
    if draft.kind == "landmarks":
        return draft.landmarks.obstacle_to_saving(structures)
    if draft.segmentation and (other := other_scan_of(draft.segmentation, draft.volume)):
        return _(
            "'{segmentation}' outlines the scan '{other}'. If it fits this scan too, say so with "
            "Specify geometry in Segment Editor."
        ).format(segmentation=draft.segmentation.GetName(), other=other.GetName())
    segments = draft.segments
    for structure in (name for name in structures if name not in segments):
        if draft.kind == "segments":
            return _("Choose the segment that outlines {structure}.").format(structure=structure)
        if problem := draft.slices.obstacle_to_saving(structure):
            return problem
    for curve in draft.drawn_curves():
        if curve.structure not in structures:
            text = _("This scan has slices of {structure}, which this training set does not outline.")
            return text.format(structure=curve.structure)
    chosen = [segments[name] for name in structures if name in segments]
    return _("Each structure needs a segment of its own.") if len({*chosen}) < len(chosen) else ""


def saving(
    draft: Draft,
    training_set: TrainingSet,
    structures: Sequence[str],
    *,
    added: Sequence[str] = (),
    flat_ends: bool = False,
) -> Generator[None, None, str]:
    """Work that adds a draft to the training set, or updates its case there, and gives the case's name.

    Args:
        added: those of the `structures` that the set's earlier cases may lack.
        flat_ends: whether the outline ends abruptly on purpose, so that the checks let that pass.
    """
    if problem := obstacle_to_saving(draft, structures):
        raise WeritasError(problem)
    sketch, (origin, checksums) = sketch_of(draft, structures), origin_of(draft)
    points, state = draft.points_checksum(), draft.state()
    case, patient = draft.case_in(training_set), draft.patient
    labels = yield from in_thread(sketch.labels)
    for structure, mask in zip(structures, labels.masks, strict=True):
        if not mask.any():
            text = _("The outline of {structure} is empty, or does not lie on this scan.")
            raise WeritasError(text.format(structure=structure))

    def write() -> Entry:
        scan, outlines, name = sketch.scan, sketch.landmarks, case
        changed = origin == "accepted" and (
            sketch.drawn or (checksums and checksums != mask_checksums(labels))
        )
        masks, made = None if outlines else labels, "corrected" if changed else origin
        for new in added:
            if folded(new) not in map(folded, training_set.structures()):
                training_set.add_structure(new)
        if name and _is_case_of(training_set, name, scan):
            training_set.set_outline(name, labels=masks, outlines=outlines, origin=made)
            training_set.set_patient(name, patient)
        else:
            name = training_set.add(scan, labels=masks, outlines=outlines, patient=patient, origin=made)
        if flat_ends:
            training_set.set_flat_ends(name)
        return next(entry for entry in training_set.entries() if entry.name == name)

    entry = yield from in_thread(write)
    draft.saved_as(training_set, entry, points, state)
    return entry.name


def _is_case_of(training_set: TrainingSet, name: str, scan: Scan) -> bool:
    """Whether a case is still this very scan, in whatever order either stores its voxels."""
    if name not in {entry.name for entry in training_set.entries()}:
        return False
    saved = training_set.scan(name)
    ours, theirs = View.of(scan.grid), View.of(saved.grid)
    corner = np.zeros((1, ours.dimensions))
    return (
        np.array_equal(ours.upright(scan.voxels), theirs.upright(saved.voxels), equal_nan=True)
        and np.allclose(ours.to_ras(corner), theirs.to_ras(corner), atol=0.01)
        and np.allclose(ours.spacing, theirs.spacing, rtol=1e-4)
    )
