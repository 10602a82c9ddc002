"""Outlining many scans into one folder, on all cores, past any bad scan, and again from where it stopped."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from weritas.batch.folder import BatchFolder
from weritas.batch.inputs import Found, find_scans
from weritas.batch.jobs import Job
from weritas.batch.moved import places_of
from weritas.batch.naming import batch_names
from weritas.batch.records import Record
from weritas.batch.reports import write_missing_reports
from weritas.batch.resuming import check_same_kind, of_same_scan, stamp_of
from weritas.batch.studies import Input
from weritas.batch.workers import cached_model, outlined
from weritas.errors import WeritasError
from weritas.fitting.choice import chosen_structures
from weritas.formats.locks import sole_writer
from weritas.formats.names import PathLike, absolute
from weritas.formats.results import check_output, format_named
from weritas.measuring.measurements import checked_psa
from weritas.model_file.archive import READY_MODELS, model_hash, read_card
from weritas.progress import Progress, silent
from weritas.reporting.report_files import check_report, report_kind

_SECONDS_BETWEEN_TABLES = 10


@dataclass(frozen=True)
class Batch:
    """The record of each scan, in order; notes on the whole; what was no scan, and why.

    `report_errors` say why scans that were outlined earlier did not get their reports.
    """

    folder: BatchFolder
    records: tuple[Record, ...]
    notes: tuple[str, ...]
    passed_over: dict[Path, str]
    report_errors: tuple[str, ...] = ()


def run_batch(
    images: PathLike | Iterable[PathLike],
    output: PathLike,
    job: Job | None = None,
    *,
    format: str = "nifti",
    psa: float | None = None,
    psa_table: PathLike | None = None,
    reports: Iterable[PathLike] = (),
    resume: bool = False,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Batch:
    """Write a mask and a picture for each scan, `measurements.csv` and `overview.html` into `output`.

    Folders and zip archives among `images` are searched to any depth.
    A scan that fails has the reason in its record's `error`.

    Args:
        psa: in ng/mL, for a batch of one scan. For more, `psa_table` has the columns `case` and `psa`.
        reports: names or extensions, such as "pdf". Each scan gets a report of each kind, named after it.
        resume: keep what an earlier run with the same model finished, and try its failures again.
        force: replace earlier results.
        jobs: processes; by default as many as there are cores.
    """
    job, folder = job or Job(), BatchFolder(absolute(Path(output)))
    if job.model not in READY_MODELS:
        job = replace(job, model=str(absolute(Path(job.model))))
    if folder.path.is_file():
        raise WeritasError(f"{output} is a file, but the results of several scans need a folder.")
    given = [absolute(path) for path in ([images] if isinstance(images, str | os.PathLike) else images)]
    blank = Record("", "", job, model_hash(job.model), format_named(format))
    kinds = [report_kind(name) for name in reports]
    with sole_writer(folder.path, folder=True):
        dynamic = read_card(job.model).measures_enhancement and not job.post
        found = find_scans(given, folder.path, dynamic=dynamic)
        if job.post and len(found.scans) > 1:
            raise WeritasError(
                "--post belongs to one scan. In a batch, name the files like x_pre and x_post."
            )
        if job.post:
            found = replace(found, scans=[replace(found.scans[0], post=absolute(Path(job.post)))])
        if len(found.scans) > 1 and (job.points or job.corrections or job.drawn):
            raise WeritasError("A point or a drawn mask belongs to one scan. Outline that scan by itself.")
        if len(found.scans) > 1 and psa is not None:
            raise WeritasError(
                "One PSA cannot hold for several scans. Give a table of them with --psa-table."
            )
        earlier = {record.case: record for record in folder.records()}
        places = places_of(folder, earlier, found.scans)
        scans = dict(zip(batch_names(found.scans, places), found.scans, strict=True))
        psas, notes = _psas(list(scans), psa, psa_table)
        resumed = earlier if resume else {}
        records, others = _planned(folder, blank, scans, resumed)
        records |= {case: records[case].with_psa(value) for case, value in psas.items()}
        for case, record in records.items():
            own = resumed[case].reports if case in resumed and not resumed[case].error else ()
            records[case] = replace(record, reports=tuple(dict.fromkeys([*own, *kinds])))
        waiting = [record for record in records.values() if record.report is None]
        inputs = [
            *(path for scan in found.scans for path in (scan.path, scan.post) if path),
            *(Path(path) for _, path in job.drawn),
            *filter(None, [psa_table]),
        ]
        _check_outputs(folder, waiting, inputs, resumed, force)
        _check_reports(folder, records, inputs, resumed, force)

        notes += tuple(filter(None, (_retired(folder, record, record.case in psas) for record in others)))
        for case, record in records.items():
            if case in earlier and record.report is None:
                folder.remove_results(earlier[case])
            # A report that is kept is the case's own, and still true.
            before = earlier.get(case)
            kept = before.reports if before and record.report and record.reads_as(before) else ()
            folder.remove_reports(replace(record, reports=tuple({*record.reports} - {*kept})))
            # From here on its files are the batch's own, so a run that is killed may replace them later.
            if record != earlier.get(case) or record.report is None:
                folder.save(record)
        _list_passed_over(folder, given, found)
        report_notes, errors = _report_on_kept(folder, records.values(), progress)
        tasks = [(record, scans[record.case].files) for record in waiting]
        _run(folder, records, outlined(folder, tasks, jobs), len(tasks), progress)
    return Batch(folder, tuple(records.values()), notes + report_notes, found.passed_over, errors)


def _planned(
    folder: BatchFolder, blank: Record, scans: dict[str, Input], resumed: dict[str, Record]
) -> tuple[dict[str, Record], list[Record]]:
    """Each case's record, kept or waiting; and the `resumed` records that are of other scans than these."""
    model = cached_model(blank.model, blank.model_hash)
    known = model.card.structures
    structures = tuple(known[index] for index in chosen_structures(known, blank.job.structures))
    for record in (record for record in resumed.values() if record.status == "ok"):
        check_same_kind(folder, record, blank, structures)
    records, others = {}, []
    for case, scan in scans.items():
        nearby = ""
        with suppress(ValueError):  # On Windows, there is no way from one drive to another.
            nearby = Path(os.path.relpath(scan.path, folder.path)).as_posix()
        records[case] = record = replace(
            blank,
            case=case,
            job=replace(blank.job, post=str(scan.post or "")),
            source=str(scan.path),
            source_nearby=nearby,
            study=scan.study,
            stamp=stamp_of(scan),
        )
        if case not in resumed:
            continue
        if (same := of_same_scan(folder, resumed[case], record, scan, model)) is None:
            others.append(resumed[case])
        elif same.status == "ok" and folder.outputs(same)[0][0].is_file():
            records[case] = same
        else:
            records[case] = record.with_psa(same.psa)
    return records, others


def _retired(folder: BatchFolder, record: Record, new_psa: bool) -> str:
    """Set aside the review of a scan that has changed, and say what does not pass on to the new one."""
    note = (
        f"{record.case} is not as it was when it was outlined, so it is done again." if record.report else ""
    )
    if record.psa is not None and not new_psa:
        note += f" The earlier PSA of {record.case} is not carried over."
    if record.decision or record.edited:
        note += f" Its reviewed result is kept as {folder.set_aside(record)}."
    return note.strip()


def _list_passed_over(folder: BatchFolder, given: list[Path], found: Found) -> None:
    """What earlier runs passed over in other folders stays listed."""
    searched = {*given}
    earlier = {
        path: why for path, why in folder.passed_over().items() if searched.isdisjoint((path, *path.parents))
    }
    folder.save_passed_over(earlier | found.passed_over)


def _psas(
    names: list[str], psa: float | None, table: PathLike | None
) -> tuple[dict[str, float], tuple[str, ...]]:
    if table is None:
        return {} if psa is None else dict.fromkeys(names, checked_psa(psa)), ()
    from weritas.batch.psa import read_psa

    return read_psa(Path(table), names)


def _check_outputs(
    folder: BatchFolder,
    waiting: list[Record],
    inputs: list[PathLike],
    resumed: dict[str, Record],
    force: bool,
) -> None:
    """Resuming may replace the batch's own files, and no others."""
    files = dict.fromkeys((folder.table, folder.overview, folder.passed_over_table), bool(resumed))
    for record in waiting:
        outputs = [path for path, _ in folder.outputs(record)] + [folder.picture(record.case)]
        outputs.append(folder.record_file(record.case))
        files |= dict.fromkeys(outputs, record.case in resumed)
    by_place = {Path(path).resolve(): path for path in inputs}
    for path in files:
        check_output(path, filter(None, [by_place.get(path.resolve())]), force=True)
    for path, own in files.items():
        if path.exists() and not (own or force):
            advice = "" if resumed else " go on with --resume,"
            raise WeritasError(
                f"{path} exists already. Choose a new folder,{advice} or replace it with --force."
            )


def _check_reports(
    folder: BatchFolder,
    records: dict[str, Record],
    inputs: list[PathLike],
    resumed: dict[str, Record],
    force: bool,
) -> None:
    by_place = {Path(path).resolve(): path for path in inputs}
    for case, record in records.items():
        own = folder.reports(resumed[case]) if case in resumed else []
        for path in folder.reports(record):
            check_report(path, filter(None, [by_place.get(path.resolve())]), force=force or path in own)
        if record.report and ".dcm" in record.reports and not record.series_uid:
            raise WeritasError(
                f"{record.source} is not DICOM, and a DICOM SR must refer to its source series."
            )


def _report_on_kept(
    folder: BatchFolder, records: Iterable[Record], progress: Progress
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Write the reports that scans from an earlier run lack. Gives notes, and errors."""
    kept = [record for record in records if record.status == "ok" and record.reports]
    notes, errors = [], []
    for done, record in enumerate(kept):
        progress("Writing reports", done / len(kept))
        try:
            notes += [f"{record.case}: {note}" for note in write_missing_reports(folder, record)]
        except WeritasError as error:
            errors.append(str(error))
    return tuple(notes), tuple(errors)


def _run(
    folder: BatchFolder,
    records: dict[str, Record],
    finished: Iterator[Record],
    count: int,
    progress: Progress,
) -> None:
    """Collect the `finished` into `records`, and keep the table up to date, also on Ctrl-C."""
    published = time.monotonic()
    try:
        progress("Outlining", 0)
        for done, record in enumerate(finished, 1):
            records[record.case] = record
            progress(f"Outlined {done} of {count}", done / count)
            if time.monotonic() - published > _SECONDS_BETWEEN_TABLES:
                with suppress(WeritasError):  # The table may be open in a spreadsheet.
                    folder.publish(records)
                published = time.monotonic()
    finally:
        folder.publish(records)
