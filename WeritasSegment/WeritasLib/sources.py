"""Whose scan a volume node is, and where it came from."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeAlias

import slicer
from slicer.i18n import tr as _
from weritas.core import Scan, SeriesFacts, Side, Source
from weritas.errors import WeritasError
from weritas.formats import Frame, Series, frames_of, is_dicom, read_file

_SOURCE, _FRAME_OF_REFERENCE = "Weritas.Source", "Weritas.FrameOfReference"
# What a scene keeps of a source. They are part of its format.
_KEPT = ("series", "series_uid", "patient_id", "patient_name", "study_uid", "date", "weighting", "side")
_SIDES: dict[str, Side] = {"L": "left", "R": "right"}
_Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode


def file_of(volume: _Volume) -> Path | None:
    """The file that the volume was loaded from or saved to."""
    storage = volume.GetStorageNode()
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def dicom_file(volume: _Volume, phase: int | None = None) -> Path | None:
    """One file of the DICOM series that the volume was loaded from; None if there is none.

    The phases of a sequence may be several series. By default it is the first's, whichever is on display.
    """
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(volume)
    loaded = (browser and browser.GetSequenceNode(volume).GetNthDataNode(phase or 0)) or volume
    instances = (loaded.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    name = database.fileForInstance(instances[0]) if instances and database else ""
    file = Path(name) if name else file_of(volume)
    return file if file and file.is_file() and is_dicom(file) else None


def note_source(volume: _Volume, scan: Scan) -> None:
    """Let a volume that Slicer did not load itself know its source, also in a saved scene."""
    if scan.source is not None:
        fields = {key: getattr(scan.source, key) for key in _KEPT} | {"path": str(scan.source.path)}
        volume.SetAttribute(_SOURCE, json.dumps(fields))
    if scan.grid.frame_of_reference:
        volume.SetAttribute(_FRAME_OF_REFERENCE, scan.grid.frame_of_reference)


def source_of(volume: _Volume) -> Source | None:
    """None for a volume that was made in memory, and is filed under no patient."""
    return _identity(volume)[0]


def frame_of_reference(volume: _Volume) -> str:
    """The DICOM UID of the volume's patient coordinates, or empty."""
    return _identity(volume)[1]


def same_study(first: _Volume, second: _Volume) -> bool:
    """Whether both are known to show one patient in one position, so that an outline of one fits both."""
    if first is second:
        return True
    (one, one_frame), (other, other_frame) = _identity(first), _identity(second)
    return bool(
        one
        and other
        and one.study_uid
        and (one.patient_id, one.study_uid) == (other.patient_id, other.study_uid)
        and len({one_frame, other_frame} - {""}) < 2
    )


def other_study(first: _Volume, second: _Volume) -> bool:
    """Whether the two are known to be of different patients or exams."""
    one, other = source_of(first), source_of(second)
    pairs = ((one.patient_id, other.patient_id), (one.study_uid, other.study_uid)) if one and other else ()
    return any(len({*pair} - {""}) > 1 for pair in pairs)


def series_of(volume: _Volume) -> Series | None:
    """Its DICOM series, with just the first frame; None without the files."""
    frame = _first_frame(dicom_file(volume))
    return Series(frame.header, [frame]) if frame else None


def caption(volume: _Volume, phase: int | None = None) -> str:
    """The patient, date and series, as far as they are known. The volume's name stands in for the series."""
    source = source_of(volume) or Source(Path())
    patient = source.patient_name
    if source.patient_id not in ("", patient):
        patient = f"{patient} ({source.patient_id})" if patient else source.patient_id
    parts = [patient, source.date, source.series or volume.GetName()]
    parts += [] if phase is None else [_("phase {phase}").format(phase=phase)]
    return " · ".join(filter(None, parts))


def series_facts(volume: _Volume) -> SeriesFacts:
    """What its header says of the kind of image or, without the files, what its description does."""
    if frame := _first_frame(dicom_file(volume)):
        return frame.facts(0)
    description, modality = (_attribute(volume, None, name) for name in ("SeriesDescription", "Modality"))
    return SeriesFacts(description, modality=modality)


def descriptions(volume: _Volume) -> list[str]:
    """What may name the part of the body, the most telling first."""
    attribute = partial(_attribute, volume, _first_frame(dicom_file(volume)))
    of_study = attribute("StudyDescription", "Study")
    return [attribute("BodyPartExamined"), volume.GetName(), attribute("ProtocolName"), of_study]


def _identity(volume: _Volume) -> tuple[Source | None, str]:
    if noted := volume.GetAttribute(_SOURCE):
        fields = json.loads(noted)
        path = Path(fields["path"])
        source = Source(path, (path,), **{key: fields.get(key, "") for key in _KEPT})
        return source, volume.GetAttribute(_FRAME_OF_REFERENCE) or ""
    dicom = dicom_file(volume)
    file, attribute = dicom or file_of(volume), partial(_attribute, volume, _first_frame(dicom))
    study, date = attribute("StudyInstanceUID", "Study"), attribute("StudyDate", "Study")
    if file is None and not study:
        return None, ""
    source = Source(
        file or Path(volume.GetName()),
        (file,) if file else (),
        series=f"{attribute('SeriesNumber')} {attribute('SeriesDescription')}".strip(),
        series_uid=attribute("SeriesInstanceUID"),
        patient_id=attribute("PatientID", "Patient"),
        patient_name=" ".join(attribute("PatientName", "Patient").replace("^", " ").split()),
        study_uid=study,
        date=f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else "",
        weighting=series_facts(volume).weighting,
        side=_SIDES.get(attribute("ImageLaterality") or attribute("Laterality"), ""),
    )
    return source, attribute("FrameOfReferenceUID")


def _attribute(volume: _Volume, frame: Frame | None, keyword: str, level: str = "") -> str:
    """From the DICOM header or else from the subject hierarchy, which a saved scene keeps.

    `level` is that of the item above the volume's own that the DICOM module notes it in.
    """
    if frame:
        return str(frame.header.get(keyword) or "").strip()
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    if item and level:
        item = hierarchy.GetItemAncestorAtLevel(item, level)
    if item and keyword == "SeriesInstanceUID":
        return hierarchy.GetItemUID(item, "DICOM")
    return hierarchy.GetItemAttribute(item, f"DICOM.{keyword}") if item else ""


def _first_frame(file: Path | None) -> Frame | None:
    return _read_frame(file, file.stat().st_mtime_ns) if file else None


@lru_cache(maxsize=64)
def _read_frame(file: Path, changed: int) -> Frame | None:
    try:
        return frames_of(file, read_file(file))[0]
    except WeritasError:
        return None  # Slicer has loaded it all the same.
