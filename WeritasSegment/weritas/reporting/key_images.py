"""A report's pictures: planes through the outlines, cut in patient space from a scan on any grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from weritas.arrays import Array, Floats
from weritas.core.labels import Labels, ancestors
from weritas.core.scan import Scan
from weritas.geometry.boxes import bounding_box
from weritas.geometry.grid import Grid
from weritas.geometry.view import Plane, View
from weritas.measuring.diameters import Diameter
from weritas.reporting.drawing import TRUTH_COLOUR, Colour, draw_edge, grey_picture, structure_colour

_PLANES: tuple[Plane, ...] = ("axial", "sagittal", "coronal")
_SHORT_NAMES = {"transverse": "TR", "anteroposterior": "AP", "craniocaudal": "CC"}
_CONTEXT = 1.6  # A picture is this many times as wide as the outlines.
_TINT = 0.15
_WHITE = (255, 255, 255)


@dataclass(frozen=True, eq=False)
class _Section:
    """A square picture's place in the patient.

    Attributes:
        centre, right, down: `(3,)`, RAS. The last two are unit vectors.
        side: mm.
    """

    caption: str
    centre: Floats
    right: Floats
    down: Floats
    side: float
    calipers: tuple[Diameter, ...] = ()

    def sampled(self, voxels: Array, grid: Grid, pixels: int) -> Floats:
        """`[row, column]` of `voxels` `[k, j, i]`; NaN beyond the grid."""
        reach = ((np.arange(pixels) + 0.5) / pixels - 0.5)[:, None] * self.side
        indices = grid.to_index(self.centre + (reach * self.down)[:, None] + reach * self.right)
        values = ndimage.map_coordinates(voxels, np.moveaxis(indices, -1, 0), np.float32, 1, "nearest")
        return np.where(((indices >= -0.5) & (indices <= np.array(grid.shape) - 0.5)).all(-1), values, np.nan)


def key_images(
    labels: Labels, scan: Scan | None, calipers: Sequence[Diameter], pixels: int, count: int = 3
) -> list[Image.Image]:
    """Axial, sagittal and coronal, tilted as any calipers are. A single slice gives one picture."""
    grid, (centre, side) = labels.grid, _field(labels)
    largest = max(labels.masks, key=np.count_nonzero, default=np.zeros(grid.shape, bool))
    through = grid.to_ras(np.argwhere(largest).mean(axis=0)) if largest.any() else centre
    sections = []
    for view in (View.of(grid, plane) for plane in _PLANES[: count if grid.dimensions == 3 else 1]):
        if own := tuple(caliper for caliper in calipers if caliper.plane == view.plane):
            right, up, out, middle = own[0].section[:3].T
            level = centre + ((middle - centre) @ out) * out
            sections.append(_Section(view.plane, level, right, -up, side, own))
        else:
            number = round(grid.to_index(through)[view.order[0]])
            sections.append(_slice(view, number, centre, side, view.plane if grid.unit == "mm" else ""))
    return [_picture(section, labels, scan, pixels) for section in sections]


def slice_images(labels: Labels, scan: Scan | None, count: int, pixels: int) -> list[Image.Image]:
    """Up to `count` of the acquired slices, spread through the outlines of a volume."""
    view, (centre, side) = View.of(labels.grid), _field(labels)
    if view.dimensions == 2:
        return []
    filled = np.flatnonzero(view.upright(np.asarray(labels.masks.any(axis=0))).any(axis=(1, 2)))
    places = ((np.arange(count if len(filled) else 0) + 0.5) / count * len(filled)).astype(int)
    numbers = [view.stored_slice(int(number)) for number in np.unique(filled[places])]
    return [_picture(_slice(view, n, centre, side, f"slice {n}"), labels, scan, pixels) for n in numbers]


def _field(labels: Labels) -> tuple[Floats, float]:
    """The middle of the outlines, `(3,)`, RAS, and the side of a picture that holds them all, mm."""
    grid = labels.grid
    box = bounding_box(np.asarray(labels.masks.any(axis=0))) or [slice(0, size) for size in grid.shape]
    low, high = np.array([[side.start, side.stop] for side in box]).T
    extent, whole = (((sizes - 1) * grid.spacing).max() for sizes in (high - low, np.array(grid.shape)))
    side = np.clip(_CONTEXT * extent, whole / 6, max(whole, 1.15 * extent))
    return grid.to_ras((low + high - 1) / 2), float(max(side, grid.spacing.min()))


def _slice(view: View, number: int, centre: Floats, side: float, caption: str) -> _Section:
    """The slice with that array index."""
    grid = view.grid
    index = grid.to_index(centre)
    index[view.order[0]] = number
    axes = (grid.steps / grid.spacing[:, None])[list(view.order)] * np.where(view.flipped, -1, 1)[:, None]
    return _Section(caption, grid.to_ras(index), axes[2], axes[1], side)


def _picture(section: _Section, labels: Labels, scan: Scan | None, pixels: int) -> Image.Image:
    picture = Image.new("RGB", (pixels, pixels))
    if scan is not None:
        # ndimage has no half precision.
        voxels = scan.voxels.astype(np.float32) if scan.voxels.dtype == np.float16 else scan.voxels
        values = section.sampled(voxels, scan.grid, pixels)
        if (within := np.isfinite(values)).any():
            picture = grey_picture(np.nan_to_num(values), within)
    depths = [len(ancestors(labels.structures, index)) for index in range(len(labels.structures))]
    sizes = [np.count_nonzero(mask) for mask in labels.masks]
    # An outer wall is drawn last. It hides the walls that it shares, so what lies inside is tinted.
    for index in sorted(range(len(depths)), key=lambda index: (-depths[index], -sizes[index])):
        inside = section.sampled(labels.masks[index].view(np.uint8), labels.grid, pixels) >= 0.5
        if depths[index] or scan is None:
            picture.paste(structure_colour(index), mask=Image.fromarray(inside * np.uint8(255 * _TINT)))
        draw_edge(picture, inside, structure_colour(index))
    letters = max(pixels // 26, 15)
    for caliper in section.calipers:
        _draw_caliper(picture, section, caliper, letters)
    _label(picture, section.caption, (5, 3), letters)
    if labels.grid.unit == "mm":
        _label(picture, _direction(-section.right), (4, (pixels - letters) // 2), letters)
        _label(picture, _direction(section.down), ((pixels - letters) // 2, pixels - letters - 6), letters)
    return picture


def _label(picture: Image.Image, text: str, at: tuple[int, int], size: int, colour: Colour = _WHITE) -> None:
    """On a black plate, since fat and urine are as bright as any letters."""
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(size)
    if text:
        draw.rectangle((at[0] - 3, at[1], at[0] + font.getlength(text) + 3, at[1] + size + 5), "black")
        draw.text(at, text, colour, font)


def _direction(vector: Floats) -> str:
    axis = int(np.abs(vector).argmax())
    return ("RAS" if vector[axis] > 0 else "LPI")[axis]


def _draw_caliper(picture: Image.Image, section: _Section, caliper: Diameter, letters: int) -> None:
    pixels = picture.width
    offsets = np.array([caliper.start, caliper.end]) - section.centre
    ends = (offsets @ np.array([section.right, section.down]).T / section.side + 0.5) * pixels
    along = ends[1] - ends[0]
    tick = np.array([along[1], -along[0]]) / (np.linalg.norm(along) or 1) * letters / 3
    for colour, width in (("black", pixels // 160 + 3), (TRUTH_COLOUR, pixels // 160 + 1)):
        for line in (ends, *(np.array([end - tick, end + tick]) for end in ends)):
            ImageDraw.Draw(picture).line(line.ravel().tolist(), colour, width)
    # Beside the lines the lengths would hide the gland, so they are listed in a corner.
    label = f"{_SHORT_NAMES[caliper.name]} {caliper.length:.1f} mm{', edited' * caliper.edited}"
    _label(
        picture, label, (5, 3 + (section.calipers.index(caliper) + 1) * (letters + 6)), letters, TRUTH_COLOUR
    )
    beyond = ends[1] + along / (np.linalg.norm(along) or 1) * 1.2 * letters - 0.6 * letters
    left, top = np.clip(beyond, 0, pixels - 1.5 * letters).astype(int).tolist()
    _label(picture, _SHORT_NAMES[caliper.name], (left, top), letters, TRUTH_COLOUR)
