"""The fit in plain float64 NumPy and SciPy, and synthetic scans to try it on. Tensors are in 10⁻³ mm²/s."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import (
    add_noise,
    attenuation,
    cylinder,
    random_axes,
    scan_of,
    spiral_scheme,
)

SCHEME = spiral_scheme(20, 800, references=2)
REPEATED = spiral_scheme(8, 800, repeats=3)
ROWS, COLUMNS = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]


def as_matrices(tensors):
    return np.asarray(tensors, float)[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def measures(tensors):
    """MD and FA of tensors (..., 6), from their eigenvalues."""
    values = np.linalg.eigvalsh(as_matrices(tensors))
    return values.mean(axis=-1), np.sqrt(1.5 * values.var(axis=-1) / (values**2).mean(axis=-1))


def design_of(scheme):
    products = scheme.bvecs[:, ROWS] * scheme.bvecs[:, COLUMNS] * [1, 1, 1, 2, 2, 2]
    return np.column_stack([-1e-3 * scheme.bvals[:, None] * products, np.ones(len(scheme))])


def free_fit(signals, scheme, weighted=True):
    """The fits (..., 7) of signals (..., volumes), and the square roots of their weights."""
    design, logs = design_of(scheme), np.log(np.asarray(signals, float))
    roots = np.exp(logs @ (design @ np.linalg.pinv(design))) if weighted else np.ones_like(logs)
    rows = roots[..., None] * design
    return np.linalg.solve(rows.mT @ rows, rows.mT @ (roots * logs)[..., None])[..., 0], roots


def constrained_fit(signal, scheme, weighted=True):
    """One voxel's cheapest tensor of the form L Lᵀ."""
    design, (start, roots) = design_of(scheme), free_fit(signal, scheme, weighted)

    def tensor(parameters):
        root = parameters[:9].reshape(3, 3)
        return (root @ root.T)[ROWS, COLUMNS]

    def residuals(parameters):
        return roots / roots.max() * (np.log(signal) - design @ np.append(tensor(parameters), parameters[9]))

    found = least_squares(residuals, np.append(np.eye(3), start[6]), ftol=1e-13, xtol=1e-13, gtol=1e-13)
    return tensor(found.x)


def noisy_signals(shape, scheme=SCHEME, snr=30, fa=0.4, md=1e-3, seed=0):
    """(*shape, volumes), each voxel with a fibre direction of its own."""
    rng = np.random.default_rng(seed)
    tensors = cylinder(md, fa, random_axes(np.prod(shape), rng)).reshape(*np.atleast_1d(shape), 6)
    return add_noise(100 * attenuation(tensors, scheme), 100 / snr, rng)


def noisy_scan(shape=(7, 6, 2), scheme=SCHEME, **options):
    return scan_of(noisy_signals(shape, scheme, **options), scheme)


def everywhere(scan):
    return np.ones(scan.shape, np.int32)


def scan_with_slice_tables():
    """A scan whose slices differ in b, directions and usable frames; and each slice as a scan of its own."""
    turns = Rotation.random(3, random_state=0)
    schemes = [Scheme(REPEATED.bvals * (1 - 0.2 * k), turns[k].apply(REPEATED.bvecs)) for k in range(3)]
    data = np.stack([noisy_signals((5, 4), scheme, seed=k) for k, scheme in enumerate(schemes)], axis=2)
    usable = np.ones((3, len(REPEATED)), bool)
    usable[1, [0, 5]] = usable[2, 12] = False
    data[:, :, ~usable] *= 0.2
    tables = {name: np.array([getattr(s, name) for s in schemes]) for name in ("bvals", "bvecs")}
    scan = replace(scan_of(data, REPEATED), usable=usable, **tables)
    slices = [
        scan_of(data[:, :, k : k + 1, use], Scheme(scheme.bvals[use], scheme.bvecs[use]))
        for k, (scheme, use) in enumerate(zip(schemes, usable, strict=True))
    ]
    return scan, slices
