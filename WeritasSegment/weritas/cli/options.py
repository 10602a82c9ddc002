"""The options that several commands share, and how typed values are read. Nothing heavy is imported."""

import math
import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option

from weritas.core.settings import Settings
from weritas.errors import WeritasError
from weritas.methods.registry import DEFAULT_METHOD, METHODS

Dataset = Annotated[
    Path,
    Argument(metavar="DATASET", help="A folder with images/, labels/ or landmarks/, and perhaps cases.csv."),
]
Label = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUES", help="Make one structure of these values or segments, as in gland=1,2."),
]
Phase = Annotated[int | None, Option(min=0, metavar="N", help="The phase of a dynamic series, from 0.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The same data and seed give the same result.")
]
Jobs = Annotated[int | None, Option("--jobs", "-j", min=1, metavar="N", help="Cores to use. Default: all.")]
Force = Annotated[bool, Option("--force", help="Replace existing outputs. An input is never replaced.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
METHOD_HELP = f"One of {', '.join(METHODS)}. Default: {DEFAULT_METHOD}."

Landmarks = Annotated[int | None, Option(metavar="N", help="Points on each contour. Default: derived.")]
Levels = Annotated[int | None, Option(metavar="N", help="Resolutions to search. Default: derived.")]
Features = Annotated[int, Option(metavar="N", help="Texture features for each landmark.")]
Radius = Annotated[int, Option(metavar="N", help="Radius of the texture disc, in pixels.")]
Variance = Annotated[float, Option(metavar="SHARE", help="Share of the shapes' variance to keep.")]
StartWay = Annotated[
    Literal["learned", "template", "centre"] | None, Option(help="How the first shape is placed.")
]
AsWritten = Annotated[bool, Option("--as-written", help="Run a contour method as its paper has it.")]
Effort = Annotated[float, Option(metavar="X", help="Scales the networks' training, and its time.")]
Pretrained = Annotated[
    bool, Option("--pretrained", help="Add a deep network: slower, a little better. Fetches 15 MB.")
]
Mirror = Annotated[
    bool | None, Option("--mirror/--no-mirror", help="Also learn from mirrored scans. Default: derived.")
]
ScanKind = Annotated[str, Option(metavar="TEXT", help="Such as T2. DICOM of another kind is refused.")]


def settings_from(context: Context) -> Settings:
    """Of a command that has an option for each setting."""
    return Settings(**{field.name: context.params[field.name] for field in fields(Settings)})


def selection(labels: Sequence[str] | None) -> dict[str, list[int | str]] | None:
    """Each `--label`'s name, with its label values or segment names."""
    chosen: dict[str, list[int | str]] = {}
    for text in labels or ():
        name, _, values = (side.strip() for side in text.partition("="))
        parts = [part.strip() for part in values.split(",") if part.strip()]
        if not name or not parts:
            raise WeritasError(f"--label takes a name and its values, as in gland=1,2, not '{text}'.")
        if name.casefold() in map(str.casefold, chosen):
            raise WeritasError(
                f"--label names '{name}' twice. Give all its values at once, as in {name}=1,2."
            )
        chosen[name] = [int(part) if re.fullmatch(r"[0-9]{1,9}", part) else part for part in parts]
    return chosen or None


def named(text: str) -> tuple[str, str]:
    """From NAME=VALUE or just VALUE: a structure's name, if any, and the value. A file's name may hold =."""
    name, equals, value = text.partition("=")
    return (name.strip(), value) if equals and not Path(text).exists() else ("", text)


def position(text: str, option: str) -> tuple[float, float, float]:
    """Three numbers, also as Slicer shows them: in brackets, or with spaces between."""
    try:
        r, a, s = map(float, re.split(r"\s*[,;]\s*|\s+", text.replace("\u2212", "-").strip("()[] ")))
    except ValueError:
        r = a = s = math.nan
    if not all(map(math.isfinite, (r, a, s))):
        raise WeritasError(f"{option} takes R,A,S in millimetres, as in {option}=-12.5,30,4, not '{text}'.")
    return r, a, s


def slice_range(text: str) -> tuple[int, int]:
    """The first and last slice, in rising order."""
    numbers = re.fullmatch(r"\s*([0-9]{1,9})\s*[,:-]\s*([0-9]{1,9})\s*", text)
    if not numbers:
        raise WeritasError(f"--slices takes the first and last slice, as in 6,17, not '{text}'.")
    first, last = sorted(map(int, numbers.groups()))
    return first, last


def number_or_column(text: str | None) -> int | str | None:
    """What `--folds` says."""
    return int(text) if text and re.fullmatch(r"\s*[+-]?[0-9]{1,9}\s*", text) else text
