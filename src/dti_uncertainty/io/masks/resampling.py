"""Labels from one grid to another, by their position in the scanner."""

from itertools import product

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from ...core.scan import Scan

MOST_SAMPLES = 5  # along each axis of a voxel


def corners(shape: tuple[int, ...], margin: float = 0.0) -> np.ndarray:
    """The indices of a grid's eight corner voxels, moved outwards by a margin."""
    return np.array(list(product(*((-margin, size - 1 + margin) for size in shape))))


def _thickened(shape: tuple[int, ...], affine: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The affine with a lone slice at least one voxel of the other grid thick. Its header often says 1 mm."""
    reach = abs(np.linalg.solve(affine, onto)[:3, :3]).max(axis=1)
    stretch = np.where(np.equal(shape, 1), np.maximum(reach, 1), 1)
    return affine * (*stretch, 1)


def _sample_offsets(to_labels: np.ndarray) -> np.ndarray:
    """Places in a voxel, about as far apart as the labels' voxels, with the most central first."""
    counts = np.linalg.norm(to_labels[:3, :3], axis=0).round().clip(1, MOST_SAMPLES)
    offsets = np.array(list(product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts))))
    return offsets[np.argsort((offsets**2).sum(axis=1).round(6), kind="stable")]


def _commonest(votes: np.ndarray) -> np.ndarray:
    """Of (samples, voxels), each voxel's commonest label. A tie goes to the earlier sample."""
    winners = votes[0].copy()
    mixed = (votes != winners).any(axis=0)
    contested = votes[:, mixed]
    support = np.array([(contested == vote).sum(axis=0) for vote in contested])
    winners[mixed] = np.take_along_axis(contested, support.argmax(axis=0)[None], axis=0)[0]
    return winners


def resample_labels(
    labels: np.ndarray, affine: np.ndarray, shape: tuple[int, ...], onto: np.ndarray
) -> np.ndarray:
    """Move labels to another grid. Each new voxel gets the label that fills most of it.

    Parameters
    ----------
    labels
        (X, Y, Z) whole numbers, with 0 outside.
    affine
        From the labels' indices to scanner RAS, in mm.
    shape, onto
        The new grid's shape and affine, such as `scan.shape` and `scan.affine`.

    Returns
    -------
    numpy.ndarray
        int32 labels of that shape, with 0 wherever the old grid does not reach.

    Examples
    --------
    >>> fine = np.array([7, 7, 0, 0, 0, 7]).reshape(6, 1, 1)
    >>> coarse = np.array([[3, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    >>> resample_labels(fine, np.eye(4), (2, 1, 1), coarse).ravel().tolist()
    [7, 0]
    """
    from scipy import ndimage

    labels, placed = np.asarray(labels, np.int32), np.zeros(shape, np.int32)
    if not labels.any():
        return placed
    to_labels = np.linalg.solve(_thickened(labels.shape, affine, onto), onto)
    # Only the box around the labels needs a look.
    (drawn,) = ndimage.find_objects((labels != 0).view(np.uint8))
    box = corners(labels[drawn].shape, margin=0.5) + [side.start for side in drawn]
    reached = apply_affine(np.linalg.inv(to_labels), box)
    low = np.floor(reached.min(axis=0)).clip(0, shape).astype(int)
    high = np.ceil(reached.max(axis=0) + 1).clip(0, shape).astype(int)
    if (high == low).any():
        return placed
    plane, offsets = (high[0] - low[0], high[1] - low[1]), _sample_offsets(to_labels)
    for k in range(low[2], high[2]):
        starts = apply_affine(to_labels, np.add(offsets, (low[0], low[1], k)))
        votes = [
            ndimage.affine_transform(
                labels, to_labels[:3, :3], start, (*plane, 1), order=0, mode="grid-constant"
            )
            for start in starts
        ]
        winners = _commonest(np.reshape(votes, (len(votes), -1)))
        placed[low[0] : high[0], low[1] : high[1], k] = winners.reshape(plane)
    return placed


def is_outside(indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(((indices < -0.501) | (indices > np.subtract(shape, 0.499))).any(axis=1))


def true_grids(scan: Scan, as_shown: bool = False) -> list[tuple[np.ndarray, np.ndarray]]:
    """Which slices share an even grid, with its affine. There are several only where stations lie off one grid."""
    offsets = np.zeros(scan.shape[2]) if as_shown or scan.slice_offsets is None else scan.slice_offsets
    return [(offsets == one, scan.affine @ from_matvec(np.eye(3), (0, 0, one))) for one in np.unique(offsets)]


def shares_outside(
    labels: np.ndarray, affine: np.ndarray, shape: tuple[int, ...], onto: np.ndarray
) -> dict[int, float]:
    """For each label that loses any, the share of its voxels whose centre the other grid does not reach."""
    to_grid, outside = np.linalg.solve(onto, affine), []
    for i, plane in enumerate(labels):
        moved = apply_affine(to_grid, np.insert(np.argwhere(plane), 0, i, axis=1))
        outside.append(plane[plane != 0][is_outside(moved, shape)])
    losing, lost = np.unique(np.concatenate(outside), return_counts=True)
    whole = np.unique(labels[np.isin(labels, losing)], return_counts=True)[1]
    return dict(zip(losing.tolist(), (lost / whole).tolist(), strict=True))
