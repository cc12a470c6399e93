"""Where several series lie in one scan: joined where they share a slice, stacked where they do not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError
from ..core.notices import Notice, Rank
from .image import Image

SAME_PLACE = 0.1  # voxels
DRIFT = 0.4  # voxels


class Layout(NamedTuple):
    """`places` holds an index for each image, such that `table[index]` is its (Z, N) part of the scan's."""

    shape: tuple[int, ...]
    affine: np.ndarray
    voxel_size: np.ndarray
    places: list[tuple[np.ndarray, np.ndarray]]
    notices: tuple[Notice, ...]


def _heights(image: Image, first: Image) -> np.ndarray:
    """Where each slice lies along the first image's third axis, counted in its slices."""
    x, y, z, _ = image.shape
    corners = np.array([[(i, j, k, 1) for i, j in ((0, 0), (x, 0), (0, y))] for k in range(z)])
    moved = corners @ np.linalg.solve(first.affine, image.affine).T
    drift = max(abs(moved - corners)[..., :2].max(), np.ptp(moved[..., 2], axis=1).max())
    if (x, y) != first.shape[:2] or drift > SAME_PLACE:
        raise InputError(
            f"{image.name} and {first.name} are neither on one grid nor parallel slices of one stack. "
            "Open them one at a time; in a folder, choose with --series."
        )
    return moved[:, 0, 2]


def lay_out(images: Sequence[Image]) -> Layout:
    first = images[0]
    heights = [_heights(image, first) for image in images]
    ordered = np.sort(np.concatenate(heights))
    levels = ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLACE]
    filled, places = np.zeros(len(levels), int), []
    for image, height in zip(images, heights, strict=True):
        slices = np.searchsorted(levels, height, side="right") - 1
        places.append((slices[:, None], filled[slices, None] + np.arange(image.shape[3])))
        filled[slices] += image.shape[3]

    affine, voxel_size, notices = first.affine.copy(), first.voxel_size.copy(), []
    if len(images) > 1:
        stacked = f" and stacked into {len(levels)} slices" if len(levels) > first.shape[2] else ""
        notices.append(Notice("series-joined", Rank.ROUTINE, f"{len(images)} series were joined{stacked}."))
    if len(levels) > first.shape[2]:
        even, step = np.linspace(levels[0], levels[-1], len(levels), retstep=True)
        affine[:, 3] += levels[0] * affine[:, 2]
        affine[:, 2] *= step
        voxel_size[2] *= step
        if (error := abs(even - levels).max()) > SAME_PLACE:
            text = (
                "The slices are unevenly spaced; the mean spacing was used, which misplaces one by "
                f"{error * first.voxel_size[2]:.1f} mm."
            )
            notices.append(Notice("uneven-slices", Rank.WARNING, text))
    if np.ptp(filled):
        text = f"The slices have {filled.min()} to {filled.max()} frames; unused blanks pad the shorter."
        notices.append(Notice("frames-padded", Rank.ROUTINE, text))
    return Layout(
        (*first.shape[:2], len(levels), int(filled.max())), affine, voxel_size, places, tuple(notices)
    )
