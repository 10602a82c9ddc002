"""`weritas segment`: one scan into a file, or a batch into a folder."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from weritas.batch.jobs import Job, outline_file, read_scan
from weritas.cli.terminal import note, progress_bar, say, say_json, say_table
from weritas.errors import WeritasError
from weritas.fitting.choice import chosen_structures
from weritas.fitting.corrections import Correction
from weritas.fitting.steps import Start
from weritas.formats.limits import MAX_DICOM_FILES
from weritas.formats.locks import sole_writer
from weritas.formats.names import (
    PICTURE_SUFFIXES,
    VOLUME_SUFFIXES,
    absolute,
    files_under,
    is_dicom,
    is_dicomdir,
    stem,
    suffix,
)
from weritas.formats.results import DICOM_FORMATS, FORMATS, check_output, format_of
from weritas.model_file.archive import load_model, read_card
from weritas.reporting.case_report import CaseReport
from weritas.reporting.report_files import check_report, report_name

if TYPE_CHECKING:
    from weritas.batch.run import Batch

_MOST_NAMED = 20


def run(
    images: Sequence[Path],
    output: Path,
    *,
    model: str = "prostate",
    corrections: Sequence[Correction] = (),
    ends: Sequence[tuple[str, int, int]] = (),
    drawn: Sequence[tuple[str, str]] = (),
    start: Start | None = None,
    phase: int | None = None,
    series: str | None = None,
    structures: Sequence[str] = (),
    format: str | None = None,
    psa: float | None = None,
    psa_table: Path | None = None,
    landmarks: Path | None = None,
    post: Path | None = None,
    reports: Sequence[Path] = (),
    resume: bool = False,
    force: bool = False,
    jobs: int | None = None,
    as_json: bool = False,
) -> int:
    """Do the command's work, and give its exit status."""
    job = Job(model, series, phase, tuple(structures), start, post=str(post or ""))
    job = replace(job, corrections=tuple(corrections), ends=tuple(ends), drawn=tuple(drawn))
    if psa is not None and psa_table is not None:
        raise WeritasError("Give either --psa or --psa-table, not both.")
    named_as_result = not output.is_dir() and any(suffix(output) in endings for endings in FORMATS.values())
    if not output.is_dir() and (named_as_result or _has_extension(output)):
        scans, passed_over = _scans_for_a_file(images, output, "" if post else model)
        if len(scans) == 1:
            ((image, own_post),) = scans
            job = replace(job, post=str(post or own_post or ""))
            outputs = [(output, format_of(output, format))]
            outputs += [(landmarks, format_of(landmarks, "landmarks"))] if landmarks else []
            _check_reports(reports, [path for path, _ in outputs])
            masks = [path for _, path in drawn]
            with ExitStack() as locks:
                for path in [*dict(outputs), *reports]:
                    check_output(
                        path,
                        [*images, image, model, *filter(None, [psa_table, job.post, *masks])],
                        force=True,
                    )
                    locks.enter_context(sole_writer(path))
                    check_output(path, force=force)
                _name_passed_over(passed_over)
                _run_one(image, outputs, reports, job, _psa_of(image, psa, psa_table), as_json)
            return 0
        if named_as_result:
            raise WeritasError(f"{output} names one file, but there are {len(scans)} scans. Give a folder.")
    if landmarks:
        raise WeritasError("--landmarks names one file. For a folder of results, use --format landmarks.")

    from weritas.batch.run import run_batch

    with progress_bar() as progress:
        batch = run_batch(
            images,
            output,
            job,
            format=format or "nifti",
            psa=psa,
            psa_table=psa_table,
            reports=reports,
            resume=resume,
            force=force,
            jobs=jobs,
            progress=progress,
        )
    _report(batch, as_json)
    return 1 if batch.report_errors or any(record.error for record in batch.records) else 0


def _check_reports(reports: Sequence[Path], others: list[Path]) -> None:
    """Letter case does not count, since on Windows and macOS it does not."""
    places = [str(path.resolve()).casefold() for path in (*others, *reports)]
    for path, place in zip(reports, places[len(others) :], strict=True):
        check_report(path, force=True)
        if places.count(place) > 1:
            raise WeritasError(f"{path} is named for two outputs. Give each its own name.")


def _scans_for_a_file(
    images: Sequence[Path], output: Path, model: str
) -> tuple[list[tuple[Path, Path | None]], dict[Path, str]]:
    """The scans, each with any phase after contrast that `model` has use for; and what is passed over.

    Here a folder with DICOM in it is taken for one study.
    """
    if len(images) == 1:
        path = images[0].parent if is_dicomdir(images[0]) else images[0]
        if not path.is_dir():
            return [(path, None)], {}
        files = list(islice(files_under(path), MAX_DICOM_FILES))
        volumes = [file for file in files if file.name.lower().endswith((*VOLUME_SUFFIXES, ".zip"))]
        if any(is_dicom(file) for file in files if suffix(file) not in (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES)):
            others = (file for file in volumes if absolute(file) != absolute(output))
            return [(path, None)], dict.fromkeys(others, "only a batch, into a folder, would take it too")
    from weritas.batch.inputs import find_scans

    found = find_scans(images, dynamic=bool(model) and read_card(model).measures_enhancement)
    return [(scan.path, scan.post) for scan in found.scans], found.passed_over


def _name_passed_over(reasons: dict[Path, str]) -> None:
    lines = [f"Passed over {path}: {reason}." for path, reason in reasons.items()]
    note(
        *lines[:_MOST_NAMED], *[f"Passed over {len(lines) - _MOST_NAMED} more."] * (len(lines) > _MOST_NAMED)
    )


def _report(batch: "Batch", as_json: bool) -> None:
    from weritas.batch.overview import summary

    folder, records = batch.folder, batch.records
    _name_passed_over(batch.passed_over)
    note(*batch.notes, *batch.report_errors, *(record.error for record in records if record.error))
    if as_json:
        masks = {record.case: str(folder.outputs(record)[-1][0]) for record in records if not record.error}
        entries = [
            record.as_json()
            | {
                "output": masks.get(record.case),
                "reports": [str(own) for own in folder.reports(record) if own.exists()],
            }
            for record in records
        ]
        blank = {key: () if isinstance(value, list | tuple) else None for key, value in entries[0].items()}
        for path, reason in batch.passed_over.items():
            entries.append(blank | {"status": "passed over", "source": str(path), "notes": [reason]})
        say_json(entries)
    else:
        say(summary(records, len(batch.passed_over)))
        written = [("Measurements", str(folder.table)), ("Overview", str(folder.overview))]
        names = dict.fromkeys(report_name("CASE", kind) for record in records for kind in record.reports)
        written += [("Reports", str(folder.path / name)) for name in names]
        say_table(written + [("Passed over", str(folder.passed_over_table))] * bool(batch.passed_over))


def _has_extension(path: Path) -> bool:
    """Whether it is meant as a file, if of a kind that we do not write. `run.2` or `v1.0` is a folder."""
    return path.suffix[1:2].isalpha() and len(path.suffix) <= len(".nifti")


def _psa_of(image: Path, psa: float | None, table: Path | None) -> float | None:
    if table is None:
        return psa
    from weritas.batch.psa import read_psa

    values, notes = read_psa(table, [stem(image)])
    note(*notes)
    return values.get(stem(image))


def _run_one(
    image: Path,
    outputs: list[tuple[Path, str]],
    reports: Sequence[Path],
    job: Job,
    psa: float | None,
    as_json: bool,
) -> None:
    card = read_card(job.model)
    chosen_structures(card.structures, job.structures)
    with ThreadPoolExecutor(1) as pool:  # Both files are unpacked outside Python, so they can share the wait.
        loading = pool.submit(load_model, job.model)
        scan = read_scan(image, card, job)
    result = outline_file(image, scan, outputs, loading.result(), job, reports=reports)
    report = CaseReport.of(result, psa)
    note(*report.notes, *report.psa_notes)
    for path in reports:
        from weritas.reporting.reported_case import ReportedCase

        mask = outputs[0][0] if outputs[0][1] in DICOM_FORMATS else None
        note(*ReportedCase(report, result.labels, scan, mask).write(path))
    if as_json:
        head = {"case": stem(image), "status": "ok", "error": "", "source": str(absolute(image))}
        say_json(head | report.as_json() | {"output": str(outputs[0][0]), "reports": list(map(str, reports))})
    else:
        say_table([*report.lines(), *(("Written", str(path)) for path in (*dict(outputs), *reports))])
