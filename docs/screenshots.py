"""Remake the screenshots of the real window: python docs/screenshots.py"""

import os
import tempfile
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""

import napari
from harness.phantoms.in_vivo import in_vivo_heart
from harness.window import Window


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


if __name__ == "__main__":
    (images := Path(__file__).with_name("images")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as os.environ["DTI_DRAFTS"]:
        take_screenshots(Window(napari.Viewer()), images)
