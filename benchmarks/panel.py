"""How long the Segment panel holds up the window, for the gland, zones, breasts, reports, export and review.

    python benchmarks/panel.py [--cpu] [JOURNEY...]           in the stand-in for the desktop application
    Slicer --additional-module-paths WeritasSegment --python-script benchmarks/panel.py

It reads the real scans in WERITAS_DATA. The views are not drawn meanwhile: that is the graphics card's work.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

SHAPE = (30, 512, 512)
CASES = 20


def data(name):
    return Path(os.environ["WERITAS_DATA"], name)


def report(user, what, action):
    user.waits.clear()
    action()
    print(f"{what}: {sum(user.waits):.2f} s, longest wait {1000 * max(user.waits):.0f} ms", flush=True)


def correct(user):
    import numpy as np
    from WeritasLib.views import show_point

    panel = user.panel
    outline = panel.outline
    mask, grid = outline.labels().masks[0], outline.view.grid
    k, j, _ = np.argwhere(mask).mean(axis=0).round().astype(int)
    path = grid.to_ras([(k, j, np.flatnonzero(mask[k, j])[-1] + beyond) for beyond in range(6, 14)])
    show_point(outline.volume, path[0])
    report(user, "  choosing a tool", partial(user.press, panel.correcting.click_button))
    report(user, "  a click", partial(user.click, path[0]))
    user.press(panel.correcting.click_button)
    report(user, "  a drag", partial(user.click, *path))
    report(user, "  undo", partial(user.press, panel.correcting.undo_button))


def hand_on(user, folder):
    panel = user.panel
    report(user, "  going on to the report", partial(user.press, panel.onward_button))
    report(user, "  copying it", partial(user.press, panel.reporting.copy_button))
    report(user, "  a PDF", partial(user.do, partial(panel.reporting.save_as, folder / "report.pdf")))
    report(user, "  a mask", partial(user.do, partial(panel.exporting.save_as, folder / "mask.seg.nrrd")))


def prostate(model, user, folder):
    import numpy as np
    import weritas
    from scipy import ndimage
    from WeritasLib.views import show_volume
    from WeritasLib.volumes import volume_from_scan

    scan = weritas.read_image(data("prostate_native/images/ProstateX-0004.nrrd"))
    steps = np.subtract(scan.grid.shape, 1) / np.subtract(SHAPE, 1)
    voxels = ndimage.affine_transform(scan.voxels, steps, output_shape=SHAPE, order=1)
    grid = weritas.Grid(SHAPE, scan.grid.ijk_to_ras @ np.diag([*steps[::-1], 1]))
    show_volume(volume_from_scan(weritas.Scan(voxels, grid), "scan"))
    user.do(partial(user.panel.use_model, model))
    for run in ("first", "second"):
        report(user, f"{model}, 512 x 512 x 30, {run} run", partial(user.press, user.panel.segment_button))
    correct(user)
    hand_on(user, folder)


def breast(user, folder):
    import slicer

    slicer.util.loadVolume(str(data("breast_volumes/axial/Breast_MRI_153_post1.nii.gz")), {})
    user.do(partial(user.panel.use_model, "breast"))
    report(user, "breast, 224 x 224 x 160", partial(user.press, user.panel.segment_button))
    report(user, "  the threshold", partial(user.do, partial(user.panel.threshold.slider.setValue, 70)))
    correct(user)
    hand_on(user, folder)


def dicom(user, folder):
    import weritas
    from WeritasLib.selftest.dicom import load_study, temporary_database

    with temporary_database(folder / "database"):
        scan = weritas.read_image(data("prostate_native/images/ProstateX-0004.nrrd"))
        load_study({"t2_tse_tra": scan}, folder / "study")
        user.do(partial(user.panel.use_model, "prostate-zones"))
        report(user, "zones from DICOM, 384 x 384 x 19", partial(user.press, user.panel.segment_button))
        report(user, "  filing a SEG and an SR", partial(user.press, user.panel.reporting.file_button))


def review(user, folder):
    """The reader decides at once, which leaves no time to read ahead."""
    from dataclasses import replace

    import numpy as np
    from weritas.batch import Job, Review
    from WeritasLib.selftest.batch import write_batch

    scan = data("prostate_native/images/ProstateX-0004.nrrd")
    write_batch([scan], folder / "batch", Job("prostate-zones"))
    batch = Review(folder / "batch")
    (first,) = batch.records
    for number in range(1, CASES):
        batch.folder.save(copy := replace(first, case=f"copy{number}"))
        batch.folder.outputs(copy)[0][0].write_bytes(batch.folder.outputs(first)[0][0].read_bytes())
    reviewing, turns = user.panel.reviewing, []

    def is_shown():
        return not reviewing.turning and not (user.panel.outline and user.panel.outline.busy)

    def accept_all():
        for _ in range(CASES):
            before = sum(user.waits)
            user.press(reviewing.accept_button, is_shown)
            turns.append(sum(user.waits) - before)

    report(user, "review, opening", partial(user.do, partial(reviewing.open, folder / "batch")))
    report(user, f"  accepting {CASES} cases with zones, 384 x 384 x 19", accept_all)
    print(f"  from Accept to the next case's measurements: median {statistics.median(turns):.2f} s")
    labels = batch.load(first.case)[1]
    batch.save(first.case, replace(labels, masks=np.roll(labels.masks, 2, axis=-1)))
    user.do(partial(reviewing.open, folder / "batch"))
    choose = partial(reviewing.cases.setCurrentIndex, reviewing.cases.findData(first.case))
    report(user, "  opening a case that was edited", partial(user.do, choose))


JOURNEYS = {
    "gland": partial(prostate, "prostate"),
    "zones": partial(prostate, "prostate-zones"),
    "breast": breast,
    "dicom": dicom,
    "review": review,
}


def processor_clock():
    """Of all threads, since any may hold Python's lock; but for BLAS's, which spin while they wait."""
    import scipy.linalg  # noqa: F401  It has a BLAS of its own.
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    return time.process_time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("journeys", nargs="*", help=f"of {', '.join(JOURNEYS)}; by default all")
    parser.add_argument("--cpu", action="store_true", help="count processor time, for a busy machine")
    options = parser.parse_args()
    clock = processor_clock() if options.cpu else time.perf_counter
    if "qt" not in sys.modules:
        sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Testing"))
        import host

        desktop, start = host.start(), clock()
        desktop.load_modules()
        print(f"Loading both modules: {clock() - start:.2f} s")

    import slicer
    from WeritasLib.selftest.user import User

    user = User("WeritasSegment", clock)
    slicer.app.pauseRender()
    for name in options.journeys or JOURNEYS:
        with tempfile.TemporaryDirectory() as folder:
            JOURNEYS[name](user, Path(folder))
            user.do(lambda: slicer.mrmlScene.Clear(0))
    slicer.app.resumeRender()


if __name__ == "__main__":
    main()
