"""Which of many scans to outline next: the one that a model is least sure of has the most to teach it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from weritas.batch.inputs import find_scans
from weritas.batch.studies import Input
from weritas.core.card import Card
from weritas.core.scan import Scan
from weritas.datasets.training_set import TrainingSet
from weritas.errors import OrganNotFound, WeritasError
from weritas.fitting.blas import one_blas_thread
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model
from weritas.formats.images import read_image
from weritas.formats.names import PathLike, absolute
from weritas.geometry.view import View
from weritas.model_file.archive import as_model
from weritas.progress import Progress, silent
from weritas.training.fingerprints import scan_digest


@dataclass(frozen=True)
class RankedScan:
    """A file or a DICOM study, and how sure a model is of it.

    Attributes:
        name: tells it from the others, also where studies share a `path`.
        confidence: the Dice to expect; 0 if the organ was not found, and None if the scan is of no use.
        problem: why either is so.
    """

    path: Path
    name: str
    confidence: float | None
    problem: str = ""


@one_blas_thread()
def rank_scans(
    scans: PathLike | Iterable[PathLike],
    model: Model | PathLike,
    *,
    outlined: PathLike | None = None,
    series: str = "",
    progress: Progress = silent,
) -> list[RankedScan]:
    """Outline each scan in files or folders, and list them from the least sure. Unusable ones come last.

    Args:
        outlined: a training set. Scans that it has outlined already are left out, whatever their names.
        series: the description of the series to take from a study. Failing that, the one that suits.
    """
    model = as_model(model)
    known = set() if outlined is None else _outlined_in(TrainingSet.open(outlined))
    found = scans_to_outline(scans, outlined, model.card)
    ranked = []
    for done, given in enumerate(found):
        progress(f"Outlining {given.named_as.name}", done / len(found))
        confidence, problem = None, ""
        try:
            scan = read_input(given, model.card, series)
            if _digest(scan) in known:
                continue
            confidence = Fit(scan, model).result().confidence
        except OrganNotFound as refusal:
            confidence, problem = 0.0, refusal.reason
        except WeritasError as error:
            problem = str(error)
        ranked.append(RankedScan(given.path, str(given.named_as), confidence, problem))
    return sorted(ranked, key=lambda scan: (scan.confidence is None, scan.confidence or 0))


def scans_to_outline(
    scans: PathLike | Iterable[PathLike], training_set: PathLike | None, card: Card | None
) -> list[Input]:
    """The scans in files or folders, for a model with this card. A training set among them is passed over."""
    paths = [scans] if isinstance(scans, str | os.PathLike) else scans
    found = find_scans(paths, dynamic=card is not None and card.measures_enhancement).scans
    return [own for own in found if training_set is None or absolute(training_set) not in own.path.parents]


def read_input(scan: Input, card: Card | None, series: str = "", phase: int | None = None) -> Scan:
    """Of a study, the one series with this description or UID; or else the one that suits the card.

    `phase` is taken if it has several; by default the card's.
    """
    phase = card.phase if card and phase is None else phase
    if series and scan.files:
        with suppress(WeritasError):
            return read_image(scan.path, series=series, usual_phase=phase, files=scan.files)
    plane, kind = (card.plane, card.settings.scan_kind) if card else (None, "")
    return read_image(scan.path, plane=plane, kind=kind, usual_phase=phase, files=scan.files)


def _outlined_in(training_set: TrainingSet) -> set[bytes]:
    digests = set()
    for entry in training_set.entries():
        with suppress(WeritasError):  # The check before training names a faulty case.
            digests |= {_digest(training_set.scan(entry.name))} if entry.outlined else set()
    return digests


def _digest(scan: Scan) -> bytes:
    return scan_digest(View.of(scan.grid).upright(scan.voxels))
