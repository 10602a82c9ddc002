"""Outlining the scans of a batch, each by itself, in this process or in several."""

import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from weritas.batch.folder import BatchFolder
from weritas.batch.jobs import outline_file, read_scan
from weritas.batch.records import Record
from weritas.batch.reports import write_missing_reports
from weritas.errors import WeritasError
from weritas.fitting.blas import one_blas_thread
from weritas.fitting.model import Model
from weritas.model_file.archive import load_model

# Starting a process takes as long as a few scans, and each process holds a scan in memory.
_SCANS_WORTH_A_PROCESS = 4
_MOST_PROCESSES = 8
# A waiting record, and the files of its study if it is one.
Task = tuple[Record, tuple[Path, ...]]


@lru_cache(maxsize=1)
def cached_model(name: str, content_hash: str) -> Model:
    """Loaded once in each process. The hash tells a file from the one that it replaced."""
    return load_model(name)


def outlined(folder: BatchFolder, waiting: list[Task], jobs: int | None) -> Iterator[Record]:
    """Write each scan's files and record, and give the records as they are finished."""
    if jobs is None and len(waiting) >= 2 * _SCANS_WORTH_A_PROCESS:
        from joblib import cpu_count

        jobs = min(cpu_count(), _MOST_PROCESSES, len(waiting) // _SCANS_WORTH_A_PROCESS)
    processes = min(jobs or 1, len(waiting))
    if processes <= 1:
        yield from (_outline(folder, *task) for task in waiting)
        return
    left = {task[0].case: task for task in waiting}
    while left:
        try:
            for record in _in_processes(folder, list(left.values()), processes):
                del left[record.case]
                yield record
        except BrokenExecutor:
            # One of the scans that were under way killed its process. Alone, only that one will.
            for case in list(left)[: 2 * processes]:
                yield _alone(folder, left.pop(case), processes)


def _in_processes(folder: BatchFolder, tasks: list[Task], processes: int) -> Iterator[Record]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(processes, return_as="generator_unordered", batch_size=1)
    return pool(delayed(_outline_for)(os.getpid(), folder, *task) for task in tasks)


def _outline_for(parent: int, folder: BatchFolder, record: Record, files: tuple[Path, ...]) -> Record:
    if os.getpid() != parent:
        _end_with(parent)
    return _outline(folder, record, files)


@cache
def _end_with(parent: int) -> None:
    """A worker whose batch was killed would write on, perhaps beside a resumed one, then linger."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # Windows does not tell a process that its parent has gone.
        threading.Thread(target=watch, daemon=True).start()


def _alone(folder: BatchFolder, task: Task, processes: int) -> Record:
    try:
        [record] = _in_processes(folder, [task], processes)
    except BrokenExecutor:
        record = _failed(
            folder, task[0], f"{task[0].source} stopped its process, perhaps for lack of memory."
        )
    return record


@one_blas_thread()
def _outline(folder: BatchFolder, record: Record, files: tuple[Path, ...]) -> Record:
    try:
        model = cached_model(record.model, record.model_hash)
        scan = read_scan(source := Path(record.source), model.card, record.job, files)
        result = outline_file(
            source, scan, folder.outputs(record), model, record.job, files, folder.reports(record)
        )
        finished = record.outlined(scan, result)
        folder.draw(finished, scan, result.labels)
        if notes := write_missing_reports(folder, finished, (scan, result.labels)):
            finished = replace(finished, report=replace(finished.shown, notes=finished.shown.notes + notes))
    except WeritasError as error:
        return _failed(folder, record, str(error))
    except Exception as error:  # A fault of ours on one scan must not cost the user the others.
        return _failed(folder, record, f"{record.source} could not be outlined: {error!r}.")
    folder.save(finished)
    return finished


def _failed(folder: BatchFolder, record: Record, error: str) -> Record:
    """No mask may lie beside a row that has none."""
    folder.remove_results(record)
    folder.save(record := replace(record, error=error))
    return record
