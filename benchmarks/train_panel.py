"""Weritas Train's loop on a new organ: the time from saving the first case to a proposal for the second.

    python benchmarks/train_panel.py [--cpu]                  in the stand-in for the desktop application
    Slicer --additional-module-paths WeritasSegment WeritasTrain --python-script benchmarks/train_panel.py

The first case is five slices of a full-resolution prostate in WERITAS_DATA, under a name that no ready model
knows. The views are not drawn meanwhile: that is the graphics card's work.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path


def processor_seconds():
    """Of this process, and of the children that have ended."""
    return sum(os.times()[:4])


def loop(user, folder):
    import qt
    import slicer
    import weritas
    from weritas.formats import read_labels
    from weritas.geometry import dice
    from WeritasLib.model_folder import FOLDER_SETTING
    from WeritasTrainLib.self_test import few_slices, ring_on

    def report(what, action):
        user.waits.clear()
        start = time.perf_counter()
        action()
        print(f"{what}: {time.perf_counter() - start:.1f} s, longest wait {1000 * max(user.waits):.0f} ms")

    def has_proposal():
        time.sleep(0 if panel.busy else 0.02)  # A user's window does not spin either.
        return not panel.busy and (editor.draft.proposal or not panel.trainer.running)

    def example():
        scan = weritas.read_image(editor.draft.queued_as)
        (labels,) = (data / "labels").glob(f"{editor.draft.volume.GetName()}.*")
        return weritas.Example(scan, read_labels(labels, scan)[0])

    def draw():
        for axis, index in few_slices(first):
            user.press(editor.tools.drawing.draw_button)
            curve = editor.draft.slices.being_drawn().node
            slicer.util.updateMarkupsControlPointsFromArray(curve, ring_on(first, axis, index))
            user.press(editor.tools.drawing.draw_button)

    panel, editor = user.panel, user.panel.editor
    data = Path(os.environ["WERITAS_DATA"], "prostate_native")
    qt.QSettings().setValue(FOLDER_SETTING, str(folder / "models"))
    slicer.util.getModuleWidget("WeritasTrain").logic.create_set(folder / "set")
    user.do(panel.refresh)
    panel.structures.edit.setText("new organ")
    panel.steps.open(editor.box)
    report("opening the first scan", lambda: user.do(lambda: editor.next_scan.use_folder(data / "images")))
    first = example()
    report("five slices, with their filling", draw)
    used = processor_seconds()
    report("from saving to the second scan's proposal", lambda: user.press(editor.save_button, has_proposal))
    panel.trainer.cancel()
    editor.next_scan.stop()
    found, truth = editor.draft.proposal.labels().masks[0], example().labels.masks.any(axis=0)
    print(f"  {processor_seconds() - used:.1f} s of processor time in all; Dice {dice(found, truth):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cpu", action="store_true", help="count waits in processor time, for a busy machine"
    )
    clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    if "qt" not in sys.modules:
        sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Testing"))
        import host

        host.start().load_modules()

    import slicer
    from WeritasLib.selftest.user import User
    from WeritasTrainLib.self_test import settings_kept

    with tempfile.TemporaryDirectory() as folder, settings_kept(), slicer.util.RenderBlocker():
        user = User("WeritasTrain", clock)
        loop(user, Path(folder))
        slicer.mrmlScene.Clear(0)
        user.do(slicer.util.getModuleWidget("WeritasTrain").logic.close_set)


if __name__ == "__main__":
    main()
