"""An outline's measurements: taking them as the scan is displayed, and keeping them in a table node."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import vtk
from slicer.i18n import tr as _
from weritas.core import Labels
from weritas.fitting import DEFAULT_THRESHOLD, Provenance
from weritas.measuring import Enhancement, Measurements, measure
from weritas.reporting import CaseReport

from WeritasLib.outlining.stored import StoredOutline
from WeritasLib.segments import Segmentation, add_node, as_displayed
from WeritasLib.sources import source_of
from WeritasLib.stepper import in_thread
from WeritasLib.volumes import Volume, is_resized

TABLE = "WeritasTable"


def measuring(
    volume: Volume, labels: Labels, factors: Sequence[float | None], enhancement: Enhancement | None
) -> Generator[None, None, tuple[Measurements, ...]]:
    """With a size factor for each structure. A model's range says nothing of a scan that was resized."""
    if is_resized(volume) and labels.masks.any():  # As Segment Statistics and the rulers see them.
        masks, grid = as_displayed(labels.masks, volume)
        return (yield from in_thread(partial(measure, replace(labels, masks=masks, grid=grid))))
    sizes = yield from in_thread(partial(measure, labels, enhancement=enhancement))
    return tuple(replace(own, size_factor=factor) for own, factor in zip(sizes, factors, strict=True))


def report_of(outline: StoredOutline, measurements: tuple[Measurements, ...], edited: bool) -> CaseReport:
    """With what the record says of the fit, under the segments' names. Deleted ones are left out."""
    record = outline.record
    names = {part.name: own.name for part, own in zip(outline.parts, outline.structures, strict=True)}
    deleted = {part.name for part in record.parts} - names.keys()
    flags = tuple(
        replace(flag, structure=names.get(flag.structure, flag.structure))
        for flag in record.flags
        if flag.structure not in deleted
    )
    notes = record.notes
    if record.threshold != DEFAULT_THRESHOLD:
        text = _("The tissue's threshold was moved from {usual:g} to {chosen:g}.")
        notes += (text.format(usual=DEFAULT_THRESHOLD, chosen=record.threshold),)
    if is_resized(outline.volume):
        notes += (_("Measured as displayed. The scan's transform changes its sizes."),)
    made = Provenance(
        source_of(outline.volume), record.phase, record.model, record.model_hash, record.version
    )
    return CaseReport(
        measurements,
        made,
        record.psa,
        record.confidence,
        flags,
        (),
        notes,
        edited,
        range_note=record.range_note,
    )


def fill_table(segmentation: Segmentation, report: CaseReport) -> None:
    """A row for each structure, with the numbers of `measurements.csv`. The node is added if need be."""
    rows = [own.numbers(report.psa) for own in report.measurements]
    table = vtk.vtkTable()
    names = vtk.vtkStringArray()
    names.SetName("structure")
    for structure in report.structures:
        names.InsertNextValue(structure.name)
    table.AddColumn(names)
    for heading in dict.fromkeys(heading for row in rows for heading in row):
        column = vtk.vtkDoubleArray()
        column.SetName(heading)
        for row in rows:
            column.InsertNextValue(row.get(heading, np.nan))
        table.AddColumn(column)
    node = segmentation.GetNodeReference(TABLE)
    if node is None:
        node = add_node("vtkMRMLTableNode", f"{segmentation.GetName()} measurements", segmentation)
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
        segmentation.SetNodeReferenceID(TABLE, node.GetID())
    node.SetAndObserveTable(table)
