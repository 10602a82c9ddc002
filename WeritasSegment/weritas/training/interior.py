"""Learning a model's inner structures, which every method leaves to the same network."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from weritas.core.labels import Structure
from weritas.core.settings import Settings
from weritas.fitting.model import Model
from weritas.geometry.mirror import Mirror
from weritas.interiors.segmenter import InteriorSegmenter
from weritas.interiors.training import train_interior
from weritas.methods.cascade.outliner import CascadeOutliner
from weritas.nn.architectures import Encoder, is_pretrained
from weritas.nn.convnext import CREDIT, fetch_encoder
from weritas.parallel import Task
from weritas.training.reuse import same_structures
from weritas.training_data.examples import PreparedExample
from weritas.training_data.survey import Survey
from weritas.wording import counted, listed


def interior_task(
    examples: Sequence[PreparedExample],
    survey: Survey,
    mirror: Mirror | None,
    settings: Settings,
    seed: int,
    earlier: Model | None,
    fraction: float,
) -> Task[InteriorSegmenter]:
    """It goes on from `earlier`, for a `fraction` of the usual training, if that has the same structures."""
    start: InteriorSegmenter | Encoder | None
    if earlier and earlier.interior and same_structures(earlier.card.structures, survey.all_structures):
        start, effort = earlier.interior, settings.effort * fraction
    else:
        start, effort = _encoder(earlier, settings), settings.effort
    flips = (
        mirror is not None
        and mirror.axis == survey.dimensions - 1
        and mirror.partners == tuple(range(len(mirror.partners)))
        and not any(structure.side for structure in survey.inner)
    )
    return Task(partial(train_interior, examples, survey, flips, effort, seed, start), long=True)


def _encoder(earlier: Model | None, settings: Settings) -> Encoder | None:
    """An earlier model's encoder knows the organ already, from all the scanners that it has seen."""
    if earlier and isinstance(earlier.outliner, CascadeOutliner) and earlier.outliner.deep_segmenter:
        network = earlier.outliner.deep_segmenter.network
        layers = zip(network.layers, network.weights, network.biases, strict=True)
        return tuple((matrix, bias) for layer, matrix, bias in layers if is_pretrained(layer))
    return fetch_encoder() if settings.pretrained else None


def adds_interior(earlier: Model, survey: Survey, method: str) -> bool:
    """Whether the cases show just what `earlier` outlines, by its method, and new structures inside that."""
    known = earlier.card.structures
    return (
        len(survey.all_structures) > len(known)
        and method == earlier.card.method
        and same_structures(known[: earlier.shape_count], survey.structures)
    )


def interior_notes(examples: Sequence[PreparedExample], survey: Survey) -> list[str]:
    """How the structures nest, and how many cases had the inner ones."""
    having: dict[int, list[Structure]] = {}
    for number, structure in enumerate(survey.inner):
        having.setdefault(sum(bool(own.inner[number].values.any()) for own in examples), []).append(structure)
    return survey.notes() + [
        f"It learned {listed([repr(own.name) for own in structures])} from {counted(count, 'scan')}."
        for count, structures in having.items()
    ]


def with_interior(earlier: Model, survey: Survey, interior: InteriorSegmenter, notes: Sequence[str]) -> Model:
    """`earlier` with the survey's inner structures. Its outer ones are outlined exactly as before."""
    terms = earlier.card.terms
    if is_pretrained(interior.network.layers[0]) and CREDIT not in terms:
        terms = f"{terms} {CREDIT}".strip()
    calibrations = [
        replace(known, structure=new.name)
        for old, new in zip(earlier.card.structures, survey.structures, strict=False)
        if (known := earlier.card.calibration(old.name))
    ]
    card = replace(
        earlier.card,
        structures=survey.all_structures,
        notes=(*earlier.card.notes, *notes),
        terms=terms,
        accuracy=None,
        calibrations=tuple(calibrations),
    )
    return replace(earlier, card=card, overlapping=survey.overlapping, confines=True, interior=interior)
