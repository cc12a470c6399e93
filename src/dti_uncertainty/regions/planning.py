"""The standard errors that regions would have in another scan, from a pilot's tissue and noise.

Notes
-----
A region's variance has two parts. The noise's is that of one simulated voxel, divided by the region's voxels and
raised for the correlation of neighbours. The rest of the pilot's bootstrap variance is shared by whole frames, as
motion and pulsation make it, and is carried over as an error in each frame's gain. The bootstrap rests on few degrees
of freedom, so that rest counts only where it is beyond chance.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ..bootstrap.mask import resample_mask
from ..bootstrap.methods import RESIDUAL, BootstrapSettings
from ..core.blocks import Control, in_threads
from ..core.scan import Scan
from ..core.scheme import UNKNOWNS, Scheme
from ..phantoms.signal import scan_of
from ..tensor.air import Floor, floor_of
from ..tensor.estimators import FitSettings
from ..tensor.measures import MEASURES
from ..tensor.voxels import measure_bundles
from .contour import edge_voxels
from .correlation import variance_factors
from .flicker import with_gain_errors
from .matching import MIN_RESPONSE, excess_of, measures_from
from .model import IS_MD
from .simulation import Simulator, Tissue
from .values import Region, RegionValues, measure_regions
from .voxels import Voxels, fitted_voxels

SIMULATED_VOXELS = 128  # of each region; with their 32 scans each, a standard error is good to 2%
MANY = 4  # the repeats of the second simulation
STEP = 0.05  # by which MD and the anisotropy are moved, to see how the fit follows
LEAST_SLOPE = 0.4  # near FA 0, the fitted anisotropy hardly follows the true one
CHANCE = 0.02
IDENTITY = np.array([1, 1, 1, 0, 0, 0])
UNITS = np.array([measure.to_file_unit for measure in MEASURES])


@dataclass(frozen=True, eq=False)
class Forecast:
    """One region in the planned scan. Arrays have a number for each of `MEASURES`, in the files' unit.

    Attributes
    ----------
    variances
        With one repeat and with `MANY`. They are NaN if the signal would be under the noise floor.
    frame_share
        The share of the variance with one repeat that whole frames cause.
    contour, floor_allowance
        What the contour and the doubt about the noise floor may move the value by, whatever the repeats.
    """

    voxels: int
    scheme: Scheme
    values: np.ndarray
    variances: np.ndarray
    frame_share: np.ndarray
    contour: np.ndarray
    floor_allowance: np.ndarray

    def se(self, repeats: np.ndarray) -> np.ndarray:
        """(repeats, measures). The variance is a/r + b/r², of which the second term is the fit's curvature."""
        once, many = self.variances[0], MANY * self.variances[1]
        limit = np.maximum(many - (once - many) / (MANY - 1), many / 2)
        return np.sqrt((limit + (once - limit) / repeats[:, None]) / repeats[:, None])

    def freedom(self, repeats: np.ndarray) -> np.ndarray:
        return np.maximum(len(self.scheme) * repeats - UNKNOWNS, 1)


class _Simulated(NamedTuple):
    """A region's variances from noise alone, and by what factor the planned scheme follows the frames' gains more."""

    scheme: Scheme
    in_pilot: np.ndarray
    planned: np.ndarray
    gain_ratio: np.ndarray
    floor_allowance: np.ndarray


class _Scanner(NamedTuple):
    floor: Floor
    weighted: bool
    seed: int

    def scans(self, tissue: Tissue, scheme: Scheme) -> Iterator[np.ndarray]:
        """Fitted excess measures (voxels, scans, measures), with the same noise each time.

        They are of the tissue, of it with a higher MD, with less anisotropy, and with a higher noise floor.
        """
        count = len(tissue.s0)
        blank = scan_of(np.ones((count, 1, 1, len(scheme)), np.float32), scheme)
        blank = replace(blank, noise_levels=scheme.noise_levels[None])
        index = np.arange(count), np.zeros(count, int), np.zeros(count, int)
        voxels = Voxels(blank, index, tissue.tensors, tissue.tensors, tissue.s0, tissue.sigma, self.weighted)
        simulate = Simulator(voxels, index[0], self.seed)
        heights = [self.floor.height] * 3 + [self.floor.height + self.floor.doubt]
        for tensors, height in zip([*_variants(tissue.tensors), tissue.tensors], heights, strict=True):
            yield _excess(simulate(tissue._replace(tensors=tensors), height).tensors)


def _variants(tensors: np.ndarray) -> list[np.ndarray]:
    isotropic = tensors[:, :3].mean(axis=1, keepdims=True) * IDENTITY
    return [tensors, tensors + STEP * isotropic, tensors - STEP * (tensors - isotropic)]


def _excess(tensors: np.ndarray) -> np.ndarray:
    """From (voxels, bundles, 6, 16) to (voxels, scans, measures)."""
    measures = np.moveaxis(measure_bundles(np.ascontiguousarray(tensors, np.float32)), 2, 3)
    return excess_of(measures.reshape(len(tensors), -1, len(MEASURES)).astype(float))


def _simulate(scanner: _Scanner, tissue: Tissue, scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """One voxel's share of the variance of a region's corrected values, and their floor allowance."""
    fitted, *others = scanner.scans(tissue, scheme)
    with_md, with_anisotropy, with_floor = (np.nanmean(other - fitted, axis=(0, 1)) for other in others)
    true, true_md, true_anisotropy = (
        _excess(np.repeat(tensors[:, None, :, None], 16, axis=3)).mean(axis=(0, 1))
        for tensors in _variants(tissue.tensors)
    )
    # A region's values are corrected for the noise's bias, which divides their scatter by these slopes.
    slopes = (with_anisotropy / np.where(true_anisotropy == true, 1, true_anisotropy - true)).clip(
        LEAST_SLOPE, 1.2
    )
    slopes[IS_MD] = with_md[IS_MD] / (true_md - true)[IS_MD]
    if not slopes[IS_MD] > MIN_RESPONSE:
        slopes[:] = np.nan
    variance = np.nanvar(measures_from(fitted / slopes), axis=1).mean(axis=0) if slopes[IS_MD] > 0 else slopes
    return variance * UNITS**2, abs(measures_from(with_floor / slopes)) * UNITS


def _gain_variance(tissue: Tissue, scheme: Scheme, weighted: bool) -> np.ndarray:
    """The variance of a region's measures if each frame's log gain had a variance of 1."""
    design = scheme.design
    weights = np.exp(2 * weighted * tissue.tensors @ design[:, :6].T)[:, None] * design.T
    responses = np.linalg.pinv(weights @ design)[:, :6] @ weights  # (voxels, 6, frames)
    steps = 0.01 * np.hstack([np.eye(6), -np.eye(6), np.zeros((6, 4))])
    probed = measures_from(_excess(tissue.tensors[:, None, :, None] + steps))
    gradients = (probed[:, :6] - probed[:, 6:12]) / 0.02
    return ((np.einsum("vpm,vpn->mn", gradients, responses) / len(gradients)) ** 2).sum(axis=1)


def _repeated(scheme: Scheme, repeats: int) -> Scheme:
    volumes = np.tile(np.arange(len(scheme)), repeats)
    return Scheme(scheme.bvals[volumes], scheme.bvecs[volumes], scheme.noise_levels[volumes])


def _frame_factors(ratios: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """From the bootstrap's variances over the simulation's (regions, measures): those that are beyond chance.

    A region takes the regions' mean ratio unless its own differs from that, and the mean is 1 unless it exceeds 1.
    """
    known = np.isfinite(ratios * freedom)
    weights = np.where(known, freedom, 0)
    total = weights.sum(axis=0).clip(1)
    typical = np.ma.median(
        np.ma.masked_array(ratios * freedom / chdtri(freedom, 0.5), ~known), axis=0
    ).filled(1)
    # A median has about half the degrees of freedom of a mean.
    pooled = np.maximum(total / 2, weights.max(axis=0)).clip(1)
    typical = np.where(typical * pooled > chdtri(pooled, CHANCE), typical, 1)
    statistic = ratios / typical * freedom
    differs = (statistic > chdtri(freedom, CHANCE / 2)) | (statistic < chdtri(freedom, 1 - CHANCE / 2))
    return np.where(differs, ratios, typical).clip(1)


def _true_contour(values: RegionValues, variance: np.ndarray, inner_voxels: int) -> np.ndarray:
    """The contour's effect without the part that is the pilot's noise, which would fall with repeats."""
    noise = variance * (values.voxels / max(inner_voxels, 1) - 1)
    return np.sqrt(np.nan_to_num(values.columns["contour"] ** 2 - 4 * noise).clip(0))


def forecast(
    scan: Scan, labels: np.ndarray, scheme: Scheme | None, snr: float, settings: FitSettings, control: Control
) -> dict[int, Forecast | None]:
    """Each label in a scan with `scheme`, or else the pilot's own, and `snr` times the pilot's SNR.

    A label whose tissue or noise the pilot cannot tell has None.
    """
    RESIDUAL.require(scan)
    resampling = BootstrapSettings(seed=settings.seed, estimator=settings.estimator, replicates=400)
    _, tallies = resample_mask(scan, labels, resampling, control)
    voxels = fitted_voxels(scan, labels > 0, settings.weighted, control)
    members, is_edge = voxels.by_label(labels), edge_voxels(labels)[voxels.index]
    regions = [
        with_gain_errors(voxels, Region(own, tallies.get(label)), resampling)
        for label, own in members.items()
    ]
    found = dict(zip(members, measure_regions(voxels, regions, is_edge, settings.seed, control), strict=True))
    measured = [label for label, values in found.items() if values.tissue]
    forecasts: dict[int, Forecast | None] = dict.fromkeys(members)
    if not measured:
        return forecasts
    neighbours = variance_factors(scan, labels, control)

    scanner = _Scanner(floor_of(scan), settings.weighted, settings.seed)

    def simulate(label: int) -> _Simulated:
        sample, own = found[label].tissue, members[label]
        assert sample is not None
        chosen = np.linspace(0, len(sample.s0), SIMULATED_VOXELS, endpoint=False).astype(int)
        tissue = Tissue(*(part[chosen] for part in sample))
        pilots = scan.schemes[voxels.index[2][own[len(own) // 2]]]
        planned, new = scheme or pilots, tissue._replace(sigma=tissue.sigma / snr)
        in_pilot, _ = _simulate(scanner, tissue, pilots)
        once = in_pilot if scheme is None and snr == 1 else _simulate(scanner, new, planned)[0]
        many, floor_allowance = _simulate(scanner, new, _repeated(planned, MANY))
        gains = [_gain_variance(tissue, one, settings.weighted) + 1e-12 for one in (planned, pilots)]
        share = neighbours[label] / len(own)
        return _Simulated(
            planned, in_pilot * share, np.array([once, many]) * share, gains[0] / gains[1], floor_allowance
        )

    simulated = list(in_threads(simulate, measured, control))
    se, freedom = (np.array([found[label].columns[name] for label in measured]) for name in ("se", "dof"))
    factors = _frame_factors(se**2 / np.array([one.in_pilot for one in simulated]), freedom)
    for label, one, factor in zip(measured, simulated, factors, strict=True):
        # Errors of gain would show in MD. An excess in the others alone is that of nearly isotropic tissue.
        of_noise = np.ones_like(factor) if factor[IS_MD] > 1 else factor
        of_frames = (factor - of_noise) * one.in_pilot * one.gain_ratio
        variances = of_noise * one.planned + of_frames / np.array([[1], [MANY]])
        inner_voxels = int((~is_edge[members[label]]).sum())
        forecasts[label] = Forecast(
            voxels=found[label].voxels,
            scheme=one.scheme,
            values=found[label].columns["estimate"],
            variances=variances,
            frame_share=of_frames / variances[0],
            contour=_true_contour(found[label], one.in_pilot, inner_voxels),
            floor_allowance=one.floor_allowance,
        )
    return forecasts
