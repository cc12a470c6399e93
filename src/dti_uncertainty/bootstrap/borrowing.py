"""Replicates of voxels that borrow their noise, since one or two residuals can show neither its size nor its shape.

Each sample gets a normal error, of the noise around the voxel and of the frames' gains. The ADC is linear in those.
"""

import numpy as np

from ..core.blocks import Block
from ..core.scan import Scan
from ..lanes import WIDTH, allocate, bundle
from ..noise.model import noise_of
from ..noise.nearby import noise_near
from ..tensor.estimators import BY_NOISE
from ..tensor.voxels import fit_voxels
from .residuals import Linear


def replicate(
    scan: Scan, block: Block, linear: Linear, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Linear]:
    """From standard normals (replicates, volumes): tensors as `residuals.replicate` gives them, each voxel's degrees
    of freedom, and its `Linear` with the borrowed noise.
    """
    scheme, noise = scan.schemes[block.k], noise_of(scan)
    sigma, freedom = noise_near(scan, block.k, block.i, block.j)
    fit = fit_voxels(scan.signals(block.k, block.i, block.j), scheme, BY_NOISE, constrained=False)
    with np.errstate(all="ignore"):
        of_noise = bundle((sigma * scheme.noise_levels[:, None] / fit.signals(scheme)) ** 2)
    of_gains = noise.flicker.shared + noise.flicker.own + noise.patch_variance
    fitted = linear.responses[:, :1]
    answers = (linear.responses[:, 1:] - fitted)[:, :, 0]  # the three diagonal elements are the ADC
    errors = normals[:, : len(scheme)] @ (answers * np.sqrt(of_noise + np.float32(of_gains)))
    tensors = allocate(len(fitted), 1 + len(normals), 6)
    tensors[:] = fitted
    tensors[:, 1:, :3] = np.maximum(fitted[:, :, 0] + errors, 0).reshape(len(fitted), -1, 1, WIDTH)
    return tensors, freedom, linear._replace(md_variances=(answers**2 * of_noise).sum(axis=1))
