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
from weritas.batch.jobs import Job, outline_file
from weritas.batch.records import Record
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.model_file.archive import load_model

# Starting a process takes as long as a few scans, and each process holds a scan in memory.
_SCANS_WORTH_A_PROCESS = 4
_MOST_PROCESSES = 8


@lru_cache(maxsize=1)
def cached_model(name: str, content_hash: str) -> Model:
    """Loaded once in each process. The hash tells a file from the one that it replaced."""
    return load_model(name)


def outlined(folder: BatchFolder, waiting: list[Record], job: Job, jobs: int | None) -> Iterator[Record]:
    """Write each scan's files and record, and give the records as they are finished."""
    if jobs is None and len(waiting) >= 2 * _SCANS_WORTH_A_PROCESS:
        from joblib import cpu_count

        jobs = min(cpu_count(), _MOST_PROCESSES, len(waiting) // _SCANS_WORTH_A_PROCESS)
    processes = min(jobs or 1, len(waiting))
    if processes <= 1:
        yield from (_outline(folder, record, job) for record in waiting)
        return
    left = {record.case: record for record in waiting}
    while left:
        try:
            for record in _in_processes(folder, list(left.values()), job, processes):
                del left[record.case]
                yield record
        except BrokenExecutor:
            # One of the scans that were under way killed its process. Alone, only that one will.
            for case in list(left)[: 2 * processes]:
                yield _alone(folder, left.pop(case), job, processes)


def _in_processes(folder: BatchFolder, records: list[Record], job: Job, processes: int) -> Iterator[Record]:
    from joblib import Parallel, delayed, parallel_config

    with parallel_config("loky", inner_max_num_threads=1):
        pool = Parallel(processes, return_as="generator_unordered", batch_size=1)
    return pool(delayed(_outline_for)(os.getpid(), folder, record, job) for record in records)


def _outline_for(parent: int, folder: BatchFolder, record: Record, job: Job) -> Record:
    if os.getpid() != parent:
        _end_with(parent)
    return _outline(folder, record, job)


@cache
def _end_with(parent: int) -> None:
    """A worker whose batch was killed would write on, perhaps beside a resumed one, then linger."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # Windows does not tell a process that its parent has gone.
        threading.Thread(target=watch, daemon=True).start()


def _alone(folder: BatchFolder, record: Record, job: Job, processes: int) -> Record:
    try:
        [record] = _in_processes(folder, [record], job, processes)
    except BrokenExecutor:
        record = replace(record, error=f"{record.source} stopped its process, perhaps for lack of memory.")
        folder.save(record)
    return record


def _outline(folder: BatchFolder, record: Record, job: Job) -> Record:
    # From here on the files are the batch's own, so a run that is killed may replace them when it resumes.
    folder.save(record)
    try:
        outputs = folder.outputs(record)
        model = cached_model(job.model, record.model_hash)
        scan, result = outline_file(Path(record.source), outputs, model, job)
        finished = record.outlined(scan, result)
        folder.draw(finished, scan, result.labels)
        for path, _ in outputs:
            folder.automatic(path).unlink(missing_ok=True)
    except WeritasError as error:
        finished = replace(record, error=str(error))
    except Exception as error:  # A fault of ours on one scan must not cost the user the others.
        finished = replace(record, error=f"{record.source} could not be outlined: {error!r}.")
    folder.save(finished)
    return finished
