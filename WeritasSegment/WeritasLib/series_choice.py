"""What suits an exam: a ready model and, of the series or files just loaded, the one to outline."""

from dataclasses import replace

import slicer
from weritas.core import Card, SeriesFacts, suited_series
from weritas.formats import Series, first_phases, series_after
from weritas.geometry import acquired_plane
from weritas.model_file import file_after, suited_file, suited_ready_model

from WeritasLib.outlining.stored import VOLUME
from WeritasLib.screen import scan_on_screen
from WeritasLib.sources import descriptions, file_of, series_facts, series_of, source_of
from WeritasLib.volumes import Volume, grid_of


def suited_model(volume: Volume) -> str:
    """The name of the ready model for the volume's exam, which may be a scout or a map itself."""
    scans = [(slicer.util.arrayFromVolume(own), grid_of(own)) for own in _of_study(volume) or [volume]]
    return suited_ready_model(descriptions(volume), scans)


def suited_volume(volume: Volume, card: Card | None) -> Volume:
    """Of the loaded series of the volume's study, the one that the command line would take; else `volume`.

    A plain file has no study. It may give way to one from its folder that has no outline yet.
    """
    if card and volume in (files := [own for own in _of_folder(volume) if not _is_outlined(own)]):
        named = [_sized(SeriesFacts(own.GetName()), own) for own in files]
        return files[suited_file(named, files.index(volume), card)]
    volumes, dicom = _of_study(volume), _series_of_study(volume)
    if card and card.measures_enhancement and (firsts := first_phases(list(dicom.values()))):
        return list(dicom)[firsts[0]] if len(firsts) == 1 else volume
    facts = [_sized(series_facts(other), other) for other in volumes]
    suited = suited_series(facts, card.plane if card else None, card.settings.scan_kind if card else "")
    return volumes[suited[0]] if len(suited) == 1 else volume


def volume_after(volume: Volume) -> Volume | None:
    """The first loaded series or file after contrast, if the volume is the one before it."""
    if files := _of_folder(volume):
        index = file_after(volume.GetName(), [own.GetName() for own in files])
        return None if index is None else files[index]
    dicom = _series_of_study(volume)
    uid = series_after(dicom[volume], list(dicom.values())) if volume in dicom else ""
    return next((other for other, series in dicom.items() if uid and series.uid == uid), None)


class ScanFollower:
    """Slicer shows whichever series of a study it loaded last. A scan shown later is the user's choice."""

    def __init__(self) -> None:
        self._seen: list[Volume] = []
        self.suggested: Volume | None = None

    def scan(self, current: Volume | None, card: Card | None) -> Volume | None:
        """The volume to turn to from `current`, for a model with this card; None if none is shown."""
        shown, seen, self._seen = scan_on_screen(current), self._seen, _volumes()
        if shown is None or (shown in seen and shown is not self.suggested):
            self.suggested = None
            return shown
        self.suggested = suited_volume(shown, card)
        return self.suggested


def _is_outlined(volume: Volume) -> bool:
    segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return any(node.GetNodeReference(VOLUME) is volume for node in segmentations)


def _sized(facts: SeriesFacts, volume: Volume) -> SeriesFacts:
    grid = grid_of(volume)
    return replace(facts, plane=acquired_plane(grid), slices=grid.shape[0], study="")


def _of_folder(volume: Volume) -> list[Volume]:
    """The plain files' volumes from its folder; empty unless it is one."""
    folders = {own: file.parent for own in _volumes() if (file := file_of(own)) and not _study(own)}
    return [own for own, folder in folders.items() if folder == folders.get(volume)]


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
