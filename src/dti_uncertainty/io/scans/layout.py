"""Where several series lie in one scan: joined where they share a slice, stacked where they do not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ..images.image import Image

SAME_PLACE = 0.1  # voxels
DRIFT = 0.4  # slices or voxels; breath-holds and slice tracking move a slice by less
SIDEWAYS = 0.6  # voxels, in the plane


class Layout(NamedTuple):
    """`places` holds an index for each image, such that `table[index]` is its (Z, N) part of the scan's."""

    shape: tuple[int, ...]
    affine: np.ndarray
    voxel_size: np.ndarray
    places: list[tuple[np.ndarray, np.ndarray]]
    notices: tuple[Notice, ...]


def group_heights(heights: np.ndarray, gap: float) -> np.ndarray:
    """Each height's slice, counted upwards from 0. A step of more than `gap` starts a new one."""
    order = np.argsort(heights)
    starts = np.diff(heights[order], prepend=heights[order[0]]) > gap
    return np.cumsum(starts)[np.argsort(order)]


def uneven_slices(error: float) -> Notice:
    text = (
        f"The slices are unevenly spaced; the mean spacing was used, which misplaces one by {error:.1f} mm."
    )
    return Notice("uneven-slices", Rank.WARNING, text)


def _displacements(image: Image, first: Image) -> np.ndarray:
    """How far three corners of each slice lie from the first image's, in its voxels, as (Z, corners, 3)."""
    x, y, z, _ = image.shape
    corners = np.array([[(i, j, k) for i, j in ((0, 0), (x, 0), (0, y))] for k in range(z)])
    return apply_affine(np.linalg.solve(first.affine, image.affine), corners) - corners


def is_parallel(image: Image, first: Image) -> bool:
    """Whether an image's slices lie in one stack with the first image's."""
    moved = _displacements(image, first)
    tilt, sideways = np.ptp(moved, axis=1).max(), abs(moved[..., :2]).max()
    return image.shape[:2] == first.shape[:2] and tilt <= DRIFT and sideways <= SIDEWAYS


def share_grid(one: Image, other: Image) -> bool:
    return one.shape[:3] == other.shape[:3] and abs(_displacements(one, other)).max() <= DRIFT


def _slices(images: Sequence[Image]) -> tuple[list[np.ndarray], np.ndarray, float]:
    """Each image's slices in the scan; their heights, counted in the first image's; and the drift in mm."""
    first = images[0]
    for image in images:
        if not is_parallel(image, first):
            raise InputError(
                f"{image.name} and {first.name} are neither on one grid nor parallel slices of one stack. "
                "Open them one at a time; in a folder, choose with --series."
            )
    places = np.concatenate([_displacements(image, first)[:, 0] for image in images])
    places[:, 2] += np.concatenate([np.arange(image.shape[2]) for image in images])
    slices = group_heights(places[:, 2], DRIFT)
    groups = [places[slices == k] for k in range(slices.max() + 1)]
    spreads = np.max([np.ptp(group, axis=0) for group in groups], axis=0)
    if spreads[2] > 2 * DRIFT:
        raise InputError(
            f"{first.name} and the series with it drift by {spreads[2] * first.voxel_size[2]:.1f} mm through the "
            "plane: too far for one slice, and too little for several. Choose fewer with --series."
        )
    ends = np.cumsum([image.shape[2] for image in images])
    heights = np.array([group[:, 2].mean() for group in groups])
    return np.split(slices, ends[:-1]), heights, float((spreads * first.voxel_size).max())


def lay_out(images: Sequence[Image]) -> Layout:
    first = images[0]
    slices_of_images, heights, drift = _slices(images)
    filled, places = np.zeros(len(heights), int), []
    for image, slices in zip(images, slices_of_images, strict=True):
        places.append((slices[:, None], filled[slices, None] + np.arange(image.shape[3])))
        filled[slices] += image.shape[3]

    affine, voxel_size, notices = first.affine.copy(), first.voxel_size.copy(), []
    if len(images) > 1:
        stacked = f" and stacked into {len(heights)} slices" if len(heights) > first.shape[2] else ""
        notices.append(Notice("series-joined", Rank.ROUTINE, f"{len(images)} series were joined{stacked}."))
    if drift > SAME_PLACE * voxel_size.min():
        text = f"The series' stated positions drift by up to {drift:.1f} mm. They were taken to show the same slices."
        notices.append(Notice("series-drift", Rank.NOTE, text))
    if len(heights) > first.shape[2]:
        even, step = np.linspace(heights[0], heights[-1], len(heights), retstep=True)
        affine[:, 3] += heights[0] * affine[:, 2]
        affine[:, 2] *= step
        voxel_size[2] *= step
        if (error := abs(even - heights).max()) > SAME_PLACE * step:
            notices.append(uneven_slices(error * first.voxel_size[2]))
    if np.ptp(filled):
        text = f"The slices have {filled.min()} to {filled.max()} frames; unused blanks pad the shorter."
        notices.append(Notice("frames-padded", Rank.ROUTINE, text))
    shape = (*first.shape[:2], len(heights), int(filled.max()))
    return Layout(shape, affine, voxel_size, places, tuple(notices))
