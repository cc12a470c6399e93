"""The voxels whose centres lie inside flat outlines."""

import math
from collections.abc import Sequence

import numpy as np
from nibabel.affines import apply_affine


def filled(outlines: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """The pixels that an odd number of outlines enclose, so that one inside another is a hole.

    Each edge flips the pixels beyond it, in the rows that it crosses. That takes time in proportion to the
    outlines' length; testing each pixel against a body's outline on 200 slices takes many seconds.
    """
    starts, ends = np.concatenate(outlines), np.concatenate([np.roll(one, -1, axis=0) for one in outlines])
    first, last = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0)).clip(0, shape[0]).astype(int)
    counts = last - first
    edges = np.repeat(np.arange(len(starts)), counts)
    rows = np.arange(len(edges)) + (last - np.cumsum(counts))[edges]
    along, across = (ends - starts)[edges].T
    crossings = starts[edges, 1] + (rows - starts[edges, 0]) * across / along
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (rows, np.ceil(crossings).clip(0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def enclosed(
    outlines: Sequence[np.ndarray],
    normal: np.ndarray,
    slab: np.ndarray,
    shape: tuple[int, ...],
    affine: np.ndarray,
) -> np.ndarray:
    """The voxels (rows of i, j, k) in a prism, which may be oblique to their grid.

    Its cross-section is some outlines in one plane, and it reaches from height `slab[0]` to `slab[1]` along that
    plane's unit `normal`. `affine` leads from the voxels to the outlines' space.
    """
    to_voxels = np.linalg.inv(affine)
    rise, along = normal @ affine[:3], to_voxels[:3, :3] @ normal
    through = int((rise[:3] * along).argmax())
    plane = [axis for axis in range(3) if axis != through]
    corners = [apply_affine(to_voxels, one) for one in outlines]
    ends = (
        np.concatenate(corners)[:, through, None]
        + (slab - np.concatenate(outlines)[:, None] @ normal) * along[through]
    )
    found = [np.empty((0, 3), int)]
    for layer in range(max(math.ceil(ends.min()), 0), min(math.floor(ends.max()) + 1, shape[through])):
        shadows = [
            (one + np.outer(layer - one[:, through], along / along[through]))[:, plane] for one in corners
        ]
        voxels = np.insert(
            np.argwhere(filled(shadows, [shape[axis] for axis in plane])), through, layer, axis=1
        )
        heights = voxels @ rise[:3] + rise[3]
        found.append(voxels[(heights > slab[0]) & (heights <= slab[1])])
    return np.concatenate(found)
