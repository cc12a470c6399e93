"""A region's true tissue, as a few numbers that reshape its fitted voxels.

Noise spreads the voxels' MD and FA, raises their anisotropy and blurs their shape. So the model keeps each voxel's
eigenvectors and its rank among the others, and takes the means and the spreads from its parameters.
"""

from collections.abc import Sequence

import numpy as np

from ..core.scheme import UNIT, quadratic_form
from ..lanes import bundle, unbundle
from ..tensor.measures import FA, MD, MEASURES
from ..tensor.voxels import MATRIX, measure_bundles
from .simulation import Tissue
from .voxels import Voxels

# The parameters. Those that are squares make the fitted means nearly linear in them, even at FA 0.
MEAN_MD, FA_SQUARED, MODE, LOG_SIGMA, LOG_S0_SHIFT, MD_VARIANCE_SHARE, FA_VARIANCE_SHARE = range(7)
LEAST = np.array([1e-4, 0, -1, -np.inf, -1, 0, 0])
GREATEST = np.array([20, 0.96, 1, np.inf, 1, 2, 4])
IS_MD, IS_FA = MEASURES.index(MD), MEASURES.index(FA)


def spectra_of(md: np.ndarray, fa: np.ndarray, mode: np.ndarray) -> np.ndarray:
    """Eigenvalues (..., 3), largest first. The mode runs from −1 for a disc to 1 for a cigar."""
    radius = md * fa * np.sqrt(2 / (1.5 - fa * fa))
    angles = np.arccos(mode)[..., None] / 3 - np.array([0, 2, 4], md.dtype) * (np.pi / 3)
    return np.maximum(md[..., None] + radius[..., None] * np.cos(angles), 0)


def measures_of_spectra(spectra: np.ndarray) -> np.ndarray:
    """(..., measures) of eigenvalues (..., 3)."""
    tensors = np.zeros((6, spectra.size // 3), np.float32)
    tensors[:3] = spectra.reshape(-1, 3).T
    measures = unbundle(measure_bundles(bundle(tensors)[:, None]), tensors.shape[1])[0]
    return measures.T.reshape(*spectra.shape[:-1], -1)


class Sample:
    """Some voxels of each of several regions, evenly spread over its members, which are in order of FA."""

    def __init__(self, voxels: Voxels, regions: Sequence[np.ndarray], sizes: Sequence[int]) -> None:
        chosen = [
            ranked[((np.arange(size) + 0.5) * len(ranked) / size).astype(int)]
            for ranked, size in zip(regions, sizes, strict=True)
        ]
        self.members, self.sizes = np.concatenate(chosen), np.array(sizes)
        self.region = np.repeat(np.arange(len(sizes)), sizes)
        self.measures, self.log_s0 = (
            voxels.measures[self.members].astype(float),
            np.log(voxels.s0[self.members], dtype=float),
        )
        vectors = np.linalg.eigh(voxels.tensors[self.members][:, MATRIX])[1][..., ::-1]
        self.dyads = quadratic_form(vectors.swapaxes(1, 2)) * [1, 1, 1, 0.5, 0.5, 0.5]
        md, fa = self.measures[:, IS_MD], self.measures[:, IS_FA]
        self.md_offset = md - self.mean(md)[self.region]
        self.fa_ratio = fa / np.maximum(self.mean(fa), 1e-9)[self.region] - 1
        # At the fit's mean b, the signal's error does not depend on MD's. So that signal is kept when MD is moved.
        slices = voxels.index[2][self.members]
        b, usable = voxels.scan.bvals[slices] * UNIT, voxels.scan.usable[slices]
        weights = np.exp(-2 * b * md[:, None]) * usable + 1e-30
        self.mean_b = (weights * b).sum(axis=1) / weights.sum(axis=1)
        upper = (b >= (b * usable).max(axis=1, keepdims=True) / 2) & usable
        self.upper_count = upper.sum(axis=1)
        self.upper_b = (b * upper).sum(axis=1) / self.upper_count

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each region's, of values (voxels, ...)."""
        sums = np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes, dtype=float)
        return (sums.T / self.sizes).T

    def tissue(self, parameters: np.ndarray) -> tuple[Tissue, np.ndarray]:
        """The voxels under each region's parameters, and their eigenvalues."""
        own = parameters[self.region].T
        md_offset = np.sqrt(own[MD_VARIANCE_SHARE]) * self.md_offset
        md = np.maximum(own[MEAN_MD] + md_offset, LEAST[MEAN_MD])
        fa = np.sqrt(own[FA_SQUARED]) * np.maximum(1 + np.sqrt(own[FA_VARIANCE_SHARE]) * self.fa_ratio, 0)
        spectra = spectra_of(md, np.minimum(fa, 0.99), own[MODE])
        s0 = np.exp(self.log_s0 + own[LOG_S0_SHIFT] + self.mean_b * (md_offset - self.md_offset))
        return Tissue(
            self.members, np.einsum("ve,vep->vp", spectra, self.dyads), s0, np.exp(own[LOG_SIGMA])
        ), spectra
