"""Remake the screenshots of the real window: python docs/screenshots.py"""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

os.environ["NAPARI_CONFIG"] = ""

import napari
from harness.phantoms.in_vivo import in_vivo_heart
from harness.window import Window
from qtpy.QtWidgets import QFileDialog

from dti_uncertainty.io.images.maps import write_scan


def take_screenshots(window, folder):
    heart = in_vivo_heart(seed=5)
    window.session.open_scan(heart.scan)
    window.settle()
    window.turn_to(window.heart)
    window.click(*heart.click.voxel)
    window.screenshot(folder / "wall.png")

    window.turn_to(window.points)
    window.open_sample("heart")
    window.layer("landmarks").visible = False
    window.add_points((26, 30, 5), (37, 18, 5), (47, 35, 5))
    window.screenshot(folder / "points.png")
    window.viewer.layers.remove(window.layer("points"))
    window.layer("landmarks").visible = True
    window.run(window.heart)
    window.viewer.layers.selection.active = window.layer("helix_angle")
    window.screenshot(folder / "heart.png")

    window.open_sample("body")
    window.run(window.bias)
    window.viewer.layers.selection.active = window.layer("systematic_bias")
    window.screenshot(folder / "bias.png")
    window.click(62, 62, 3)
    window.screenshot(folder / "voxel.png")
    window.bias.views.setCurrentWidget(window.bias.directions)
    window.screenshot(folder / "directions.png")


def review_a_study(window, folder, scratch):
    """The tutorial's last section, step by step."""
    for n in range(8):
        heart = in_vivo_heart(seed=200 + n, snr=8 if n == 5 else 20, lesion=1 + 0.3 * (n // 4))
        write_scan(scratch / ("control", "patient")[n // 4] / f"subject {n + 1}", heart.scan)
    window.drop(scratch)
    panel = window.load.study.panel
    with patch.object(QFileDialog, "getSaveFileName", return_value=(str(scratch / "study.csv"), "")):
        window.press(panel.save_sheet)
    panel.setup.primary.setText("md")
    window.press(panel.setup.run_button, settle=False)
    window.wait_until(lambda: not window.is_busy(), 600)
    panel.reason.setText("too noisy")
    window.press(panel.exclude)
    window.key("Ctrl+Return")
    window.settle()
    handle = max(
        (one for one in window.session.marks.contours if (one.name, one.k) == ("epi", 1)),
        key=lambda one: one.i,
    )
    window.drag(handle[1:], (handle.i - 0.7, handle.j, 1))
    window.screenshot(folder / "study.png")


if __name__ == "__main__":
    (images := Path(__file__).with_name("images")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as os.environ["DTI_DRAFTS"], tempfile.TemporaryDirectory() as scratch:
        take_screenshots(window := Window(napari.Viewer()), images)
        review_a_study(window, images, Path(scratch))
