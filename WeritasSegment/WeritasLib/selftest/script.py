"""What a script does with the module's logic."""

import numpy as np
from weritas.fitting import Start
from weritas.geometry import dice
from weritas.phantoms import phantom

from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.volumes import volume_from_scan


def segment_correct_and_measure() -> None:
    example, logic = phantom(100), WeritasSegmentLogic()
    truth, grid = example.labels.masks[0], example.scan.grid
    # The ready model learned from real glands, so it is told where the phantom's is.
    start = Start(tuple(grid.to_ras(np.argwhere(truth).mean(axis=0))))
    outline = logic.segment(volume_from_scan(example.scan, "Phantom"), start=start)
    automatic = outline.labels().masks[0]
    assert dice(automatic, truth) > 0.7
    tabled = outline.table.GetTable().GetValueByName(0, "volume_ml").ToDouble()
    assert abs(tabled - automatic.sum() * grid.voxel_volume / 1000) < 0.01
    assert len(outline.calipers.lines) == 3

    voxels = np.argwhere(automatic)
    beside = voxels[voxels[:, 2].argmax()] + (0, 0, 1)
    logic.correct(outline, [grid.to_ras(beside + np.array([0, 0, 2]))])
    assert outline.labels().masks[0][tuple(beside)]
    outline.corrections.undo()
    assert np.array_equal(outline.labels().masks[0], automatic)
