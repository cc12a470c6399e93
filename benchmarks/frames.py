"""The speed and accuracy of the frame clean-up on synthetic hearts, as docs/motion.md quotes them."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from dti_uncertainty.analyses.heart import HeartSettings
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.phantoms.motion import moving_heart
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.preparation.frames import motion_notice, prepare_frames

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "frames"))
import frame_measures as measures
from frame_measures import BOTH, MILDEST, ONE_SLICE, SURROUNDINGS, prepare

SEEDS = range(1000, 1020)
REPEATS = 60
HARDER = {
    "both, SNR 10": BOTH | {"snr": 10.0},
    "both, shifts of SD 3": BOTH | {"shift": 3.0},
    "both, 31 frames with one b = 0": BOTH | {"scheme": spiral_scheme(30, 500)},
}


def timed(label, work):
    start, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label:31} {time.perf_counter() - start:.3f} s ({time.process_time() - cpu:.3f} s of CPU)")


def speed(threads):
    heart = moving_heart((128, 128, 5), scheme=spiral_scheme(14, 500, repeats=10), **BOTH)
    scan, wall, control, settings = heart.scan, heart.wall, Control(threads), HeartSettings()
    print(f"5 slices × 150 frames of 128×128, threads: {threads}")
    timed("prepare (target: 3 s)", lambda: prepare_frames(scan, wall, settings, {}, control))
    timed("change one decision", lambda: prepare_frames(scan, wall, settings, {(2, 9): True}, control))
    timed("notice", lambda: motion_notice(scan, wall, control))
    timed("notice on the still twin", lambda: motion_notice(heart.still, wall, control))


def segments():
    print(f"\nWorst of 18 segments against the still scan: median (largest) of {len(SEEDS)} scans")
    for name, options in (SURROUNDINGS | HARDER).items():
        rows = []
        for seed in SEEDS:
            heart = moving_heart(seed=seed, **options)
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
    for name, options in {
        "SNR 20": {},
        "SNR 10": {"snr": 10.0},
        "20% corrupted": {"dropout_rate": 0.2},
    }.items():
        found, lost = measures.verdicts(
            [moving_heart(seed=seed, **BOTH, **MILDEST, **options) for seed in SEEDS]
        )
        print(f"{name:31} corrupted {found.sum()} of {found.size}, clean {lost.sum()} of {lost.size}")


def standard_errors():
    print(f"\nResidual bootstrap's standard error ÷ spread over {REPEATS} scans of one slice")
    for name in ("plain", "blood and chest wall"):
        still, wall = measures.still_repeats(REPEATS, **SURROUNDINGS[name])
        moving = [moving_heart(ONE_SLICE, seed=seed, **SURROUNDINGS[name]).scan for seed in range(REPEATS)]
        for kind, scans in {
            "still": still,
            "moving": moving,
            "denoised": map(measures.denoised, still),
        }.items():
            md, fa = measures.error_over_spread([prepare(scan, wall).scan for scan in scans], wall)
            print(f"{kind + ', ' + name:31} MD {md:.2f}, FA {fa:.2f}")


def main(threads=2, speed_only=False):
    speed(threads)
    if not speed_only:
        segments()
        rejection()
        standard_errors()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--speed-only", action="store_true", help="skip the accuracy, which takes minutes")
    main(**vars(parser.parse_args()))
