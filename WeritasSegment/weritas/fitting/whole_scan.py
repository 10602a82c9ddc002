"""The part of a fit that is particular to a method which reads the whole scan, and finds what is there."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weritas.core.anatomy import parse_name
from weritas.core.labels import Structure
from weritas.core.scan import Scan
from weritas.errors import OrganNotFound, WeritasError
from weritas.features.prepared import PreparedImage, plain_signal
from weritas.fitting.choice import chosen_structures
from weritas.fitting.correcting.tissue import impose, shifted, tissue_statements
from weritas.fitting.corrections import Correction
from weritas.fitting.flags import Flag
from weritas.fitting.model import Model
from weritas.fitting.outliner import Boundary, WholeScanOutline, WholeScanOutliner
from weritas.fitting.result import Result
from weritas.fitting.steps import Start, Step
from weritas.fitting.suitability import mismatch
from weritas.fitting.tissue import Tissue
from weritas.fitting.turning import Turn
from weritas.geometry.boxes import box_round
from weritas.geometry.raster import Raster
from weritas.measuring.enhancement import Enhancement
from weritas.shapes.fill import fill
from weritas.shapes.shape import Shape
from weritas.stepping import mapped


@dataclass(eq=False)
class PresentStructures:
    """What one scan holds of a model's structures. Corrections treat it as a model of the outer ones alone.

    Attributes:
        outer_model: that model.
        known: the structures on the card of the whole model.
        wanted: the structures that results keep, outer ones first.
        probabilities: of the wanted inner structures, by name.
        missing: the names of those that were asked for and should be in the scan, but are not.
        doubt: why the scan would be refused; empty if it would not.
        enhancement: the aligned phase after contrast; or why it could not be aligned; or None without one.
        first_tissue: of the first result. What corrections leave alone is taken from it.
    """

    image: PreparedImage
    outline: WholeScanOutline
    outer_model: Model
    known: tuple[Structure, ...]
    wanted: tuple[Structure, ...]
    probabilities: dict[str, Raster]
    missing: tuple[str, ...]
    doubt: str
    enhancement: Enhancement | str | None
    first_tissue: Tissue | None = None

    @property
    def kept(self) -> list[int]:
        """The indices, in `outer_model`, of the structures that are wanted or hold one that is."""
        names = {own.inside or own.name for own in self.wanted}
        return [n for n, own in enumerate(self.outer_model.card.structures) if own.name in names]

    def parted(self, corrections: Sequence[Correction]) -> tuple[list[Correction], list[Correction]]:
        """Those of the outer structures, and those that name the tissue. Names may be those of the card."""
        structures, parts = self.outline.structures, (list[Correction](), list[Correction]())
        by_label = {own.label: own.name for own in structures}
        present = {own.name: by_label.get(own.label) for own in self.known}
        for correction in corrections:
            name = present.get(correction.structure, correction.structure)
            if name is None and correction.kind == "drawn" and not correction.lines:
                continue  # A slice without a breast that is not there.
            named = chosen_structures(
                structures, [name or correction.structure] if correction.structure else []
            )
            is_tissue = all(structures[index].inside for index in named)
            parts[is_tissue].append(replace(correction, structure=name or ""))
        return parts

    def completed(self, outer: Result, threshold: float, corrections: Sequence[Correction]) -> Result:
        """From the result of `outer_model`: with the tissue, and with the outliner's word on what is cut."""
        names, aligned = [own.name for own in outer.labels.structures], self.enhancement
        flags = [flag for flag in outer.flags if flag.kind != "cut_off" or flag.structure in self.outline.cut]
        added = [Flag.missing(name) for name in self.missing]
        added += [Flag("enhancement", aligned)] if isinstance(aligned, str) else []
        notes = (*outer.notes, *self.outline.notes, *(flag.text for flag in added))
        result = replace(outer, flags=(*flags, *added), notes=notes)
        if isinstance(aligned, Enhancement):
            result = replace(result, enhancement=aligned, notes=(*notes, aligned.note))
        if not (inner := tuple(own for own in self.wanted if own.inside)):
            if any(own.kind != "drawn" for own in corrections):
                raise WeritasError("A correction is of tissue that is not being outlined.")
            return result
        structures, view = outer.labels.structures + inner, self.image.view
        statements = tissue_statements(corrections, structures, view, self.probabilities)
        probabilities = {
            own.name: shifted(
                self.probabilities[own.name], [s for s in statements if s.structure == n], threshold
            )
            for n, own in enumerate(inner, len(names))
        }
        tissue = Tissue.of(view, probabilities, outer.labels, inner, self.first_tissue).at(threshold)
        self.first_tissue = self.first_tissue or tissue
        impose(statements, labels := tissue.applied_to(outer.labels, structures), view)
        surfaces = [tissue.surface(own.name) for own in inner]
        parts = [*outer.shape.parts(), *(own.at(view.to_ras(own.points)) for own in surfaces)]
        confidences = [*outer.confidences, *(tissue.confidence(own.name) for own in inner)]
        kept = [index for index, own in enumerate(labels.structures) if own in self.wanted]
        shape = Shape.joined(parts)
        # The threshold is the user's to move, so no point of the tissue is marked as doubtful.
        by_point = np.append(outer.point_confidence, np.ones(len(shape.points) - len(outer.shape.points)))
        return replace(
            result,
            shape=shape if len(kept) == len(parts) else Shape.joined([parts[index] for index in kept]),
            labels=labels.only(kept),
            point_confidence=by_point[np.isin(shape.structure_index, kept)],
            confidences=tuple(confidences[index] for index in kept),
            corrections=(*outer.corrections, *corrections),
            tissue=tissue,
        )


def find(
    scan: Scan, after: Scan | None, model: Model, start: Start, names: Sequence[str], overruled: bool
) -> Generator[Step, None, PresentStructures]:
    """Read a scan, for the structures that `names` pick. Refuses it, unless the user has `overruled` that."""
    outliner, card = model.outliner, model.card
    assert isinstance(outliner, WholeScanOutliner)
    if start.size is not None or start.rotation:
        raise WeritasError("This model reads the whole scan, so it takes no size or rotation to start from.")
    if (doubt := mismatch(scan, card)) and not overruled:
        raise OrganNotFound.because(doubt)
    image = yield from mapped(plain_signal(scan, card.plane, model.scales), lambda _: Step("prepare"))
    unlike = f"Nothing in the scan looks like the {card.structures[0].anatomy} that the model learned."
    turn = Turn(image.view, model.view(scan))
    steps = mapped(
        outliner.find(scan, image), lambda step: replace(step, shape=step.shape and turn.shape(step.shape))
    )
    if (outline := (yield from steps)) is None:
        raise OrganNotFound(unlike)
    if (doubt := doubt or ("" if outline.convincing else unlike)) and not overruled:
        raise OrganNotFound.because(doubt)
    found = " and ".join(own.name for own in outline.structures if not own.inside)
    outline = _as_on_card(outline, card.structures)
    asked = [card.structures[index] for index in chosen_structures(card.structures, names)]
    wanted = tuple(own for own in outline.structures if _is_asked(own, asked))
    if not wanted:
        raise OrganNotFound(
            f"No {asked[0].name} was found, only a {found}. {' '.join(outline.notes)}".strip()
        )
    outer = tuple(own for own in outline.structures if not own.inside)
    shape, probabilities = turn.shape(outline.boundary.shape), {}
    for parent, part in zip(outer, outline.boundary.shape.parts(), strict=True):
        for own in (own for own in wanted if own.inside == parent.name):
            work = outliner.tissue(image, box_round(part.points))
            probabilities[own.name] = turn.raster((yield from mapped(work, lambda _: Step("fill", shape))))
    image, outline = turn.image(image), replace(outline, boundary=replace(outline.boundary, shape=shape))
    missing = tuple(name for name in outline.missing if any(name in (own.name, own.inside) for own in asked))
    outer_model = replace(model, card=replace(card, structures=outer)).read_from(model.origin)
    aligned: Enhancement | str | None = None
    if after and probabilities:
        outlines = np.zeros(scan.grid.shape, bool)
        image.view.upright(outlines)[...] = fill(
            shape.at(shape.points / image.view.spacing), image.view.shape
        )
        try:
            aligned = yield from mapped(
                Enhancement.aligning(scan, after, outlines), lambda _: Step("fill", shape)
            )
        except WeritasError as error:
            aligned = str(error)
    return PresentStructures(
        image, outline, outer_model, card.structures, wanted, probabilities, missing, doubt, aligned
    )


def _as_on_card(outline: WholeScanOutline, known: Sequence[Structure]) -> WholeScanOutline:
    """With the names and values of the user who trained the model, who may have one for both sides."""

    def counterpart(found: Structure) -> Structure | None:
        alike = [own for own in known if own.anatomy == found.anatomy]
        if same := [own for own in alike if own.side in (found.side, "")]:
            return same[0]
        return replace(found, label=alike[0].label) if len(alike) > 1 and not found.side else None

    named = {own.name: new for own in outline.structures if (new := counterpart(own))}
    outer = [own.name for own in outline.structures if not own.inside]
    groups = {new: [n for n, name in enumerate(outer) if named.get(name) == new] for new in named.values()}
    parts = [outline.boundary.only(indices) for indices in groups.values() if indices]
    if not parts:
        return replace(outline, structures=())
    shapes = [replace(own.shape, structure_index=0 * own.shape.structure_index) for own in parts]
    return replace(
        outline,
        boundary=Boundary(Shape.joined(shapes), np.concatenate([own.error for own in parts])),
        structures=tuple(groups),
        cut=tuple(named[name].name for name in outline.cut if name in named),
        missing=tuple(
            own.name
            for own in known
            for name in outline.missing
            if (own.anatomy, own.side) == parse_name(name)
        ),
    )


def _is_asked(structure: Structure, asked: Sequence[Structure]) -> bool:
    """One of unknown side is, only if both sides are."""
    sides = {own.side for own in asked if own.anatomy == structure.anatomy}
    return structure.side in sides or len(sides) > 1
