"""Slicer's landmark files: `.mrk.json`, `.fcsv` of every version, and the table of control points."""

import csv
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from weritas.core.cases import Outline
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.picture_scale import slicer_scale
from weritas.formats.tables import read_table, read_text, yes_or_no
from weritas.geometry.grid import swap_ras_lps
from weritas.wording import first_few

MAX_MARKUPS_BYTES = 100_000_000
MAX_LANDMARKS = 100_000
MAX_COORDINATE = 1e6
EXTENSIONS = (".mrk.json", ".json", ".fcsv", ".csv", ".tsv")
SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_OUTLINE_TYPES = ("Fiducial", "ClosedCurve", "Curve")
_SYSTEMS = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
_MILLIMETRES = {"mm": 1.0, "um": 0.001}
_STATUSES = ("", "0", "1", "2", "3")
_NOT_LANDMARKS = re.compile(r"cases\.csv|.*\.schema\.[ct]sv")
_LAST_AXIS = "r, a, s or l, p, s"
_SLICER_3_COLUMNS = "label,x,y,z,sel,vis"
_SLICER_4_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


@dataclass(frozen=True)
class _Markup:
    """As written in a file. A point that was never placed has the position None."""

    name: str
    system: str
    labels: list[str]
    positions: list[Any]
    scale: float = 1.0


def markups_stem(path: Path) -> str | None:
    """The name of a landmark file without its extension; None for any other file."""
    if _NOT_LANDMARKS.fullmatch(path.name.lower()):
        return None
    return next((path.name[: -len(end)] for end in EXTENSIONS if path.name.lower().endswith(end)), None)


def read_markups(path: Path | str, scan: Scan | None = None) -> tuple[tuple[Outline, ...], tuple[str, ...]]:
    """Each point list or curve in RAS, and notes on what was not used.

    An outline's structure is the markup's name, and empty where a file's only markup has none.
    Give the `scan` that the points lie on, since Slicer has a scale of its own for some pictures.
    """
    path = Path(path)
    text = read_text(path, MAX_MARKUPS_BYTES)
    notes: list[str] = []
    if path.suffix.lower() not in (".fcsv", ".csv", ".tsv"):
        markups = _from_json(path, text, notes)
    elif path.suffix.lower() == ".fcsv" or "fiducial" in text[:40].lower().partition("#")[2]:
        markups = [_from_fcsv(path, text)]
    else:
        markups = [_from_table(path)]
    if sum(len(markup.positions) for markup in markups) > MAX_LANDMARKS:
        raise WeritasError(f"{path} holds more than the limit of {MAX_LANDMARKS} landmarks.")
    outlines, scale = [], slicer_scale(scan)
    for number, markup in enumerate(markups, 1):
        name = markup.name or (_label_stem(markup.labels) or str(number) if len(markups) > 1 else "")
        outline = _outline(path, name, markup, notes)
        if len(outline.points):
            outlines.append(replace(outline, points=outline.points / scale))
    return tuple(outlines), tuple(notes)


def _label_stem(labels: list[str]) -> str:
    """Slicer labels the points of a markup "NAME-1", "NAME-2", and so on."""
    stems = {label.rpartition("-")[0] for label in labels}
    return stems.pop() if len(stems) == 1 else ""


def _outline(path: Path, name: str, markup: _Markup, notes: list[str]) -> Outline:
    system = _SYSTEMS.get(markup.system.upper())
    if system is None:
        raise WeritasError(f"{path} has the coordinate system '{markup.system[:20]}', not RAS or LPS.")
    points, labels, unplaced = [], [], []
    for number, (label, position) in enumerate(zip(markup.labels, markup.positions, strict=True), 1):
        if position is None:
            unplaced.append(f"'{label}'" if label else str(number))
            continue
        try:
            x, y, z = (float(value) for value in position)
            if not all(abs(value) <= MAX_COORDINATE for value in (x, y, z)):
                raise ValueError
        except (TypeError, ValueError, OverflowError):
            raise WeritasError(f"Point {number} of {path} has no valid position.") from None
        points.append((x, y, z))
        labels.append(label)
    if unplaced:
        notes.append(f"Points of {path.name} that were never placed are not used: {first_few(unplaced, 10)}.")
    scaled = np.reshape(points, (-1, 3)) * markup.scale
    return Outline(name, swap_ras_lps(scaled) if system == "LPS" else scaled, tuple(labels))


def _from_json(path: Path, text: str, notes: list[str]) -> list[_Markup]:
    try:
        markups = []
        for entry in json.loads(text)["markups"]:
            kind = entry.get("type", "Fiducial")
            if kind not in _OUTLINE_TYPES:
                notes.append(
                    f"A markup of the type {str(kind)[:20]!r} in {path.name} is no outline, and is not used."
                )
                continue
            unit = entry.get("coordinateUnits", "mm")
            unit = unit[0] if isinstance(unit, list) else unit
            if unit not in _MILLIMETRES:
                raise WeritasError(f"{path} gives positions in {str(unit)[:20]!r}, not in mm or um.")
            points = entry.get("controlPoints", [])
            markups.append(
                _Markup(
                    _text(entry.get("name") or ""),
                    _text(entry.get("coordinateSystem", "LPS")),
                    [_text(point.get("label") or "") for point in points],
                    [_json_position(point) for point in points],
                    _MILLIMETRES[unit],
                )
            )
    except json.JSONDecodeError as error:
        raise WeritasError(f"{path} is damaged: it is not valid JSON at line {error.lineno}.") from error
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise WeritasError(f"{path} is not a Slicer markups file.") from error
    return markups


def _text(value: str) -> str:
    # JSON can spell half of a surrogate pair, which no file or terminal takes.
    return value.strip().encode(errors="replace").decode()


def _json_position(point: dict[str, Any]) -> list[Any] | None:
    status = point.get("positionStatus", "defined").strip().lower()
    if status in ("undefined", "preview", "missing") or "position" not in point:
        return None
    return point["position"] if status == "defined" and isinstance(point["position"], list) else []


def _from_table(path: Path) -> _Markup:
    """As the Markups module exports it. The headings name the coordinate system."""
    spellings = {axis: (f"{axis}(mm)?",) for axis in "ralp"} | {
        _LAST_AXIS: ("s(mm)?",),
        "defined": ("defined",),
    }
    labels: list[str] = []
    positions: list[Any] = []
    system = "LPS"
    for row in read_table(path, (_LAST_AXIS,), spellings):
        system = "RAS" if {"r", "a"} <= row.keys() else "LPS"
        if system == "LPS" and not {"l", "p"} <= row.keys():
            raise WeritasError(f"{path} needs the columns {_LAST_AXIS}.")
        cells = (unicodedata.normalize("NFKC", row[axis]) for axis in (*system[:2].lower(), _LAST_AXIS))
        position = [cell.replace(",", ".").replace("\N{MINUS SIGN}", "-") for cell in cells]
        placed = yes_or_no(path, row, "defined", default=True)
        labels.append(row.get("label", ""))
        positions.append(position if placed and any(position) else None)
    return _Markup("", system, labels, positions)


def _from_fcsv(path: Path, text: str) -> _Markup:
    header: dict[str, str] = {}
    lines = []
    # Slicer keeps the carriage return of a Windows file inside the row when it saves the file again.
    for line in text.replace("\r", "").split("\n") if "\n" in text else text.split("\r"):
        # A spreadsheet quotes comment lines, and pads them and empty lines with separators.
        bare = line.strip(' \t,;"')
        if bare.startswith("#"):
            key, _, value = bare[1:].partition("=")
            header[key.strip().lower()] = value.strip()
        elif bare:
            lines.append(line)
    if not header and not lines:
        raise WeritasError(f"{path} is empty.")
    modern = "markups fiducial file version" in header or header.get("columns", "").lower().startswith("id")
    if modern and "coordinatesystem" not in header:
        raise WeritasError(f"{path} does not say whether its coordinates are RAS or LPS.")
    named = header.get("columns", _SLICER_4_COLUMNS if modern else _SLICER_3_COLUMNS)
    columns = re.split(r'[\s",;]+', named.lower())
    if not {"x", "y", "z"} <= set(columns):
        raise WeritasError(f"{path} has no columns x, y and z.")
    try:
        rows = list(csv.reader(lines, delimiter=max(",;\t", key=named.count), skipinitialspace=True))
    except csv.Error as error:
        raise WeritasError(f"{path} is not a Slicer landmark file: {error}.") from error
    labels, positions = [], []
    for number, row in enumerate(rows, 1):
        cells = dict(zip(columns, map(str.strip, row), strict=False))
        # After the named columns, newer versions add the point's status, where 2 is placed, and one flag.
        status, *rest = [cell.strip() for cell in row[len(columns) :]] or [""]
        cut_short = len(row) <= columns.index("z") + 1 < len(rows[0])
        if cut_short or any(rest[1:]) or status not in _STATUSES:
            raise WeritasError(f"Point {number} of {path} does not have the cells that its columns name.")
        labels.append(cells.get("label", ""))
        positions.append([cells.get(axis) for axis in "xyz"] if status in ("", "2") else None)
    return _Markup("", header.get("coordinatesystem", "RAS"), labels, positions)


def write_markups(outlines: Sequence[Outline], path: Path | str, scan: Scan | None = None) -> None:
    """Write a `.mrk.json` atomically, with a closed curve or point list named after each structure."""
    scale = slicer_scale(scan)
    markups = [
        {
            "type": "Fiducial" if outline.on_surface else "ClosedCurve",
            "name": outline.structure,
            "coordinateSystem": "LPS",
            "coordinateUnits": "mm",
            "controlPoints": [
                {
                    "id": str(number + 1),
                    "label": outline.names[number] if outline.names else str(number + 1),
                    "position": position,
                    "positionStatus": "defined",
                }
                for number, position in enumerate(swap_ras_lps(outline.points * scale).tolist())
            ],
        }
        for outline in outlines
    ]
    text = json.dumps({"@schema": SCHEMA, "markups": markups}, indent=1, ensure_ascii=False)
    with atomic_path(Path(path)) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")
