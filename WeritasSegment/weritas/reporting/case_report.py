"""The one record of a result's numbers and doubts. Every output only lays it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from weritas.core.labels import Labels, Structure
from weritas.errors import WeritasError
from weritas.fitting.flags import Flag, Flagged
from weritas.fitting.places import numbered
from weritas.fitting.result import Provenance, Result
from weritas.measuring.diameters import Diameter
from weritas.measuring.enhancement import Enhancement
from weritas.measuring.measurements import Measurements, checked_psa, measure


@dataclass(frozen=True)
class CaseReport(Flagged):
    """All that is said of one outlined scan.

    Attributes:
        psa: serum PSA, ng/mL.
        confidence: of the model's outline; None for a mask that no model made.
        slices_to_check: array indices along the scan's slice axis, the most doubtful first.
        notes: sentences for the user.
        edited: whether a person changed the outline.
        mask_file: the name of the file that was measured, if no model made the outline here.
        where_to_check, range_note: see `Result`.
    """

    measurements: tuple[Measurements, ...]
    provenance: Provenance
    psa: float | None = None
    confidence: float | None = None
    flags: tuple[Flag, ...] = ()
    slices_to_check: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    edited: bool = False
    mask_file: str = ""
    where_to_check: str = ""
    range_note: str = ""

    def __post_init__(self) -> None:
        if self.psa is not None:
            checked_psa(self.psa)

    @classmethod
    def of(cls, result: Result, psa: float | None = None) -> "CaseReport":
        return cls(
            result.measurements,
            result.provenance,
            psa,
            round(result.confidence, 3),
            result.flags,
            tuple(doubtful.index for doubtful in result.slices_to_check),
            result.notes,
            edited=bool(result.corrections),
            where_to_check=result.where_to_check,
            range_note=result.range_note,
        )

    def edited_to(self, labels: Labels, enhancement: Enhancement | None = None) -> "CaseReport":
        """The report after a person changed the masks to `labels`. The calipers are taken afresh."""
        return replace(self, measurements=measure(labels, enhancement=enhancement), edited=True)

    @property
    def psa_notes(self) -> tuple[str, ...]:
        """For a user who gave a PSA that no number rests on."""
        if self.psa is None or any(own.numbers(self.psa) != own.numbers() for own in self.measurements):
            return ()
        return ("The PSA was not used: a density needs the volume of a structure named prostate.",)

    @property
    def places(self) -> str:
        """`where_to_check`; or the bare slices, for a record that the first release made."""
        return self.where_to_check or numbered(self.slices_to_check)

    @property
    def calipers(self) -> tuple[Diameter, ...]:
        return tuple(diameter for sizes in self.measurements for diameter in sizes.diameters)

    def with_caliper(self, name: str, start: ArrayLike, end: ArrayLike) -> "CaseReport":
        """With the ends of the diameter `name` moved to two points in RAS, mm. The ellipsoid follows."""
        if [caliper.name for caliper in self.calipers].count(name) != 1:
            names = ", ".join(caliper.name for caliper in self.calipers) or "none"
            raise WeritasError(f"'{name}' is not the name of one caliper. The report has: {names}.")
        return self._with_calipers(lambda own: own.moved(start, end) if own.name == name else own)

    def with_calipers_reset(self) -> "CaseReport":
        """With every diameter as it was measured."""
        return self._with_calipers(Diameter.reset)

    def _with_calipers(self, change: Callable[[Diameter], Diameter]) -> "CaseReport":
        changed = (replace(own, diameters=tuple(map(change, own.diameters))) for own in self.measurements)
        return replace(self, measurements=tuple(changed))

    @property
    def structures(self) -> tuple[Structure, ...]:
        return tuple(sizes.structure for sizes in self.measurements)

    def as_json(self) -> dict[str, Any]:
        """What `--json` prints, and what a batch's table is made from. It names no patient."""
        made, source = self.provenance, self.provenance.source
        return {
            "series": source.series if source else "",
            "series_uid": source.series_uid if source else "",
            "phase": made.phase,
            "model": made.model,
            "model_hash": made.model_hash,
            "version": made.version,
            "confidence": self.confidence,
            "doubtful": self.doubtful,
            "flags": [flag.kind for flag in self.flags],
            "slices_to_check": self.slices_to_check,
            "where_to_check": self.where_to_check,
            "range_note": self.range_note,
            "cut_off": self.cut_off,
            "edited": self.edited,
            "notes": self.notes,
            "measurements": [sizes.as_json(self.psa) for sizes in self.measurements],
        }

    def lines(self) -> list[tuple[str, str]]:
        """Headings and values, for people."""
        lines = []
        for sizes in self.measurements:
            name = sizes.structure.name
            cut_off = " (cut off by the edge of the scan)" if name in self.cut_off else ""
            lines += [("Structure", name + cut_off), *sizes.lines(self.psa)]
        if self.confidence is not None:
            advice = ", check the outline" if self.doubtful else ""
            lines.append(("Confidence", f"{self.confidence:.2f}{advice}"))
        if self.slices_to_check:
            lines.append(("Check first", self.places))
        if self.range_note:
            lines.append(("Range", self.range_note))
        return lines
