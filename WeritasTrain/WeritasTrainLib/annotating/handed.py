"""An outline that another module hands over, to become a case."""

from collections.abc import Sequence
from dataclasses import dataclass

from slicer.i18n import tr as _
from weritas.core import OutlineOrigin
from weritas.datasets import TrainingSet
from WeritasLib.segments import Segmentation
from WeritasLib.volumes import Volume

from WeritasTrainLib.annotating.conventions import Conventions
from WeritasTrainLib.annotating.draft import Draft, segment_names
from WeritasTrainLib.annotating.origin import began_as
from WeritasTrainLib.annotating.saving import obstacle_to_saving


@dataclass
class HandedOutline:
    """Once it has been `tried`, it waits for another training set."""

    volume: Volume
    segmentation: Segmentation
    segment_ids: Sequence[str]
    origin: OutlineOrigin
    tried: bool = False

    @property
    def in_scene(self) -> bool:
        return bool(self.volume.GetScene() and self.segmentation.GetScene())

    @property
    def names(self) -> dict[str, str]:
        """By segment ID."""
        return {
            key: name for key, name in segment_names(self.segmentation).items() if key in self.segment_ids
        }

    def lay_out(
        self, training_set: TrainingSet | None, conventions: Conventions, structures: Sequence[str]
    ) -> str:
        """Make it the outline of its scan's draft. Says why it must not be saved unseen, if so."""
        draft, self.tried = Draft.of(self.volume), True
        case = draft.case_in(training_set) if training_set else ""
        replaces = case and (draft.kind == "landmarks" or draft.segmentation is not self.segmentation)
        # By name only: a prostate must not slip into a set of breasts that happens to be open.
        draft.match_segments(self.segmentation, self.names, structures, lone=False)
        if draft.segments:
            began_as(draft, self.origin)
        if obstacle_to_saving(draft, conventions.needed(structures, draft.outlined)):
            return _(
                "This training set outlines {wanted}, not {found}. Match the segments, or open another set."
            ).format(wanted=", ".join(structures), found=", ".join(self.names.values()))
        if replaces:
            text = _("This scan is {case} already, with another outline. Save only if this one is better.")
            return text.format(case=case)
        return ""

    def left_out(self) -> list[str]:
        """The names of its segments that stand for none of the set's structures."""
        chosen = Draft.of(self.volume).segments.values()
        return [name for key, name in self.names.items() if key not in chosen]
