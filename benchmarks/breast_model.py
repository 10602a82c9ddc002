"""The recipe of the ready `breast` model, and its card."""

import math
from functools import partial
from pathlib import Path

import numpy as np
from breast_anatomy import exams
from breast_training import (
    OUTLINE_SPACING,
    TISSUE_SPACING,
    Painter,
    new_network,
    outline_example,
    streaky_tissue_example,
    tissue_example,
    train,
    train_refiner,
    training_torsos,
    wide_tissue_example,
)
from weritas.core.card import Card
from weritas.core.settings import Settings
from weritas.features.prepared import Scales
from weritas.fitting.model import Model
from weritas.methods.breast.lattice import LatticeSegmenter
from weritas.methods.breast.outliner import BreastOutliner, structures_of
from weritas.methods.breast.refiner import Refiner
from weritas.nn.network import Network
from weritas.progress import Progress

SEED = 0
Stage = tuple[Painter, int, float, int]
"""What is painted, for how many steps of two scans, at which learning rate, and from which seed."""
OUTLINE_STAGES = ((outline_example, 5500, 2.5e-3, 1),)
TISSUE_STAGES = (
    (tissue_example, 4000, 2.5e-3, 1),
    (wide_tissue_example, 1100, 1e-3, 2),
    (streaky_tissue_example, 1200, 1.5e-3, 5),
)
# Of those tried, these gave the least error of density in new paintings of twelve training torsos.
STREAKY_SHARE, TISSUE_BIAS = 0.6, 0.5
REFINER_PARTS = 2000
OUTLINE_WIDTHS, TISSUE_WIDTHS = (24, 40, 64), (24, 32, 48, 6)
TERMS = (
    "Research use only; not covered by the code's licence. Trained on scans painted from the tissue maps of "
    "Hospital da Luz, Lisbon, which state no licence. Cite Pelicano et al., Sensors 21:8265, 2021, and "
    "PLoS One 19(5):e0302974, 2024."
)
EVIDENCE = (
    "The evidence is thin: one patient with a person's outlines. Check every result by eye, and most of all "
    "the fibroglandular tissue."
)
NOTES = (
    "A breast ends at the skin, the pectoral muscle and the midline; at the side, 25 mm behind the front of "
    "the sternum; above and below, where its mound flattens out.",
    "No real scan was used in training.",
)


def build(data: Path, progress: Progress, effort: float = 1) -> Model:
    """Train all networks afresh, in 2 GB and 40 minutes of one core. Less `effort` only tries it out."""
    progress("Making torsos", 0)
    maps = exams(data, unseen=False)
    torsos = training_torsos(maps[: math.ceil(effort * len(maps))], np.random.default_rng(SEED))

    def learned(name: str, widths: tuple[int, ...], stages: tuple[Stage, ...]) -> list[Network]:
        """After each stage."""
        networks = []
        for number, (painter, steps, rate, seed) in enumerate(stages, 1):
            random, tick = np.random.default_rng(seed), partial(progress, f"Learning the {name}, {number}")
            start = networks[-1] if networks else new_network(widths, random)
            networks.append(train(start, painter, torsos, math.ceil(effort * steps), random, tick, rate))
        return networks

    outline = learned("breasts", OUTLINE_WIDTHS, OUTLINE_STAGES)[-1]
    tissue = blended(*learned("tissue", TISSUE_WIDTHS, TISSUE_STAGES)[-2:])
    parts, tick = math.ceil(effort * REFINER_PARTS), partial(progress, "Learning the skin and the chest wall")
    return assembled(outline, tissue, train_refiner(torsos, parts, np.random.default_rng(3), tick), len(maps))


def blended(smooth: Network, streaky: Network) -> Network:
    """The mean of two stages' weights (Wortsman and others, 2022): the last alone finds too little tissue."""
    weights, biases = (
        [(1 - STREAKY_SHARE) * a.astype(np.float32) + STREAKY_SHARE * b.astype(np.float32) for a, b in pairs]
        for pairs in (
            zip(smooth.weights, streaky.weights, strict=True),
            zip(smooth.biases, streaky.biases, strict=True),
        )
    )
    biases[-1] += TISSUE_BIAS
    return Network(streaky.layers, tuple(own.astype(np.float16) for own in weights), tuple(biases))


def assembled(outline: Network, tissue: Network, refiner: Network, patients: int) -> Model:
    card = Card(
        method="breast",
        settings=Settings(scan_kind="T1 DCE"),
        seed=SEED,
        structures=structures_of("right", "left"),
        dimensions=3,
        plane="axial",
        other_planes=("sagittal",),
        unit="mm",
        phase=0,
        cases=2 * sum(steps for _, steps, *_ in OUTLINE_STAGES + TISSUE_STAGES) + REFINER_PARTS,
        patients=patients,
        synthetic=True,
        representation=(),
        evidence=EVIDENCE,
        notes=NOTES,
        terms=TERMS,
    )
    outliner = BreastOutliner(
        LatticeSegmenter(outline, OUTLINE_SPACING),
        LatticeSegmenter(tissue, TISSUE_SPACING),
        least_ml=40,
        least_certainty=0.7,
        zooms=(0.83,),
        mirrors=True,
        refiner=Refiner(refiner),
    )
    # Half of the pixel is the finest that is kept of a scan.
    scales = Scales(size=85, thickness=22, pixel=2 * TISSUE_SPACING)
    return Model(card, scales, locator=None, presence=None, outliner=outliner, overlapping=())
