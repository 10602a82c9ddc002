"""Whose scan a volume node is, and where it came from."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import slicer
from slicer.i18n import tr as _
from weritas.core.scan import Scan, Source
from weritas.core.sequences import weighting_named
from weritas.formats.names import PICTURE_SUFFIXES, VOLUME_SUFFIXES, suffix

_SOURCE, _FRAME_OF_REFERENCE = "Weritas.Source", "Weritas.FrameOfReference"
_Volume = slicer.vtkMRMLScalarVolumeNode


def file_of(volume: _Volume) -> Path | None:
    """The file that the volume was loaded from or saved to."""
    storage = volume.GetStorageNode()
    return Path(storage.GetFileName()) if storage and storage.GetFileName() else None


def dicom_file(volume: _Volume) -> Path | None:
    """One file of the DICOM series that the volume was loaded from; None if there is none."""
    instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = getattr(slicer, "dicomDatabase", None)
    if instances and database and (name := database.fileForInstance(instances[0])):
        return Path(name)
    file = file_of(volume)
    return file if file and suffix(file) not in (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES) else None


def note_source(volume: _Volume, scan: Scan) -> None:
    """Let a volume that Slicer did not load itself know its source, also in a saved scene."""
    if scan.source is not None:
        fields = asdict(replace(scan.source, files=())) | {"path": str(scan.source.path)}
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


def caption(volume: _Volume, phase: int | None = None) -> str:
    """The patient, date and series, as far as they are known. The volume's name stands in for the series."""
    source = source_of(volume) or Source(Path())
    patient = " ".join(source.patient_name.replace("^", " ").split())
    if source.patient_id not in ("", patient):
        patient = f"{patient} ({source.patient_id})" if patient else source.patient_id
    parts = [patient, source.date, source.series or volume.GetName()]
    parts += [] if phase is None else [_("phase {phase}").format(phase=phase)]
    return " · ".join(filter(None, parts))


def _identity(volume: _Volume) -> tuple[Source | None, str]:
    if noted := volume.GetAttribute(_SOURCE):
        fields = json.loads(noted)
        source = Source(**fields | {"path": Path(fields["path"]), "files": (Path(fields["path"]),)})
        return source, volume.GetAttribute(_FRAME_OF_REFERENCE) or ""
    return _from_hierarchy(volume)


def _from_hierarchy(volume: _Volume) -> tuple[Source | None, str]:
    """What the DICOM module noted. A saved scene keeps that, also where the series' files are absent."""
    file = dicom_file(volume) or file_of(volume)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)

    def noted(name: str, level: str = "") -> str:
        owner = hierarchy.GetItemAncestorAtLevel(item, level) if item and level else item
        return hierarchy.GetItemAttribute(owner, f"DICOM.{name}") if owner else ""

    patient, date = noted("PatientID", "Patient"), noted("StudyDate", "Study")
    if file is None and not patient:
        return None, ""
    description = noted("SeriesDescription")
    source = Source(
        file or Path(volume.GetName()),
        (file,) if file else (),
        series=f"{noted('SeriesNumber')} {description}".strip(),
        series_uid=hierarchy.GetItemUID(item, "DICOM") if item else "",
        patient_id=patient,
        patient_name=noted("PatientName", "Patient"),
        study_uid=noted("StudyInstanceUID", "Study"),
        date=f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else "",
        weighting=weighting_named(description),
    )
    return source, noted("FrameOfReferenceUID")
