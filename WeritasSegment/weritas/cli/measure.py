"""`weritas measure`: the numbers and the reports of masks that exist already."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from weritas.batch.naming import case_names
from weritas.cli.terminal import note, say_json, say_table
from weritas.core.anatomy import FIBROGLANDULAR
from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.fitting.result import Provenance
from weritas.formats.contrast import DYNAMIC, phase_after
from weritas.formats.images import read_image
from weritas.formats.masks import read_labels
from weritas.formats.names import absolute
from weritas.formats.segment_groups import Selection
from weritas.model_file.archive import read_card
from weritas.reporting.case_report import CaseReport
from weritas.reporting.mask_report import naming_advice, report_on_file, with_enhancement
from weritas.reporting.report_files import check_report, report_kind, report_name


def run(
    masks: Sequence[Path],
    *,
    image: Path | None = None,
    post: Path | None = None,
    series: str | None = None,
    phase: int | None = None,
    labels: Selection | None = None,
    model: str | None = None,
    psa: float | None = None,
    reports: Sequence[Path] = (),
    force: bool = False,
    as_json: bool = False,
) -> int:
    """Do the command's work, and give its exit status. Of several masks, a bad one stops no other."""
    alone = len(masks) == 1
    if image is None and (series, phase) != (None, None):
        raise WeritasError("--series and --phase choose from an --image, and none was given.")
    if post and image is None:
        raise WeritasError("--post is compared with the phase before contrast. Give that as --image.")
    if psa is not None and not (alone or image):
        raise WeritasError("One PSA cannot hold for several patients' masks. Measure each by itself.")
    cases = case_names([absolute(mask) for mask in masks], {})
    outputs = {
        case: dict.fromkeys(
            own if alone else own.parent / report_name(case, report_kind(own)) for own in reports
        )
        for case in cases
    }
    for path in (path for paths in outputs.values() for path in paths):
        check_report(path, [*masks, *filter(None, [image, post, model])], force=force)
    structures = read_card(model).structures if model else ()
    scan, after = None, None
    if image and (post or _holds_breast_tissue(masks[0], labels, structures)):
        scan = read_image(image, series=series, phase=phase, kind=DYNAMIC, usual_phase=0)
        after = phase_after(scan, post)
    elif image:
        scan = read_image(image, series=series, phase=phase)

    entries = []
    for case, mask in zip(cases, masks, strict=True):
        entry = {"case": case, "status": "ok", "error": "", "source": str(absolute(mask))}
        entry["image"] = str(absolute(image)) if image else ""
        try:
            measured = report_on_file(mask, scan, psa, labels, structures)
            measured = with_enhancement(measured, after) if after else measured
            for path in outputs[case]:
                measured.check(path, force=force)
            printing = [sentence for path in outputs[case] for sentence in measured.write(path)]
        except WeritasError as error:
            if alone:
                raise
            note(str(error))
            entries.append(
                entry | {"status": "failed", "error": str(error)} | CaseReport((), Provenance()).as_json()
            )
            continue
        report = measured.report
        remarks = (*report.notes, *report.psa_notes, *printing)
        note(
            *(f"{mask}: {own}" if not alone else own for own in remarks),
            *naming_advice(measured.labels, mask),
        )
        entries.append(entry | report.as_json() | {"reports": [str(path) for path in outputs[case]]})
        if not as_json:
            written = [("Written", str(path)) for path in outputs[case]]
            say_table(
                [*[("Mask", str(mask))] * (not alone), *report.lines(), *written, *[("", "")] * (not alone)]
            )
    if as_json:
        say_json(entries[0] if alone else entries)
    return 1 if any(entry["error"] for entry in entries) else 0


def _holds_breast_tissue(mask: Path, labels: Selection | None, structures: Sequence[Structure]) -> bool:
    with suppress(WeritasError):  # Measuring it will say what is wrong.
        structures = structures or read_labels(mask, selection=labels)[0].structures
    return any(own.anatomy == FIBROGLANDULAR for own in structures)
