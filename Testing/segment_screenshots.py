"""Draw the pictures of docs/segment-tutorial.md. Run it after changing the panel."""

import host
import numpy as np
from PIL import Image

FOLDER = host.REPOSITORY / "Resources" / "Screenshots"


def main():
    desktop = host.start()
    desktop.load_modules()
    from segment_support import add_sequence, beyond, finish, mask_of, open_panel, zones_model_file
    from weritas.breast_phantom import breast_exam
    from weritas.phantoms import phantom_grid
    from WeritasLib.views import show_slice

    def shoot(name, height):
        path = FOLDER / f"segment-{name}.png"
        desktop.window.resize(1100, height)
        desktop.screenshot(path, height=height)
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
            path, optimize=True
        )

    FOLDER.mkdir(exist_ok=True)
    panel = open_panel(desktop, zones_model_file(), watch=True)
    desktop.click(panel.sample_button)
    desktop.click(panel.place_button)
    desktop.click_in_view((2, 3, 0))
    shoot("place", 500)

    desktop.click(panel.segment_button)
    desktop.click(panel.player.pause_button)
    desktop.wait_until(lambda: panel.player.display.node is not None)
    desktop.click(panel.player.step_button)
    desktop.wait_until(lambda: "level" in panel.player.status.text)
    shoot("watch", 500)

    desktop.click(panel.player.skip_button)
    outline = finish(desktop, panel)
    index = beyond(mask_of(outline), outline.view.grid, 1)
    show_slice(outline.volume, index[0])
    desktop.click(panel.correcting.click_button)
    desktop.click_in_view(outline.view.grid.to_ras(index))
    desktop.click(panel.correcting.click_button)
    panel.measurements.psa_box.setValue(6.5)
    finish(desktop, panel)
    shoot("correct", 560)

    desktop.click_link(panel.measurements.numbers, "Anteroposterior diameter")
    caliper = outline.report.calipers[1]
    desktop.drag_in_view(caliper.end, np.add(caliper.end, (0, 1.5, 0)))
    finish(desktop, panel)
    shoot("calipers", 860)

    desktop.reset()
    exam = breast_exam(phantom_grid((44, 168, 240), (4.0, 1.4, 1.4), centre=(0, -10, 0)))
    add_sequence([exam.before, exam.after])
    panel = open_panel(desktop, "breast")
    desktop.click(panel.segment_button)
    finish(desktop, panel)
    shoot("breast", 1010)


if __name__ == "__main__":
    main()
