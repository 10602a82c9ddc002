"""What a new fit makes of an outline's segments. It is worked out in a thread, and then written at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from weritas.arrays import Bools
from weritas.fitting import Correction, Result
from weritas.geometry import View
from weritas.shapes import Shape

from WeritasLib.nested_segments import Mending
from WeritasLib.outlining.edits import carried_on, merged, overruled
from WeritasLib.outlining.handles import SAME_PLACE, positions
from WeritasLib.outlining.record import Part, checksum, index_in, packed, unpacked
from WeritasLib.outlining.surfaces import surface_of


@dataclass(frozen=True)
class Outcome:
    """All by segment ID.

    Attributes:
        parts, packed: each segment's record, and its mask.
        masks, surfaces: `[k, j, i]`, and in RAS, of only those that change.
    """

    parts: dict[str, Part]
    packed: dict[str, str]
    masks: dict[str, Bools]
    surfaces: dict[str, Shape | None]


@dataclass(frozen=True, eq=False)
class Revision:
    """From the fit `before`, with the `applied` corrections, to `result`. It holds nothing of the scene.

    Attributes:
        before: None if nothing of the segments is to be kept.
        current: each part's segment `[k, j, i]`, by its ID; none if they are new.
        painted: the parts that are not as the model and the corrections made them.
    """

    result: Result
    before: Result | None
    applied: list[Correction]
    parts: list[Part]
    painted: list[Part]
    current: Mapping[str, Bools]
    view: View
    mending: Mending
    in_3d: bool

    def is_same(self, other: "Revision") -> bool:
        """Whether it must have the same outcome. A segment is read anew only when it has changed."""
        return (
            self.result is other.result
            and self.before is other.before
            and (self.applied, self.parts, self.in_3d) == (other.applied, other.parts, other.in_3d)
            and all(mask is other.current.get(key) for key, mask in self.current.items())
        )

    @cached_property
    def outcome(self) -> Outcome:
        result, view, parts, masks, as_fitted = self.result, self.view, {}, {}, True
        for part in self.parts:
            own = result.labels.masks[index_in(result, part)]
            parts[part.segment_id], masks[part.segment_id] = self._revised(part, own)
            as_fitted &= masks[part.segment_id] is own or np.array_equal(masks[part.segment_id], own)
        masks = masks if as_fitted else self.mending(masks)
        changed = {
            key: own for key, own in masks.items() if not np.array_equal(own, self.current.get(key, ()))
        }
        surfaces = {
            key: surface_of(own, parts[key], view, result) for key, own in changed.items() if self.in_3d
        }
        return Outcome(parts, {key: packed(mask, view) for key, mask in masks.items()}, changed, surfaces)

    def _revised(self, part: Part, fitted: Bools) -> tuple[Part, Bools]:
        """The part's record and mask, from the new fit's mask."""
        view, mask, edits = self.view, fitted, ""
        if self.before is not None:
            current, earlier = (
                self.current[part.segment_id],
                self.before.labels.masks[index_in(self.result, part)],
            )
            edited, new = unpacked(part.edited, view), self._new_corrections()
            if part in self.painted:
                edited |= current != earlier
            elif self.applied and self.result.corrections:  # The user has worked on this one.
                fitted = carried_on(current, earlier, fitted, part.name, new, view)
            mask, edited = merged(current, overruled(edited, fitted, part.name, new, view), fitted, view)
            edits = packed(edited, view)
        return replace(part, fitted=checksum(fitted, view), edited=edits), mask

    def _new_corrections(self) -> list[Correction]:
        wanted = self.result.corrections
        distances = np.linalg.norm(positions(wanted)[:, None] - positions(self.applied), axis=2)
        return [own for own, gaps in zip(wanted, distances, strict=True) if (gaps > SAME_PLACE).all()]
