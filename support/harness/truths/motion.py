"""How well the frames' clean-up does against a phantom's truth. The tests and the benchmarks share these measures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from harness.plain_maps import plain_maps
from scipy.ndimage import map_coordinates

from dti_uncertainty.bootstrap.mask import resample_mask
from dti_uncertainty.bootstrap.methods import BootstrapSettings
from dti_uncertainty.bootstrap.regions import mean_of
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.scan import Scan
from dti_uncertainty.core.settings import ScanSettings
from dti_uncertainty.phantoms.heart import S0
from dti_uncertainty.phantoms.signal import add_noise
from dti_uncertainty.preparation.frames import PreparedFrames, prepare_frames
from dti_uncertainty.regions.tissue import IS_FA, IS_MD
from dti_uncertainty.tensor.estimators import FitSettings
from dti_uncertainty.tensor.voxels import fit_voxels, measures_of

from ..phantoms.in_vivo import InVivoHeart
from ..phantoms.motion import MovingHeart, moving_heart

ONE_THREAD = Control(threads=1)
SURROUNDINGS: dict[str, dict[str, Any]] = {
    "plain": {},
    "bright blood": {"blood": 2.0},
    "still chest wall": {"chest": 1.5},
    "blood and chest wall": {"blood": 2.0, "chest": 1.5},
}
BOTH = SURROUNDINGS["blood and chest wall"]
MILDEST = {"dropout_depth": (0.3, 0.3), "dropout_extent": (0.25, 0.25)}
ONE_SLICE = (56, 48, 1)


def prepare(
    scan: Scan,
    wall: np.ndarray,
    decisions: Mapping[tuple[int, int], bool] | None = None,
    align: bool = True,
    reject: bool = True,
) -> PreparedFrames:
    """With the heart's defaults."""
    return prepare_frames(scan, wall, ScanSettings(align=align, reject=reject), decisions or {}, ONE_THREAD)


def with_data(scan: Scan, data: np.ndarray) -> Scan:
    return replace(scan, data=np.asfortranarray(data, np.float32))


def segment_errors(scan: Scan, heart: MovingHeart) -> tuple[float, float]:
    """The worst segment's relative difference in MD, and its difference in FA, from the still scan."""
    labels = heart.segments[heart.wall] - 1

    def means(of: Scan) -> list[np.ndarray]:
        maps = plain_maps(of, heart.segments, FitSettings(), ONE_THREAD).maps
        return [np.bincount(labels, maps[name][heart.wall]) / np.bincount(labels) for name in ("md", "fa")]

    (md, fa), (still_md, still_fa) = means(scan), means(heart.still)
    return abs(md / still_md - 1).max(), abs(fa - still_fa).max()


def slice_md(scan: Scan, mask: np.ndarray) -> np.ndarray:
    """The plain mean MD of each slice of a mask."""
    slices = np.flatnonzero(mask.any(axis=(0, 1)))
    fits = (fit_voxels(scan.signals(k, *np.nonzero(mask[:, :, k])), scan.schemes[k]) for k in slices)
    return np.array([np.nanmean(measures_of(fit.tensor)["md"]) for fit in fits])


def shift_error(prepared: PreparedFrames, heart: MovingHeart) -> float:
    """The root mean square along each axis, in voxels, over the sound frames."""
    return np.sqrt(np.mean((prepared.shifts - heart.shifts)[~heart.corrupted] ** 2))


def displacement_error(moves: Mapping[int, np.ndarray], heart: InVivoHeart, k: int = 0) -> float:
    """The root mean square along each axis, in voxels, of some frames' displacements (2, voxels) of the wall."""
    places = np.array(np.nonzero(heart.wall[:, :, k]))
    errors = [
        found - [map_coordinates(along, places + found, order=1) for along in heart.displacement[k, n]]
        for n, found in moves.items()
    ]
    return float(np.sqrt(np.mean(np.square(errors))))


def wall_moves(prepared: PreparedFrames, heart: MovingHeart, k: int = 0) -> dict[int, np.ndarray]:
    """The displacements that were found in a slice's sound frames."""
    moves = prepared.motions[k].at_voxels(*np.nonzero(heart.wall[:, :, k]))
    return {n: moves[n] for n in np.flatnonzero(~heart.corrupted[k]).tolist()}


def verdicts(hearts: Sequence[MovingHeart], align: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Whether each corrupted frame, and each clean one, was rejected."""
    rejected = np.array([prepare(heart.scan, heart.wall, align=align).rejected for heart in hearts])
    corrupted = np.array([heart.corrupted for heart in hearts])
    return rejected[corrupted], rejected[~corrupted]


def still_repeats(count: int, **options: Any) -> tuple[list[Scan], np.ndarray]:
    """Scans of one still slice at SNR 20 that differ only by noise, and their segments."""
    heart = moving_heart(ONE_SLICE, snr=np.inf, shift=0, dropout_rate=0, **options)
    rng = np.random.default_rng(0)
    return [
        with_data(heart.scan, add_noise(heart.scan.data, S0 / 20, rng)) for _ in range(count)
    ], heart.segments


def denoised(scan: Scan, components: int = 12) -> Scan:
    """Only the frames' first principal components, as PCA denoisers keep."""
    voxels = scan.data.reshape(-1, scan.data.shape[3]).astype(float)
    basis = np.linalg.eigh(voxels.T @ voxels)[1][:, -components:]
    return with_data(scan, (voxels @ basis @ basis.T).reshape(scan.data.shape))


def error_over_spread(scans: Iterable[Scan], segments: np.ndarray) -> np.ndarray:
    """The mean standard error over the mean SD between repeated scans: (voxels or segments, MD or FA)."""
    in_voxels, in_segments = [], []
    for scan in scans:
        found, tallies = resample_mask(scan, segments, BootstrapSettings(replicates=200), ONE_THREAD)
        in_voxels.append(
            [[found.maps[name + end][segments > 0] for name in ("md", "fa")] for end in ("", "_se")]
        )
        draws = np.array([mean_of(tally, "values")[:, [IS_MD, IS_FA]] for tally in tallies.values()]).T
        in_segments.append([draws[:, 0], draws[:, 1:].std(axis=1, ddof=1)])
    ratios = []
    for values in (in_voxels, in_segments):
        estimates, errors = np.array(values).swapaxes(0, 1)
        ratios.append(np.nanmean(errors, axis=(0, 2)) / np.nanmean(estimates.std(axis=0, ddof=1), axis=1))
    return np.array(ratios)
