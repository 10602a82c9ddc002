"""What the cases of a training set have in common, and so what the next case has to follow."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from slicer.i18n import tr as _
from weritas.core import BREAST, Example, Outline, Structure, with_known_parents, with_names
from weritas.datasets import Entry, TrainingSet, find_layout, folded, naming_of, reader_of
from weritas.errors import WeritasError
from weritas.formats import Row, Selection
from weritas.geometry import View
from weritas.shapes import given_names

from WeritasTrainLib.annotating.guide import Guide, numbers
from WeritasTrainLib.annotating.nesting import needed, with_nesting

_CASES_TO_READ = 3


@dataclass(frozen=True, eq=False)
class Conventions:
    """The first cases set them, so an empty training set has none.

    Attributes:
        first: the structures of the first cases, with their nesting. A case may lack any that came later.
        guides: by structure, for those that have been outlined with landmarks.
        phase: of the dynamic series that the cases were taken from.
    """

    structures: tuple[str, ...] = ()
    guides: Mapping[str, Guide] = field(default_factory=dict)
    phase: int | None = None
    first: tuple[Structure, ...] = ()

    @classmethod
    def of(cls, training_set: TrainingSet) -> "Conventions":
        """Read from the first few cases that are in use. The last few may add structures."""
        entries = usable(training_set.entries())
        if not entries:
            return cls()
        layout = find_layout(training_set.folder)

        def named_in(some: Sequence[Entry]) -> tuple[Structure, ...]:
            names = {entry.name for entry in some}
            readers = [reader_of(files, Row()) for files in layout.cases if files.name in names]
            return naming_of(readers, layout).structures

        first, later = named_in(entries[:_CASES_TO_READ]), entries[_CASES_TO_READ:][-_CASES_TO_READ:]
        structures = tuple(structure.name for structure in first)
        with suppress(WeritasError):  # The check before training names a faulty case.
            # Alone, one structure may go by any name.
            if later and len(more := named_in([entries[0], *later])) > 1:
                structures = distinct([*structures, *(own.name for own in more)])
        added = layout.marker.added if layout.marker else ()
        structures, first = distinct([*structures, *added]), tuple(s for s in first if s.name not in added)
        if len(first) > 1 and not all(own.side for own in first):
            first = _nested_in(training_set, entries[:_CASES_TO_READ], first)
        guides: dict[str, Guide] = {}
        for entry in [entry for entry in entries if entry.has_landmarks][:_CASES_TO_READ]:
            with suppress(WeritasError):
                example = renamed(training_set.load(entry.name), structures)
                guides = guides_in(example.outlines, View.of(example.scan.grid))
                break
        return cls(structures, guides, entries[0].phase, first)

    def needed(self, structures: Sequence[str], present: Collection[str]) -> list[str]:
        """Which of `structures`, the set's and any new ones, a case with those `present` is saved with."""
        first = {own.name: own for own in self.first}
        known = with_known_parents([first.get(name, Structure(name, 0)) for name in structures])
        breasts = {own.name for own in known if own.anatomy == BREAST}
        unseen = breasts if breasts & {*present} else set()  # A sagittal exam shows one side.
        lacking = {name for name in structures if name in unseen or (first and name not in first)} - {
            *present
        }
        return [name for name in needed(known, present) if name not in lacking]


def _nested_in(
    training_set: TrainingSet, entries: Sequence[Entry], structures: tuple[Structure, ...]
) -> tuple[Structure, ...]:
    """With the nesting of the first of those cases that has them all."""
    for entry in entries:
        with suppress(WeritasError):
            labels = training_set.load(entry.name).labels
            if {own.name for own in labels.structures} == {own.name for own in structures}:
                return with_nesting(labels).structures
    return structures


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """Each name once, as it was first spelt."""
    found: dict[str, str] = {}
    for name in filter(None, map(str.strip, names)):
        found.setdefault(folded(name), name)
    return tuple(found.values())


def usable(entries: Sequence[Entry]) -> list[Entry]:
    """The cases that training takes."""
    return [entry for entry in entries if entry.outlined and not entry.left_out]


def guides_in(outlines: Sequence[Outline], view: View) -> dict[str, Guide]:
    """A guide for each structure that has outlines."""
    found: dict[str, list[Guide]] = {}
    for outline in outlines:
        found.setdefault(outline.structure, []).append(
            Guide(view.from_ras(outline.points)[:, -2:], labels_of(outline))
        )
    return {structure: Guide.typical(guides) for structure, guides in found.items()}


def labels_of(outline: Outline) -> tuple[str, ...]:
    """Each point's number, or the name that a person gave it."""
    given = {number: name for name, number in given_names(outline.names).items()}
    return tuple(given.get(index, number) for index, number in enumerate(numbers(len(outline.points))))


def renamed(example: Example, structures: Sequence[str]) -> Example:
    """The example, with its structures called as the training set calls them."""
    own = example.labels.structures
    theirs = matching(structures, [structure.name for structure in own], lone=True)
    names = dict(zip(theirs, structures, strict=True))
    labels = replace(example.labels, structures=with_names(own, [names.get(s.name, s.name) for s in own]))
    outlines = tuple(replace(o, structure=names.get(o.structure, o.structure)) for o in example.outlines)
    return replace(example, labels=labels, outlines=outlines)


def selection_named(found: Sequence[Structure], typed: str) -> Selection:
    """Label values by the names typed for them, with commas between. A value without a name is dropped."""
    names = [name.strip() for name in typed.split(",")]
    if len(names) != len(found):
        text = _("Nothing was added: give one name for each of the values {values}.")
        raise WeritasError(text.format(values=", ".join(structure.name for structure in found)))
    pairs = list(zip(names, found, strict=True))
    return {name: [s.label for own, s in pairs if own == name] for name in names if name}


def numbered(names: Iterable[str]) -> tuple[Structure, ...]:
    """Structures with label values from 1."""
    return tuple(Structure(name, label) for label, name in enumerate(names, 1))


def matching(structures: Sequence[str], names: Sequence[str], *, lone: bool) -> list[str | None]:
    """For each structure, the one of `names` that means it, or None.

    Args:
        lone: whether a single name stands for a single structure, whatever the two are called.
    """
    if lone and len(structures) == len(names) == 1:
        return [names[0]]
    by_key = {folded(name): name for name in names}
    return [by_key.get(folded(structure)) for structure in structures]
