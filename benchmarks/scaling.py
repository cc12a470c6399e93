"""Time against size, and on awkward inputs: python benchmarks/scaling.py [PART ...]"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from workloads import fresh_command, seconds, tissue  # isort: skip

import numpy as np
from harness.phantoms.in_vivo import in_vivo_heart

import dti_uncertainty as dti
from dti_uncertainty.bootstrap.methods import METHODS
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.viewer.warm_up import rehearse

REPEATED = spiral_scheme(14, 800, repeats=2)
COLUMNS = ["fit", *METHODS, "bias"]


def analyse(column, scan, mask, times=1):
    if column == "bias":
        return dti.predict_bias(scan, mask, dti.BiasSettings(draws=4000 * times))
    if column == "fit":
        return dti.fit_tensors(scan, mask)
    return dti.bootstrap_mask(scan, mask, dti.BootstrapSettings(method=column, replicates=1000 * times))


def inputs():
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


def features():
    """Through the API: each newer analysis on a usual input, and on one with ten times as much of something."""

    def labelled(slices, labels):
        scan = tissue((40, 25, slices), paper_scheme())
        return scan, np.arange(1000 * slices).reshape(scan.shape) * labels // (1000 * slices) + 1

    def heart(slices=3, repeats=2):
        made = in_vivo_heart((64, 64, slices), spiral_scheme(12, 450, references=3, repeats=repeats))
        return made.scan, made

    def change(slices, labels):
        before, after = (dti.bootstrap_mask(*labelled(slices, labels)) for _ in range(2))
        return partial(dti.measure_change, before, after)

    def of_labels(analyse):
        return lambda slices, labels: fresh(analyse, *labelled(slices, labels))

    def wall(**size):
        scan, made = heart(**size)
        return fresh(dti.find_wall, scan, made.click)

    def segments(**size):
        scan, made = heart(**size)
        return fresh(dti.analyse_heart, scan, made.wall, made.landmarks)

    print("| seconds | usual | 10× the voxels | 10× the labels or frames |\n|---|---|---|---|")
    by_label = {
        "search": of_labels(dti.search_protocols),
        "plan": of_labels(dti.plan_scans),
        "change": change,
    }
    jobs = {name: [make(2, 5), make(20, 5), make(2, 50)] for name, make in by_label.items()}
    jobs |= {
        name: [make(), make(slices=30), make(repeats=20)]
        for name, make in (("wall", wall), ("heart", segments))
    }
    for name, works in jobs.items():
        print(f"| {name} |", " | ".join(f"{seconds(work, 2):.2f}" for work in works), "|", flush=True)


def subjects():
    """The whole command `batch`, on the sample's heart."""
    sample = dti.sample_folder("heart")
    files = ",".join(str(sample / name) for name in ("dwi.nii.gz", "mask.nii.gz", "landmarks.csv"))
    for count in (4, 40):
        with tempfile.TemporaryDirectory() as folder:
            rows = [f"s{n},{n % 2},{files}" for n in range(count)]
            (sheet := Path(folder, "sheet.csv")).write_text(
                "\n".join(["subject,group,scan,mask,landmarks", *rows])
            )
            job = partial(fresh_command, "batch", sheet, "--analysis", "heart", "--out", Path(folder, "out"))
            print(f"batch of {count} hearts: {seconds(job):.1f} s", flush=True)


def fresh(analyse, scan, *marks):
    """Each trial gets a scan that remembers nothing."""
    return lambda: analyse(replace(scan), *marks)


PARTS = {part.__name__: part for part in (inputs, features, subjects)}

if __name__ == "__main__":
    list(rehearse())
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
        print()
