"""Annotated scans, as training and evaluation take them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from weritas.arrays import Floats
from weritas.core.labels import Labels
from weritas.core.scan import Scan
from weritas.errors import WeritasError

OutlineOrigin = Literal["drawn", "corrected", "accepted"]


@dataclass(frozen=True, eq=False)
class Outline:
    """Landmarks placed round one structure on one slice.

    Attributes:
        points: `(n, 3)`, RAS, mm, in the order placed.
        names: each point's label, or empty.
        on_surface: whether they are spread over a fitted surface instead, and form no ring.
    """

    structure: str
    points: Floats
    names: tuple[str, ...] = ()
    on_surface: bool = False


@dataclass(frozen=True, eq=False)
class Example:
    """A scan with its truth.

    Attributes:
        labels: on the scan's grid. For a case of landmarks, the filled and interpolated outlines.
        outlines: the landmarks as placed, if there are any.
        notes: what was mended on reading, in sentences for the user.
        as_drawn: the masks as they were read, if `labels` are those filled in between their few slices.
    """

    scan: Scan
    labels: Labels
    outlines: tuple[Outline, ...] = ()
    notes: tuple[str, ...] = ()
    as_drawn: Labels | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.scan, Scan) and isinstance(self.labels, Labels)):
            raise WeritasError("An Example takes a Scan from read_image, and Labels from read_labels.")


@dataclass(frozen=True, eq=False)
class Case:
    """One row of a dataset. Its files are read on demand, so that large datasets fit in memory.

    Attributes:
        load: reads the case. It can be pickled, so that another process can call it.
        origin: how the outline was made. Only a drawn one counts as truth; a model's only trains.
        columns: the case's row of `cases.csv`, by lower-case heading.
        may_lack: whether a structure that it lacks may just have been added later, as in a training set.
    """

    name: str
    patient: str
    load: Callable[[], Example]
    origin: OutlineOrigin = "drawn"
    columns: Mapping[str, str] = field(default_factory=dict)
    may_lack: bool = False

    @classmethod
    def of(cls, name: str, example: Example, patient: str | None = None) -> "Case":
        """A case that is already in memory."""
        return cls(name, patient or name, _Held(example))


@dataclass(frozen=True, eq=False)
class _Held:
    example: Example

    def __call__(self) -> Example:
        return self.example
