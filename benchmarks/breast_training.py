"""Training the ready `breast` model's networks, on scans that are painted afresh at every step."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from breast_anatomy import Tissue, Torso, blurred, torso
from breast_painter import Contrast, Pose, Posed, Signals, other_body_part, scanned, strands, tissue_signal
from weritas.arrays import Floats
from weritas.geometry.raster import Raster
from weritas.methods.breast.examples import refiner_examples
from weritas.methods.breast.lattice import BLOCK, network_inputs
from weritas.methods.breast.training import train_segmenter
from weritas.nn.architectures import Architecture, initialised
from weritas.nn.losses import LaplaceLoss
from weritas.nn.network import INPUT, Layer, Network
from weritas.nn.optimiser import Schedule
from weritas.nn.training import Predict, train_mlp
from weritas.parallel import Tick

OUTLINE_SPACING, TISSUE_SPACING = 3.5, 1.4  # mm
Example = tuple[Floats, Floats, Floats]
"""A painted scan, the truth, and each voxel's weight."""
Painter = Callable[[Sequence[Torso], np.random.Generator], Example]
_REFINER_WIDTHS = (96, 64, 48, 2)
_POINTS_PER_PART = 200
_CUBE, _HALVES = (3, 3, 3), (2, 2, 2)


def unet(widths: tuple[int, ...]) -> Architecture:
    """Three levels. The finest has flat kernels, axial and sagittal in turn, which cost a third.

    A fourth width adds a last layer in which each voxel meets its own brightness again, for thin strands.
    """
    fine, middle, coarse, *voxelwise = widths
    head = {Layer("logits", kernel=(3, 1, 1), up=_HALVES, relu=False): 1}
    if voxelwise:
        head = {
            Layer("own", source=INPUT, relu=False): voxelwise[0],
            Layer("up0", kernel=(3, 1, 1), up=_HALVES, source="decoder1", skip="own"): voxelwise[0],
            Layer("logits", relu=False): 1,
        }
    return {
        Layer("down1", down=_HALVES): fine,
        Layer("axial1", kernel=(1, 3, 3), skip="down1"): fine,
        Layer("sagittal1", kernel=(3, 3, 1), skip="axial1"): fine,
        Layer("down2", down=_HALVES): middle,
        Layer("encoder2", kernel=_CUBE, skip="down2"): middle,
        Layer("down3", down=_HALVES): coarse,
        Layer("bottom1", kernel=_CUBE, skip="down3"): coarse,
        Layer("bottom2", kernel=_CUBE, skip="bottom1"): coarse,
        Layer("bottom3", kernel=_CUBE, skip="bottom2"): coarse,
        Layer("up2", up=_HALVES, skip="encoder2"): middle,
        Layer("decoder2", kernel=_CUBE, skip="up2"): middle,
        Layer("up1", up=_HALVES, skip="sagittal1"): fine,
        Layer("decoder1", kernel=(1, 3, 3), skip="up1"): fine,
    } | head


def training_torsos(maps: Sequence[Path], random: np.random.Generator) -> list[Torso]:
    """One for each of the `maps`, and further ones that lack a breast or have implants."""
    return [
        *(torso(path, random) for path in maps),
        *(torso(path, random, lacks=number % 2) for number, path in enumerate(maps[::5])),
        *(torso(path, random, implants=True) for path in maps[2::12]),
    ]


def field_of_view(tips: Floats, sagittal: bool, random: np.random.Generator) -> Floats:
    """`(2, 3)`: the corners of a scan, from the sternum, of both breasts or of one."""
    uniform, tip = random.uniform, tips[random.integers(2)]
    front = (tip[1] if sagittal else tips[:, 1].min()) - uniform(-8, 45)
    if sagittal:
        sides = np.array([uniform(150, 230), uniform(150, 220), uniform(55, 150)])
        centre = 0.5 * tip[0] + random.normal(0, 15), tip[2] + random.normal(0, 15)
        front -= max(uniform(-40, 80), 0) * (front > -90)
    else:
        sides = np.array([uniform(100, 215), uniform(50, 190) - front, uniform(270, 380)])
        centre = random.normal(0, 14), random.normal(0, 10)
    low = np.array([centre[0] - sides[0] / 2, front, centre[1] - sides[2] / 2])
    return np.array([low, low + sides])


def _contrast(random: np.random.Generator) -> Contrast:
    return "suppressed" if random.random() < 0.72 else "unsuppressed"


def outline_example(torsos: Sequence[Torso], random: np.random.Generator) -> Example:
    """A scan of both breasts or one; or of something that is to be refused."""
    own, pose, spacing = torsos[random.integers(len(torsos))], Pose.drawn(random), np.full(3, OUTLINE_SPACING)
    kind = random.choice(["axial", "sagittal", "other"], p=[0.36, 0.48, 0.16])
    contrast, box = _contrast(random), field_of_view(pose.tips(own), kind == "sagittal", random)
    if kind == "other":
        sides = np.roll(random.uniform((30, 130, 130), (140, 260, 260)), random.choice([0, 2]))
        shape = tuple((sides / spacing).astype(int))
        posed = other_body_part(spacing, shape, random)
    else:
        # Most scans fill whole blocks, since padding costs as much as they do.
        counts = np.ptp(box, axis=0) / spacing
        shape = tuple(
            np.rint(counts / BLOCK).astype(int) * BLOCK
            - random.integers(0, BLOCK, 3) * (random.random(3) < 0.6)
        )
        posed = pose.of(own, box[0], spacing, shape)
        if own.implants and random.random() < 0.3:
            contrast = "silicone"
        elif random.random() < 0.015:
            contrast = "ct"
    signals = Signals.drawn(random, enhanced=random.random() < 0.5)
    signal = tissue_signal(posed, signals, contrast, random)
    image = signal if contrast == "ct" else scanned(signal, posed, 2 if kind == "sagittal" else 0, random)
    if random.random() < 0.12:  # as scanners do that blank the air
        image *= blurred(signal, random.uniform(0.5, 3)) > 0.02 * signal.max()
    truth = posed.breast() * (contrast not in ("silicone", "ct"))
    return network_inputs(Raster(image, np.zeros(3), spacing)), truth, np.ones(shape, np.float32)


def tissue_example(
    torsos: Sequence[Torso], random: np.random.Generator, shape: tuple[int, int, int] = (40, 72, 56)
) -> Example:
    """A part of one breast, with some of what surrounds it."""
    own, pose = torsos[random.integers(len(torsos))], Pose.drawn(random)
    spacing = random.uniform(1.1, 1.75) * random.uniform(0.92, 1.08, 3)
    tip = pose.tips(own)[random.integers(2)]
    centre = tip * [0.7, random.uniform(0.2, 0.8), 1] + random.normal(0, (20, 5, 20))
    posed = pose.of(own, centre - spacing * shape / 2, spacing, shape)
    signals = Signals.drawn(random, enhanced=random.random() < 0.4)
    signal = tissue_signal(posed, signals, _contrast(random), random)
    image = scanned(signal, posed, random.choice([0, 2]), random)
    truth = (blurred(posed.mean(signals.gland), 0.4) > 0.5).astype(np.float32)
    return network_inputs(Raster(image, np.zeros(3), spacing)), truth, 0.2 + 0.8 * posed.breast()


def wide_tissue_example(torsos: Sequence[Torso], random: np.random.Generator) -> Example:
    """So much of a breast that its middle is far from any edge, as in a real scan."""
    return tissue_example(torsos, random, (64, 88, 80))


def streaky_tissue_example(torsos: Sequence[Torso], random: np.random.Generator) -> Example:
    """Mostly breast, with strands in its fat. Without them, streaky fat passes for gland."""
    posed = _part_of_breast(torsos, (56, 80, 64), (0.38, 1), random)
    signals = Signals.drawn(random, enhanced=random.random() < 0.3)
    thin = strands(posed, random) * (random.random() < 0.8)
    signal = tissue_signal(posed, signals, _contrast(random), random, thin)
    image = scanned(signal, posed, random.choice([0, 0, 2]), random)
    # A scanner's noise is not white, and grows in the body.
    image *= np.exp(max(random.uniform(-0.05, 0.13), 0) * posed.noise(random.uniform(1.4, (3, 6, 3)), random))
    gland = posed.mean(signals.gland)
    truth = (blurred(gland + thin * (1 - gland), 0.4) > 0.5).astype(np.float32)
    return network_inputs(Raster(image, np.zeros(3), posed.spacing)), truth, 0.05 + 0.95 * posed.breast()


def _part_of_breast(
    torsos: Sequence[Torso], shape: tuple[int, ...], shares: tuple[float, float], random: np.random.Generator
) -> Posed:
    """In fine voxels, of which the breast takes between the two `shares`."""
    while True:
        own, pose = torsos[random.integers(len(torsos))], Pose.drawn(random)
        spacing = random.uniform(1.1, 1.75) * random.uniform(0.92, 1.08, 3)
        tip = pose.tips(own)[random.integers(2)]
        centre = tip * [0.7, random.uniform(-0.1, 0.9), 1] + random.normal(0, (30, 8, 30))
        low = centre - spacing * shape / 2
        glance = pose.of(own, low, 8 * spacing, tuple(size // 8 for size in shape))
        if shares[0] < glance.breast().mean() <= shares[1]:
            return pose.of(own, low, spacing, shape)


def boundary_examples(torsos: Sequence[Torso], random: np.random.Generator) -> tuple[Floats, Floats]:
    """The refiner's inputs and targets, at some points of the boundary in a part of one breast."""
    while True:
        posed = _part_of_breast(torsos, (48, 48, 48), (0.1, 0.9), random)
        signals = Signals.drawn(random, enhanced=random.random() < 0.4)
        if random.random() < 0.35:  # Real muscle may be no brighter than suppressed fat.
            signals.water[Tissue.PECTORAL : Tissue.LUNG] *= random.uniform(0.4, 0.9)
        thin = strands(posed, random) if random.random() < 0.4 else None
        signal = tissue_signal(posed, signals, _contrast(random), random, thin)
        image = Raster(scanned(signal, posed, random.choice([0, 0, 2]), random), np.zeros(3), posed.spacing)
        truth = replace(image, values=blurred(posed.breast(), 0.5))
        _, inputs, targets = refiner_examples(image, truth, OUTLINE_SPACING, random)
        if len(inputs) > _POINTS_PER_PART:
            rows = random.choice(len(inputs), _POINTS_PER_PART, replace=False)
            return inputs[rows], targets[rows]


def train_refiner(torsos: Sequence[Torso], parts: int, random: np.random.Generator, tick: Tick) -> Network:
    """From so many painted `parts`. Painting is the slow step, so each is seen several times."""
    painted = []
    for number in range(parts):
        painted.append(boundary_examples(torsos, random))
        tick(0.9 * number / parts)
    inputs, targets = map(np.concatenate, zip(*painted, strict=True))

    def sample(_: Predict) -> tuple[Floats, Floats]:
        rows = random.integers(len(inputs), size=8192)
        return inputs[rows], targets[rows]

    return train_mlp(
        sample, LaplaceLoss(), _REFINER_WIDTHS, 8 * len(inputs), random, lambda done: tick(0.9 + done / 10)
    )


def train(
    start: Network,
    painter: Painter,
    torsos: Sequence[Torso],
    steps: int,
    random: np.random.Generator,
    tick: Tick,
    rate: float,
) -> Network:
    schedule = Schedule(steps, learning_rate=rate, weight_decay=0.6)
    return train_segmenter(start, partial(painter, torsos, random), schedule, tick)


def new_network(widths: tuple[int, ...], random: np.random.Generator) -> Network:
    return initialised(unet(widths), None, random)
