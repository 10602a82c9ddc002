"""The panel's drawings. They are transparent, in colours that suit Slicer's light and dark styles alike."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
import qt
from PIL import Image, ImageDraw, ImageFont
from weritas.arrays import Floats
from weritas.shapes import Shape, closed_curve

from WeritasTrainLib.annotating.guide import Guide

_SUPERSAMPLING = 3  # Pillow does not smooth its lines, so everything is drawn larger and then shrunk.
_GREY = (135, 135, 135, 255)
_BLUE = (70, 130, 200, 255)
_PALE_BLUE = (70, 130, 200, 45)
_ORANGE = (235, 125, 10, 255)
_MOST_NUMBERS = 16


def show_picture(label: qt.QLabel, picture: Image.Image, width: int) -> None:
    """Show a picture so many points wide, sharp on any screen."""
    ratio = label.devicePixelRatioF()
    size = round(width * ratio), round(width * ratio * picture.height / picture.width)
    file = BytesIO()
    picture.resize(size, Image.Resampling.LANCZOS).save(file, "PNG", compress_level=0)
    pixmap = qt.QPixmap()
    pixmap.loadFromData(qt.QByteArray(file.getvalue()))
    pixmap.setDevicePixelRatio(ratio)
    label.setPixmap(pixmap)


def guide_picture(guide: Guide, placed: Sequence[bool], coming: int | None, side: int) -> Image.Image:
    """The model outline with its numbered landmarks. `coming` is the index of the one to place next."""
    picture, pen = _canvas(side, side)
    curve = closed_curve(guide.points)[:, ::-1]
    middle, scale = (curve.min(axis=0) + curve.max(axis=0)) / 2, (side - 52) / np.ptp(curve, axis=0).max()
    curve, points = ((part - middle) * scale + side / 2 for part in (curve, guide.points[:, ::-1]))
    pen.polygon(_flat(curve), _PALE_BLUE)
    pen.line(_flat(np.vstack([curve, curve[:2]])), _GREY, _SUPERSAMPLING, "curve")
    outwards = Shape.from_contours([points]).normals()
    every = -(-len(points) // _MOST_NUMBERS)
    for index in sorted(range(len(points)), key=lambda index: index == coming):
        is_next = index == coming
        radius = 6.5 if is_next else 3.5 / every**0.5
        colour = _ORANGE if is_next else _BLUE if placed[index] else _GREY
        pen.ellipse(_flat(points[index] + [[-radius], [radius]]), colour)
        if is_next or index % every == 0:
            x, y = _flat(points[index] + outwards[index] * (radius + 10))
            font = ImageFont.load_default((15 if is_next else 11) * _SUPERSAMPLING)
            pen.text((x, y), str(index + 1), colour, font, "mm")
    return picture


def shape_picture(shape: Shape, mean: Shape, width: int, height: int) -> Image.Image:
    """Contours over their mean, or a surface seen along each of its axes. Both are in view coordinates."""
    picture, pen = _canvas(width, height)
    low, high = mean.points.min(axis=0), mean.points.max(axis=0)
    middle, reach = (low + high) / 2, 1.25 * (high - low)
    if mean.points.shape[1] == 2:
        scale = min(height / reach[0], width / reach[1])
        for drawn, colour, thickness in ((mean, _GREY, 1), (shape, _BLUE, 2)):
            for part in drawn.parts():
                ring = (closed_curve(part.points, 3) - middle)[:, ::-1] * scale + (width / 2, height / 2)
                pen.line(_flat(np.vstack([ring, ring[:2]])), colour, thickness * _SUPERSAMPLING, "curve")
        return picture
    scale = min(height, width / 3) / reach.max()
    points = (shape.points - middle) * scale * (-1, 1, 1)  # Later slices are drawn higher up.
    normals = shape.normals()[shape.faces].mean(axis=1) * (-1, 1, 1)
    for place, axes in enumerate(([2, 1, 0], [2, 0, 1], [1, 0, 2])):
        corners = points[shape.faces][..., axes]
        light = np.clip(normals[:, axes] @ np.array([-0.35, -0.45, -0.82]), 0, 1)
        shades = np.rint(np.outer(0.55 + 0.75 * light, _BLUE[:3])).clip(0, 255).astype(int).tolist()
        flat = corners[..., :2] + ((place + 0.5) * width / 3, height / 2)
        for index in np.argsort(-corners[..., 2].mean(axis=1)):
            pen.polygon(_flat(flat[index]), tuple(shades[index]))
    return picture


def _canvas(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGBA", (width * _SUPERSAMPLING, height * _SUPERSAMPLING))
    return picture, ImageDraw.Draw(picture)


def _flat(points: Floats) -> list[float]:
    return (points * _SUPERSAMPLING).ravel().tolist()
