"""The speed and accuracy of the frame clean-up on synthetic hearts, as docs/motion.md quotes them."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from dti_uncertainty.cardiac.frames import motion_notice, prepare_frames
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.core.settings import HeartSettings
from dti_uncertainty.phantoms.motion import moving_heart
from dti_uncertainty.phantoms.signal import spiral_scheme

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "frames"))
from frame_measures import SURROUNDINGS, error_over_spread, prepare, segment_errors, shift_error, verdicts

SEEDS = range(1000, 1020)
BOTH = SURROUNDINGS["blood and chest wall"]
HARDER = {
    "both, shifts of SD 3": BOTH | {"shift": 3.0},
    "both, SNR 10": BOTH | {"snr": 10.0},
    "both, 31 frames with one b = 0": BOTH | {"scheme": spiral_scheme(30, 500)},
}


def timed(label, work):
    start = time.perf_counter()
    work()
    print(f"{label}: {time.perf_counter() - start:.3f} s")


def speed(threads):
    heart = moving_heart((128, 128, 5), scheme=spiral_scheme(14, 500, repeats=10), **BOTH)
    control, settings = Control(threads), HeartSettings()
    print(f"5 slices × 150 frames of 128×128, threads: {threads}")
    timed("prepare, first call", lambda: prepare_frames(heart.scan, heart.wall, settings, {}, control))
    timed(
        "change one decision",
        lambda: prepare_frames(heart.scan, heart.wall, settings, {(2, 9): True}, control),
    )
    timed(
        "prepare a fresh scan", lambda: prepare_frames(replace(heart.scan), heart.wall, settings, {}, control)
    )
    timed("notice on the still twin", lambda: motion_notice(heart.still, heart.wall, control))


def segments():
    print(f"\nWorst of 18 segments against the still scan: median (largest) of {len(SEEDS)} scans")
    for name, options in (SURROUNDINGS | HARDER).items():
        rows = []
        for seed in SEEDS:
            heart = moving_heart(seed=seed, **options)
            prepared = prepare(heart.scan, heart.wall)
            before, after = segment_errors(heart.scan, heart), segment_errors(prepared.scan, heart)
            rows.append([*before, *after, shift_error(prepared, heart)])
        usual, worst = np.median(rows, axis=0), np.max(rows, axis=0)
        print(
            f"{name:31} as it came MD {usual[0]:.0%}, FA {usual[1]:.2f}; prepared MD {usual[2]:.1%} "
            f"({worst[2]:.1%}), FA {usual[3]:.3f} ({worst[3]:.3f}); shift error {usual[4]:.3f} voxels"
        )


def rejection():
    mildest = {"dropout_depth": (0.3, 0.3), "dropout_extent": (0.25, 0.25)}
    print("\nRejected frames, with blood and chest wall; every dropout takes 30% from a quarter of the wall")
    for name, options in (
        {"both": BOTH, "both, 20% corrupted": BOTH | {"dropout_rate": 0.2}} | HARDER
    ).items():
        found, lost = verdicts(SEEDS, **options, **mildest)
        print(f"{name:31} corrupted {found.sum()} of {found.size}, clean {lost.sum()} of {lost.size}")


def standard_errors():
    print("\nResidual bootstrap's standard error ÷ spread over 100 prepared scans of one slice")
    motions = {"still": {"shift": 0, "dropout_rate": 0}, "moving": {}}
    for motion, options in motions.items():
        for name in ("plain", "blood and chest wall"):
            hearts = [
                moving_heart((72, 64, 1), seed=seed, **options, **SURROUNDINGS[name]) for seed in range(100)
            ]
            md, fa = error_over_spread([prepare(one.scan, one.wall).scan for one in hearts], hearts[0].wall)
            print(f"{motion + ', ' + name:31} MD {md:.2f}, FA {fa:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--speed-only", action="store_true", help="skip the accuracy figures, which take minutes"
    )
    arguments = parser.parse_args()
    speed(arguments.threads)
    if not arguments.speed_only:
        segments()
        rejection()
        standard_errors()
