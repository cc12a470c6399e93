"""The estimates that regions would have in another scan, from a pilot's tissue and noise.

A region's variance has two parts. The noise's is that of one simulated voxel, divided by the region's voxels and
raised for the correlation of neighbours. The rest of the pilot's own budget is that of whole frames, and is carried
over as an error in each frame's gain.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..bootstrap.methods import RESIDUAL, BootstrapSettings
from ..bootstrap.support import influences
from ..core.blocks import Control, in_threads
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.scheme import ENOUGH_SPARE, Scheme
from ..noise.floor import Floor
from ..noise.model import noise_of
from ..tensor.estimators import FitSettings
from ..tensor.measures import MEASURES
from ..tensor.voxels import measure_bundles
from .contour import edge_voxels
from .estimate import FLOOR, Allowance, Estimate
from .frame_errors import sharing_factor
from .labels import measure_labels
from .matching import MIN_RESPONSE, excess_of, measures_from
from .simulation import Simulator, Tissue
from .tissue import IS_MD
from .values import FREEDOM, UNITS

SIMULATED_VOXELS = 128  # of each region; with their 32 scans each, a standard error is good to 2%
MANY = 4  # the repeats of the second simulation
STEP = 0.05  # by which MD and the anisotropy are moved, to see how the fit follows
LEAST_SLOPE = 0.4  # near FA 0, the fitted anisotropy hardly follows the true one
IDENTITY = np.array([1, 1, 1, 0, 0, 0])


@dataclass(frozen=True, eq=False)
class Forecast:
    """One region in the planned scan. Arrays end in a number for each of `MEASURES`, in the files' unit.

    Attributes
    ----------
    lasting
        The value, with what may move it whatever the repeats: the floor and the contour.
    variances
        With one repeat and with `MANY`. They are NaN if the signal would be under the noise floor.
    frame_share
        The share of the variance with one repeat that is not the noise's.
    edge_ratio
        The edge voxels over the inner ones. The contour's effect in a scan has this share of the noise's variance.
    """

    voxels: int
    scheme: Scheme
    lasting: Estimate
    variances: np.ndarray
    frame_share: np.ndarray
    edge_ratio: float

    def with_repeats(self, repeats: np.ndarray) -> Estimate:
        """(repeats, measures). The variance is a/r + b/r², of which the second term is the fit's curvature."""
        once, many, repeats = self.variances[0], MANY * self.variances[1], repeats[:, None]
        limit = np.maximum(many - (once - many) / (MANY - 1), many / 2)
        least = ENOUGH_SPARE if self.scheme.borrows_noise else 1
        freedom = np.maximum(len(self.scheme) * repeats - self.scheme.model.unknowns, least)
        variance = (limit + (once - limit) / repeats) / repeats
        contour = np.sqrt(self.lasting.contour**2 + self.edge_ratio * (1 - self.frame_share) * variance)
        return replace(self.lasting, se=np.sqrt(variance), dof=freedom, contour=contour)


def _excess(tensors: np.ndarray) -> np.ndarray:
    """From (voxels, bundles, 6, 16) to (voxels, scans, measures)."""
    measures = np.moveaxis(measure_bundles(np.ascontiguousarray(tensors, np.float32)), 2, 3)
    return excess_of(measures.reshape(len(tensors), -1, len(MEASURES)).astype(float))


def _simulate(
    tissue: Tissue, scheme: Scheme, floor: Floor, settings: FitSettings
) -> tuple[np.ndarray, np.ndarray]:
    """One voxel's share of the variance of a region's corrected values, and how far the highest floor moves its MD."""
    simulate = Simulator.of_scheme(scheme, len(tissue.s0), settings.fit, settings.seed)
    isotropic = tissue.tensors[:, :3].mean(axis=1, keepdims=True) * IDENTITY
    variants = (
        tissue.tensors,
        tissue.tensors + STEP * isotropic,
        tissue.tensors - STEP * (tissue.tensors - isotropic),
    )
    fitted, *others = (
        _excess(simulate(tissue._replace(tensors=one), floor.height).tensors) for one in variants
    )
    others.append(_excess(simulate(tissue, floor.highest).tensors))
    with_md, with_anisotropy, with_floor = (np.nanmean(other - fitted, axis=(0, 1)) for other in others)
    true, true_md, true_anisotropy = (
        _excess(np.repeat(tensors[:, None, :, None], 16, axis=3)).mean(axis=(0, 1)) for tensors in variants
    )
    # A region's values are corrected for the noise's bias, which divides their scatter by these slopes.
    slopes = (with_anisotropy / np.where(true_anisotropy == true, 1, true_anisotropy - true)).clip(
        LEAST_SLOPE, 1.2
    )
    slopes[IS_MD] = with_md[IS_MD] / (true_md - true)[IS_MD]
    if not slopes[IS_MD] > MIN_RESPONSE:
        return np.full(len(MEASURES), np.nan), np.array(np.nan)
    variance = np.nanvar(measures_from(fitted / slopes), axis=1).mean(axis=0)
    return variance * UNITS**2, abs(with_floor / slopes)[IS_MD]


def _gain_variances(scheme: Scheme) -> np.ndarray:
    """Of the tensor's size and of its shape, if each frame's log gain had a variance of 1."""
    variances = (scheme.typically_weighted(influences(scheme).T) ** 2).sum(axis=0)
    return np.array([variances[0], variances[min(1, len(variances) - 1) :].mean()])


def _repeated(scheme: Scheme, repeats: int) -> Scheme:
    volumes = np.tile(np.arange(len(scheme)), repeats)
    return Scheme(
        scheme.bvals[volumes], scheme.bvecs[volumes], scheme.noise_levels[volumes], model=scheme.model
    )


def forecast(
    scan: Scan, labels: np.ndarray, scheme: Scheme | None, snr: float, settings: FitSettings, control: Control
) -> dict[int, Forecast | None]:
    """Each label in a scan with `scheme`, or else the pilot's own, and `snr` times the pilot's SNR.

    A label whose tissue or noise the pilot cannot tell has None.
    """
    if reason := RESIDUAL.obstacle(scan):
        raise InputError(f"{scan.name} cannot be a pilot, as {reason}. Add a b-value or a repeat.")
    resampling = BootstrapSettings(seed=settings.seed, estimator=settings.estimator, replicates=400)
    voxels, regions, found = measure_labels(scan, labels, resampling, control)
    floor, is_edge = noise_of(scan).floor, edge_voxels(labels)[voxels.index]

    def forecast_of(label: int) -> Forecast | None:
        pilot, sample, members = found[label].estimate, found[label].tissue, regions[label].members
        if sample is None:
            return None
        chosen = np.linspace(0, len(sample.s0), SIMULATED_VOXELS, endpoint=False).astype(int)
        tissue, pilots = (
            Tissue(*(part[chosen] for part in sample)),
            scan.schemes[voxels.index[2][members[len(members) // 2]]],
        )
        planned, new = scheme or pilots, tissue._replace(sigma=tissue.sigma / snr)
        in_pilot, floor_in_pilot = _simulate(tissue, pilots, floor, settings)
        once = in_pilot if scheme is None and snr == 1 else _simulate(new, planned, floor, settings)[0]
        many, floor_planned = _simulate(new, _repeated(planned, MANY), floor, settings)
        share = sharing_factor(voxels, members) / len(members)
        gain_ratio = (_gain_variances(planned) / _gain_variances(pilots))[FREEDOM]
        of_frames = np.nan_to_num(sum(pilot.shares.values()) * pilot.se**2) * gain_ratio
        variances = share * np.array([once, many]) + of_frames / np.array([[1], [MANY]])
        # A part of the contour's effect is the pilot's noise, which would fall with repeats.
        inner = (~is_edge[members]).sum()
        edge_ratio = len(members) / inner - 1 if np.isfinite(pilot.contour).any() and inner else 0.0
        in_contour = share * in_pilot * edge_ratio
        of_floor = Allowance(
            *(part * floor_planned / max(floor_in_pilot, 1e-12) for part in pilot.allowances[FLOOR])
        )
        contour = np.sqrt(np.nan_to_num(pilot.contour**2 - 4 * in_contour).clip(0))
        lasting = Estimate(
            value=pilot.value, allowances={FLOOR: of_floor}, contour=contour, limits=pilot.limits
        )
        return Forecast(
            found[label].voxels, planned, lasting, variances, of_frames / variances[0], edge_ratio
        )

    return dict(zip(found, in_threads(forecast_of, found, control), strict=True))
