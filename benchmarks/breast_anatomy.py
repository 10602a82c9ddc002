"""Whole torsos to paint, from Pelicano and others' tissue maps, and the rule of where a breast ends.

A map holds only what lies in front of the chest wall, so the chest, the back and the arms are made up.
Arrays are `[slice, row, column]`: towards the head, the back and the patient's left, in voxels of 1.5 mm.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from weritas.arrays import Array, Bools, Floats
from weritas.formats.images import read_image
from weritas.geometry.raster import Raster, along_each_axis
from weritas.geometry.view import View

VOXEL = 1.5
WRONG_WALL = (56, 76, 100)  # exams that are left out
BEHIND_STERNUM = 25.0  # mm: the coronal plane at which a breast ends at the side
FLAT = np.tan(np.radians(15))  # the slope at which a breast ends above and below
Tissue = IntEnum(
    "Tissue",
    "AIR SKIN UNDER_SKIN NIPPLE PECTORAL FASCIA MUSCLE RIB LUNG VESSEL HEART BLOOD DEEP_FAT LIVER "
    "GUT IMPLANT",
    start=0,
)
# Fat and gland share the codes from FIRST_GRADE on, by how glandular a voxel is among its breast's voxels.
# The painter chooses the grade at which gland begins, and so the density.
FIRST_GRADE, GRADES = 32, 96
IN_BREAST = 128


@dataclass(frozen=True, eq=False)
class Torso:
    """`codes` are of `Tissue` or a grade, plus `IN_BREAST`. Places are voxel indices `(3,)`.

    Attributes:
        sternum: the front of the chest wall in the midline, level with the breasts.
        tips: `(2, 3)`, the front of the right and of the left breast, or of where it was.
    """

    codes: Array
    sternum: Floats
    tips: Floats
    implants: bool


def exams(data: Path, *, unseen: bool) -> list[Path]:
    """The maps for training, or every eighth one, which training never sees. Each is of another patient."""
    numbered = {int(path.name[5:8]): path for path in sorted((data / "breast_anatomy/maps").glob("Exam_*"))}
    return [path for n, path in numbered.items() if n not in WRONG_WALL and (n % 8 == 0) == unseen]


@cache
def _interpolation(size: int, knots: int) -> Floats:
    weights = np.exp(-((np.linspace(0, knots - 1, size)[:, None] - np.arange(knots)) ** 2).clip(max=30))
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


def smooth_noise(shape: tuple[int, ...], length: Floats | float, random: np.random.Generator) -> Floats:
    """Of unit variance, and alike over about `length` voxels along each axis."""
    knots = ((np.array(shape) / length).astype(int) + 2).tolist()
    noise = random.standard_normal(knots, np.float32)
    return along_each_axis(noise, list(map(_interpolation, shape, knots)))


def blurred(values: Array, voxels: Floats | float) -> Floats:
    return Raster(values, np.zeros(values.ndim), np.ones(values.ndim)).blurred(voxels)


def torso(
    path: Path, random: np.random.Generator, *, lacks: int | None = None, implants: bool = False
) -> Torso:
    """A map made whole. `lacks` is the side, 0 or 1, whose breast has been removed."""
    scan = read_image(path)
    drawn = View.of(scan.grid, "axial").upright(scan.voxels)[5:-5, :-3]
    cut, margin = drawn.shape[1] + 4, (272 - drawn.shape[2]) // 2
    drawn = np.pad(drawn, ((0, 0), (4, 0), (margin, margin)))
    fat = (drawn > 0) & (drawn != 5)
    wall = _wall(fat)
    midline, level = _midline_and_level(fat)
    sternum = np.array([level, np.median(wall[level - 10 : level + 10, midline - 5 : midline + 5]), midline])
    chest, back = _chest_and_back(fat, wall, sternum, random)
    height = _height_above(chest)
    body = (height < 4) | back
    body[:, :cut] |= fat | ndimage.maximum_filter1d(fat, 9, axis=1, origin=4) & (height[:, :cut] < 9)
    body = blurred(body, 1.0) > 0.5

    sides = (np.s_[:, :, :midline], np.s_[:, :, midline:])
    breast, tips = np.zeros_like(body), np.zeros((2, 3))
    for number, side in enumerate(sides):
        breast[side] = _by_the_rule(body[side], height[side], sternum)
        row = breast[side].any(axis=(0, 2)).argmax() + 1
        tips[number] = np.insert(np.argwhere(breast[side][:, row]).mean(axis=0), 1, row)
    tips[1, 2] += midline
    if lacks is not None:
        side = sides[lacks]
        left_over = random.uniform(5, 18) + 2 * smooth_noise(body.shape, 25, random)[side]
        behind = np.maximum(np.arange(body.shape[1]) - sternum[1] - 10, 0)[:, None].astype(np.float32)
        medial = np.exp(-np.abs(np.arange(body.shape[2], dtype=np.float32) - midline) / 12)[side[2]]
        body[side] &= height[side] < left_over + 0.5 * behind + 15 * medial
        breast[side] = False

    codes = np.where(body, FIRST_GRADE + random.integers(0, 8, body.shape, np.uint8), 0).astype(np.uint8)
    codes[:, :cut] = _graded(drawn, body[:, :cut], breast[:, :cut], height[:, :cut], tips, random)
    _fill_chest(codes, -height, sternum, random)
    if implants:
        _add_implants(codes, breast, height, tips, random)
    _add_arms(codes, sternum, random)
    inner = blurred(codes > 0, 1.2)
    codes[(codes >= FIRST_GRADE) & (inner < 0.95)] = Tissue.UNDER_SKIN
    codes[(codes > 0) & (inner < 0.78)] = Tissue.SKIN
    for tip in tips:
        codes[_ellipsoid(codes.shape, tip, np.full(3, 5.0)) & breast] = Tissue.NIPPLE
    codes[breast] += IN_BREAST
    return Torso(codes, sternum, tips, implants)


def _by_the_rule(body: Bools, height: Floats, sternum: Floats) -> Bools:
    """The breast in one half of the body, by docs/ready-models.md. `height` is above the chest wall, mm."""
    tissue = body & (height > 0)
    tissue[:, int(sternum[1] + BEHIND_STERNUM / VOXEL) :] = False
    heights = ndimage.gaussian_filter1d((height * tissue).max(axis=(1, 2)), 1.5)
    near = np.abs(np.arange(len(heights)) - sternum[0]) < 40
    peak = int((heights * near).argmax())
    for away in (np.s_[peak:], np.s_[peak::-1]):
        slope = np.pad(heights[away], (0, 10), "edge")
        ended = (slope[:-10] < 0.7 * slope[0]) & (slope[:-10] - slope[10:] < FLAT * 10 * VOXEL)
        tissue[away][np.logical_or.accumulate(ended)] = False
    return tissue


def _wall(fat: Bools) -> Floats:
    """`[slice, column]`: the first row behind the fat; the map's last where there is none."""
    rows = np.where(fat.any(axis=1), fat.shape[1] - fat[:, ::-1].argmax(axis=1), fat.shape[1])
    return ndimage.gaussian_filter(ndimage.median_filter(rows, 7).astype(np.float32), (3, 2))


def _midline_and_level(fat: Bools) -> tuple[int, int]:
    """The column between the breasts, and the slice in which they reach furthest forward."""
    columns, middle = ndimage.gaussian_filter1d(fat.sum(axis=(0, 1)).astype(float), 5), fat.shape[2] // 2
    fronts = np.where(fat.any(axis=1), fat.argmax(axis=1), fat.shape[1])
    level = ndimage.gaussian_filter1d(np.quantile(fronts, 0.1, axis=1), 6).argmin()
    return middle - 25 + int(columns[middle - 25 : middle + 25].argmin()), int(level)


def _chest_and_back(
    fat: Bools, wall: Floats, sternum: Floats, random: np.random.Generator
) -> tuple[Bools, Bools]:
    """All within the chest wall, and the body behind the map. Both widen, and close in a rounded back."""
    cut, middle = fat.shape[1], int(sternum[2])
    end = max(int(sternum[1] + random.uniform(185, 235) / VOXEL), cut + 60)
    row = np.arange(end + 16, dtype=np.float32)[:, None]
    behind, aside = np.maximum(row - cut, 0), np.arange(fat.shape[2], dtype=np.float32) - middle

    def smoothed(widths: Floats, sigma: float) -> Floats:
        even = ndimage.gaussian_filter1d(ndimage.median_filter(widths.astype(np.float32), 15), sigma)
        return even[:, None, None]

    def rounded(start: Floats, widest: Floats, last: int) -> Floats:
        widening = 1 - (1 - np.minimum(behind / 50, 1)) ** 2.5
        return (start + (widest - start) * widening) * np.cbrt(
            np.maximum(1 - (behind / (last - cut)) ** 4, 0)
        )

    chest, back, under_skin = [], [], random.uniform(8, 35) / VOXEL
    for away in (np.s_[..., middle - 1 :: -1], np.s_[..., middle:]):
        across = fat[away].any(axis=1)
        outer = smoothed(across.shape[1] - across[:, ::-1].argmax(axis=1), 4)
        inner = smoothed((wall[away][:, 30:] > cut - 2).argmax(axis=1) + 30, 8)
        widest = np.maximum(outer, np.median(outer)) + random.uniform(0, 8)
        chest.append(rounded(inner, np.maximum(widest - under_skin, inner), end - 8))
        back.append(rounded(outer, widest, end))
    within = (aside > -chest[0]) & (aside < chest[1]) & (row >= np.minimum(wall, cut)[:, None])
    return within, (aside > -back[0]) & (aside < back[1]) & (row >= cut)


def _height_above(chest: Bools) -> Floats:
    """The signed distance from the chest wall, mm, negative within. It is found on every third voxel."""
    coarse = chest[1::3, 1::3, 1::3]
    far = ndimage.distance_transform_edt(~coarse) - ndimage.distance_transform_edt(coarse)
    far = np.pad(3 * VOXEL * (far - np.sign(far) / 2), 1, "edge")
    return (
        Raster(far, np.full(3, -2.0), np.full(3, 3.0)).on_lattice(np.zeros(3), np.ones(3), chest.shape).values
    )


def _graded(
    drawn: Array, body: Bools, breast: Bools, height: Floats, tips: Floats, random: np.random.Generator
) -> Array:
    """The map's own pattern of gland, faded towards the skin and the wall, where the maps call too much."""
    gland = np.array([0, 0, 1, 0.5, 0, 0, 1, 1], np.float32)[drawn]
    central = np.clip(2 * blurred(breast, random.uniform(2.5, 6)) - 0.9, 0, 1)
    forward = np.minimum(height / (random.uniform(0.05, 1) * height[breast].max()), 1)
    score = blurred(gland, 0.5) + random.uniform(0, 0.9) * blurred(gland, 2.5) + 0.25
    score += 0.12 * smooth_noise(gland.shape, 9, random) + 0.13 * smooth_noise(
        gland.shape, random.uniform(1.3, 3, 3), random
    )
    sheets = 1 - np.abs(smooth_noise(gland.shape, random.uniform(4, 9), random)) / 0.2  # as ligaments are
    score += random.uniform(0, 0.45) * np.maximum(sheets, 0)
    # The ducts converge on the nipple, and there the gland comes right up to the skin.
    reach, ducts = random.uniform(14, 36), np.zeros_like(score)
    for tip in tips:
        z, y, x = (
            np.exp(-(((np.arange(n) - c) / reach) ** 2).clip(max=20))
            for n, c in zip(gland.shape, tip, strict=True)
        )
        ducts += np.outer(z, y).astype(np.float32)[..., None] * x.astype(np.float32)
    score *= (0.12 + 0.88 * central) * (0.3 + 0.7 * forward) + random.uniform(0, 1.1) * ducts
    # The densest grades are the finest, so that a fatty breast has partial volumes too.
    steps = np.quantile(score[breast][::7], 1 - np.linspace(1, 0, GRADES + 1)[1:-1] ** 2)
    codes = np.zeros(body.shape, np.uint8)
    codes[body] = FIRST_GRADE + np.searchsorted(steps, score[body])
    return codes


def _ellipsoid(shape: tuple[int, ...], centre: Floats, radii: Floats) -> Bools:
    z, y, x = (
        ((np.arange(n) - c) / r).astype(np.float32) ** 2 for n, c, r in zip(shape, centre, radii, strict=True)
    )
    return (z[:, None] + y)[..., None] < 1 - x


def _fill_chest(codes: Array, depth: Floats, sternum: Floats, random: np.random.Generator) -> None:
    """Pectoral muscles, ribs, lungs, heart, liver and gut, by the `depth` beneath the chest wall, mm."""
    shape, uniform = codes.shape, random.uniform
    up = (np.arange(shape[0], dtype=np.float32)[:, None, None] - np.float32(sternum[0])) * VOXEL
    aside = np.abs(np.arange(shape[2], dtype=np.float32) - np.float32(sternum[2])) * VOXEL
    flat = (shape[0], 1, shape[2])
    bulk = np.clip((up + uniform(20, 70)) / 90, 0, 1.2) * np.exp(-(((aside - uniform(65, 95)) / 60) ** 2))
    pectoral = uniform(1.5, 4) + uniform(6, 24) * bulk
    fascia = pectoral + np.maximum(
        uniform(0, 2) + uniform(0, 20) * bulk**2 * aside / 90 + 2 * smooth_noise(flat, 18, random), 0
    )
    ribs = fascia + uniform(0, 8) * bulk
    inner = ribs + uniform(7, 14)
    is_rib = (np.sin((up - uniform(0, 0.4) * aside) / uniform(4, 5.5) + uniform(0, 6)) > 0.3) | (aside < 14)

    def organ(centre: tuple[float, ...], radii: tuple[float, ...]) -> tuple[Floats, Floats]:
        return sternum + (centre + random.normal(0, 10, 3)) / VOXEL, radii * uniform(0.85, 1.2, 3) / VOXEL

    fine, coarse = smooth_noise(shape, 3, random), smooth_noise(shape, 12, random)
    organs = np.where(fine > 1.7, np.uint8(Tissue.VESSEL), np.uint8(Tissue.LUNG))
    dome = uniform(-135, -70)
    organs[_ellipsoid(shape, *organ((60, 80, 0), (130, 55, 25)))] = Tissue.DEEP_FAT
    gut = _ellipsoid(shape, *organ((dome - 20, 95, 60), (95, 110, 90)))
    organs[gut] = np.where(coarse[gut] > 0, Tissue.GUT, Tissue.DEEP_FAT)
    organs[_ellipsoid(shape, *organ((dome, 90, -50), (95, 115, 105)))] = Tissue.LIVER
    centre, radii = organ((dome + 105, 60, 20), (52, 52, 65))
    for share, tissue in ((1.1, Tissue.DEEP_FAT), (1, Tissue.HEART)):
        organs[_ellipsoid(shape, centre, share * radii)] = tissue
    organs[_ellipsoid(shape, centre, 0.85 * radii) & (coarse > -0.7)] = Tissue.BLOOD
    organs[_ellipsoid(shape, *organ((40, 120, 10), (300, 14, 14)))] = Tissue.BLOOD
    np.copyto(codes, organs, where=depth > inner)
    codes[(depth > 0) & (depth <= inner)] = Tissue.MUSCLE
    codes[(depth > ribs + 1) & (depth < inner - 2) & is_rib] = Tissue.RIB
    codes[(depth > 0) & (depth < fascia)] = Tissue.FASCIA
    codes[(depth > 0) & (depth < pectoral) & (fine < 1.8)] = Tissue.PECTORAL


def _add_implants(
    codes: Array, breast: Bools, height: Floats, tips: Floats, random: np.random.Generator
) -> None:
    room = (blurred(breast, 4.0) > 0.8) & breast
    for k, j, i in tips.astype(int):
        depth = height[k, j, i] / VOXEL
        radii = np.array([1, 0, 1]) * random.uniform(28, 40) + [0, random.uniform(0.25, 0.4) * depth, 0]
        codes[_ellipsoid(codes.shape, np.array([k, j + 0.65 * depth, i]), radii) & room] = Tissue.IMPLANT


def _add_arms(codes: Array, sternum: Floats, random: np.random.Generator) -> None:
    """Along the body, in half of the torsos."""
    if random.random() < 0.5:
        return
    for sign in (-1, 1):
        centre = sternum + np.array([0, random.uniform(50, 110), sign * random.uniform(175, 205)]) / VOXEL
        radii, air = np.array([900, 1, 1]) * random.uniform(35, 50) / VOXEL, codes == 0
        codes[_ellipsoid(codes.shape, centre, radii) & air] = FIRST_GRADE
        codes[_ellipsoid(codes.shape, centre, 0.7 * radii) & air] = Tissue.MUSCLE
