"""Training on cases that were saved before an outer structure was added. A shape needs all of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from weritas.core.cases import Case, Example
from weritas.errors import WeritasError
from weritas.fitting.fit import Fit
from weritas.fitting.model import Model
from weritas.fitting.steps import Start
from weritas.geometry.boxes import box_round
from weritas.geometry.overlap import dice
from weritas.training_data.sparse import KeptFilling
from weritas.training_data.survey import Survey
from weritas.wording import counted, listed

_LEAST_AGREEMENT = 0.6


def with_every_structure(
    cases: Sequence[Case], survey: Survey, learn: Callable[[Sequence[Case]], Model]
) -> tuple[list[Case], str]:
    """The cases, with what some lack outlined by a model that is `learn`ed from the rest; and a note.

    A case is left out if that model misses the structures that it has, since it would miss the others too.
    """
    complete = [case for number, case in enumerate(cases) if number not in survey.incomplete]
    names = listed([repr(own.name) for own in survey.structures])
    if not complete:
        raise WeritasError(f"No case has all of {names}. Outline them all on at least one scan.")
    model = learn(complete)
    kept = []
    for number, case in enumerate(cases):
        if number not in survey.incomplete:
            kept.append(case)
        elif example := _completed(case.load(), model):
            labels = example.labels
            kept.append(replace(case, load=KeptFilling(case.load, labels.annotated_slices, labels.packed())))
    note = f"Only {counted(len(complete), 'scan')} had all of {names}."
    if guessed := len(kept) - len(complete):
        note += f" On {guessed} more, a first model outlined what was lacking."
    if lost := len(cases) - len(kept):
        note += f" It failed on {lost}, which it did not learn from."
    return kept, note


def _completed(example: Example, model: Model) -> Example | None:
    labels, view = example.labels, model.view(example.scan)
    places = {structure.name: index for index, structure in enumerate(labels.structures)}
    outer = {own.name: n for n, own in enumerate(model.card.structures[: model.shape_count])}
    known = [name for name in outer if name in places and labels.masks[places[name]].any()]
    drawn = np.logical_or.reduce(labels.masks)
    # The mean shape starts with its known structures on the drawn ones.
    middle = box_round(labels.grid.to_ras(np.argwhere(drawn))).mean(axis=0)
    mean = model.placed_mean(example.scan, Start(tuple(middle)))
    own = np.isin(mean.structure_index, [outer[name] for name in known] or list(outer.values()))
    centre = view.from_ras(2 * middle - box_round(mean.points[own]).mean(axis=0))
    centre = view.to_ras(centre.clip(0, (np.array(view.shape) - 1) * view.spacing))
    try:
        found = Fit(example.scan, model, Start(tuple(centre))).result().labels.masks
    except WeritasError:
        return None
    if any(dice(found[outer[name]], labels.masks[places[name]]) < _LEAST_AGREEMENT for name in known):
        return None
    masks, overlapping = labels.masks.copy(), {index for pair in model.overlapping for index in pair}
    for name in outer.keys() & places.keys() - set(known):
        masks[places[name]] = (
            found[outer[name]] if outer[name] in overlapping else found[outer[name]] & ~drawn
        )
        if not masks[places[name]].any():
            return None
    return replace(example, labels=replace(labels, masks=masks))
