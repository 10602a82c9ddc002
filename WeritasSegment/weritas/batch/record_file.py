"""A record as a JSON file. `model_file/schema.py` says how to extend the table."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

from weritas.batch.jobs import Job
from weritas.batch.records import Record
from weritas.core.labels import Structure
from weritas.errors import WeritasError
from weritas.fitting.corrections import Correction
from weritas.fitting.flags import LOW_CONFIDENCE, Flag
from weritas.fitting.result import Provenance
from weritas.fitting.steps import Start
from weritas.formats.atomic import atomic_path
from weritas.formats.results import FORMATS
from weritas.formats.tables import read_text
from weritas.measuring.diameters import Diameter
from weritas.measuring.measurements import Measurements
from weritas.model_file.archive import model_hash, read_card
from weritas.model_file.core_records import CARD_RECORDS
from weritas.model_file.schema import Table, Unknown, from_record, to_record
from weritas.reporting.case_report import CaseReport
from weritas.reporting.report_files import LIBRARIES

RECORD_VERSION = 2
_MAX_RECORD_BYTES = 5_000_000
_RECORDS: Table = {
    "record": (
        Record,
        "post_fingerprint "
        "case source job model_hash format source_nearby study stamp fingerprint series series_uid plane psa "
        "report error decision reports",
    ),
    "job": (Job, "post model series phase structures start points corrections ends drawn"),
    "correction": (Correction, "point structure kind lines"),
    "start": (Start, "centre size rotation slices"),
    "report": (
        CaseReport,
        "measurements provenance psa confidence flags slices_to_check notes edited mask_file "
        "where_to_check range_note",
    ),
    "measurements": (Measurements, "structure size unit diameters figures size_factor"),
    "diameter": (Diameter, "name start end normal automatic"),
    "provenance": (Provenance, "source phase model model_hash version"),
    "flag": (Flag, "kind text structure"),
}
_VERSION_1_UNITS = {"volume_ml": "mL", "area_mm2": "mm²", "area_px": "pixels", "volume_px": "voxels"}
VERSION_1_COLUMNS = (
    *_VERSION_1_UNITS,
    *(
        "transverse_mm",
        "anteroposterior_mm",
        "craniocaudal_mm",
        "ellipsoid_volume_ml",
        "psa_ng_ml",
        "psa_density",
    ),
)


def write_record(record: Record, path: Path) -> None:
    fields = {"version": RECORD_VERSION, **to_record(record, _tables, _no_arrays)}
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(fields, indent=1))


def read_record(path: Path) -> Record:
    try:
        fields = json.loads(read_text(path, _MAX_RECORD_BYTES))
        if (version := fields.pop("version")) > RECORD_VERSION:
            raise Unknown(version)
        record = _upgraded(fields) if version == 1 else from_record(Record, fields, _tables, _no_arrays)
        if record.format not in FORMATS or (record.status == "ok" and not record.structures):
            raise ValueError(record.format)
        if unknown := {*record.reports} - LIBRARIES.keys():
            raise Unknown(*unknown)
    except Unknown as error:
        raise WeritasError(f"{path} was written by a newer version of Weritas. Please update.") from error
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise WeritasError(
            f"{path} is damaged. Delete it, and resume the batch to redo that scan."
        ) from error
    # The file's own name counts, so that a record cannot point outside its folder.
    return replace(record, case=path.stem)


def _tables() -> Iterator[Table]:
    yield from (_RECORDS, CARD_RECORDS)


def _no_arrays(_: object) -> NoReturn:
    raise ValueError("a record holds no arrays")


def _upgraded(old: dict[str, Any]) -> Record:
    """Version 1 kept the cells of the table, and neither the job's options nor the structures' nesting."""
    same = ("case", "source", "model_hash", "format", "source_nearby", "series", "series_uid", "plane")
    record = Record(job=Job(old["model"]), **{key: old[key] for key in (*same, "psa", "error", "decision")})
    if old["confidence"] is None:
        return record
    known = _structures_of(old["model"], old["model_hash"]) if len(old["measurements"]) > 1 else {}
    flags = [Flag("refusal_overridden", note) for note in old["notes"] if note.endswith("outline closely.")]
    flags += [Flag.low_confidence()] * (old["confidence"] < LOW_CONFIDENCE)
    report = CaseReport(
        tuple(_measurements(entry, known) for entry in old["measurements"]),
        Provenance(None, old["phase"], old["model"], old["model_hash"], "0.1.0"),
        old["psa"],
        old["confidence"],
        (*flags, *map(Flag.cut_off, old["cut_off"])),
        tuple(old["slices_to_check"]),
        tuple(old["notes"]),
        old["edited"],
    )
    return replace(record, report=report)


def _measurements(entry: dict[str, Any], known: dict[str, Structure]) -> Measurements:
    structure = known.get(entry["structure"]) or Structure(entry["structure"], entry["label"])
    [(size, unit)] = [(entry[key], unit) for key, unit in _VERSION_1_UNITS.items() if key in entry]
    ends = entry.get("end_points_ras", {}).items()
    return Measurements(
        structure, size, unit, tuple(Diameter(name, tuple(a), tuple(b)) for name, (a, b) in ends)
    )


@lru_cache(maxsize=4)
def _structures_of(model: str, content_hash: str) -> dict[str, Structure]:
    """By name, if the model is still there."""
    with suppress(WeritasError):
        if model_hash(model) == content_hash:
            return {structure.name: structure for structure in read_card(model).structures}
    return {}
