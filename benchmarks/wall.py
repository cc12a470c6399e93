"""The accuracy and speed of the wall from one click on the hard phantom. See docs/validation-heart.md."""

import argparse
import time

import numpy as np
from harness.phantoms.in_vivo import in_vivo_heart
from harness.truths.wall import dice, insertion_error

from dti_uncertainty.analyses.wall import find_wall
from dti_uncertainty.core.blocks import Control


def main(hearts):
    print(f"The median (worst) of {hearts} hearts, each 3 slices × 75 frames of 64×64")
    for snr in (20, 10):
        rows = []
        for seed in range(1000, 1000 + hearts):
            heart = in_vivo_heart(seed=seed, snr=snr)
            start = time.process_time()
            found = find_wall(heart.scan, heart.click, control=Control(threads=1))
            seconds = time.process_time() - start
            rows.append([dice(found.maps["mask"], heart.wall), insertion_error(found, heart), seconds])
        overlap, error, seconds = np.transpose(rows)
        print(
            f"SNR {snr}: Dice {np.median(overlap):.3f} ({overlap.min():.3f}), insertions off by "
            f"{np.median(error):.1f} ({error.max():.1f}) voxels, {np.median(seconds):.2f} s on one core"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hearts", type=int, default=20)
    main(**vars(parser.parse_args()))
