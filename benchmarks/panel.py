"""The speed of the Segment panel on a 512 x 512 x 30 scan, in the stand-in for the desktop application.

It uses a real prostate scan and the ready model where the real scans are present, and a phantom otherwise.
The stand-in draws its views without a graphics card, which is counted in every figure but the first.
"""

import argparse
import statistics
import sys
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Testing"))

import host
from speed_timing import Absent, against

SIZE, SHAPE = "512 x 512 x 30", (30, 512, 512)
MOVES = 20


@contextmanager
def timed(costs, clock):
    start = clock()
    yield
    costs.append(clock() - start)


def inputs(model):
    """The scan and the model's name."""
    import numpy as np
    import speed_inputs
    import weritas
    from scipy import ndimage

    try:
        scan = weritas.read_image(speed_inputs.native_prostates()[0][0])
    except Absent:
        return weritas.read_image(speed_inputs.scan(SIZE)[0]), model or speed_inputs.model("cascade", SIZE)
    steps = np.subtract(scan.grid.shape, 1) / np.subtract(SHAPE, 1)
    voxels = ndimage.affine_transform(scan.voxels, steps, output_shape=SHAPE, order=1)
    grid = weritas.Grid(SHAPE, scan.grid.ijk_to_ras @ np.diag([*steps[::-1], 1]))
    return weritas.Scan(voxels, grid), model or "prostate"


def measure(model, clock):
    desktop, loading = host.start(), []
    with timed(loading, clock):
        desktop.load_modules()
    yield "Loading both modules", against(loading[0], "s", most=0.2)

    from segment_support import beyond, mask_of, open_panel
    from WeritasLib.views import show_slice, show_volume
    from WeritasLib.volumes import volume_from_scan

    scan, model = inputs(model)
    volume = volume_from_scan(scan, "scan")
    show_volume(volume)
    panel, turns = open_panel(desktop, model), []

    def work_off(action):
        """Act, and turn the event loop until the panel is idle. Gives the time that took."""
        first = len(turns)
        with timed(turns, clock):
            action()
        while panel.busy:
            with timed(turns, clock):
                desktop.settle()
        return sum(turns[first:])

    for run in ("first", "second"):
        seconds = work_off(lambda: desktop.click(panel.segment_button))
        yield f"From the click to measurements and surface, {run} run", against(seconds, "s", most=1.5)
    yield "Longest step while segmenting", against(1000 * max(turns), "ms", most=100)

    index = beyond(mask_of(panel.outline), scan.grid, 8)
    point = scan.grid.to_ras(index)
    show_slice(volume, index[0])
    work_off(lambda: desktop.click(panel.correcting.click_button))
    desktop.click_in_view(point)
    desktop.click_in_view(point, right=True)
    work_off(desktop.settle)

    redraws, show = [], panel.correcting.preview.show
    panel.correcting.preview.show = lambda *what: (show(*what), redraws.append(clock()))
    desktop.drag_in_view(point, point + MOVES * scan.grid.steps[1:].sum(axis=0), moves=MOVES)
    pause = statistics.median(later - earlier for earlier, later in pairwise(redraws))
    yield "Redraws during a drag", against(1 / pause, "a second", least=10)
    turns.clear()
    work_off(desktop.settle)
    work_off(panel.correcting.undo_button.click)  # desktop.click would count the next turn with this one
    yield "Longest step after a drag, and in undoing it", against(1000 * max(turns), "ms", most=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model file or a ready model's name")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    options = parser.parse_args()
    for what, figure in measure(options.model, time.process_time if options.cpu else time.perf_counter):
        print(f"{what}: {figure}", flush=True)


if __name__ == "__main__":
    main()
