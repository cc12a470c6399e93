"""The posterior of (D, S0, σ) in one voxel, for 16 walkers at once.

The eight parameters are log σ, log MD, five numbers for the shape D / MD − I, and log S0. MD is in
10⁻³ mm²/s; S0 and σ are relative to the voxel's largest signal. In these terms the prior is normal in
the three logs, and flat over the shapes that are positive definite.

The block sampler's walkers hold *root coordinates*: the same layout, with the size and shape of √D in
place of D's. There the density falls smoothly to zero at the edge of the valid tensors, and is nearer normal.
"""

import numpy as np

from ..core.scheme import Scheme
from ..lanes import (
    LOG_2,
    WIDTH,
    Lanes,
    allocate,
    any_lane,
    as_lanes,
    exp,
    exp2,
    horner,
    inline,
    kernel,
    local,
    log,
    maximum,
    minimum,
    rescale,
    sqrt,
    view,
    where,
)
from ..tensor.algebra import (
    adjugate,
    determinant,
    eigenvalues,
    is_positive_definite,
    scaled,
    shifted,
    store,
    trace,
)
from ..tensor.estimators import BY_NOISE
from ..tensor.regression import GAIN, design_table, predict

PARAMETERS = 8
LOG_SIGMA, LOG_MD, SHAPE, LOG_S0 = 0, 1, 2, 7
MODEL = 9  # numbers in a `signal_model`
# Means and SDs. Within two SDs lie SNRs of 0.4 to 1,000, and MDs from a seventh of tissue's to over free water's.
PRIOR_LOG_SIGMA, PRIOR_LOG_MD, PRIOR_LOG_S0 = (-3.0, 2.0), (0.0, 1.0), (0.0, 2.0)

# A minimax rational fit to what is left of 1 / (e⁻ᶻ I0(z))² after its asymptote.
_ASYMPTOTE: Lanes = (2 * np.pi, -1.486094)
_NUMERATOR: Lanes = (-3.413023, 22.658169, -98.610528, 70.313035)
_DENOMINATOR: Lanes = (1.0, 2.166656, 7.79108, 9.050088, 28.282677)
_CLEAR = 16.0  # above this z, a line is nearly as good: to 1.5 parts in 10,000
_WHEN_CLEAR: Lanes = (2 * np.pi, -1.6)
_SIGNALS, _LOG2_GAINS, _COUNT = range(3)  # rows of a voxel's samples


@inline
def _bessel_part(z: Lanes) -> Lanes:
    """1 / (e⁻ᶻ I0(z))², to 1.3 parts in 10,000 for all z ≥ 0."""
    return horner(_ASYMPTOTE, z) + horner(_NUMERATOR, z) / horner(_DENOMINATOR, z)


@inline
def _bessel_parts(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Their product, which is much cheaper for samples that are clear of the noise floor."""
    if any_lane(minimum(minimum(a, b), c) < _CLEAR):
        return _bessel_part(a) * _bessel_part(b) * _bessel_part(c)
    return horner(_WHEN_CLEAR, a) * horner(_WHEN_CLEAR, b) * horner(_WHEN_CLEAR, c)


@inline
def shape_of(theta: Lanes) -> Lanes:
    """D / MD."""
    across, along = theta[SHAPE], theta[SHAPE + 1]
    return (
        1.0 + across - along,
        1.0 - across - along,
        1.0 + 2.0 * along,
        theta[SHAPE + 2],
        theta[SHAPE + 3],
        theta[SHAPE + 4],
    )


@inline
def _set_shape(theta: Lanes, matrix: Lanes) -> Lanes:
    """Fill in the shape of a matrix, and return its mean eigenvalue."""
    size = trace(matrix) * (1 / 3)
    xx, yy, zz, xy, xz, yz = scaled(matrix, 1.0 / size)
    theta[SHAPE], theta[SHAPE + 1] = 0.5 * (xx - yy), 0.5 * (zz - 1.0)
    theta[SHAPE + 2], theta[SHAPE + 3], theta[SHAPE + 4] = xy, xz, yz
    return size


@inline
def _square_plus(matrix: Lanes, multiple: Lanes) -> Lanes:
    """M² + multiple · M."""
    xx, yy, zz, xy, xz, yz = matrix
    return (
        xx * (xx + multiple) + xy * xy + xz * xz,
        yy * (yy + multiple) + xy * xy + yz * yz,
        zz * (zz + multiple) + xz * xz + yz * yz,
        xy * (xx + yy + multiple) + xz * yz,
        xz * (xx + zz + multiple) + xy * yz,
        yz * (yy + zz + multiple) + xy * xz,
    )


@inline
def set_root(root: Lanes, tensor: Lanes) -> None:
    """Fill in a tensor's root coordinates, by the Cayley–Hamilton theorem (Hoger and Carlson, 1984)."""
    first, second, third = eigenvalues(tensor)
    a, b, c = sqrt(first), sqrt(maximum(second, 0.0)), sqrt(maximum(third, 0.0))
    total, pairs, product = a + b + c, a * b + a * c + b * c, a * b * c
    multiple = shifted(_square_plus(tensor, pairs - total * total), total * product)
    root[LOG_MD] = 2.0 * log(_set_shape(root, multiple) / (product - total * pairs))


@inline
def _support(shape: Lanes) -> Lanes:
    return where(is_positive_definite(shape), 0.0, -np.inf)


@inline
def from_root(root: Lanes, theta: Lanes) -> Lanes:
    """Fill in the parameters, and return the log Jacobian: −∞ unless the root is positive definite.

    Notes
    -----
    With B the root's shape and q = tr(B²) / 3, D / MD = B² / q. For B's eigenvalues b, the Jacobian is
    ∏ bᵢ · ∏ (bᵢ + bⱼ) / q⁶, and the product over pairs is tr B · tr adj B − det B.
    """
    shape = shape_of(root)
    log_size = log(_set_shape(theta, _square_plus(shape, 0.0)))
    theta[LOG_SIGMA], theta[LOG_MD], theta[LOG_S0] = root[LOG_SIGMA], root[LOG_MD] + log_size, root[LOG_S0]
    volume = determinant(shape)
    jacobian = log(volume * (3.0 * trace(adjugate(shape)) - volume)) - 6.0 * log_size
    return jacobian + _support(shape)


@inline
def tensor_of(theta: Lanes, factor: float) -> Lanes:
    """factor × D."""
    return scaled(shape_of(theta), exp(theta[LOG_MD]) * factor)


@inline
def signal_model(theta: Lanes, model: Lanes) -> None:
    """Fill in the coefficients that give log₂(signal / σ) through a design's row, then 1 / σ and log σ."""
    store(model, tensor_of(theta, 1 / LOG_2))
    model[6] = minimum((theta[LOG_S0] - theta[LOG_SIGMA]) * (1 / LOG_2), 60.0)
    model[7], model[8] = exp(-theta[LOG_SIGMA]), theta[LOG_SIGMA]


@inline
def log2_signals(model: Lanes, design: np.ndarray, out: Lanes) -> None:
    held = model[0], model[1], model[2], model[3], model[4], model[5], model[6]  # in registers
    for n in range(len(design)):
        out[n] = predict(design, n, held)


@inline
def _normal(x: Lanes, prior: tuple[float, float]) -> Lanes:
    return (x - prior[0]) * (x - prior[0]) * (-0.5 / prior[1] ** 2)


@inline
def log_prior(theta: Lanes) -> Lanes:
    """Up to a constant, for a positive definite shape."""
    return (
        _normal(theta[LOG_SIGMA], PRIOR_LOG_SIGMA)
        + _normal(theta[LOG_MD], PRIOR_LOG_MD)
        + _normal(theta[LOG_S0], PRIOR_LOG_S0)
    )


@inline
def log_likelihood(model: Lanes, design: np.ndarray, samples: np.ndarray, work: Lanes) -> Lanes:
    """Up to a constant, for one voxel of `Target.samples`. A missing sample and its model are both zero.

    Notes
    -----
    With y the measured and ν the modelled signal, both in units of that volume's noise, the Rician log
    likelihood of a sample is −2 log σ − (y − ν)² / 2 + log(e⁻ʸᵛ I0(yν)).
    """
    log2_signals(model, design, work)
    precision, deviance, product = model[7], as_lanes(0.0), as_lanes(1.0)
    for n in range(len(design)):  # short loops let the processor overlap their turns
        measured, modelled = precision * samples[_SIGNALS, n], exp2(work[n] + samples[_LOG2_GAINS, n])
        deviance += (measured - modelled) * (measured - modelled)
        work[n] = measured * modelled
    for n in range(len(work) // 3):  # so that one log serves all the samples, within float32's range
        product, log_scale = rescale(product * _bessel_parts(work[3 * n], work[3 * n + 1], work[3 * n + 2]))
        deviance += log_scale
    return -0.5 * (deviance + log(product)) - 2.0 * model[8] * samples[_COUNT, 0]


@inline
def gather(walkers: Lanes, group: int, theta: Lanes) -> None:
    """Copy 16 walkers out of an array (parameters, groups)."""
    for p in range(PARAMETERS):
        theta[p] = walkers[p, group]


@kernel
def evaluate(
    design: np.ndarray,
    samples: np.ndarray,
    walkers: np.ndarray,
    rooted: bool,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """The log density (voxels, groups, 16) of walkers (voxels, parameters, groups, 16), in either coordinates."""
    theta, root, model = local(PARAMETERS), local(PARAMETERS), local(MODEL)
    for v in range(len(walkers)):
        for group in range(walkers.shape[2]):
            gather(view(walkers)[v], group, theta)
            gather(view(walkers)[v], group, root)
            density = from_root(root, theta) if rooted else _support(shape_of(theta))
            signal_model(theta, model)
            density += log_prior(theta) + log_likelihood(model, design, samples[v], view(work))
            view(out)[v, group] = where(density > -np.inf, density, -np.inf)


@inline
def store_parameters(roots: Lanes, out: Lanes) -> None:
    """Convert walkers (parameters, groups) from root coordinates."""
    theta, root = local(PARAMETERS), local(PARAMETERS)
    for group in range(roots.shape[1]):
        gather(roots, group, root)
        from_root(root, theta)
        for p in range(PARAMETERS):
            out[p, group] = theta[p]


@kernel
def to_parameters(walkers: np.ndarray) -> None:
    """The same in place, for an array (parameters, groups, 16)."""
    store_parameters(view(walkers), view(walkers))


class Target:
    """The joint posterior of independent voxels, as emcee calls it."""

    def __init__(self, signals: np.ndarray, scheme: Scheme, rooted: bool, scale: float | None = None) -> None:
        """Signals (volumes, voxels) are taken relative to `scale`, or else to each voxel's largest."""
        present = np.where(np.isfinite(signals) & (signals > 0), signals, 0).T
        self.scale = np.maximum(present.max(axis=1), 1e-37) if scale is None else np.full(len(present), scale)
        self.signals = np.ascontiguousarray(present / self.scale[:, None], np.float32)
        self.design = design_table(scheme, BY_NOISE)
        gains, is_present = self.design[:, GAIN], self.signals > 0
        self.samples = np.empty((len(present), 3, len(scheme)), np.float32)
        self.samples[:, _SIGNALS] = self.signals * gains
        self.samples[:, _LOG2_GAINS] = np.where(is_present, np.log2(gains), -np.inf)
        self.samples[:, _COUNT] = is_present.sum(axis=1, keepdims=True)
        self.rooted, self.work = rooted, allocate(len(scheme) + -len(scheme) % 3)
        self.work.fill(_CLEAR)  # what fills up the last three adds only a constant

    def by_voxel(self, walkers: np.ndarray) -> np.ndarray:
        log_prob = np.empty((len(walkers), *walkers.shape[2:]), np.float32)
        evaluate(self.design, self.samples, walkers, self.rooted, self.work, log_prob)
        return log_prob

    def __call__(self, coords: np.ndarray) -> np.ndarray:
        """For emcee's `vectorize=True`, with a multiple of 16 walkers at a time."""
        walkers = np.ascontiguousarray(coords.T, np.float32).reshape(len(self.signals), PARAMETERS, -1, WIDTH)
        return self.by_voxel(walkers).sum(axis=0, dtype=float).ravel()
