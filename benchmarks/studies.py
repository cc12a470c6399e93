"""The measured figures of local flicker, change, groups and plan. Name some parts, or none for all."""

import os
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from harness.phantoms.motion import moving_heart
from scipy.ndimage import gaussian_filter

import dti_uncertainty as dti
from dti_uncertainty.analyses.plan import PlanSettings
from dti_uncertainty.cohorts.batch import new_task
from dti_uncertainty.cohorts.cohort import gather_cohort
from dti_uncertainty.cohorts.report import write_cohort
from dti_uncertainty.cohorts.sheet import Subject
from dti_uncertainty.cohorts.subjects import Outcome
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, scan_of, spiral_scheme

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import study_simulations as simulations

HEART = (52, 44, 3)


def change():
    """Pairs without a change. Every analysis has the same seed."""
    labels = simulations.tiles(128)
    still = [
        dti.bootstrap_mask(simulations.tiled_scan(labels, n), labels, simulations.QUICK) for n in range(16)
    ]
    landmarks, hearts = heart_phantom(HEART).landmarks, []
    for seed in range(64):
        heart = moving_heart(HEART, scheme=spiral_scheme(14, 500, repeats=3), seed=seed)
        hearts.append(dti.analyse_heart(heart.scan, None, landmarks, dti.HeartSettings(replicates=200)))
    for name, analyses in (("still labels", still), ("breathing hearts' segments", hearts)):
        rows = simulations.changes_by_chance(analyses)
        rows = rows[rows.layer == "wall"] if "layer" in rows else rows
        rows["is_verdict"] = rows.verdict.str.startswith("beyond")
        shares = rows.groupby("metric", sort=False)[["is_called", "is_verdict"]].mean()
        print(f"{name}, {(rows.metric == 'md').sum()} pairs:\n{shares.round(3).to_string()}")


def groups():
    shares = sum(simulations.cohorts_with_a_finding(100, seed) for seed in range(10)) / 10
    print(
        f"of 1,000 cohorts without an effect, any segment: {shares.p_holm:.1%} corrected, {shares.p:.1%} plain"
    )
    for effect, spread, snr in ((3, 2, 12), (5, 6, 25), (2, 0.5, 12)):
        subjects, power = simulations.power_of_plan(PlanSettings(effect=effect, spread=spread), snr, scans=8)
        print(
            f"effect {effect}%, spread {spread}%, SNR {snr}: {subjects} subjects a group have {power:.0%} power"
        )


def plan():
    cases = [
        ({}, 1, {}),
        ({}, 4, {}),
        ({"b_values": "0,1000", "directions": "6"}, 2, {}),
        ({"b_values": "0,0,300,800", "directions": "30", "snr": 0.6}, 1, {}),
        ({"b_values": "0,0,0,350", "directions": "12"}, 2, {"jitter": 0.03}),
    ]
    for settings, repeats, tissue in cases:
        ratios = simulations.planned_over_simulated(settings, repeats, **tissue).agg(["mean", "min", "max"])
        print(f"planned / simulated SE, {settings} {tissue}, {repeats} repeats:\n{ratios.round(2).T}")


def flicker():
    """Regions of 12×12 voxels, whose gain is a smooth field of its own in each frame."""
    labels, md = np.kron(np.arange(1, 257).reshape(8, 8, 4), np.ones((12, 12, 1), int)), 1.3e-3
    labels = np.pad(labels, ((16, 16), (0, 0), (0, 0)))
    for references, (size, width) in product((1, 2, 6), ((0.01, 5), (0.03, 5), (0.03, 2))):
        scheme, rng, covered = spiral_scheme(30, 1000, references=references), np.random.default_rng(0), []
        clean = attenuation(cylinder(md, 0.4, np.array([0.48, 0.6, 0.64])), scheme) * (labels > 0)[..., None]
        for _ in range(8):
            field = gaussian_filter(rng.normal(size=clean.shape), (width, width, 0, 0), mode="wrap")
            scan = scan_of(add_noise(25 * clean * (1 + size * field / field.std()), 1, rng, 0.6), scheme)
            rows = (
                dti.bootstrap_mask(scan, labels, simulations.QUICK).tables["regions"].query("metric == 'md'")
            )
            covered.append(np.mean((rows.low < md) & (md < rows.high)))
        print(
            f"{references} at b = 0, gain {size:.0%}, smoothed over {width}: MD covered {np.mean(covered):.0%}"
        )


def legs():
    """It needs the real legs in the folder that DTI_REAL_DATA names."""
    folder = Path(os.environ["DTI_REAL_DATA"], "leg-muscle")
    scan, rng = dti.load_scan(folder / "dwi.nii.gz"), np.random.default_rng(0)
    labels, _ = dti.load_mask(folder / "labels.nii.gz", scan)
    whole = dti.bootstrap_mask(scan, labels)
    for _ in range(4):
        for frames in simulations.random_halves(scan.schemes[0], rng):
            ratios = simulations.half_predicts_whole(scan, labels, frames, whole).median()
            print("median over the muscles:", ratios.round(2).to_dict(), flush=True)


def report():
    """30 and 300 hearts with two visits, from their tables to the finished report."""
    phantom, rng = heart_phantom(HEART), np.random.default_rng(0)
    heart = dti.analyse_heart(phantom.scan, phantom.labels, phantom.landmarks)
    for subjects in (30, 300):
        outcomes = {}
        for n in range(2 * subjects):
            tables = {
                name: table.assign(estimate=table.estimate * rng.normal(1, 0.03, len(table)))
                for name, table in heart.tables.items()
                if name in ("segments", "ventricle")
            }
            subject = Subject(str(n // 2), Path(), group="ab"[n // 2 % 2], visit=str(n % 2))
            outcomes[subject] = Outcome(tables, list(heart.notices), 20.0, 1, False)
        with tempfile.TemporaryDirectory() as scratch:
            start = time.process_time()
            cohort = gather_cohort(heart.definition, outcomes)
            write_cohort(Path(scratch), new_task("heart", scratch, None), cohort, {}, dti.Control())
            print(
                f"tests and report of {subjects} hearts with two visits: {time.process_time() - start:.1f} s"
            )


PARTS = {part.__name__: part for part in (flicker, change, groups, plan, legs, report)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
