"""The speed and accuracy of the frame clean-up on synthetic hearts, as docs/motion.md quotes them."""

import argparse
import os
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from harness.phantoms.in_vivo import in_vivo_heart
from harness.phantoms.motion import moving_heart
from harness.truths import motion as measures
from harness.truths.motion import BOTH, MILDEST, ONE_SLICE, prepare

import dti_uncertainty as dti
from dti_uncertainty.analyses.heart import HeartSettings
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.preparation.frames import motion_notice, prepare_frames

SEEDS = range(1000, 1020)
REPEATS = 40
HEARTS = {
    "blood and a chest wall": partial(moving_heart, **BOTH),
    "the same at SNR 10": partial(moving_heart, **BOTH, snr=10.0),
    "hard phantom": in_vivo_heart,
    "six directions that distort": partial(
        in_vivo_heart, scheme=spiral_scheme(6, 500, repeats=10), deformation=0, distortion=0.6
    ),
}
REPEATED = {
    "moving, blood and chest wall": partial(moving_heart, ONE_SLICE, **BOTH),
    "hard phantom": partial(in_vivo_heart, (48, 48, 1), person=1000),
}


def timed(label, work):
    start, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label:31} {time.perf_counter() - start:.3f} s ({time.process_time() - cpu:.3f} s of CPU)")


def speed(threads):
    heart = moving_heart((128, 128, 5), scheme=spiral_scheme(14, 500, repeats=10), **BOTH)
    scan, wall, control, settings = heart.scan, heart.wall, Control(threads), HeartSettings()
    prepare(replace(scan), wall * (np.arange(5) == 0))  # which loads the libraries and kernels
    print(f"5 slices × 150 frames of 128×128, threads: {threads}")
    timed("prepare (target: 3 s)", lambda: prepare_frames(scan, wall, settings, {}, control))
    timed("change one decision", lambda: prepare_frames(scan, wall, settings, {(2, 9): True}, control))
    timed("notice", lambda: motion_notice(scan, wall, control))
    timed("notice on the still twin", lambda: motion_notice(heart.still, wall, control))


def segments():
    print(f"\nWorst of 18 segments against the still scan: median (largest) of {len(SEEDS)} scans")
    for name, make in HEARTS.items():
        rows = []
        for seed in SEEDS:
            heart = make(seed=seed)
            prepared = prepare(heart.scan, heart.wall)
            before, after = (measures.segment_errors(scan, heart) for scan in (heart.scan, prepared.scan))
            rows.append([*before, *after, measures.shift_error(prepared, heart)])
        usual, worst = np.median(rows, axis=0), np.max(rows, axis=0)
        print(
            f"{name:31} as it came MD {usual[0]:.0%}, FA {usual[1]:.2f}; prepared MD {usual[2]:.1%} "
            f"({worst[2]:.1%}), FA {usual[3]:.3f} ({worst[3]:.3f}); shift error {usual[4]:.2f} voxels"
        )


def rejection():
    print("\nRejected frames, with blood and chest wall; every dropout takes 30% from a quarter of the wall")
    found, lost = measures.verdicts([moving_heart(seed=seed, snr=10.0, **BOTH, **MILDEST) for seed in SEEDS])
    print(f"SNR 10: corrupted {found.sum()} of {found.size}, clean {lost.sum()} of {lost.size}")


def standard_errors():
    print(f"\nResidual bootstrap's standard error ÷ spread over {REPEATS} scans of one slice: MD, FA")
    for name, make in REPEATED.items():
        hearts = [make(seed=seed) for seed in range(1000, 1000 + REPEATS)]
        scans = [prepare(heart.scan, heart.wall).scan for heart in hearts]
        in_voxels, in_segments = measures.error_over_spread(scans, hearts[0].segments).round(2)
        print(f"{name:31} voxels {in_voxels}, segments {in_segments}")


def prostate():
    """The real prostate, if DTI_REAL_DATA is set. It has five repeats of 13 frames."""
    if "DTI_REAL_DATA" not in os.environ:
        return
    folder = Path(os.environ["DTI_REAL_DATA"]) / "prostate"
    scan = dti.load_scan(folder / "dwi.nii.gz")
    gland = dti.load_mask(folder / "gland.nii.gz", scan)[0] > 0
    changes = []
    for step in product(range(-2, 3), repeat=2):
        mask = np.roll(gland, step, (0, 1))
        changes.append(measures.slice_md(prepare(scan, mask).scan, mask) / measures.slice_md(scan, mask) - 1)
    print(f"\nProstate, 25 masks: alignment moves a slice's MD by at most {np.abs(changes).max():.1%}")
    i, j, k = np.indices(scan.shape) - np.append(np.argwhere(gland).mean(axis=0)[:2], 0)[:, None, None, None]
    quarters = (gland * (1 + (i > 0) + 2 * (j > 0) + 4 * k)).astype(np.int32)

    def md(repeats, align):
        usable = scan.usable & np.isin(np.arange(65) // 13, repeats)
        settings = dti.BootstrapSettings(align=align, reject=align, replicates=200)
        return (
            dti.bootstrap_mask(replace(scan, usable=usable), quarters, settings)
            .tables["regions"]
            .query("metric == 'md'")
        )

    for first, second in ([(0, 1), (2, 3)], [(0, 2), (1, 3)], [(0, 3), (1, 2)], [(0, 1), (2, 3, 4)]):
        scores = []
        for align in (False, True):
            one, other = md(first, align), md(second, align)
            scores.append(np.sqrt(np.mean((one.estimate - other.estimate) ** 2 / (one.se**2 + other.se**2))))
        print(
            f"repeats {first} and {second} differ by {scores[0]:.2f} standard errors, and aligned by {scores[1]:.2f}"
        )


def main(threads=2, parts=()):
    for name, part in (PARTS | {"speed": partial(speed, threads)}).items():
        if name in parts or not parts:
            part()


PARTS = {
    "speed": speed,
    "segments": segments,
    "rejection": rejection,
    "errors": standard_errors,
    "prostate": prostate,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=(), help="all of them take minutes")
    main(**vars(parser.parse_args()))
