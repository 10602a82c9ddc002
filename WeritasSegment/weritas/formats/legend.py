"""A legend: one line in a mask file's header that says which structures Weritas wrote into it.

Other programs copy headers and edit what lies under them. So a legend starts with a checksum of the content
that it describes, and counts only while that still matches.
"""

import re
import zlib
from collections.abc import Sequence
from urllib.parse import quote, unquote

from weritas.arrays import Array
from weritas.core.anatomy import SIDE_CODES, parse_name
from weritas.core.labels import Structure

# They fit the ready models' names into NIfTI's 79 characters. Files hold these, so only add to them.
_ABBREVIATIONS = {
    "#p": "prostate",
    "#z": "peripheral zone",
    "#t": "transition zone",
    "#b": "breast",
    "#f": "fibroglandular tissue",
    "#l": "left",
    "#r": "right",
}
_ENTRY = re.compile(r"([0-9]{1,9}),([^,]+)" + r"(?:,([^,]*))?" * 4)


def entry_of(structure: Structure) -> str:
    """Its label, name, parent, "rest" for a remainder, and any anatomy and side that the name lacks."""
    stated = (structure.anatomy, structure.side) != parse_name(structure.name)
    fields = [str(structure.label), structure.name, structure.inside, "rest" if structure.remainder else ""]
    fields += [structure.anatomy, structure.side] if stated else []
    # Headers lose a space at the end of a line.
    return re.sub(" $", "%20", ",".join(quote(text, " ", errors="replace") for text in fields).rstrip(","))


def parse_entry(entry: str) -> Structure | None:
    """What `entry_of` was given. None if the text is no entry."""
    if not (match := _ENTRY.fullmatch(entry)):
        return None
    label, name, inside, remainder, anatomy, side = map(unquote, match.groups(""))
    return Structure(name, int(label), anatomy, side if side in SIDE_CODES else "", inside, bool(remainder))


def legend_of(structures: Sequence[Structure], content: bytes | Array, *, short: bool = False) -> str:
    """The legend of `content`, in ASCII. A `short` one abbreviates common words."""
    entries = ";".join(map(entry_of, structures))
    for abbreviation, word in _ABBREVIATIONS.items() if short else ():
        entries = entries.replace(word, abbreviation)
    return _heading(entries, content) + entries


def parse_legend(legend: str, content: bytes | Array) -> tuple[Structure, ...]:
    """The structures in a legend. There are none if it is no legend, or not that of `content`."""
    entries = legend.split(" ", 2)[-1]
    if not legend.startswith("Weritas ") or legend != _heading(entries, content) + entries:
        return ()
    for abbreviation, word in _ABBREVIATIONS.items():
        entries = entries.replace(abbreviation, word)
    return tuple(filter(None, map(parse_entry, entries.split(";"))))


def _heading(entries: str, content: bytes | Array) -> str:
    checksum = zlib.crc32(content if isinstance(content, bytes) else content.ravel().data)
    return f"Weritas {zlib.crc32(entries.encode(errors='replace'), checksum):08x} "
