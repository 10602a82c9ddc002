"""The schema table of a model's card. `schema.py` says how to read and extend one."""

from weritas.core.calibration import ErrorCalibration
from weritas.core.card import Accuracy, Card
from weritas.core.labels import Structure
from weritas.core.settings import Settings
from weritas.model_file.schema import Table

CARD_RECORDS: Table = {
    "card": (
        Card,
        "method settings seed structures dimensions plane unit phase cases patients representation notes "
        "accuracy terms fingerprints retrained calibrations other_planes synthetic evidence earlier_patients "
        "knows_little",
    ),
    "settings": (
        Settings,
        "landmarks levels features radius variance start paper_mode=as_written effort mirror scan_kind "
        "pretrained",
    ),
    "structure": (Structure, "name label anatomy side inside remainder"),
    "accuracy": (Accuracy, "dice cases folds by_patient"),
    "error_calibration": (ErrorCalibration, "structure patients loss_gain typical_loss max_loss size_error"),
}
