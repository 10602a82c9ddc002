"""Outlining many scans into one folder, on all cores, past any bad scan, and again from where it stopped."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from weritas.batch.folder import BatchFolder
from weritas.batch.inputs import absolute, case_names, scans_in
from weritas.batch.jobs import Job
from weritas.batch.records import Record
from weritas.batch.workers import cached_model, outlined
from weritas.errors import WeritasError
from weritas.fitting.choice import chosen_structures
from weritas.formats.names import PathLike
from weritas.formats.results import check_output, format_named
from weritas.measuring.measurements import checked_psa
from weritas.model_file.archive import READY_MODELS, model_hash
from weritas.progress import Progress, silent

_SECONDS_BETWEEN_TABLES = 10


@dataclass(frozen=True)
class Batch:
    """The record of each scan that was given, in that order, and notes on the whole."""

    folder: BatchFolder
    records: tuple[Record, ...]
    notes: tuple[str, ...]


def run_batch(
    images: Iterable[PathLike],
    output: PathLike,
    job: Job | None = None,
    *,
    format: str = "nifti",
    psa: float | None = None,
    psa_table: PathLike | None = None,
    resume: bool = False,
    force: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Batch:
    """Write a mask and a picture for each scan, `measurements.csv` and `overview.html` into `output`.

    A scan that fails has the reason in its record's `error`.

    Args:
        psa: in ng/mL, for a batch of one scan. For more, `psa_table` has the columns `case` and `psa`.
        resume: keep what an earlier run with the same model finished, and try its failures again.
        force: replace earlier results.
        jobs: processes; by default as many as there are cores.
    """
    job, folder = job or Job(), BatchFolder(absolute(Path(output)))
    if job.model not in READY_MODELS:
        job = replace(job, model=str(absolute(Path(job.model))))
    sources = [absolute(path) for path in scans_in(images)]
    if len(sources) > 1 and job.points:
        raise WeritasError("A boundary point belongs to one scan. Outline that scan by itself.")
    if len(sources) > 1 and psa is not None:
        raise WeritasError("One PSA cannot hold for several scans. Give a table of them with --psa-table.")
    if folder.path.is_file():
        raise WeritasError(f"{output} is a file, but the results of several scans need a folder.")
    earlier = {record.case: record for record in folder.records()}
    names = case_names(sources, {Path(record.source): case for case, record in earlier.items()})
    psas, notes = _psas(names, psa, psa_table)
    blank = Record("", "", job.model, model_hash(job.model), format_named(format))
    _check_model(folder, blank, job, earlier.values() if resume else ())

    resumed = earlier if resume else {}
    records, waiting = dict(earlier), []
    for name, source in zip(names, sources, strict=True):
        record = _placed(replace(blank, case=name), source, folder)
        record = replace(record, psa=psas.get(name, resumed.get(name, record).psa))
        if name not in resumed or not _is_finished(folder, resumed[name], record):
            records[name] = record
            waiting.append(record)
    _check_outputs(folder, waiting, [*sources, *filter(None, [psa_table])], resumed, force)
    for name in psas:
        if records[name].psa != psas[name]:
            records[name] = folder.with_psa(records[name], psas[name])
    _run(folder, records, outlined(folder, waiting, job, jobs), len(waiting), progress)
    return Batch(folder, tuple(records[name] for name in names), notes)


def _psas(
    names: list[str], psa: float | None, table: PathLike | None
) -> tuple[dict[str, float], tuple[str, ...]]:
    if table is None:
        return {} if psa is None else dict.fromkeys(names, checked_psa(psa)), ()
    from weritas.batch.psa import read_psa

    return read_psa(Path(table), names)


def _check_model(folder: BatchFolder, blank: Record, job: Job, resumed: Iterable[Record]) -> None:
    known = cached_model(job.model, blank.model_hash).card.structures
    structures = tuple(known[index] for index in chosen_structures(known, job.structures))
    for record in (record for record in resumed if record.status == "ok"):
        if record.model_hash != blank.model_hash:
            other = f"another model, {record.model}"
        elif record.format != blank.format:
            other = f"another format, {record.format}"
        elif record.structures != structures:
            other = f"other structures, {', '.join(structure.name for structure in record.structures)}"
        elif None not in (job.phase, record.phase) and job.phase != record.phase:
            other = f"another phase, {record.phase}"
        else:
            continue
        raise WeritasError(
            f"{folder.path} was begun with {other}. Resume it as it was, or choose a new folder."
        )


def _placed(record: Record, source: Path, folder: BatchFolder) -> Record:
    nearby = stamp = ""
    with suppress(ValueError):  # On Windows, there is no way from one drive to another.
        nearby = Path(os.path.relpath(source, folder.path)).as_posix()
    if source.is_file():
        stamp = f"{source.stat().st_size} {source.stat().st_mtime_ns}"
    return replace(record, source=str(source), source_nearby=nearby, stamp=stamp)


def _is_finished(folder: BatchFolder, earlier: Record, now: Record) -> bool:
    """A scan that has changed since is outlined again, unless someone has reviewed it, or it has gone."""
    whole = earlier.status == "ok" and folder.outputs(earlier)[0][0].is_file()
    return whole and bool(now.stamp in (earlier.stamp, "") or earlier.decision or earlier.edited)


def _check_outputs(
    folder: BatchFolder,
    waiting: list[Record],
    inputs: list[PathLike],
    resumed: dict[str, Record],
    force: bool,
) -> None:
    """Resuming may replace the batch's own files, and no others."""
    files = {folder.table: bool(resumed), folder.overview: bool(resumed)}
    for record in waiting:
        outputs = [path for path, _ in folder.outputs(record)] + [folder.picture(record.case)]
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
                    folder.publish(list(records.values()))
                published = time.monotonic()
    finally:
        folder.publish(list(records.values()))
