"""Which files in a dataset folder belong to which case. No image is read here."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from weritas.datasets.marker import MARKER_NAME, Marker
from weritas.errors import WeritasError
from weritas.formats.images import is_image
from weritas.formats.markups import markups_stem
from weritas.formats.names import VOXEL_SUFFIXES, is_hidden, is_zip, stem, suffix
from weritas.formats.tables import read_text

MAX_DESCRIPTION_BYTES = 20_000_000
_MASK_SUFFIX = re.compile(r"[_\-. ](segmentation|seg|mask|labels?)$", re.IGNORECASE)
_CHANNEL_SUFFIX = re.compile(r"_(\d{4})$")


@dataclass
class CaseFiles:
    """`image` is a file or a DICOM folder. `landmarks` is a file, or a folder with one for each structure.

    `marker` is that of the case's training set, if it is in one.
    """

    name: str
    image: Path | None = None
    labels: Path | None = None
    landmarks: Path | None = None
    marker: Marker = field(default_factory=Marker)

    def called(self, name: str) -> str:
        """What the structure is called now that has this name in the files."""
        return self.marker.renamed.get(folded(name), name)

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.image, self.labels, self.landmarks) if path is not None]


@dataclass(frozen=True)
class Layout:
    """What a dataset folder holds.

    Attributes:
        cases: in order of name, also those that lack an image or an outline.
        values: the label values of each name in `dataset.json`.
        stacked_channels: whether each image file holds several kinds of scan, as in the Decathlon.
        marker: None unless the folder is kept by `TrainingSet`.
    """

    cases: list[CaseFiles]
    values: dict[str, tuple[int, ...]] = field(default_factory=dict)
    stacked_channels: bool = False
    notes: tuple[str, ...] = ()
    marker: Marker | None = None


def folded(name: str) -> str:
    """A name without the differences that file systems and typists make."""
    words = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return "".join(filter(str.isprintable, words))


def entries(folder: Path | None) -> list[Path]:
    """A folder's files and folders by name, without hidden and system ones."""
    try:
        found = sorted(folder.iterdir()) if folder else []
    except OSError as error:
        raise WeritasError(f"The folder {folder} cannot be read: {error.strerror}.") from error
    return [path for path in found if not is_hidden(path)]


def child(folder: Path, *names: str) -> Path | None:
    """The first of these entries that a folder has, in any letter case."""
    present = {path.name.lower(): path for path in entries(folder)}
    return next((present[name.lower()] for name in names if name.lower() in present), None)


def marker_in(folder: Path) -> Marker | None:
    """None unless the folder is kept by `TrainingSet`."""
    path = child(folder, MARKER_NAME)
    return Marker.read(path) if path else None


def find_layout(folder: Path) -> Layout:
    """Pair the files of a folder in our own layout, or that of nnU-Net, the Decathlon or PROMISE12."""
    if not folder.is_dir():
        raise WeritasError(f"There is no dataset folder {folder}.")
    images_folder = child(folder, "images", "imagesTr")
    if images_folder:
        images = _images_in(images_folder)
        masks = [pair for pair in _images_in(child(folder, "labels", "labelsTr")) if pair[1].is_file()]
    else:
        files = [pair for pair in _images_in(folder) if pair[1].is_file()]
        masks = [(name, path) for name, path in files if _is_mask(name, path)]
        images = [(name, path) for name, path in files if masks and not _is_mask(name, path)]
    landmarks = [
        (name, path)
        for path in entries(child(folder, "landmarks"))
        if (name := path.name if path.is_dir() else markups_stem(path))
    ]
    outlined = {folded(name) for name, _ in masks + landmarks}
    unpaired = set(map(pairing_key, outlined)) - {folded(name) for name, _ in images}
    # An archive that nobody outlined is more likely a backup than a case.
    images += [(stem(z), z) for z in entries(images_folder) if is_zip(z) and folded(stem(z)) in unpaired]
    images, notes = _first_channels(images, outlined, images_folder)

    marker = marker_in(folder)
    cases: dict[str, CaseFiles] = {}
    for kind, found in (("image", images), ("labels", masks), ("landmarks", landmarks)):
        for name, path in found:
            if kind != "image" and folded(name) not in cases and folded(_MASK_SUFFIX.sub("", name)) in cases:
                name = _MASK_SUFFIX.sub("", name)
            case = cases.setdefault(folded(name), CaseFiles(name, marker=marker or Marker()))
            if other := getattr(case, kind):
                raise WeritasError(
                    f"Case {case.name} has both {other.name} and {path.name} in {path.parent}. Keep one."
                )
            setattr(case, kind, path)
    values, stacked = _description(child(folder, "dataset.json"))
    return Layout(sorted(cases.values(), key=lambda case: case.name), values, stacked, notes, marker)


def pairing_key(name: str) -> str:
    """What the names of a case, its scan and its masks have in common."""
    return folded(_MASK_SUFFIX.sub("", name))


def images_by_name(folder: Path, *, masks: bool) -> tuple[dict[str, Path], list[Path]]:
    """A folder's scans or masks by `pairing_key`, and its other entries."""
    found: dict[str, Path] = {}
    for name, path in _images_in(folder):
        key = pairing_key(name)
        if (path.is_file() or not masks) and found.setdefault(key, path) != path:
            raise WeritasError(f"{folder} has both {found[key].name} and {path.name} for one case. Keep one.")
    paired = set(found.values())
    return found, [
        path for path in entries(folder) if path not in paired and suffix(path) not in VOXEL_SUFFIXES
    ]


def _images_in(folder: Path | None) -> list[tuple[str, Path]]:
    return [(path.name if path.is_dir() else stem(path), path) for path in entries(folder) if is_image(path)]


def _is_mask(name: str, path: Path) -> bool:
    return bool(_MASK_SUFFIX.search(name)) or suffix(path) == ".seg.nrrd"


def _first_channels(
    images: list[tuple[str, Path]], outlined: set[str], folder: Path | None
) -> tuple[list[tuple[str, Path]], tuple[str, ...]]:
    """nnU-Net names a case's scans CASE_0000, CASE_0001 and so on. Other people number their cases so."""
    names = {folded(name) for name, _ in images}
    kept = []
    for name, path in images:
        channel = _CHANNEL_SUFFIX.search(name)
        base = _CHANNEL_SUFFIX.sub("", name)
        known = folded(base) in outlined or (folder is not None and folder.name.lower() == "imagestr")
        if not (channel and known and folded(name) not in outlined and f"{folded(base)}_0000" in names):
            kept.append((name, path))
        elif channel[1] == "0000":
            kept.append((base, path))
    note = "The cases have several channels; the first, _0000, is used."
    return kept, (note,) if len(kept) < len(images) else ()


def _description(path: Path | None) -> tuple[dict[str, tuple[int, ...]], bool]:
    if path is None:
        return {}, False
    try:
        description = json.loads(read_text(path, MAX_DESCRIPTION_BYTES))
        values = {}
        for key, value in description.get("labels", {}).items():
            # The Decathlon has value: name. nnU-Net 2 has name: value, or name: values for a region.
            name, numbers = (value, key) if key.isdecimal() and isinstance(value, str) else (key, value)
            values[name.strip()] = _numbers(numbers if isinstance(numbers, list) else [numbers])
        stacked = len(description.get("modality", ())) > 1 and description.get("tensorImageSize") == "4D"
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise WeritasError(f"{path} is not a dataset description with the names of its labels.") from error
    return {name: numbers for name, numbers in values.items() if name and any(numbers)}, stacked


def _numbers(values: Iterable[str | int]) -> tuple[int, ...]:
    return tuple(int(value) for value in values)
