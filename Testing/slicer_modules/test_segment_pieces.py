"""A structure that a contour method follows through a volume in two pieces."""

from dataclasses import replace

import numpy as np
import slicer
import weritas
from scipy import ndimage
from segment_support import beyond, finish, mask_of, open_panel, press
from weritas.geometry import dice
from weritas.phantoms import phantom
from WeritasLib.logic import WeritasSegmentLogic
from WeritasLib.views import show_slice
from WeritasLib.volumes import volume_from_scan


def merged(seed):
    example = phantom(seed, pair=True)
    masks, structures = example.labels.masks.any(axis=0, keepdims=True), (weritas.Structure("horns", 1),)
    return replace(example, labels=replace(example.labels, masks=masks, structures=structures))


def test_two_pieces_are_placed_watched_corrected_and_saved(desktop, tmp_path):
    cases = [weritas.Case.of(str(seed), merged(seed)) for seed in range(3)]
    model = weritas.train(cases, method="profile", settings=weritas.Settings(effort=0.1), jobs=1)
    weritas.save_model(model, tmp_path / "horns.weritas")
    example = merged(100)
    grid, truth = example.scan.grid, example.labels.masks[0]
    volume, middle = volume_from_scan(example.scan, "scan"), np.argwhere(truth).mean(axis=0).round()
    panel = open_panel(desktop, tmp_path / "horns.weritas", watch=True)
    panel.player.speed_slider.setValue(8)
    desktop.click(panel.place_button)
    show_slice(volume, middle[0])
    desktop.click_in_view(grid.to_ras(middle))
    outline = press(desktop, panel, panel.segment_button)
    automatic = mask_of(outline)
    assert dice(automatic, truth) > 0.85 and ndimage.label(automatic[int(middle[0])])[1] == 2
    assert outline.segmentation.GetClosedSurfaceInternalRepresentation(
        outline.segment_ids[0]
    ).GetNumberOfPolys()

    left = automatic & (np.arange(grid.shape[2]) > middle[2])
    index = beyond(left, grid, 2)
    show_slice(volume, index[0])
    desktop.click(panel.correcting.tools.buttons["inside"])
    desktop.click_in_view(grid.to_ras(index))
    corrected, other = mask_of(finish(desktop, panel)), automatic & ~left
    assert corrected[tuple(index)] and ndimage.label(corrected[index[0]])[1] == 2
    assert dice(corrected & ndimage.binary_dilation(other), other) > 0.97

    WeritasSegmentLogic().save(outline, tmp_path / "points.mrk.json", "landmarks")
    desktop.save_and_reopen(tmp_path / "scene.mrb")
    assert np.array_equal(mask_of(press(desktop, panel, panel.correcting.undo_button)), automatic)
    assert slicer.util.loadMarkups(str(tmp_path / "points.mrk.json")).GetNumberOfControlPoints() > 10
