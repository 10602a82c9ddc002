"""Which volume to work on: the one on the screen or, of a study just loaded, the one that suits the model."""

from dataclasses import replace

import slicer
from weritas.core import suited_series
from weritas.geometry import Plane, acquired_plane

from WeritasLib.screen import scan_on_screen
from WeritasLib.sources import series_facts, source_of
from WeritasLib.volumes import Volume, grid_of


def suited_volume(volume: Volume, plane: Plane | None, kind: str) -> Volume:
    """Of the loaded series of the volume's study, the one that the command line would take; else `volume`."""
    study = _study(volume)
    series = [other for other in _volumes() if _study(other) == study] if study else []
    facts = [
        replace(series_facts(other), plane=acquired_plane(grid), slices=grid.shape[0], study="")
        for other, grid in zip(series, map(grid_of, series), strict=True)
    ]
    suited = [series[index] for index in suited_series(facts, plane, kind)]
    return suited[0] if len(suited) == 1 else volume


class ScanFollower:
    """Slicer shows whichever series of a study it loaded last. A scan shown later is the user's choice."""

    def __init__(self) -> None:
        self._seen: list[Volume] = []

    def scan(self, current: Volume | None, plane: Plane | None, kind: str) -> Volume | None:
        """The volume to turn to from `current`, for a model of this plane and kind; None if none is shown."""
        shown, seen, self._seen = scan_on_screen(current), self._seen, _volumes()
        return shown if shown is None or shown in seen else suited_volume(shown, plane, kind)


def _volumes() -> list[Volume]:
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [v for v in volumes if v.GetImageData() is not None and not v.IsA("vtkMRMLLabelMapVolumeNode")]


def _study(volume: Volume) -> tuple[str, str] | None:
    """None unless the volume is a series itself, rather than something made from one."""
    source = source_of(volume)
    return (source.patient_id, source.study_uid) if source and source.series_uid else None
