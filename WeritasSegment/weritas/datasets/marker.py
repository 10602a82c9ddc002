"""`training_set.json`: it marks a folder as a training set, and says what its structures are called now."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from weritas.errors import WeritasError
from weritas.formats.atomic import atomic_path
from weritas.formats.tables import read_text

MARKER_NAME = "training_set.json"
FORMAT_VERSION = 2
_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class Marker:
    """Renaming changes only this one file, so it cannot be left half done.

    Attributes:
        renamed: for a name in the cases' files, folded, what that structure is called now.
        added: the structures that came after the first cases. No case need have them yet.
    """

    renamed: Mapping[str, str] = field(default_factory=dict)
    added: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Marker":
        """One from a later release is refused."""
        try:
            fields = json.loads(read_text(path, _MOST_BYTES))
            newer = fields["version"] > FORMAT_VERSION
        except (LookupError, RecursionError, TypeError, ValueError) as error:
            raise WeritasError(f"{path} is damaged: it states no format version.") from error
        if newer:
            raise WeritasError(
                f"The training set {path.parent} was saved by a newer Weritas. Update to open it."
            )
        renamed, added = fields.get("renamed", {}), fields.get("added", [])
        sound = isinstance(renamed, dict) and isinstance(added, list)
        if not (sound and all(isinstance(name, str) and name for name in (*renamed.values(), *added))):
            raise WeritasError(f"{path} is damaged: its structures' names are not text.")
        return cls(renamed, tuple(added))

    def write(self, path: Path) -> None:
        """As version 1 while that says it all, so that earlier releases go on opening the set."""
        fields: dict[str, object] = {"format": "Weritas training set", "version": 1}
        if self.renamed or self.added:
            fields |= {"version": FORMAT_VERSION, "renamed": self.renamed, "added": self.added}
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps(fields) + "\n", encoding="utf-8")
