"""Which cases are of one patient, by their codes, their DICOM headers and their voxels."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from weritas.core.cases import Case
from weritas.core.scan import Source

KEY_COLUMN = "dicom_key"
"""Where a training set keeps `patient_key`, since its saved scans have no header."""

# What anonymisers write for everybody. With a number after it, such an ID does tell patients apart.
_PLACEHOLDER = re.compile(
    r"[\W_0x]*|anon(ym[a-z]*)?|de-?identified|removed|redacted"
    r"|unknown|none|null|n/?a|(no|patient)?[ _]?id|patient"
)
_MOST_CODES_BY_MISTAKE = 2


def patient_key(source: Source | None) -> str:
    """A one-way key that one patient's DICOM scans share; empty for any other scan.

    Without a telling PatientID, the key is the study's, and joins only the scans of one visit.
    """
    if source is None:
        return ""
    patient_id = source.patient_id.strip().casefold()
    if not _PLACEHOLDER.fullmatch(patient_id):
        return f"patient-{_digest(patient_id)}"
    return f"study-{_digest(source.study_uid)}" if source.study_uid else ""


@cache
def _digest(text: str) -> str:
    # Hospital numbers are short, so a quick hash of one would be undone by trying them all.
    return hashlib.pbkdf2_hmac("sha256", text.encode(errors="replace"), b"weritas", 100_000, 4).hex()


def has_code(case: Case) -> bool:
    """Whether the user said who the patient is. Otherwise the case's name stands in."""
    return case.patient != case.name or bool(case.columns.get("patient"))


def telling_keys(cases: Sequence[Case], keys: Mapping[str, str]) -> dict[str, str]:
    """`keys`, by case name, without the empty ones.

    None is left if all are the same though the user names several patients: an anonymiser wrote that ID.
    """
    keys = {name: key for name, key in keys.items() if key}
    codes = {case.patient for case in cases if case.name in keys and has_code(case)}
    return {} if len(set(keys.values())) == 1 and len(codes) > _MOST_CODES_BY_MISTAKE else keys


def with_patients_joined(cases: Sequence[Case], pairs: Iterable[tuple[str, str]]) -> list[Case]:
    """The cases, with one code for all patients whom `pairs` of case names link."""
    patients = {case.name: case.patient for case in cases}
    joined: dict[str, str] = {}

    def root(patient: str) -> str:
        while patient in joined:
            patient = joined[patient]
        return patient

    for pair in pairs:
        later, first = (root(patients[name]) for name in pair)
        if later != first:
            joined[later] = first
    return [replace(case, patient=root(case.patient)) for case in cases]
