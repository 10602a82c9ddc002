"""Pictures of outlines on scans, upright as a radiologist sees them. It needs no matplotlib."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from unicodedata import combining, normalize

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from weritas.arrays import Array, Bools, Floats
from weritas.core.labels import Labels, all_of
from weritas.core.scan import Scan
from weritas.geometry.boxes import bounding_box
from weritas.geometry.view import Plane, View
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape

Colour = tuple[int, int, int]
# Okabe and Ito's colours, which stay apart for colour-blind readers.
STRUCTURE_COLOURS: tuple[Colour, ...] = (
    *((255, 170, 0), (230, 130, 190), (0, 190, 140), (240, 228, 66)),
    *((213, 94, 0), (0, 114, 178), (153, 153, 153)),
)
TRUTH_COLOUR: Colour = (86, 190, 255)
_BACKGROUND = (20, 22, 26)
_GAP = 4
_DOT = 3
_CAPTION_HEIGHT = 22
# The window is this many times as wide as the outlines, so that the anatomy round them shows.
_CONTEXT = 1.8


def structure_colour(index: int) -> Colour:
    return STRUCTURE_COLOURS[index % len(STRUCTURE_COLOURS)]


@dataclass(frozen=True, eq=False)
class Window:
    """A square part of a scan's slices, and the pixels that show it.

    Attributes:
        corner: `(2,)`, of the top left, as (row, column) in view coordinates, mm.
        side: mm.
        pixels: along each side of the picture.
    """

    view: View
    corner: Floats
    side: float
    pixels: int

    @classmethod
    def around(cls, view: View, mask: Bools | None, pixels: int) -> "Window":
        """Centred on a mask `[k, j, i]`; the whole slice if there is none, or it is empty."""
        spacing = view.spacing[-2:]
        field = np.array(view.shape[-2:]) * spacing
        low, high = np.zeros(2), field
        if mask is not None and (box := bounding_box(view.upright(mask))):
            low, high = np.array([[side.start, side.stop] for side in box[-2:]]).T * spacing
        side = min(max(_CONTEXT * (high - low).max(), field.max() / 6), field.max())
        corner = np.where(side < field, np.clip((low + high - side) / 2, 0, field - side), (field - side) / 2)
        return cls(view, corner - spacing / 2, float(side), pixels)

    def grey(self, values: Array) -> Image.Image:
        """An upright slice `[row, column]`, with its contrast set from the part that shows."""
        finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
        return grey_picture(self._resampled(finite), self._resampled(np.ones_like(finite)) > 0)

    def draw_mask(self, picture: Image.Image, mask: Bools, colour: Colour, dotted: bool = False) -> None:
        """Draw the edge of an upright mask `[row, column]`."""
        if mask.any():
            draw_edge(picture, self._resampled(mask.astype(np.float32)) >= 0.5, colour, dotted)

    def draw_surface(self, picture: Image.Image, surface: Shape, number: int, colour: Colour) -> None:
        """Draw where a surface in RAS cuts one of the view's slices."""
        points = self.view.from_ras(surface.points)
        points[:, 0] -= number * self.view.spacing[0]
        points[:, 1:] = (points[:, 1:] - self.corner) * self.pixels / self.side - 0.5
        draw_edge(picture, fill(surface.at(points), (1, self.pixels, self.pixels))[0], colour)

    def _resampled(self, values: Floats) -> Floats:
        top, left = self.corner / self.view.spacing[-2:] + 0.5
        height, width = self.side / self.view.spacing[-2:]
        return np.asarray(
            Image.fromarray(np.ascontiguousarray(values)).transform(
                (self.pixels, self.pixels),
                Image.Transform.EXTENT,
                (left, top, left + width, top + height),
                Image.Resampling.BILINEAR,
            )
        )


def largest_slice(view: View, mask: Bools) -> int:
    """The number of the view's slice that holds most of a volume's mask `[k, j, i]`."""
    return int(view.upright(mask).sum(axis=(1, 2)).argmax())


def grey_picture(values: Floats, within: Bools) -> Image.Image:
    """Of `values` `[row, column]`, with its contrast set from those `within` the scan. The rest is black."""
    low, high = np.percentile(values[within][::7], (0.5, 99.5))
    levels = np.clip((values - low) / ((high - low) or 1), 0, 1) * within * 255
    return Image.fromarray(levels.astype(np.uint8)).convert("RGB")


def draw_edge(picture: Image.Image, inside: Bools, colour: Colour, dotted: bool = False) -> None:
    """Draw the edge of a region `[row, column]` of the picture's own pixels."""
    padded = np.pad(inside, 1)
    edge = np.any([np.roll(padded, step, axis) != padded for axis in (0, 1) for step in (-1, 1)], axis=0)
    if dotted:
        edge &= (np.indices(edge.shape) // _DOT).sum(axis=0) % 2 == 0
    picture.paste(colour, mask=Image.fromarray(edge[1:-1, 1:-1]))


def overlay(
    scan: Scan,
    labels: Labels | None = None,
    *,
    truth: Labels | None = None,
    plane: Plane | None = None,
    count: int = 5,
    pixels: int = 224,
    to_check: Sequence[int] = (),
) -> Image.Image:
    """A row of up to `count` slices spread through the outlines, each `pixels` square.

    `labels` has a colour for each structure, and `truth` is blue. Both lie on the scan's grid.
    One slice is the middle one. With no outlines, the slices are spread through the whole scan.
    With slices `to_check`, by array index, it shows and marks those, and then the ones nearest the middle.
    Of a `truth` that was drawn on only some slices, it shows just those.
    """
    view = View.of(scan.grid, plane)
    layers = [] if truth is None else [(m & truth.known(n), TRUTH_COLOUR) for n, m in enumerate(truth.masks)]
    if labels is not None:
        layers += [(mask, structure_colour(index)) for index, mask in enumerate(labels.masks)]
    outlined = np.zeros(scan.grid.shape, bool)
    for mask, _ in layers:
        outlined |= mask

    def stack(voxels: Array) -> Array:
        upright = view.upright(voxels)
        return upright if view.dimensions == 3 else upright[None]

    window = Window.around(view, outlined, pixels)
    filled = stack(outlined).any(axis=(1, 2))
    numbers = np.flatnonzero(filled if filled.any() else ~filled)
    drawn = all_of(truth.annotated_slices.values()) if truth else ()
    numbers = np.sort([view.stored_slice(index) for axis, index in drawn if axis == view.order[0]] or numbers)
    doubtful = [view.stored_slice(index) for index in to_check]
    spread = numbers[((np.arange(count) + 0.5) / count * len(numbers)).astype(int)]
    others = sorted(spread, key=lambda number: abs(number - spread[count // 2]))
    tiles = []
    for number in sorted(list(dict.fromkeys([*doubtful, *others]))[: max(count, len(doubtful) + 1)]):
        tile = window.grey(stack(scan.voxels)[number])
        for mask, colour in layers:
            window.draw_mask(tile, stack(mask)[number], colour)
        if view.dimensions == 3:
            write(tile, f"slice {view.stored_slice(int(number))}{': check' * (number in doubtful)}")
        tiles.append(tile)
    return sheet(tiles, columns=len(tiles))


def write(picture: Image.Image, text: str, at: tuple[int, int] = (5, 3), size: int = 13) -> None:
    """Put one line of white text on a picture, with its top left corner at the pixel `at`."""
    font = ImageFont.load_default(size)
    # Pillow's own font has no accented letters.
    line = " ".join("".join(c for c in normalize("NFKD", text) if not combining(c)).split())
    ImageDraw.Draw(picture).text(at, line, "white", font, stroke_width=1, stroke_fill=_BACKGROUND)


def sheet(pictures: Sequence[Image.Image], captions: Sequence[str] = (), *, columns: int) -> Image.Image:
    """Pictures in rows, each with its caption above it if there are captions."""
    heading = _CAPTION_HEIGHT if captions else 0
    width = max(picture.width for picture in pictures) + _GAP
    height = max(picture.height for picture in pictures) + _GAP + heading
    columns = min(columns, len(pictures))
    page = Image.new(
        "RGB", (columns * width - _GAP, -(-len(pictures) // columns) * height - _GAP), _BACKGROUND
    )
    for index, picture in enumerate(pictures):
        left, top = index % columns * width, index // columns * height
        page.paste(picture, (left, top + heading))
        if captions:
            # A strip of its own cuts a long caption off before the next one.
            strip = Image.new("RGB", (width - _GAP, heading), _BACKGROUND)
            write(strip, captions[index])
            page.paste(strip, (left, top))
    return page


def data_uri(picture: Image.Image) -> str:
    """The picture as a JPEG for the `src` of a self-contained page."""
    file = BytesIO()
    picture.save(file, "JPEG", quality=88, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
