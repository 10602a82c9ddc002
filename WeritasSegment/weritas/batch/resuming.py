"""What a resumed batch may keep: results of the very same scan, made with the same options."""

import hashlib
from contextlib import suppress
from dataclasses import replace

import numpy as np

from weritas.batch.folder import BatchFolder
from weritas.batch.jobs import fitted, read_post, read_scan
from weritas.batch.records import Record, fingerprint_of
from weritas.batch.studies import Input
from weritas.core.labels import Labels, Structure
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.fitting.result import Result
from weritas.fitting.steps import Start
from weritas.formats.dicom.archives import archive_of
from weritas.formats.images import read_image
from weritas.formats.names import HEADER_SUFFIXES, is_plain_image, suffix
from weritas.measuring.measurements import measure
from weritas.model_file.archive import READY_MODELS

_SAME_OUTLINE_IOU = 0.99  # Another computer may move a few voxels.


def stamp_of(scan: Input) -> str:
    """A digest of its files' identities, sizes and times. Empty if it is not known which they are."""
    whole = is_plain_image(scan.path) and suffix(scan.path) not in HEADER_SUFFIXES
    with suppress(OSError):
        files = [scan.path] if whole or archive_of(scan.path) else scan.files
        states = [
            (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
            for s in (f.stat() for f in sorted([*files, *filter(None, [scan.post])] if files else ()))
        ]
        return hashlib.sha256(repr(states).encode()).hexdigest()[:16] if states else ""
    return ""


def check_same_kind(folder: BatchFolder, earlier: Record, now: Record, kept: tuple[Structure, ...]) -> None:
    """Refuse to mix into one table what does not belong together. `kept` are the structures asked for."""
    # A ready model's file may have been written anew by an update. Then its outlines tell.
    rewritten = earlier.model == now.model in READY_MODELS
    if earlier.model_hash != now.model_hash and not rewritten:
        raise _refusal(folder, f"another model, {earlier.model}")
    if earlier.format != now.format:
        raise _refusal(folder, f"another format, {earlier.format}")
    names = [own.name for own in earlier.structures]
    if names != [own.name for own in kept] and (
        not earlier.fingerprint or earlier.job.structures != now.job.structures
    ):
        raise _refusal(folder, f"other structures, {', '.join(names)}")
    if None not in (now.job.phase, earlier.phase) and now.job.phase != earlier.phase:
        raise _refusal(folder, f"another phase, {earlier.phase}")


def of_same_scan(
    folder: BatchFolder, earlier: Record, now: Record, given: Input, model: Model
) -> Record | None:
    """The `earlier` record, brought up to date, unless its source holds another scan now.

    Raises an error if the scan is the same, but the options ask for another outline of it.
    """
    unchanged = bool(now.stamp) and now.stamp == earlier.stamp
    if not given.path.exists():
        return earlier
    record = replace(
        earlier, source=now.source, source_nearby=now.source_nearby, stamp=now.stamp, study=now.study
    )
    if earlier.report is None:
        return record if unchanged else None
    asked, before, rewritten = now.job, earlier.job, earlier.model_hash != now.model_hash
    if rewritten or not unchanged:
        try:
            scan = read_image(given.path, series=earlier.series_uid, phase=earlier.phase, files=given.files)
            post = read_post(scan, model, asked, given.files)
        except WeritasError:
            return None
        if not earlier.fingerprint:
            return _confirmed(
                folder, replace(record, job=asked, model_hash=now.model_hash), scan, given, model
            )
        after = fingerprint_of(post) if post else ""
        if (earlier.fingerprint, earlier.post_fingerprint) != (fingerprint_of(scan), after):
            return None
        record = replace(record, job=replace(before, post=asked.post))
    said = [(own.start or Start(), own.points, own.corrections, own.ends) for own in (asked, before)]
    if said[0] != said[1] or asked.drawn or before.drawn:  # A drawn mask's file may have changed since.
        raise _refusal(folder, f"another start or other points for {earlier.case}")
    if (asked.series, asked.phase) != (before.series, before.phase):
        _check_same_choice(folder, replace(record, job=asked), given, model)
    if rewritten and not _outlined_alike(folder, record, scan, model):
        return None
    return replace(record, model_hash=now.model_hash)


def _check_same_choice(folder: BatchFolder, record: Record, given: Input, model: Model) -> None:
    """A series or phase that picks nothing in this study was added for others, which failed without it."""
    try:
        scan = read_scan(given.path, model.card, record.job, given.files)
    except WeritasError:
        return
    assert scan.source is not None
    if scan.source.series_uid != record.series_uid:
        raise _refusal(folder, f"another series for {record.case}, {record.series}")
    if scan.phase != record.phase:
        raise _refusal(folder, f"another phase, {record.phase}")


def _confirmed(folder: BatchFolder, record: Record, scan: Scan, given: Input, model: Model) -> Record | None:
    """A version-1 record has no fingerprint and no start. Getting its outline again vouches for both."""
    assert record.report is not None
    _check_same_choice(folder, record, given, model)
    if not (alike := _outlined_alike(folder, record, scan, model)):
        return None
    result, current = alike
    # Version 1 may have measured a structure without those inside it.
    report = replace(record.report, measurements=measure(current), flags=result.flags)
    report = replace(report, provenance=replace(report.provenance, model_hash=record.model_hash))
    return replace(record, fingerprint=fingerprint_of(scan), report=report)


def _outlined_alike(
    folder: BatchFolder, record: Record, scan: Scan, model: Model
) -> tuple[Result, Labels] | None:
    """A new result and the present masks, if the `model` gives the record's automatic outline again."""
    assert record.report is not None
    try:
        result = fitted(scan, model, record.job)
        named = replace(record, report=replace(record.report, measurements=result.measurements))
        automatic, current = (folder.labels(named, scan, automatic=first) for first in (True, False))
    except WeritasError:
        return None
    both, either = result.labels.masks & automatic.masks, result.labels.masks | automatic.masks
    return (
        (result, current) if np.count_nonzero(both) >= _SAME_OUTLINE_IOU * np.count_nonzero(either) else None
    )


def _refusal(folder: BatchFolder, other: str) -> WeritasError:
    return WeritasError(f"{folder.path} was begun with {other}. Resume it as it was, or choose a new folder.")
