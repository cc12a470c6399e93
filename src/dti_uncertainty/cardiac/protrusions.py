"""A right ventricle that was painted in the left one's label."""

import numpy as np
from scipy import ndimage

RAYS = 72
INSERTION_RAYS = 13  # 65°: an insertion is narrower than this, and a thickened septum is wider
MIN_SHARE = 0.03  # of the painted voxels, that must lie well beyond the epicardium


def right_ventricle_in(wall: np.ndarray, cavity: np.ndarray, spacing: tuple[float, float]) -> np.ndarray:
    """The voxels beyond the left ventricle's epicardium, or none if nothing reaches far beyond it.

    A ray from the cavity's centre leaves the wall at the epicardium, except where it runs on into an insertion.
    There the epicardium is taken from the rays on either side.
    """
    voxel, centre = max(spacing), np.argwhere(cavity).mean(axis=0)
    bearings = np.arange(RAYS) * 2 * np.pi / RAYS
    # Closing keeps a voxel that the brush missed from ending a ray.
    solid = ndimage.binary_closing(wall | cavity) | wall | cavity
    outer = _reach(solid, centre, bearings, spacing)
    thickness = np.median(outer - _reach(cavity, centre, bearings, spacing))
    rise = outer - ndimage.grey_opening(outer, INSERTION_RAYS, mode="wrap")
    runs_on = ndimage.maximum_filter1d(rise > max(1.2 * voxel, thickness / 4), 3, mode="wrap")
    other = np.zeros_like(wall)
    if runs_on.all():
        return other
    x, y = ((np.argwhere(wall) - centre) * spacing).T
    bearing = np.arctan2(y, x)
    beyond = np.hypot(x, y) - np.interp(bearing, bearings[~runs_on], outer[~runs_on], period=2 * np.pi)
    if np.mean(beyond > max(0.75 * thickness, 2 * voxel)) >= MIN_SHARE:
        at_insertion = np.interp(bearing, bearings, runs_on, period=2 * np.pi) > 0
        other[wall] = beyond > np.where(at_insertion, 0, voxel)
    return other


def _reach(
    region: np.ndarray, centre: np.ndarray, bearings: np.ndarray, spacing: tuple[float, float]
) -> np.ndarray:
    """How far, in mm, each ray runs before it first leaves the region."""
    steps = np.arange(0, np.hypot(*np.multiply(region.shape, spacing)), min(spacing) / 2)
    ways = np.array([np.cos(bearings) / spacing[0], np.sin(bearings) / spacing[1]])
    inside = ndimage.map_coordinates(
        region, centre[:, None, None] + ways[..., None] * steps, np.float32, order=1
    )
    return steps[(inside < 0.5).argmax(axis=1)]
