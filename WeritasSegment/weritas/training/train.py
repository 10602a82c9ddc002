"""From annotated cases to a model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from weritas.core.card import Card
from weritas.core.cases import Case
from weritas.core.settings import DEFAULT_METHOD, MIN_CASES, MOST_PATCH_EFFORT, Settings, checked_method
from weritas.errors import WeritasError
from weritas.fitting.model import Model
from weritas.locating.locator_training import train_locator
from weritas.locating.presence_training import train_presence
from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.methods.cascade.region_training import LEAST_EFFORT
from weritas.methods.cascade.training import train_cascade
from weritas.methods.contours.slice_outliner import SliceOutliner
from weritas.methods.contours.stack_outliner import StackOutliner
from weritas.methods.contours.start_training import train_start
from weritas.methods.contours.training import train_contours
from weritas.parallel import Tick, run_tasks
from weritas.progress import Progress, part, silent
from weritas.training.reuse import Reuse, read_cases, reuse_of, with_encoder
from weritas.training_data.examples import PreparedExample, prepared_example
from weritas.training_data.symmetry import find_mirror

_POOR_REPRESENTATION = 0.85


def train(
    cases: Sequence[Case],
    *,
    method: str | None = None,
    settings: Settings = Settings(),
    seed: int = 0,
    jobs: int | None = None,
    earlier: Model | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a model. The same cases and seed give the same model, whatever `jobs` (None: every core).

    With an `earlier` model of the same structures, its networks go on learning, which is far quicker. The
    new model has then seen that one's cases too, so never test it on them.
    """
    method = checked_method(method or DEFAULT_METHOD)
    if len(cases) < MIN_CASES:
        names = "".join(f" ('{case.name}')" for case in cases)
        raise WeritasError(f"Training needs at least {MIN_CASES} cases, but there are {len(cases)}{names}.")
    if seed < 0:
        raise WeritasError(f"The seed must be 0 or more, not {seed}.")
    progress("Reading the cases", 0.0)
    common, fingerprints = read_cases(cases)
    reuse = reuse_of(earlier, common, len(cases)) if earlier else Reuse(common.scales)
    if settings.pretrained:
        if method != "cascade" or common.dimensions != 3 or settings.effort < LEAST_EFFORT:
            raise WeritasError(
                "A pretrained network needs the method cascade, volumes rather than single slices, "
                f"and an effort of {LEAST_EFFORT} or more."
            )
        reuse = with_encoder(reuse)
    common = replace(common, scales=reuse.scales)

    def prepared(case: Case, _: Tick) -> PreparedExample:
        return prepared_example(case, common)

    examples = run_tasks(
        [partial(prepared, c) for c in cases], jobs, "Preparing the scans", part(progress, 0.02, 0.05)
    )
    mirror = find_mirror(examples, settings.mirror)
    # A missed organ costs everything, so even the quickest training gives these two their due.
    effort = min(max(settings.effort, settings.effort**0.5 / 2), MOST_PATCH_EFFORT) * reuse.share
    finder: list[Callable[[Tick], Any]] = [
        partial(train_locator, examples, mirror, effort, seed, reuse.locator),
        partial(train_presence, examples, mirror, effort, seed, reuse.presence),
    ]
    rest = part(progress, 0.05, 1)
    outliner: CascadeOutliner | SliceOutliner | StackOutliner
    if method == "cascade":
        (locator, presence), outliner, representation = train_cascade(
            examples, common, settings, mirror, seed, jobs, rest, finder, reuse
        )
    else:
        (locator, presence), outliner, representation = train_contours(
            examples, common, method, settings, mirror, seed, jobs, rest, finder
        )
    notes = [
        f"Structure '{structure.name}' is too variable for a shape model: its shapes match their own masks "
        f"with a Dice of only {dice:.2f}."
        for structure, dice in zip(common.structures, representation, strict=True)
        if dice < _POOR_REPRESENTATION
    ]
    card = Card(
        method=method,
        settings=settings,
        seed=seed,
        structures=common.structures,
        dimensions=common.dimensions,
        plane=common.plane,
        unit=common.unit,
        phase=common.phase,
        cases=len(cases),
        patients=len({case.patient for case in cases}),
        representation=representation,
        notes=(*notes, *reuse.notes),
        terms=reuse.terms,
        fingerprints=fingerprints,
        retrained=earlier is not None,
    )
    return Model(
        card,
        common.scales,
        locator,
        presence,
        outliner,
        common.overlapping,
        train_start(examples, method, settings),
        confines=True,
    )
