"""Fits and measures of plain arrays of voxels."""

from typing import NamedTuple

import numpy as np

from ..core.scheme import UNIT, UNKNOWNS, Scheme
from ..core.signal_models import TENSOR, SignalModel
from ..lanes import allocate, bundle, exp, kernel, local, sqrt, unbundle, view, where
from .algebra import eigen_dyad, eigenvalues, load, store
from .constraint import constrain
from .estimators import WLS, Estimator
from .measures import EIGENVALUES, MEASURES, measure_all, reported
from .misfit import remove_misfit
from .regression import PACKED, count, design_table, regress, take_logs, weigh_residuals

S0, NOISE, SAMPLES = 6, 7, 8  # the kernel's rows, after the tensor's
BLOCK_SAMPLES = 2**18  # voxels × volumes that are fitted at once
MATRIX = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])


class VoxelFit(NamedTuple):
    """Voxels lie along the last axis, and are NaN where no fit is possible."""

    tensor: np.ndarray  # (6, voxels), mm²/s
    s0: np.ndarray
    noise: np.ndarray  # the residuals' SD in signal units; σ, if the estimator is `BY_NOISE`
    samples: np.ndarray  # how many were not missing

    def signals(self, scheme: Scheme) -> np.ndarray:
        """(volumes, voxels), as the fit predicts them."""
        return self.s0 * np.exp(scheme.design[:, :6] / UNIT @ self.tensor)


def fit_voxels(
    signals: np.ndarray,
    scheme: Scheme,
    estimator: Estimator = WLS,
    constrained: bool = True,
    without_misfit: bool = False,
) -> VoxelFit:
    """Fit signals of shape (volumes, voxels). `s0` and `noise` belong to the unconstrained fit."""
    fits = fit_bundles(bundle(signals, fill=1.0), scheme, estimator, constrained, without_misfit)
    rows = unbundle(fits, signals.shape[1])
    return VoxelFit(rows[:6] * np.float32(UNIT), *rows[6:])


def fit_bundles(
    signals: np.ndarray,
    scheme: Scheme,
    estimator: Estimator = WLS,
    constrained: bool = True,
    without_misfit: bool = False,
) -> np.ndarray:
    """From signals (bundles, volumes, 16) to (bundles, 9, 16): the tensor in 10⁻³ mm²/s, then `S0`, `NOISE` and `SAMPLES`."""
    misfit = scheme.misfit if without_misfit else np.empty((0, len(scheme)), np.float32)
    fits, work = allocate(len(signals), 9), allocate(4 + len(misfit), len(scheme))
    _fit(design_table(scheme, estimator), misfit, signals, constrained, work, fits)
    return fits


@kernel
def _fit(
    design: np.ndarray,
    misfit: np.ndarray,
    signals: np.ndarray,
    constrained: bool,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    logs, present, weights, residuals = view(work)[0], view(work)[1], view(work)[2], view(work)[3]
    fit, normal = local(UNKNOWNS), local(PACKED)
    for b in range(len(signals)):
        result = view(out)[b]
        peak = take_logs(view(signals)[b], logs, present)
        regress(design, logs, present, weights, residuals, fit, normal)
        result[S0] = where(fit[6] == fit[6], peak * exp(fit[6]), np.nan)
        result[SAMPLES] = count(present)
        weigh_residuals(design, logs, weights, fit, residuals)
        variance = remove_misfit(design, misfit, weights, normal, present, residuals, view(work)[4:])
        result[NOISE] = peak * sqrt(variance)
        if constrained:
            constrain(fit, normal)
        store(result, load(fit))


def measure_bundles(tensors: np.ndarray) -> np.ndarray:
    """From tensors (bundles, draws, 6, 16) to `MEASURES` (bundles, draws, measures, 16), in the kernels' unit."""
    measures = allocate(*tensors.shape[:2], len(MEASURES))
    _measure(tensors, allocate(tensors.shape[1], 3), measures)
    return measures


@kernel
def _measure(tensors: np.ndarray, spectra: np.ndarray, out: np.ndarray) -> None:
    for b in range(len(tensors)):
        measure_all(view(tensors)[b], view(spectra), view(out)[b])


def measures_of(tensors: np.ndarray, model: SignalModel = TENSOR) -> dict[str, np.ndarray]:
    """Each of a model's measures by name, of tensors (6, voxels) in mm²/s."""
    values = unbundle(measure_bundles(bundle(tensors / UNIT)[:, None]), tensors.shape[1])[0]
    return {one.name: values[place] * np.float32(one.to_file_unit) for place, one in reported(model).items()}


def eigenvalues_of(tensors: np.ndarray) -> dict[str, np.ndarray]:
    """The three `EIGENVALUES` by name, of tensors (6, voxels) in mm²/s that have no negative one."""
    bundles = bundle(tensors / UNIT)
    _replace_by_eigenvalues(bundles)
    values = unbundle(bundles, tensors.shape[1])[:3].clip(0) * np.float32(
        UNIT
    )  # rounding can leave less than 0
    return {metric.name: row for metric, row in zip(EIGENVALUES, values, strict=True)}


@kernel
def _replace_by_eigenvalues(tensors: np.ndarray) -> None:
    for b in range(len(tensors)):
        elements = view(tensors)[b]
        elements[0], elements[1], elements[2] = eigenvalues(load(elements))


def first_eigenvectors(tensors: np.ndarray) -> np.ndarray:
    """Unit vectors (3, voxels) in scanner RAS, of tensors (6, voxels) in mm²/s."""
    dyads = bundle(tensors / UNIT)
    _replace_by_first_dyads(dyads)
    matrices = unbundle(dyads, tensors.shape[1])[MATRIX]
    longest = matrices[[0, 1, 2], [0, 1, 2]].argmax(axis=0)
    vectors = np.take_along_axis(matrices, longest[None, None], axis=0)[0]
    return vectors / np.maximum(np.linalg.norm(vectors, axis=0), 1e-30)


@kernel
def _replace_by_first_dyads(tensors: np.ndarray) -> None:
    for b in range(len(tensors)):
        tensor = load(view(tensors)[b])
        store(view(tensors)[b], eigen_dyad(tensor, eigenvalues(tensor)[0]))
