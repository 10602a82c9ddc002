"""Label images: one value in each voxel, where an inner structure's value stands for its parent too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from weritas.arrays import Array
from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.formats.legend import legend_of, parse_legend
from weritas.formats.names import PathLike, suffix
from weritas.formats.stored import Stored
from weritas.formats.volume_files import write_volumes

_MOST_GREY_LABELS = 20
_LEGEND_KEY = "Weritas_Legend"
# The header key that takes a legend, and how many characters it holds.
_LEGEND_FIELDS = {"nifti": ("descrip", 79), "mha": (_LEGEND_KEY, 4000)}
_OTHER_LEGEND_FIELD = (_LEGEND_KEY, 50_000)


def write_label_image(labels: Labels, path: Path, format: str, *, flat: bool) -> None:
    """Write as "nifti", "nrrd", "mha" or "png". With `flat`, the one slice is stored as a 2D image."""
    key, room = _LEGEND_FIELDS.get(format, _OTHER_LEGEND_FIELD)
    # Comparing every pair would be slow for many structures.
    overlap = len(labels.masks) > 1 and np.count_nonzero(labels.masks) > labels.masks.any(axis=0).sum()
    if crossing := labels.crossing() if overlap else []:
        from weritas.core.nesting import coverage, nested

        labels = replace(labels, structures=nested(labels.structures, coverage(labels.masks)))
    values = labels.label_map()
    legend = legend_of(labels.structures, values, short=format == "nifti")
    fields = {key: legend} if len(legend) <= room else {}
    # Nesting that only the masks show would be lost without a legend.
    if crossing and (crossing := labels.crossing() if fields else crossing):
        raise cannot_hold(path, *crossing[0])
    if format == "png":
        from weritas.formats.pictures import write_picture

        write_picture(values[0], path, fields)
    else:
        write_volumes(values[None], labels.grid, path, flat=flat, fields=fields)


def cannot_hold(path: PathLike, first: Structure, second: Structure) -> WeritasError:
    """The refusal of two structures that cross."""
    return WeritasError(
        f"{path} cannot hold both '{first.name}' and '{second.name}': they overlap, and a label image has "
        "one value in each voxel. Write .seg.nrrd, DICOM SEG or RTSTRUCT."
    )


def structures_in_legend(stored: Stored, values: Array) -> Sequence[Structure]:
    """Those that Weritas wrote as these very `values` `[k, j, i]`. None for any other label image."""
    legend = stored.fields.get(_LEGEND_KEY) or stored.fields.get("descrip", "")
    return parse_legend(legend, values)


def label_values(path: Path, stored: Stored) -> tuple[Array, list[str]]:
    """Whole numbers `[k, j, i]`, and what it took to get them."""
    volumes = stored.volumes
    if stored.colour and not (volumes[:3] == volumes[0]).all():
        red, green, blue = volumes[:3].astype(np.int32)
        return red << 16 | green << 8 | blue, ["Each colour of the mask was taken as a label."]
    if len(volumes) > 1 and not stored.colour:
        raise WeritasError(f"{path} holds {len(volumes)} volumes, but a label image has one.")
    values = volumes[0]
    if suffix(path) in (".jpg", ".jpeg") or _has_soft_edges(values):
        return (values > values.max() / 2) * np.uint8(255), ["The mask is blurred, and was cut at one half."]
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        whole = np.round(values)
        if np.abs(values - whole).max() < 0.01 and np.abs(whole).max() < 2**31:
            values = whole.astype(np.int32)
        elif values.min() > -0.01 and values.max() < 1.01:
            return (values >= 0.5).view(np.uint8), ["The mask holds fractions, and was cut at one half."]
    if values.dtype.kind not in "iu" or values.min() < 0:
        raise WeritasError(f"{path} does not look like a mask: its values are not whole numbers from 0 up.")
    return values, []


def _has_soft_edges(values: Array) -> bool:
    """Whether it is 0 and 255 with many greys between, as a painting program or resizing leaves it."""
    if values.dtype != np.uint8 or values.max() != 255:
        return False
    counts = np.bincount(values[values != 0])
    return bool(np.count_nonzero(counts) > _MOST_GREY_LABELS and counts[255] > counts.sum() / 4)
