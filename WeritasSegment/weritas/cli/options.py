"""The options that several commands share, and how typed values are read. Nothing heavy is imported."""

import math
import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, get_args

from click import Choice, IntRange, argument, option

from weritas.core.settings import Settings, StartKind
from weritas.errors import WeritasError

Command = Callable[..., Any]

dataset = argument(
    "folder", type=Path, metavar="DATASET", help="With images/, labels/ or landmarks/, and perhaps cases.csv."
)
label = option(
    "--label",
    "labels",
    multiple=True,
    callback=lambda context, parameter, texts: selection(texts),
    metavar="NAME=VALUES",
    help="Make one structure of these values or segments, as in gland=1,2.",
)
phase = option("--phase", type=IntRange(0), metavar="N", help="The phase of a dynamic series, from 0.")
series = option("--series", help="A DICOM series' number, description or UID.")
post = option(
    "--post",
    type=Path,
    metavar="IMAGE",
    help="A breast exam's first phase after contrast, for the enhancement.",
)
psa = option(
    "--psa",
    type=float,
    callback=lambda context, parameter, value: _psa(value),
    metavar="NG/ML",
    help="Serum PSA, for the PSA density.",
)
report = option(
    "--report",
    "reports",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Write a report: .txt, .pdf, or .dcm for DICOM SR. Repeatable.",
)
jobs = option("--jobs", "-j", type=IntRange(1), metavar="N", help="Cores to use. Default: all.")
force = option("--force", is_flag=True, help="Replace existing outputs. An input is never replaced.")
as_json = option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")


def _setting(name: str, **details: Any) -> Callable[[Command], Command]:
    default = getattr(Settings, name.split("/")[0].removeprefix("--").replace("-", "_"))
    return option(name, default=default, show_default=bool(default), **details)


_TRAINING = (
    dataset,
    label,
    phase,
    option(
        "--seed",
        type=IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        metavar="N",
        help="The same data and seed give the same result.",
    ),
    jobs,
    force,
    _setting("--landmarks", type=int, metavar="N", help="Points on each contour. Default: derived."),
    _setting("--levels", type=int, metavar="N", help="Resolutions to search. Default: derived."),
    _setting("--features", metavar="N", help="Texture features for each landmark."),
    _setting("--radius", metavar="N", help="Radius of the texture disc, in pixels."),
    _setting("--variance", metavar="SHARE", help="Share of the shapes' variance to keep."),
    _setting("--start", type=Choice(get_args(StartKind)), help="How the first shape is placed."),
    _setting("--as-written", is_flag=True, help="Run a contour method as its paper has it."),
    _setting("--effort", metavar="X", help="Scales the networks' training, and its time."),
    _setting(
        "--pretrained", is_flag=True, help="Add a deep network: slower, a little better. Fetches 15 MB."
    ),
    _setting("--mirror/--no-mirror", help="Also learn from mirrored scans. Default: derived."),
    _setting("--scan-kind", help="Such as T2. DICOM of another kind is refused."),
)


def training(command: Command) -> Command:
    """What `train` and `evaluate` both take: a dataset, how to read it, and an option for each setting."""
    return reduce(lambda inner, add: add(inner), reversed(_TRAINING), command)


def _psa(value: float | None) -> float | None:
    if value is None:
        return None
    from weritas.measuring.measurements import checked_psa

    return checked_psa(value)


def selection(labels: Sequence[str]) -> dict[str, list[int | str]] | None:
    """Each `--label`'s name, with its label values or segment names."""
    chosen: dict[str, list[int | str]] = {}
    for text in labels:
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
