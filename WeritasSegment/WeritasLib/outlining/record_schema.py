"""An outline's record as JSON in a scene. These keys are the format: never rename one."""

import json
from collections.abc import Callable
from typing import Any, get_args

from slicer.i18n import tr as _
from weritas.arrays import Bools
from weritas.core import DRAWN_INSIDE, Structure, coverage, nested
from weritas.errors import WeritasError
from weritas.fitting import DEFAULT_THRESHOLD, Correction, Flag, Start
from weritas.geometry import Plane
from weritas.measuring import checked_psa

from WeritasLib.outlining.record import OutlineRecord, Part, as_point

FORMAT = 2
Fields = dict[str, Any]


def record_to_json(record: OutlineRecord) -> str:
    start = record.start
    fields = {
        "format": FORMAT,
        "version": record.version,
        "model": record.model,
        "model_hash": record.model_hash,
        "plane": record.plane,
        "shape": record.shape,
        "phase": record.phase,
        "scan_checksum": record.scan_checksum,
        "start": start
        and {"centre": start.centre, "size": start.size, "rotation": start.rotation, "slices": start.slices},
        "parts": [_part_fields(part) for part in record.parts],
        "corrections": [
            {"kind": own.kind, "structure": own.structure, "point": own.point, "lines": own.lines}
            for own in record.corrections
        ],
        "psa": record.psa,
        "confidence": record.confidence,
        "flags": [{"kind": own.kind, "text": own.text, "structure": own.structure} for own in record.flags],
        "notes": record.notes,
        "range_note": record.range_note,
        "threshold": record.threshold,
    }
    return json.dumps(fields, default=lambda number: number.item())  # A script's numbers may be numpy's.


def record_from_json(text: str, mask_of: Callable[[str], Bools]) -> OutlineRecord:
    """`mask_of` gives a segment's mask by its ID, from which an earlier format's nesting is found."""
    try:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise WeritasError(_("This outline is from a newer Weritas. Update the extension to work on it."))
        return _record(_upgraded(fields["record"], mask_of) if fields["format"] == 1 else fields)
    except (ValueError, KeyError, TypeError) as error:
        raise WeritasError(_("The scene's record of how this outline was made is damaged.")) from error


def _record(fields: Fields) -> OutlineRecord:
    if fields["plane"] not in get_args(Plane):
        raise ValueError(fields["plane"])
    return OutlineRecord(
        model=str(fields["model"]),
        plane=fields["plane"],
        shape=tuple(map(int, fields["shape"])),
        phase=_optional(int, fields["phase"]),
        scan_checksum=_optional(int, fields["scan_checksum"]),
        start=_optional(_start, fields["start"]),
        parts=tuple(map(_part, fields["parts"])),
        corrections=tuple(map(_correction, fields["corrections"])),
        psa=_optional(checked_psa, fields["psa"]),
        model_hash=str(fields["model_hash"]),
        version=str(fields["version"]),
        confidence=_optional(float, fields["confidence"]),
        flags=tuple(Flag(own["kind"], str(own["text"]), str(own["structure"])) for own in fields["flags"]),
        notes=tuple(map(str, fields["notes"])),
        range_note=str(fields.get("range_note", "")),
        threshold=float(fields.get("threshold", DEFAULT_THRESHOLD)),
    )


def _optional(read: Callable[[Any], Any], value: Any) -> Any:
    return None if value is None else read(value)


def _correction(fields: Fields) -> Correction:
    lines = tuple(tuple(map(as_point, line)) for line in fields.get("lines", ()))
    return Correction(as_point(fields["point"]), str(fields["structure"]), fields["kind"], lines)


def _start(fields: Fields) -> Start:
    return Start(
        _optional(as_point, fields["centre"]),
        _optional(float, fields["size"]),
        float(fields["rotation"]),
        _optional(lambda ends: tuple(map(int, ends)), fields["slices"]),
    )


def _part_fields(part: Part) -> Fields:
    structure = part.structure
    return {
        "segment_id": part.segment_id,
        "name": structure.name,
        "label": structure.label,
        "anatomy": structure.anatomy,
        "side": structure.side,
        "inside": structure.inside,
        "remainder": structure.remainder,
        "fitted": part.fitted,
        "edited": part.edited,
        "size_factor": part.size_factor,
    }


def _part(fields: Fields) -> Part:
    structure = Structure(
        str(fields["name"]),
        int(fields["label"]),
        str(fields["anatomy"]),
        fields["side"],
        str(fields["inside"]),
        bool(fields["remainder"]),
    )
    factor = _optional(float, fields.get("size_factor"))
    return Part(str(fields["segment_id"]), structure, int(fields["fitted"]), str(fields["edited"]), factor)


def _upgraded(old: Fields, mask_of: Callable[[str], Bools]) -> Fields:
    """Format 1, of release 0.1.0, kept no nesting, no verdict, and no structure for a point."""
    parts = old["parts"]
    structures = nested(
        [Structure(str(part["name"]), part["label"]) for part in parts],
        coverage([mask_of(part["segment_id"]) for part in parts]),
        DRAWN_INSIDE,
    )
    return old | {
        "version": "0.1.0",
        "model_hash": "",
        "scan_checksum": None,
        "parts": [
            _part_fields(Part(part["segment_id"], structure, part["fitted"], part["edited"]))
            for part, structure in zip(parts, structures, strict=True)
        ],
        "corrections": [
            {"kind": "boundary", "structure": "", "point": [0, *point][-3:]} for point in old["points"]
        ],
        "confidence": None,
        "flags": [],
        "notes": [],
    }
