"""A sequence of cases that carries notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from weritas.core.cases import Case


@dataclass(frozen=True, eq=False)
class CaseList(Sequence[Case]):
    """Cases, and `notes` on what was left out or chosen in listing them, in sentences for the user."""

    cases: tuple[Case, ...]
    notes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.cases)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Case]: ...
    def __getitem__(self, index: int | slice) -> Case | Sequence[Case]:
        return self.cases[index]
