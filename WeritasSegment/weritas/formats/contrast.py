"""Finding and reading the first phase after contrast that goes with a scan."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from weritas.arrays import Floats
from weritas.core.anatomy import FIBROGLANDULAR
from weritas.core.card import Card
from weritas.core.scan import Scan
from weritas.errors import WeritasError
from weritas.fitting.choice import chosen_structures
from weritas.formats.images import ScanLike, read_image

DYNAMIC = "T1 DCE"
"""The scan kind for which `read_image`, with a usual phase of 0, takes the phase before contrast."""
_CHANGE = 0.01  # Contrast adds more than this to the mean of a scan, or to that of its brightest voxels.


def phase_for(
    scan: Scan, card: Card, names: Sequence[str], post: ScanLike | None = None, files: Sequence[Path] = ()
) -> Scan | None:
    """As `phase_after`, if the structures that `names` pick from a model have any use for it."""
    if any(card.structures[n].anatomy == FIBROGLANDULAR for n in chosen_structures(card.structures, names)):
        return phase_after(scan, post, files)
    if post is not None:
        raise WeritasError(
            "A phase after contrast is of use only where a breast's fibroglandular tissue is outlined."
        )
    return None


def phase_after(scan: Scan, post: ScanLike | None = None, files: Sequence[Path] = ()) -> Scan | None:
    """`post` or, without it, the phase that follows `scan` in its own file or study. None if there is none.

    `files` are those of the scan's study, as for `read_image`.
    """
    source = scan.source
    if post is not None and not (
        source and isinstance(post, str | Path) and _is_same(Path(post), source.path)
    ):
        after = read_image(post, usual_phase=0)
        if source and after.source:
            _check_same_exam(scan, after)
        return after
    if source and source.phases > 1 and scan.phase == 0:
        later = (
            read_image(source.path, series=source.series_uid or None, phase=phase, files=files)
            for phase in range(1, source.phases)
        )
        return first_enhanced(scan, later)
    if source and source.phases == 1 and source.next_series_uid:
        return read_image(source.path, series=source.next_series_uid, usual_phase=0, files=files)
    if post is not None:
        raise WeritasError(f"{post} is the scan itself. Give the phase after contrast.")
    return None


def first_enhanced(before: Scan, later: Iterable[Scan]) -> Scan | None:
    """The first of the `later` phases, unless it only repeats `before` and a brighter one follows."""
    first, unenhanced = None, _brightness(before)
    for scan in later:
        first = first or scan
        if (_brightness(scan) > (1 + _CHANGE) * unenhanced).any():
            return scan
    return first


def _brightness(scan: Scan) -> Floats:
    sample = np.sort(scan.voxels[::2, ::3, ::3], axis=None)
    return np.array([sample.mean(dtype=float), sample[-len(sample) // 50 :].mean(dtype=float)])


def _is_same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)


def _check_same_exam(before: Scan, after: Scan) -> None:
    assert before.source is not None and after.source is not None
    pairs = (
        (before.source.patient_id, after.source.patient_id),
        (before.source.study_uid, after.source.study_uid),
    )
    if any(all(pair) and pair[0] != pair[1] for pair in pairs):
        raise WeritasError(f"{after.source.path} is of another patient or exam than {before.source.path}.")
