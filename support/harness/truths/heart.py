"""Checks of the cardiac analysis on synthetic hearts: its verdicts, and the error bars of its angles."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import ndimage

from dti_uncertainty.analyses.heart import HeartSettings, analyse_heart
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.points import Point
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.study.analysis import Analysis
from dti_uncertainty.study.comparison import DIFFERENT, compare

from ..phantoms.anatomy import E2A, MUSCLE
from ..phantoms.in_vivo import in_vivo_heart
from ..phantoms.ventricle import EIGENVALUES, HELIX, Ventricle

LESION = 11


def drawn_badly(wall: np.ndarray, rng: np.random.Generator, error: float = 1.0) -> np.ndarray:
    """Each contour of each slice wanders smoothly in and out, and is `error` voxels off at its worst."""
    drawn = np.zeros_like(wall)
    for k in range(wall.shape[2]):
        filled = ndimage.binary_fill_holes(wall[:, :, k])
        x, y = np.indices(filled.shape) - np.array(ndimage.center_of_mass(filled))[:, None, None]
        within = []
        for region in (filled, filled & ~wall[:, :, k]):
            inwards, outwards = (
                ndimage.distance_transform_edt(region),
                ndimage.distance_transform_edt(~region),
            )
            distance = ndimage.gaussian_filter(np.where(region, 0.5 - inwards, outwards - 0.5), 0.7)
            waves = sum(
                rng.normal() * np.cos(n * np.arctan2(y, x) + rng.uniform(0, 2 * np.pi)) for n in range(4)
            )
            within.append(distance < error * waves / np.max(np.abs(waves)))
        drawn[:, :, k] = within[0] & ~within[1]
    return drawn


def badly_drawn_heart(seed: int, lesion: float = 1.0, snr: float = 20.0, replicates: int = 200) -> Analysis:
    """Of a synthetic heart that breathes and deforms, with bright blood, fat and a liver."""
    heart = in_vivo_heart(seed=seed, lesion=lesion, snr=snr)
    mask = drawn_badly(heart.wall, np.random.default_rng([seed, 7]))
    settings = HeartSettings(replicates=replicates, seed=seed)
    return analyse_heart(heart.scan, mask, heart.landmarks, settings, control=Control(threads=1))


def distorted_heart(seed: int, lesion: float = 1.0, replicates: int = 200) -> Analysis:
    """Its slices come from breath-holds with an SD of 3 mm, and each direction distorts it in a way of its own.

    Even seeds have six directions at two b-values, which hide that from the residuals, and no blood. Odd ones have 14
    directions and bright blood, and also deform from beat to beat. The wall is found, as it is by default.
    """
    six = spiral_scheme(6, 600, references=0, repeats=5)
    steam = {
        "scheme": Scheme(np.append(six.bvals / 4, six.bvals), np.tile(six.bvecs, (2, 1))),
        "blood": 0,
        "deformation": 0,
    }
    heart = in_vivo_heart(
        seed=seed, lesion=lesion, distortion=0.6, breath_holds=3, **({} if seed % 2 else steam)
    )
    settings = HeartSettings(replicates=replicates, seed=seed)
    return analyse_heart(heart.scan, None, heart.landmarks, settings, control=Control(threads=1))


def segments_with_truth(analysis: Analysis) -> pd.DataFrame:
    """The whole segments' rows for a healthy hard phantom, with their `truth`, and whether the interval `holds` it."""
    fa = np.sqrt(1.5 * np.var(MUSCLE) / np.mean(np.square(MUSCLE)))
    truths = {"md": np.mean(MUSCLE), "fa": fa, "abs_e2a": E2A}
    truths |= {"helix_angle": 0, "helix_slope": -1.2, "transverse_angle": 0}
    rows = analysis.tables["segments"].query("layer == 'wall'")
    rows = rows.assign(truth=rows.metric.map(truths)).dropna(subset="truth")
    return rows.assign(holds=(rows.low <= rows.truth) & (rows.truth <= rows.high))


def named_segment(analysis: Analysis) -> int | None:
    """The segment that the conclusion calls abnormal."""
    named = re.search(r"segments? (\d+)", " ".join(analysis.definition.conclusion(analysis)))
    return int(named[1]) if named else None


def pairs_of_segments(analysis: Analysis) -> pd.DataFrame:
    """The comparison of every two segments, with the columns `first`, `second` and `different`."""
    pairs = combinations(analysis.tables["segments"].segment.unique(), 2)
    table = pd.concat(
        [compare(analysis, a, b).assign(first=a, second=b) for a, b in pairs], ignore_index=True
    )
    return table.assign(different=table.verdict == DIFFERENT)


def finds_lesion(analysis: Analysis) -> bool:
    """Whether the lesion's MD is called higher than that of the remote wall, the septum of the same level."""
    md = compare(analysis, LESION, "8,9").set_index("metric").loc["md"]
    return bool(md.verdict == DIFFERENT and md.estimate > 0)


def analyse_ventricle(ventricle: Ventricle, snr: float, seed: int = 0, smoothing: float = 0.0) -> Analysis:
    """Of one noisy scan of a still ventricle."""
    settings = HeartSettings(replicates=100, seed=seed, align=False, reject=False)
    voxel = np.argwhere(ventricle.wall)[0].tolist()
    return analyse_heart(
        ventricle.scan(snr, seed, smoothing),
        ventricle.wall,
        ventricle.landmarks,
        settings,
        points=[Point("one", *voxel)],
        control=Control(threads=1),
    )


def repeated_scans(ventricle: Ventricle, snr: float, scans: int, smoothing: float = 0.55) -> pd.DataFrame:
    """The rows of the whole segments and of the whole wall (segment 0) in each scan, with their `truth`."""
    parts = []
    for seed in range(scans):
        found = analyse_ventricle(ventricle, snr, seed, smoothing)
        whole = found.tables["ventricle"].query("place == 'whole'").assign(segment=0)
        rows = pd.concat([found.tables["segments"].query("layer == 'wall'"), whole], ignore_index=True)
        places = [found.maps["segments"] == n if n else ventricle.wall for n in rows.segment]
        medians = [np.median(abs(ventricle.truth["e2a"][place])) for place in places]
        deviator = np.array(EIGENVALUES) - np.mean(EIGENVALUES)
        truths = {"helix_angle": 0, "helix_slope": -2 * HELIX / 100, "transverse_angle": 0}
        truths["mode"] = 54**0.5 * deviator.prod() / (deviator @ deviator) ** 1.5
        parts.append(rows.assign(truth=rows.metric.map(truths).mask(rows.metric == "abs_e2a", medians)))
    return pd.concat(parts, ignore_index=True).dropna(subset="truth")


def calibration(rows: pd.DataFrame) -> pd.DataFrame:
    """For each metric: the mean error with and without the correction, SE ÷ true spread, and the intervals' coverage."""
    places = rows.groupby(["metric", "segment"])
    variances = places.se.apply(lambda se: (se**2).mean()), places.estimate.var()
    columns = {
        "error": rows.estimate - rows.truth,
        "raw_error": rows.raw - rows.truth,
        "coverage": (rows.low <= rows.truth) & (rows.truth <= rows.high),
    }
    found = pd.DataFrame(columns).groupby(rows.metric).mean()
    return found.assign(
        se_ratio=np.sqrt(variances[0].groupby("metric").mean() / variances[1].groupby("metric").mean())
    )
