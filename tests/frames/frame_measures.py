"""How well the frame clean-up does against a phantom's truth. The benchmark prints the same measures."""

from dataclasses import replace

import numpy as np

from dti_uncertainty.analyses.heart import HeartSettings
from dti_uncertainty.bootstrap.methods import BootstrapSettings
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.phantoms.heart import S0
from dti_uncertainty.phantoms.motion import moving_heart
from dti_uncertainty.phantoms.signal import add_noise
from dti_uncertainty.preparation.frames import prepare_frames
from dti_uncertainty.regions.labels import bootstrap_labels
from dti_uncertainty.tensor.estimators import FitSettings
from dti_uncertainty.tensor.maps import fit_maps

ONE_THREAD = Control(threads=1)
SURROUNDINGS = {
    "plain": {},
    "bright blood": {"blood": 2.0},
    "still chest wall": {"chest": 1.5},
    "blood and chest wall": {"blood": 2.0, "chest": 1.5},
}
BOTH = SURROUNDINGS["blood and chest wall"]
MILDEST = {"dropout_depth": (0.3, 0.3), "dropout_extent": (0.25, 0.25)}
ONE_SLICE = (56, 48, 1)


def prepare(scan, wall, decisions=None, **settings):
    """With the heart workflow's defaults."""
    return prepare_frames(scan, wall, HeartSettings(**settings), decisions or {}, ONE_THREAD)


def with_data(scan, data):
    return replace(scan, data=np.asfortranarray(data, np.float32))


def segment_errors(scan, heart):
    """The worst segment's relative difference in MD, and its difference in FA, from the still scan."""
    labels = heart.segments[heart.wall] - 1

    def means(of):
        maps = fit_maps(of, heart.segments, FitSettings(), ONE_THREAD).maps
        return [np.bincount(labels, maps[name][heart.wall]) / np.bincount(labels) for name in ("md", "fa")]

    (md, fa), (still_md, still_fa) = means(scan), means(heart.still)
    return abs(md / still_md - 1).max(), abs(fa - still_fa).max()


def shift_error(prepared, heart):
    """The root mean square along each axis, in voxels, over the sound frames."""
    return np.sqrt(np.mean((prepared.shifts - heart.shifts)[~heart.corrupted] ** 2))


def verdicts(hearts, **settings):
    """Whether each corrupted frame, and each clean one, was rejected."""
    rejected = np.array([prepare(heart.scan, heart.wall, **settings).rejected for heart in hearts])
    corrupted = np.array([heart.corrupted for heart in hearts])
    return rejected[corrupted], rejected[~corrupted]


def still_repeats(count, **options):
    """Scans of one still slice at SNR 20 that differ only by noise, and their wall."""
    heart = moving_heart(ONE_SLICE, snr=np.inf, shift=0, dropout_rate=0, **options)
    rng = np.random.default_rng(0)
    return [with_data(heart.scan, add_noise(heart.scan.data, S0 / 20, rng)) for _ in range(count)], heart.wall


def denoised(scan, components=12):
    """Only the frames' first principal components, as PCA denoisers keep."""
    voxels = scan.data.reshape(-1, scan.data.shape[3]).astype(float)
    basis = np.linalg.eigh(voxels.T @ voxels)[1][:, -components:]
    return with_data(scan, (voxels @ basis @ basis.T).reshape(scan.data.shape))


def error_over_spread(scans, wall):
    """For MD and FA: the wall's mean bootstrap standard error, over the mean SD between repeated scans."""
    settings = BootstrapSettings(replicates=200)
    runs = [bootstrap_labels(scan, wall.astype(np.int32), settings, ONE_THREAD).maps for scan in scans]
    ratios = []
    for name in ("md", "fa"):
        estimates, errors = (np.array([maps[key][wall] for maps in runs]) for key in (name, f"{name}_se"))
        ratios.append(errors.mean() / estimates.std(axis=0, ddof=1).mean())
    return np.array(ratios)
