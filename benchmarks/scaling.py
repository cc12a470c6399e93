"""Time against size, and on awkward inputs: python benchmarks/scaling.py [PART ...]"""

import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from workloads import command, fresh_command, seconds, tissue  # isort: skip

import numpy as np

import dti_uncertainty as dti
from dti_uncertainty.bootstrap.methods import METHODS
from dti_uncertainty.io.maps import write_map, write_scan
from dti_uncertainty.io.sheets import write_points
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.motion import moving_heart
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.viewer.warm_up import rehearse

REPEATED = spiral_scheme(14, 800, repeats=2)
COLUMNS = ["fit", "fit ols", *METHODS, "residual ols", "bias"]


def analyse(column, scan, mask, times=1):
    if column == "bias":
        return dti.predict_bias(scan, mask, dti.BiasSettings(draws=4000 * times))
    method, estimator = [*column.split(), "wls"][:2]
    if method == "fit":
        return dti.fit_tensors(scan, mask, dti.FitSettings(estimator=estimator))
    return dti.bootstrap_mask(
        scan, mask, dti.BootstrapSettings(method=method, estimator=estimator, replicates=1000 * times)
    )


def inputs(folder):
    """Through the API, on all cores."""
    shape = 50, 50, 2
    usual, ones, rng = tissue(shape, REPEATED), np.ones(shape, int), np.random.default_rng(0)
    numbers = np.arange(ones.size).reshape(shape)
    cases = {
        "5,000 voxels, 30 volumes, one label": (usual, ones),
        "one voxel": (usual, numbers == 0),
        "10× the voxels": (tissue((50, 50, 20), REPEATED), np.ones((50, 50, 20), int)),
        "10× the volumes": (tissue(shape, spiral_scheme(14, 800, repeats=20)), ones),
        "10× the replicates or draws": (usual, ones, 10),
        "50 labels": (usual, numbers // 100 + 1),
        "500 labels": (usual, numbers // 10 + 1),
        "7 volumes": (tissue(shape, spiral_scheme(6, 800)), ones),
        "pure noise": (tissue(shape, REPEATED, snr=0), ones),
        "5% of samples missing": (
            replace(usual, data=np.asfortranarray(usual.data * (rng.random(usual.data.shape) > 0.05))),
            ones,
        ),
        "a table for each of 50 slices": (
            tables_by_slice(tissue((10, 10, 50), REPEATED), rng),
            np.ones((10, 10, 50), int),
        ),
    }
    print("| seconds |", " | ".join(COLUMNS), "|\n|---" + "|---" * len(COLUMNS) + "|")
    for name, case in cases.items():
        print(f"| {name} |", " | ".join(timed(column, case) for column in COLUMNS), "|", flush=True)


def tables_by_slice(scan, rng):
    return replace(scan, bvals=scan.bvals * rng.uniform(0.98, 1.02, scan.bvals.shape))


def timed(column, case):
    try:
        return f"{seconds(lambda: analyse(column, *case), trials=2):.2f}"
    except dti.InputError:
        return "–"


def write_heart(folder, scan, wall, landmarks):
    write_scan(folder, replace(scan, data=scan.data.clip(1)), int16=True)
    write_map(folder / "mask.nii.gz", wall.astype(np.int32), scan.affine)
    write_points(folder / "landmarks.csv", landmarks)


def commands(folder):
    """Whole commands less their start-up, with reading, figures and the report."""
    ex_vivo = heart_phantom((256, 256, 130), (0.4, 0.4, 0.7), spiral_scheme(16, 1000, references=2))
    write_heart(folder / "ex-vivo", ex_vivo.scan, ex_vivo.labels, ex_vivo.landmarks)
    write_points(folder / "ex-vivo/points.csv", ex_vivo.points)
    scans = {
        "heart sample": dti.sample_folder("heart"),
        f"256×256×130 heart, {ex_vivo.labels.sum():,} voxels": folder / "ex-vivo",
    }
    if real := os.environ.get("DTI_REAL_DATA"):
        scans["real legs"] = Path(real, "leg-muscle")
    del ex_vivo
    kinds = "info", "fit", "points", "bootstrap", "heart", "bias"
    print("| seconds |", " | ".join(kinds), "|\n|---" + "|---" * len(kinds) + "|")
    for name, source in scans.items():
        scan, (mask, *_) = source / "dwi.nii.gz", [*source.glob("mask.nii.gz"), *source.glob("labels.nii.gz")]
        sheets = {
            "points": ("--points", source / "points.csv"),
            "heart": ("--landmarks", source / "landmarks.csv"),
        }
        cells = [f"{seconds(lambda: command('info', scan)):.1f}"]  # noqa: B023
        for kind in kinds[1:]:
            arguments = (
                kind,
                scan,
                "--mask",
                mask,
                *sheets.get(kind, ()),
                "--out",
                folder / "out",
                "--overwrite",
            )
            skipped = (kind in sheets and not sheets[kind][1].exists()) or (
                kind == "bias" and source.name == "ex-vivo"
            )
            cells.append("–" if skipped else f"{seconds(lambda: command(*arguments)):.1f}")  # noqa: B023
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def batch(folder):
    """30 breathing hearts of 3 slices × 75 frames of 128×128, with start-up."""
    lines, landmarks = ["subject,group,scan,mask,landmarks"], heart_phantom((128, 128, 3)).landmarks
    for n in range(30):
        if n < 3:  # making one takes longer than analysing it, so three serve as all thirty
            heart = moving_heart((128, 128, 3), blood=1.5, chest=1, seed=n)
            write_heart(folder / str(n), heart.scan, heart.wall, landmarks)
        lines.append(f"s{n},{n % 2},{n % 3}/dwi.nii.gz,{n % 3}/mask.nii.gz,{n % 3}/landmarks.csv")
    (folder / "sheet.csv").write_text("\n".join(lines))
    for run in ("batch of 30 hearts", "the same again, with nothing to redo"):
        taken = seconds(
            lambda: fresh_command(
                "batch", folder / "sheet.csv", "--analysis", "heart", "--out", folder / "out"
            )
        )
        print(f"{run}: {taken:.0f} s", flush=True)


def studies(folder):
    for study in ("bias", "bootstrap"):
        taken = seconds(partial(fresh_command, "validate", study, "--out", folder / study))
        print(f"validate {study}: {taken:.0f} s")


PARTS = {part.__name__: part for part in (inputs, commands, batch, studies)}

if __name__ == "__main__":
    list(rehearse())
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(scratch, name))
            print()
