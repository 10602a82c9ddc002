"""The recipe of the ready `breast` model, and its card."""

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
    tissue_example,
    train,
    training_torsos,
    wide_tissue_example,
)
from weritas.core.card import Card
from weritas.core.settings import Settings
from weritas.features.prepared import Scales
from weritas.fitting.model import Model
from weritas.methods.breast.lattice import LatticeSegmenter
from weritas.methods.breast.outliner import BreastOutliner, structures_of
from weritas.nn.network import Network
from weritas.progress import Progress

SEED = 0
OUTLINE_STEPS, TISSUE_STEPS, WIDE_STEPS = 5500, 4000, 1100  # of two scans each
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


def build(data: Path, progress: Progress) -> Model:
    """Train both networks afresh. That takes about half an hour of one core, and 2 GB."""
    progress("Making torsos", 0)
    torsos = training_torsos(data, np.random.default_rng(SEED))

    def learned(stage: str, painter: Painter, widths: tuple[int, ...], steps: int) -> Network:
        random = np.random.default_rng(SEED + 1)
        return train(new_network(widths, random), painter, torsos, steps, random, partial(progress, stage))

    outline = learned("Learning the breasts", outline_example, OUTLINE_WIDTHS, OUTLINE_STEPS)
    tissue = learned("Learning the tissue", tissue_example, TISSUE_WIDTHS, TISSUE_STEPS)
    random, tick = np.random.default_rng(SEED + 2), partial(progress, "Learning it in whole breasts")
    tissue = train(tissue, wide_tissue_example, torsos, WIDE_STEPS, random, tick, rate=1e-3)
    return assembled(outline, tissue, patients=len(exams(data, unseen=False)))


def assembled(outline: Network, tissue: Network, patients: int) -> Model:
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
        cases=2 * (OUTLINE_STEPS + TISSUE_STEPS + WIDE_STEPS),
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
    )
    # Half of the pixel is the finest that is kept of a scan.
    scales = Scales(size=85, thickness=22, pixel=2 * TISSUE_SPACING)
    return Model(card, scales, locator=None, presence=None, outliner=outliner, overlapping=())
