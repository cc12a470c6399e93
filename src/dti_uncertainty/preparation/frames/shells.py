"""Comparing images of different contrast, as those of two shells are where blood, fat or urine shows."""

import numpy as np

from .offsets import slopes

PATCH = 2.0  # voxels: the SD of a Gaussian patch
NOISE_SCALE = 0.4  # times the least misfits; set so that the stated error matches that seen on phantoms
MOST_SHARED = 0.95  # of a patch's variance, so that no one clean edge decides a likeness


def main_shell(shells: np.ndarray) -> int:
    """The shell that the others are aligned to: that with the most frames, or of several the most weighted."""
    sizes = np.bincount(shells)
    return int(len(sizes) - 1 - sizes[::-1].argmax())


def likeness(images: np.ndarray, template: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """How much each image (N, X, Y) says about the template, patch by patch, whichever side of an edge is brighter.

    It is the mean of −log(1 − r²) over the `counted` patches. The images have a margin of 2 round those.
    """
    rows, columns = (_patch_weights(size) for size in template.shape)

    def mean(values: np.ndarray) -> np.ndarray:
        return (rows @ values @ columns.T)[..., counted]

    own, other = mean(images), mean(template)
    variances = (mean(images**2) - own**2) * (mean(template**2) - other**2)
    shared = (mean(images * template) - own * other) ** 2 / (abs(variances) + 1e-24)
    return -np.log1p(-np.minimum(shared, MOST_SHARED)).mean(axis=-1)


def shell_equations(
    image: np.ndarray, template: np.ndarray, basis: np.ndarray, counted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The normal matrix and right side for the terms of a displacement `basis` (terms, 2, X, Y).

    The images and the basis have a margin of 2 round `counted`.

    Notes
    -----
    Where just two tissues meet, one image is a straight-line function of the other, whichever is brighter.
    So in each patch, image(x) = ramp(x) + gain × template(x − displacement). Without the ramp, a coil's
    shading of bright blood reads as a shift of 0.08 voxel. Patches that fit badly hold a third tissue, and
    count for little.
    """
    explaining = [template, *np.indices(image.shape)]
    fields = np.array([*explaining, image, *slopes(np.pad(template, 2, "edge"))], float)
    rows, columns = (_patch_weights(size) for size in image.shape)
    means, products = (
        (rows @ values @ columns.T)[..., counted] for values in (fields, fields[:, None] * fields)
    )
    moments = (products - means[:, None] * means).transpose(2, 0, 1)
    # In each patch: the covariances of the image and the two slopes, beyond what template and ramp explain.
    fits = np.linalg.solve(moments[:, :3, :3] + 1e-12 * np.eye(3), moments[:, :3, 3:])
    left = (moments[:, 3:, 3:] - moments[:, 3:, :3] @ fits).transpose(1, 2, 0)
    misfit, gain = np.maximum(left[0, 0], 1e-12), fits[:, 0, 0]
    usual = np.median(misfit)
    weights = (usual / (misfit + usual)) ** 4 / (NOISE_SCALE * np.quantile(misfit, 0.1))
    moves = np.ascontiguousarray(-gain * basis[..., 2:-2, 2:-2][..., counted])
    weighted = np.ascontiguousarray(left * weights)
    answers = moves[:, :1] * weighted[1, 1:] + moves[:, 1:] * weighted[2, 1:]
    return np.tensordot(answers, moves, ([1, 2], [1, 2])), np.tensordot(moves, weighted[0, 1:])


def _patch_weights(size: int) -> np.ndarray:
    """(size − 4, size): the weights of the patch round each place inside the margin, along one axis."""
    weights = np.exp(-0.5 * ((np.arange(2, size - 2)[:, None] - np.arange(size)) / PATCH) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)
