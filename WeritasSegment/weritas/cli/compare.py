"""The work of `weritas compare`."""

from pathlib import Path

import numpy as np

from weritas.cli.terminal import note, say_json, say_table
from weritas.describe import structure_title
from weritas.errors import WeritasError
from weritas.evaluation.metrics import METRICS, compare, counterparts
from weritas.formats.images import read_image
from weritas.formats.masks import Selection, read_labels
from weritas.measuring.measurements import voxel_size


def run(result: Path, truth: Path, *, labels: Selection | None, image: Path | None, as_json: bool) -> None:
    grid = read_image(image, usual_phase=0).grid if image else None
    true, true_notes = read_labels(truth, grid, selection=labels)
    if not true.masks.any():
        raise WeritasError(f"{truth} is empty, so there is nothing to compare with.")
    found, found_notes = read_labels(result, true.grid, selection=labels)
    note(*(f"{truth}: {text}" for text in true_notes), *(f"{result}: {text}" for text in found_notes))
    matched = counterparts(found.structures, true.structures)
    for index, structure in enumerate(found.structures):
        if index not in matched:
            note(f"{truth} has no {structure_title(structure)}, so that structure is not scored.")
    for structure, match in zip(true.structures, matched, strict=True):
        if match is None:
            note(f"{result} has no {structure_title(structure)}. To join several values, use --label.")

    scores = compare(found, true)
    metrics = [metric for metric in METRICS if any(metric.column in own for own in scores.values())]
    unit, volume_unit = true.grid.unit, voxel_size(true.grid)[1]
    if as_json:
        means = {
            m.column: float(np.mean([own[m.column] for own in scores.values() if m.column in own]))
            for m in metrics
        }
        structures = [{"structure": name, **own} for name, own in scores.items()]
        say_json({**means, "length_unit": unit, "volume_unit": volume_unit, "structures": structures})
        return
    rows = [["", *map(structure_title, true.structures)]]
    rows += [[m.heading(unit), *(m.text(own.get(m.column)) for own in scores.values())] for m in metrics]
    for heading, column in (("Size", "volume"), ("True size", "true_volume")):
        rows.append([f"{heading} ({volume_unit})", *(f"{own[column]:.2f}" for own in scores.values())])
    say_table(rows)
