"""Keep a training set, and train on it. This works without a window, for scripts."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import qt
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic
from weritas.core import Case, Example, Labels, OutlineOrigin, Scan, Settings, Structure, with_known_parents
from weritas.datasets import Entry, TrainingSet
from weritas.errors import WeritasError
from weritas.fitting import Model
from weritas.methods import DEFAULT_METHOD, method_named
from weritas.progress import Progress, silent
from weritas.shapes import on_slices
from WeritasLib.libraries import require
from WeritasLib.markups import Markups
from WeritasLib.model_folder import model_folder
from WeritasLib.segments import Segmentation, labels_from_segmentation
from WeritasLib.sources import source_of
from WeritasLib.stepper import in_thread
from WeritasLib.volumes import Volume, scan_from_volume, volume_from_scan

from WeritasTrainLib.annotating.conventions import matching, renamed
from WeritasTrainLib.annotating.draft import Draft
from WeritasTrainLib.annotating.landmarks import outline_from
from WeritasTrainLib.annotating.nesting import needed, with_nesting
from WeritasTrainLib.annotating.origin import began_as
from WeritasTrainLib.annotating.ownership import scan_of, scene_outline_origin, tagged_origin
from WeritasTrainLib.memory import forget
from WeritasTrainLib.running.job import TrainingJob
from WeritasTrainLib.running.run import TrainingRun

_FOLDER = "training set"
_LAST_FOLDER_SETTING = "Weritas/TrainingSet"


class WeritasTrainLogic(ScriptedLoadableModuleLogic):
    """Train from nodes at once, or from a training set in a child process.

    Example:
        logic = WeritasTrainLogic()
        model = logic.train([(volume1, segmentation1), (volume2, segmentation2)])

        logic.create_set("prostates")
        logic.add_case(volume1, segmentation=segmentation1)
        logic.add_case(volume2, markups={"prostate": [curve1, curve2, curve3]})
        print(logic.start_training().wait().training.model)
    """

    def train(
        self,
        pairs: Sequence[tuple[Volume, Segmentation]],
        *,
        method: str = DEFAULT_METHOD,
        settings: Settings | None = None,
        seed: int = 0,
        phase: int | None = None,
        progress: Progress = silent,
    ) -> Model:
        """Train in this process, on volumes and their segments. Save the model with `weritas.save_model`.

        Segments of one name are one structure. Where each segmentation has just one, names do not matter.
        A case may lack the structures that lie inside others.

        Args:
            phase: of sequences, from 0; by default the one on display.
        """
        require_libraries(method)
        from weritas.evaluation import train

        drawn = [_labels_of(segmentation, volume) for volume, segmentation in pairs]
        structures, cases = _all_structures(drawn), []
        for number, ((volume, segmentation), labels) in enumerate(zip(pairs, drawn, strict=True), 1):
            example = Example(
                scan_from_volume(volume, phase), _in_order(labels, structures, segmentation.GetName())
            )
            cases.append(Case.of(f"{number} ({volume.GetName()})", example))
        return train(cases, method=method, settings=settings or Settings(), seed=seed, progress=progress)

    @property
    def folder(self) -> Path | None:
        """Of the scene's training set, or else of the one used last: closing a scene does not close it."""
        folder = self.getParameterNode().GetParameter(_FOLDER) or qt.QSettings().value(_LAST_FOLDER_SETTING)
        return Path(folder) if folder else None

    @property
    def training_set(self) -> TrainingSet:
        folder = self.folder
        if folder is None:
            raise WeritasError(_("Create or open a training set first."))
        if not folder.is_dir():
            raise WeritasError(_("The training set {folder} is no longer there.").format(folder=folder))
        return TrainingSet.open(folder)

    def create_set(self, folder: str | Path) -> TrainingSet:
        """Start a training set in a folder that holds no cases, and work on it from now on."""
        training_set = self.open_set(TrainingSet.create(folder).folder)
        forget(training_set.folder)  # Another set may once have lain there.
        return training_set

    def open_set(self, folder: str | Path) -> TrainingSet:
        """Work on this training set, or dataset folder, from now on."""
        training_set = TrainingSet.open(Path(folder).resolve())
        self.work_on(training_set)
        return training_set

    def work_on(self, training_set: TrainingSet) -> None:
        """Let the scene and Slicer's settings remember a training set."""
        self.getParameterNode().SetParameter(_FOLDER, str(training_set.folder))
        qt.QSettings().setValue(_LAST_FOLDER_SETTING, str(training_set.folder))

    def close_set(self) -> None:
        """Work on no training set from now on."""
        self.getParameterNode().SetParameter(_FOLDER, "")
        qt.QSettings().remove(_LAST_FOLDER_SETTING)

    def add_case(
        self,
        volume: Volume,
        *,
        segmentation: Segmentation | None = None,
        markups: Mapping[str, Sequence[Markups]] | None = None,
        patient: str = "",
        origin: OutlineOrigin | None = None,
        phase: int | None = None,
    ) -> str:
        """Save a volume with its outline as a new case, and return the case's name.

        Args:
            markups: each structure's point lists or closed curves, by its name.
            patient: a code that repeat scans of one person share; by default it follows the DICOM patient.
            origin: by default "drawn", unless a model made the segments.
        """
        scan = scan_from_volume(volume, phase)
        labels = _labels_of(segmentation, volume) if segmentation else None
        if segmentation and not origin:
            segment_ids = segmentation.GetSegmentation().GetSegmentIDs()
            origin = scene_outline_origin(segmentation, segment_ids) or tagged_origin(
                segmentation, segment_ids
            )
        placed = [
            outline_from(node, volume, name) for name, nodes in (markups or {}).items() for node in nodes
        ]
        outlines = on_slices(placed, scan.grid)
        return self.training_set.add(
            scan, labels=labels, outlines=outlines, patient=patient, origin=origin or "drawn"
        )

    def set_patient(self, name: str, patient: str) -> None:
        """Give a case another patient code. Cases with one code are never tested against each other."""
        training_set = self.training_set
        training_set.set_patient(name, patient)
        for draft in Draft.all():
            if draft.case_in(training_set) == name:
                draft.set_patient(patient.strip() or name)

    def opening_case(self, name: str, structures: Sequence[str]) -> Generator[None, None, tuple[Draft, str]]:
        """Work that loads a case, unless it is in the scene. The text says why its outline is missing, if so.

        Args:
            structures: the training set's names, for a case whose own files call them otherwise.
        """
        training_set = self.training_set
        for draft in Draft.all():
            if draft.case_in(training_set) == name:
                return draft, ""
        entry, scan, example, problem = yield from in_thread(
            partial(_read_case, training_set, name, structures)
        )
        draft = Draft.of(volume_from_scan(scan, name))
        _show_case(draft, training_set, entry, example)
        return draft, problem

    def start_training(self, job: TrainingJob | None = None) -> TrainingRun:
        """Check the training set, train on it and measure the accuracy, in a child process.

        The model is saved among the user's own models, under a new name, unless the job is interim.
        """
        job = job or TrainingJob()
        folder = self.training_set.folder
        require_libraries(job.method)
        if job.report and job.folds:
            try:
                require(_("The accuracy report"), "matplotlib", "jinja2")
            except WeritasError:
                job = replace(job, report=False)
        return TrainingRun(folder, model_folder(), job)


def require_libraries(method: str) -> None:
    """Ask to install what a method trains with, if it is missing."""
    require(_("Training"), "skimage", "threadpoolctl", *method_named(method).libraries)


def _show_case(draft: Draft, training_set: TrainingSet, entry: Entry, example: Example | None) -> None:
    """Make a draft a saved case, whose scan it holds. None stands for one without an outline."""
    if example is not None and entry.outlined and example.labels.structures:
        if entry.has_labels:
            draft.add_segments(example.labels)
        else:
            draft.use("landmarks")
            draft.landmarks.add(example.outlines)
        began_as(draft, entry.origin)
    draft.set_patient(entry.patient)
    draft.tie_to(training_set, entry.name, draft.points_checksum())


def _read_case(
    training_set: TrainingSet, name: str, structures: Sequence[str]
) -> tuple[Entry, Scan, Example | None, str]:
    example, problem = None, ""
    try:
        example = renamed(training_set.load(name), structures)
    except WeritasError as error:
        problem = str(error)
    scan = example.scan if example else training_set.scan(name)
    return next(entry for entry in training_set.entries() if entry.name == name), scan, example, problem


def _labels_of(segmentation: Segmentation, volume: Volume) -> Labels:
    """A script may pair segments with a filtered copy of their scan, but not with another patient's."""
    sources = [source_of(scan) for scan in (volume, scan_of(segmentation)) if scan is not None]
    if len({source.patient_id for source in sources if source and source.patient_id}) > 1:
        text = _("'{segmentation}' outlines another patient than that of '{scan}'.")
        raise WeritasError(text.format(segmentation=segmentation.GetName(), scan=volume.GetName()))
    return labels_from_segmentation(segmentation, volume)


def _all_structures(drawn: Sequence[Labels]) -> tuple[Structure, ...]:
    """Those of the first case that has the most, with their nesting."""
    fullest = max(drawn, key=lambda labels: len(labels.structures), default=None)
    return with_nesting(fullest).structures if fullest else ()


def _in_order(labels: Labels, structures: tuple[Structure, ...], source: str) -> Labels:
    names, wanted = ([own.name for own in some] for some in (labels.structures, structures))
    found = {own: name for own, name in zip(wanted, matching(wanted, names, lone=True), strict=True) if name}
    if len(found) != len(names) or needed(structures, found) != list(found):
        raise WeritasError(
            _("'{name}' has the segments {found}, but every case needs one each of {wanted}.").format(
                name=source, found=", ".join(names), wanted=", ".join(wanted)
            )
        )
    empty = np.zeros(labels.grid.shape, bool)
    masks = np.array([labels.masks[names.index(found[own])] if own in found else empty for own in wanted])
    # Training finds the nesting for itself, from all the cases.
    plain = with_known_parents([replace(own, inside="") for own in structures])
    return Labels(masks, labels.grid, plain).with_whole_parents()
