"""What is known of each scan of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from weritas.core.labels import Labels, Structure
from weritas.core.scan import Scan
from weritas.fitting.flags import LOW_CONFIDENCE
from weritas.fitting.result import Result
from weritas.geometry.view import Plane
from weritas.measuring.measurements import measure

Decision = Literal["", "accepted", "rejected"]


@dataclass(frozen=True)
class Record:
    """One scan and what became of it.

    Attributes:
        case: names its files in the batch's folder.
        source: the absolute path of the scan's file or folder.
        source_nearby: that path from the batch's folder, for when both have moved together.
        stamp: the source's size and time of change, to notice that it was replaced.
        format: of its result, a key of `results.FORMATS`.
        confidence: of the automatic outline; None while there is none.
        measurements: `Measurements.as_json` of each structure of the current mask.
        error: why it has no outline.
    """

    case: str
    source: str
    model: str
    model_hash: str
    format: str
    source_nearby: str = ""
    stamp: str = ""
    series: str = ""
    series_uid: str = ""
    phase: int | None = None
    plane: Plane | None = None
    psa: float | None = None
    confidence: float | None = None
    slices_to_check: tuple[int, ...] = ()
    cut_off: tuple[str, ...] = ()
    measurements: tuple[Mapping[str, Any], ...] = ()
    notes: tuple[str, ...] = ()
    error: str = ""
    decision: Decision = ""
    edited: bool = False

    @property
    def status(self) -> str:
        return "failed" if self.error else "waiting" if self.confidence is None else "ok"

    @property
    def doubtful(self) -> bool:
        return self.confidence is not None and (self.confidence < LOW_CONFIDENCE or bool(self.cut_off))

    @property
    def urgency(self) -> tuple[bool, bool, float, str]:
        """Sorts those without an outline first, then the doubtful ones, then by rising confidence."""
        return self.status == "ok", not self.doubtful, self.confidence or 0, self.case

    @property
    def structures(self) -> tuple[Structure, ...]:
        return tuple(Structure(entry["structure"], entry["label"]) for entry in self.measurements)

    def outlined(self, scan: Scan, result: Result) -> "Record":
        """With all that a fit found."""
        assert scan.source is not None
        return replace(
            self.measured(result.labels),
            series=scan.source.series,
            series_uid=scan.source.series_uid,
            phase=scan.phase,
            plane=result.plane,
            confidence=round(float(result.confidence), 3),
            slices_to_check=tuple(int(doubtful.index) for doubtful in result.slices_to_check),
            cut_off=result.cut_off,
            notes=tuple(dict.fromkeys(scan.notes + result.notes)),
            edited=len(result.points) > 0,
        )

    def measured(self, labels: Labels) -> "Record":
        return replace(self, measurements=tuple(sizes.as_json(self.psa) for sizes in measure(labels)))

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints of it."""
        keys = (
            *("case", "status", "error", "source", "series", "series_uid", "phase", "model", "model_hash"),
            *("confidence", "doubtful", "slices_to_check", "cut_off", "edited", "notes", "measurements"),
        )
        return {key: getattr(self, key) for key in keys}
