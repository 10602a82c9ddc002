"""The report on a mask that exists already, whichever program drew it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from weritas.core.anatomy import BREAST, FIBROGLANDULAR, PROSTATE
from weritas.core.labels import Labels, Structure, ancestors
from weritas.core.scan import Scan, Source
from weritas.datasets.structures import says_nothing
from weritas.describe import structure_title
from weritas.errors import WeritasError
from weritas.fitting.flags import Flag
from weritas.fitting.result import Provenance
from weritas.formats.masks import check_patient, check_selection, mask_source, read_labels, resampled
from weritas.formats.names import is_plain_image, stem, suffix
from weritas.formats.segment_groups import Selection
from weritas.geometry.view import View
from weritas.measuring.breast import is_cut
from weritas.measuring.enhancement import Enhancement
from weritas.measuring.intensities import intensity_figures
from weritas.measuring.measurements import Measurements, measure
from weritas.measuring.prostate import named_as_prostate, with_whole_gland
from weritas.reporting.case_report import CaseReport
from weritas.reporting.reported_case import ReportedCase
from weritas.shapes.drawn_slices import with_drawn_slices
from weritas.stepping import finish
from weritas.wording import listed

_LEAST_COVERED_PERCENT = 50
_WHOLLY_COVERED_PERCENT = 99.5


def report_on_file(
    path: Path,
    image: Scan | None = None,
    psa: float | None = None,
    selection: Selection | None = None,
    structures: Sequence[Structure] = (),
) -> ReportedCase:
    """Measure a mask file on its own grid, and the values of `image`, on any grid, within it.

    `selection` names its values, as `--label` does. Or else `structures`, a model's, do.
    """
    if selection and structures:
        raise WeritasError("Name the mask's values with either --label or --model, not both.")
    labels, notes = read_labels(path, selection=selection)
    if image and "px" in (labels.grid.unit, image.grid.unit):
        labels, notes = read_labels(path, image, selection=selection)
    if selection:
        check_selection(selection, [path])
    if structures:
        labels = _as_structures(path, labels, structures)
    if not labels.structures:
        raise WeritasError(f"{path} is empty: there is nothing to measure.")
    if psa is not None and _are_unnamed(labels, path):
        labels, assumed = _as_prostate(path, labels)
        notes += (assumed,)
    case = report_on_labels(labels, psa, mask_source(path))
    case = with_image(case, image) if image else case
    report = case.report
    may_be_cropped = suffix(path) == ".seg.nrrd" or not is_plain_image(path)
    flags = report.flags + _cut_off(case.labels, may_be_cropped)
    report = replace(report, flags=flags, notes=notes + report.notes, mask_file=path.absolute().name)
    return replace(case, report=report, segmentation=path)


def report_on_labels(labels: Labels, psa: float | None = None, source: Source | None = None) -> ReportedCase:
    """The same for masks in memory. `source` is that of their file, if they have one."""
    labels, notes = with_whole_gland(labels)
    flags = _sparse(labels)
    notes += tuple(flag.text for flag in flags)
    report = CaseReport(measure(labels), Provenance(source), psa, flags=flags, notes=notes)
    return ReportedCase(report, labels)


def with_image(case: ReportedCase, image: Scan) -> ReportedCase:
    """With the values of `image` in each structure. Another patient's or exam's is refused."""
    report, labels, source = case.report, case.labels, case.report.provenance.source
    name = image.source.path if image.source else "The image"
    if source and image.source:
        check_patient(source.path, source.patient_id, image.source.path, image.source.patient_id)
    frames = {labels.grid.frame_of_reference, image.grid.frame_of_reference}
    if len(frames - {""}) > 1:
        raise WeritasError(
            f"{name} is of another exam than the mask, perhaps of another patient: "
            "their DICOM frames of reference differ."
        )
    measurements = tuple(
        replace(
            sizes, figures=(*sizes.figures, *intensity_figures(labels.whole(n), labels.grid, image).items())
        )
        for n, sizes in enumerate(report.measurements)
    )
    # Without a shared frame of reference, lying on the mask is the only sign that it is of the same exam.
    least = 0 if "" not in frames or image.grid.dimensions == 2 else _LEAST_COVERED_PERCENT
    notes = (*report.notes, *image.notes, *_coverage_notes(measurements, name, least))
    report = replace(report, measurements=measurements, notes=tuple(dict.fromkeys(notes)))
    if case.scan:
        called = (image.source.series or image.source.path.name) if image.source else "another image"
        return replace(
            case, report=replace(report, notes=(*report.notes, f"The image values are of {called}."))
        )
    # An image that names no patient is reported under the patient whom the mask names.
    if image.source:
        known = source and source.study_uid and not image.source.study_uid
        source = replace(source, path=image.source.path) if source and known else image.source
    made = replace(report.provenance, source=source, phase=image.phase)
    return replace(case, report=replace(report, provenance=made), scan=image)


def with_enhancement(case: ReportedCase, after: Scan) -> ReportedCase:
    """With each breast's enhancement, from the case's image to the phase `after` contrast."""
    if case.scan is None or not any(own.anatomy == FIBROGLANDULAR for own in case.labels.structures):
        raise WeritasError(
            "Enhancement needs the phase before contrast, and a mask that names a breast and its "
            "fibroglandular tissue. If the mask names nothing, give the --model that made it."
        )
    labels, report = resampled(case.labels, case.scan.grid), case.report
    enhancement = finish(Enhancement.aligning(case.scan, after, np.logical_or.reduce(labels.masks)))
    measurements = [
        replace(sizes, figures=(*dict(again.figures + sizes.figures).items(),))
        for sizes, again in zip(report.measurements, measure(labels, enhancement=enhancement), strict=True)
    ]
    notes = (*report.notes, enhancement.note)
    return replace(case, report=replace(report, measurements=tuple(measurements), notes=notes))


def naming_advice(labels: Labels, path: Path) -> tuple[str, ...]:
    """For a mask that does not say what it is of."""
    if not _are_unnamed(labels, path):
        return ()
    return (f"{path} names no structure. For a prostate's diameters, give {_options_for(labels)}.",)


def _coverage_notes(measurements: Sequence[Measurements], name: Path | str, least: float) -> list[str]:
    """On each structure that the image covers in part. It must cover over `least` percent of one."""
    covered = {
        sizes.structure.name: percent
        for sizes in measurements
        if (percent := dict(sizes.figures).get("image_coverage_percent")) is not None
    }
    most = max(covered.values(), default=100)
    if most <= least:
        raise WeritasError(
            f"{name} lies off the mask: it covers {f'only {most:.0f}%' if most else 'none'} of it. "
            "It may be of another patient or exam, or have lost its position."
        )
    partly = [
        f"{percent:.0f}% of {own}" for own, percent in covered.items() if percent < _WHOLLY_COVERED_PERCENT
    ]
    return [f"The image covers only {listed(partly)}. Its values are of that part."] if partly else []


def _are_unnamed(labels: Labels, path: Path) -> bool:
    return all(says_nothing(own.name, stem(path)) and not own.anatomy for own in labels.structures)


def _options_for(labels: Labels) -> str:
    values = ",".join(str(own.label) for own in labels.structures[:8])
    return f"--label {PROSTATE}={values} or the values that apply, or the --model that made it"


def _as_prostate(path: Path, labels: Labels) -> tuple[Labels, str]:
    """A PSA says that the mask is of a prostate. Gives the masks named so, and a note of it."""
    if (named := named_as_prostate(labels)) is None:
        raise WeritasError(
            f"A PSA density needs the gland, and {path} names no structure. Give {_options_for(labels)}."
        )
    meanings = listed([f"the value {own.label} to be the {own.name}" for own in named.structures])
    why = "Since a PSA was given" + ", and from where they lie" * (len(named.structures) > 1)
    return named, f"The mask does not name its structures. {why}, Weritas took {meanings}."


def _as_structures(path: Path, labels: Labels, structures: Sequence[Structure]) -> Labels:
    """A file's masks as a model's structures. Nothing in the file may be left over."""
    if len(structures) == len(labels.structures) == 1 and _are_unnamed(labels, path):
        return replace(labels, structures=tuple(structures))
    names, values = {own.name for own in structures}, {own.label for own in structures}
    if {own.name for own in labels.structures} <= names:
        return labels
    if not _are_unnamed(labels, path) or not {own.label for own in labels.structures} <= values:
        held, known = (listed([own.name for own in each]) for each in (labels.structures, structures))
        raise WeritasError(f"{path} holds {held}, but the model has {known}. Name the values with --label.")
    found = {own.label: mask for own, mask in zip(labels.structures, labels.masks, strict=True)}
    masks = np.array([found.get(own.label, np.zeros(labels.grid.shape, bool)) for own in structures])
    whole = Labels(masks, labels.grid, tuple(structures)).with_whole_parents()
    return whole.only(np.flatnonzero(whole.masks.any(axis=(1, 2, 3))).tolist())


def _sparse(labels: Labels) -> tuple[Flag, ...]:
    """A flag for each mask that was drawn on only some slices, as one for training may be."""
    drawn = with_drawn_slices(labels).annotated_slices
    return tuple(
        Flag(
            "sparse",
            f"The outline of {structure_title(own)} seems to be drawn on only {len(drawn[own.name])} slices. "
            "What lies between them is not measured, so its volume is too small.",
            own.name,
        )
        for own in labels.structures
        if own.name in drawn
    )


def _cut_off(labels: Labels, may_be_cropped: bool) -> tuple[Flag, ...]:
    """A flag for each outer structure at the edge. None if the file is cropped, with masks at both ends."""
    ends = np.array([np.moveaxis(labels.masks, axis, 1)[:, [0, -1]].any(axis=(2, 3)) for axis in (1, 2, 3)])
    if may_be_cropped and any(along.any(axis=0).all() for along in ends):
        return ()
    touching = np.array(ends[np.array(labels.grid.shape) > 1].any(axis=(0, 2)))
    structures, view = labels.structures, View.of(labels.grid, "axial")
    for n in np.flatnonzero(touching):
        if structures[n].anatomy == BREAST and view.dimensions == 3 and labels.grid.unit == "mm":
            touching[n] = is_cut(view.upright(labels.masks[n]), view.spacing)
    return tuple(
        Flag.cut_off(structures[n].name)
        for n in np.flatnonzero(touching).tolist()
        if not ancestors(structures, n)
    )
