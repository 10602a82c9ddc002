"""Which volume to work on: the one on the screen or, of a study just loaded, the one that suits the model."""

from dataclasses import replace

import slicer
from weritas.core import Card, suited_series
from weritas.formats import Series, first_phases, series_after
from weritas.geometry import acquired_plane

from WeritasLib.screen import scan_on_screen
from WeritasLib.sources import series_facts, series_of, source_of
from WeritasLib.volumes import Volume, grid_of


def suited_volume(volume: Volume, card: Card | None) -> Volume:
    """Of the loaded series of the volume's study, the one that the command line would take; else `volume`."""
    volumes, dicom = _of_study(volume), _series_of_study(volume)
    if card and card.measures_enhancement and (firsts := first_phases(list(dicom.values()))):
        return list(dicom)[firsts[0]] if len(firsts) == 1 else volume
    facts = [
        replace(series_facts(other), plane=acquired_plane(grid), slices=grid.shape[0], study="")
        for other, grid in zip(volumes, map(grid_of, volumes), strict=True)
    ]
    suited = suited_series(facts, card.plane if card else None, card.settings.scan_kind if card else "")
    return volumes[suited[0]] if len(suited) == 1 else volume


def volume_after(volume: Volume) -> Volume | None:
    """The first loaded series after contrast, if the volume is the one before it."""
    dicom = _series_of_study(volume)
    uid = series_after(dicom[volume], list(dicom.values())) if volume in dicom else ""
    return next((other for other, series in dicom.items() if uid and series.uid == uid), None)


class ScanFollower:
    """Slicer shows whichever series of a study it loaded last. A scan shown later is the user's choice."""

    def __init__(self) -> None:
        self._seen: list[Volume] = []
        self._suggested: Volume | None = None

    def scan(self, current: Volume | None, card: Card | None) -> Volume | None:
        """The volume to turn to from `current`, for a model with this card; None if none is shown."""
        shown, seen, self._seen = scan_on_screen(current), self._seen, _volumes()
        if shown is None or (shown in seen and shown is not self._suggested):
            self._suggested = None
            return shown
        self._suggested = suited_volume(shown, card)
        return self._suggested


def _of_study(volume: Volume) -> list[Volume]:
    study = _study(volume)
    return [other for other in _volumes() if _study(other) == study] if study else []


def _series_of_study(volume: Volume) -> dict[Volume, Series]:
    return {other: series for other in _of_study(volume) if (series := series_of(other))}


def _volumes() -> list[Volume]:
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [v for v in volumes if v.GetImageData() is not None and not v.IsA("vtkMRMLLabelMapVolumeNode")]


def _study(volume: Volume) -> tuple[str, str] | None:
    """None unless the volume is a series itself, rather than something made from one."""
    source = source_of(volume)
    return (source.patient_id, source.study_uid) if source and source.series_uid else None
