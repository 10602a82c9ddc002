"""Synthetic breast MRI: a torso is posed, its tissues get random signals, and a scanner's faults are added.

A network that has seen every contrast copes with the real one (Billot and others' SynthSeg, 2023).
Arrays are `[slice, row, column]`, as in `breast_anatomy`, and lengths are in mm.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from breast_anatomy import FIRST_GRADE, GRADES, IN_BREAST, VOXEL, Tissue, Torso, blurred, smooth_noise
from scipy.special import expit
from weritas.arrays import Array, Floats

Contrast = Literal["suppressed", "unsuppressed", "silicone", "ct"]
_PARTIAL_VOLUME = np.array([[-1, -1, -1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]])


@dataclass(frozen=True, eq=False)
class Posed:
    """What lies in each voxel of a scan.

    Attributes:
        codes: `[sample, slice, row, column]`: the torso's, at one or several places in each voxel.
        axes: the voxels' positions along each axis, from the sternum, shaped to broadcast.
        spacing: `(3,)`.
    """

    codes: Array
    axes: tuple[Floats, ...]
    spacing: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape[1:]

    def mean(self, table: Floats) -> Floats:
        """Each voxel's mean of the values that `table` `(256,)` gives its codes."""
        return sum(table.take(own) for own in self.codes) / np.float32(len(self.codes))

    def breast(self) -> Floats:
        """The share of each voxel that is breast."""
        return (self.codes >= IN_BREAST).mean(axis=0, dtype=np.float32)

    def near_skin(self, reach: float) -> Floats:
        """1 at the skin and in the air, falling to 0 within about twice `reach`."""
        return np.minimum(2 * blurred(self.codes[0] == Tissue.AIR, reach / self.spacing), 1)

    def noise(self, length: Floats | float, random: np.random.Generator) -> Floats:
        return smooth_noise(self.shape, length / self.spacing.mean(), random)


@dataclass(frozen=True)
class Pose:
    """How a torso is stretched, turned and bent. It keeps the sternum in place.

    Attributes:
        scale: along each axis.
        depth: a further scale of all that is in front of the sternum.
        droop, splay: how far that leans towards the feet, and outwards, for each mm forward.
        roll, pitch: about the long axis and the one from side to side, radians.
    """

    scale: tuple[float, ...] = (1, 1, 1)
    depth: float = 1
    droop: float = 0
    splay: float = 0
    roll: float = 0
    pitch: float = 0
    mirrored: bool = False

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Pose":
        scale = random.uniform(0.82, 1.1) * random.uniform(0.9, 1.1, 3)
        droop = random.uniform(0, 0.7) if random.random() < 0.3 else random.normal(0, 0.12)
        depth = random.uniform(0.4, 0.8) if random.random() < 0.25 else random.uniform(0.75, 1.3)
        turns = random.normal(0, (0.1, 0.05, 0.09))
        return cls(tuple(scale), depth, droop, *turns, mirrored=random.random() < 0.5)

    def tips(self, torso: Torso) -> Floats:
        """`(2, 3)`: about where the tips of the breasts come to lie, from the sternum."""
        tips = (torso.tips - torso.sternum) * VOXEL * self.scale * [1, self.depth, -1 if self.mirrored else 1]
        return tips + np.outer(tips[:, 1], [self.droop, 0, 0])

    def of(self, torso: Torso, low: Floats, spacing: Floats, shape: tuple[int, ...]) -> Posed:
        """The scan whose first voxel is at `low` `(3,)` from the sternum."""
        axes = np.ix_(*((low[n] + spacing[n] * np.arange(shape[n])).astype(np.float32) for n in range(3)))
        z, y, x = axes
        x, y = x - self.roll * y, y + self.roll * x + self.pitch * z
        forward = np.minimum(y, 0)
        z = z - self.pitch * axes[1] - self.droop * forward
        x = (x + self.splay * forward * np.tanh(x / 50)) * (-1 if self.mirrored else 1)
        y = y + forward * (1 / self.depth - 1)
        index = np.zeros(shape, np.int32)
        for n, (place, size) in enumerate(zip((z, y, x), torso.codes.shape, strict=True)):
            own = place * np.float32(1 / (VOXEL * self.scale[n])) + np.float32(torso.sternum[n] + 0.5)
            index = index * size + own.clip(1, size - 2).astype(np.int32)
        offsets = _PARTIAL_VOLUME @ torso.codes.strides if spacing.min() > 2 * VOXEL else [0]
        return Posed(np.array([torso.codes.take(index + offset) for offset in offsets]), axes, spacing)


@dataclass(frozen=True, eq=False)
class Signals:
    """Each code's signal from `water` and from `fat`, and its share of `gland`; `(256,)` each."""

    water: Floats
    fat: Floats
    gland: Floats

    @classmethod
    def drawn(cls, random: np.random.Generator, *, enhanced: bool) -> "Signals":
        """At a random density. Gland has a signal near 1 before contrast."""
        uniform, water, fat = random.uniform, np.zeros(IN_BREAST, np.float32), np.zeros(IN_BREAST, np.float32)

        def uptake(most: float) -> float:
            return uniform(1, most) if enhanced else 1

        muscle, gland = uniform(0.55, 1.15), uptake(2)
        for tissue, signal, fatty in (
            (Tissue.SKIN, uniform(0.45, 1.7) * uptake(1.3), 0.1),
            (Tissue.NIPPLE, uniform(0.7, 1.3) * uptake(1.8), 0),
            (Tissue.PECTORAL, muscle * uniform(0.9, 1.15), uniform(0, 0.12)),
            (Tissue.FASCIA, 0.15 * muscle, 0.85),
            (Tissue.MUSCLE, muscle * uniform(0.6, 1.1), uniform(0, 0.4)),
            (Tissue.RIB, uniform(0.1, 1.5), uniform(0, 0.6)),
            (Tissue.LUNG, uniform(0, 0.25) * uptake(2), 0),
            (Tissue.VESSEL, uniform(0.05, 0.5) * uptake(3), 0),
            (Tissue.HEART, uniform(0.4, 1.1) * uptake(2), 0),
            (Tissue.BLOOD, uniform(0.2, 1.2) * uptake(5), 0),
            (Tissue.DEEP_FAT, uniform(0, 0.5), uniform(0.3, 1)),
            (Tissue.LIVER, uniform(0.6, 1.7) * uptake(1.8), 0.05),
            (Tissue.GUT, uniform(0, 1.4) * uptake(2), 0.1),
            (Tissue.IMPLANT, uniform(0.1, 0.9), 0),
        ):
            water[tissue], fat[tissue] = signal, fatty
        thick = uniform(0, 1) ** 3
        water[Tissue.UNDER_SKIN], fat[Tissue.UNDER_SKIN] = thick * water[Tissue.SKIN], 1 - thick
        # A grade's place among the breast's voxels, from the most glandular, is the square of `rank`.
        rank = np.linspace(1, 0, 2 * GRADES + 1)[1::2]
        border = uniform(0.08, 0.45) if random.random() < 0.7 else uniform(0.45, 0.82)
        share = expit((border - rank) / (uniform(0.015, 0.09) * (0.5 * border + 0.25)))
        strands = np.maximum(share, uniform(0, 0.3) * np.exp(-np.maximum(rank - border, 0) / 0.25))
        lesion = 1 + (uptake(2.2) * uniform(1, 1.3) - 1) * expit((uniform(0, 0.6) * border - rank) / 0.03)
        water[FIRST_GRADE:], fat[FIRST_GRADE:] = strands * gland * lesion, 1 - strands
        in_breast = np.concatenate([np.zeros(IN_BREAST + FIRST_GRADE), share]).astype(np.float32)
        return cls(np.tile(water, 2), np.tile(fat, 2), in_breast)


def strands(posed: Posed, random: np.random.Generator) -> Floats:
    """The share of each voxel's fat that ligaments and vessels take, too thin for a map to show."""
    uniform = random.uniform
    lengths = uniform((3, 7, 3), (6, 22, 6)) * np.exp(uniform(-0.3, 0.6))
    sheets = np.maximum(1 - np.abs(posed.noise(lengths, random)) / uniform(0.3, 0.9), 0)
    broken = expit(
        1.5 * posed.noise(0.7 * lengths, random) + 0.8 * posed.noise(40, random) + uniform(-1.8, 0.3)
    )
    under_skin = posed.codes[0] % IN_BREAST >= FIRST_GRADE
    return (uniform(0.5, 1.3) * sheets * broken * under_skin).clip(max=0.9).astype(np.float32)


def tissue_signal(
    posed: Posed,
    signals: Signals,
    contrast: Contrast,
    random: np.random.Generator,
    strands: Floats | None = None,
) -> Floats:
    """What a perfect coil would receive."""
    uniform, (z, y, x) = random.uniform, posed.axes
    water, fat = posed.mean(signals.water), posed.mean(signals.fat)
    if contrast == "ct":
        solid, lung, bone = (
            posed.mean(np.isin(np.arange(256) % IN_BREAST, codes).astype(np.float32))
            for codes in (range(1, IN_BREAST), [Tissue.LUNG], [Tissue.RIB])
        )
        return solid - 0.85 * lung - 0.13 * fat + uniform(0.2, 0.7) * bone
    if contrast == "silicone":
        implant = posed.mean((np.arange(256) % IN_BREAST == Tissue.IMPLANT).astype(np.float32))
        return implant + uniform(0, 0.05) * water + uniform(0, 0.05) * fat
    if len(posed.codes) == 1:
        water, fat = blurred(water, 0.45), blurred(fat, 0.45)
    if strands is not None:
        water, fat = water + strands * fat, (1 - strands) * fat
    water *= np.exp(uniform(0, 0.2) * posed.noise(uniform(3, 12), random))
    streaks = uniform(0, 0.18 if contrast == "suppressed" else 0.08)
    fat *= np.exp(streaks * posed.noise(np.exp(uniform((0.7, 1, 0.7), (2, 3, 2))), random))
    if contrast == "unsuppressed":
        fat *= uniform(1.6, 4.5) * max(signals.water[FIRST_GRADE + GRADES - 12] ** 0.7, 1)
    else:
        # Suppression fails where the field is uneven: far from the middle, and in patches.
        failure = uniform(0.3, 1.2) * posed.noise(uniform(30, 80), random) - uniform(1, 4.5)
        failure += (uniform(0, 1.3) * ((z - uniform(-25, 25)) / 65) ** 2).clip(max=4) * expit((y + 45) / 15)
        failure += uniform(0, 0.7) * (x / 140) ** 2
        if random.random() < 0.4:
            failure += posed.near_skin(uniform(3, 14)) * (uniform(0, 3) + 1.5 * posed.noise(45, random))
        left = uniform(0.1, 0.68) * (
            1 - uniform(0, 0.7) * np.exp(-(((failure + 0.8) / 0.5) ** 2).clip(max=30))
        )
        failed = expit(failure * uniform(2, 6))
        fat *= left + uniform(0.6, 2.8) * failed
        water *= 1 - uniform(0, 0.7) * failed
    # Out of phase, water and fat cancel where they share a voxel.
    return water + fat - max(uniform(-0.8, 1), 0) * np.minimum(water, fat)


def scanned(signal: Floats, posed: Posed, slice_axis: int, random: np.random.Generator) -> Floats:
    """What a scanner makes of a `tissue_signal`."""
    return noisy(shaded(signal, posed, slice_axis, random), posed, slice_axis, random, random)


def shaded(signal: Floats, posed: Posed, slice_axis: int, random: np.random.Generator) -> Floats:
    """With a coil's shading, and the blur of thick slices."""
    uniform, (z, y, _), voxel = random.uniform, posed.axes, posed.spacing
    shading = uniform(0.05, 0.3) * posed.noise(uniform(50, 130), random)
    shading += uniform(0, 0.1) * posed.noise(30, random)
    shading -= np.logaddexp(0, (y + uniform(-10, 60)) / 15) * (15 / np.exp(uniform(4, 6.2)))
    shading -= uniform(0, 0.5) * ((z - uniform(-30, 30)) / 110) ** 2
    if random.random() < 0.4:
        shading += posed.near_skin(uniform(5, 18)) * (uniform(0, 0.6) + 0.3 * posed.noise(50, random))
    signal = signal * np.exp(shading, dtype=np.float32)
    sigma = np.full(3, uniform(0.3, 0.9))
    sigma[slice_axis] = uniform(0.4, 1) if random.random() < 0.65 else uniform(1, 2.2)
    signal = blurred(signal, np.maximum(sigma / voxel, uniform(0.2, 0.6)))
    return _smeared(signal, voxel, slice_axis if random.random() < 0.7 else random.integers(3), random)


def noisy(
    signal: Floats, posed: Posed, slice_axis: int, random: np.random.Generator, speckle: np.random.Generator
) -> Floats:
    """With ghosts and noise. `speckle` draws what differs between two runs of one sequence."""
    uniform, y, voxel = random.uniform, posed.axes[1], posed.spacing
    level = float(np.square(signal).sum() / (signal.sum() + 1e-9)) or 1.0
    phase_axis = 2 - slice_axis if random.random() < 0.8 else 1
    ghosts = max(uniform(-0.08, 0.09), 0) * np.roll(
        signal, random.integers(signal.shape[phase_axis]), phase_axis
    )
    ghosts += max(uniform(-0.15, 0.25), 0) * blurred(signal, np.exp(uniform(1, 3, 3)) / voxel)
    # The heart beats, and smears a band along the phase axis.
    band = signal.mean(axis=phase_axis, keepdims=True) * expit((y - 15) / 6)
    ghosts += max(uniform(-0.15, 0.3), 0) * band * np.abs(posed.noise(uniform(3, 8), random))
    floor = level * np.exp(uniform(-4.5, -1.2)) * np.exp(uniform(0, 0.35) * posed.noise(110, random))
    grain = uniform(0.2, 0.8) * min(1.4 / voxel.mean(), 1)
    noise = (speckle.random(signal.shape, np.float32) - 0.5) * (3.5 * grain)
    return np.abs(np.sqrt((signal + ghosts) ** 2 + floor**2) + floor * noise).astype(np.float32)


def _smeared(signal: Floats, voxel: Floats, axis: int, random: np.random.Generator) -> Floats:
    """What quick sampling does along one axis: a halo, ringing at edges, and an echo close by."""
    uniform, along = random.uniform, np.eye(3)[axis] / voxel
    if random.random() < 0.45:
        signal = signal + uniform(0, 1) * blurred(signal, uniform(3, 14) * along)
    if random.random() < 0.4:
        signal = signal + uniform(0, 1.3) * (signal - blurred(signal, uniform(1.5, 4) * along))
    if random.random() < 0.3:
        lag = max(round(uniform(3, 9) / voxel[axis]), 1)
        for sign in (-1, 1):
            shifted = np.clip(np.arange(signal.shape[axis]) + sign * lag, 0, signal.shape[axis] - 1)
            signal = signal + uniform(-0.15, 0.25) * signal.take(shifted, axis)
    return np.abs(signal)


def other_body_part(spacing: Floats, shape: tuple[int, ...], random: np.random.Generator) -> Posed:
    """A head, a belly or a limb, roughly: layers round a mottled core, and no breast."""
    uniform = random.uniform
    axes = np.ix_(*((spacing[n] * (np.arange(shape[n]) - shape[n] / 2)).astype(np.float32) for n in range(3)))
    blank = Posed(np.zeros((1, *shape), np.uint8), axes, spacing)
    head = random.random() < 0.35
    radii = (
        uniform((60, 75, 60), (110, 110, 85))
        if head
        else np.exp(uniform(np.log((110, 60, 70)), np.log((700, 150, 210))))
    )
    centre = random.normal((0, 15, 0), (45, 30, 12))
    radius = np.sqrt(sum(((axis - c) / r) ** 2 for axis, c, r in zip(axes, centre, radii, strict=True)))
    depth = (1 - radius) * radii.min() + uniform(0, 2 if head else 9) * blank.noise(50, random)
    organs = np.arange(Tissue.PECTORAL, Tissue.IMPLANT)
    kinds = np.append(random.choice(organs, 4), FIRST_GRADE + random.integers(GRADES, size=2))
    mottle = blank.noise(uniform(8, 40), random) + uniform(0, 0.6) * blank.noise(6, random)
    core = random.permutation(kinds)[np.digitize(mottle, np.sort(random.normal(0, 1, 5)))]
    ends = np.cumsum([0, 2, uniform(0, 7 if head else 45), uniform(2, 10 if head else 18), uniform(0, 6)])
    layers = [
        Tissue.AIR,
        Tissue.SKIN,
        FIRST_GRADE,
        Tissue.LUNG if head else Tissue.MUSCLE,
        random.choice(organs),
        0,
    ]
    if head and random.random() < 0.3:  # stripped of its skull
        layers = [Tissue.AIR] * 6
    codes = np.where(depth > ends[-1], core, np.array(layers)[np.digitize(depth, ends)])
    return Posed(codes[None].astype(np.uint8), axes, spacing)
