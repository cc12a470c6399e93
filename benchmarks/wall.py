"""The accuracy and speed of the wall that is found with no click. See docs/validation-heart.md."""

import argparse
import os
import time
from pathlib import Path

import nibabel
import numpy as np
from harness.phantoms.in_vivo import in_vivo_heart
from harness.truths.wall import dice, insertion_error

from dti_uncertainty.analyses.wall import find_wall
from dti_uncertainty.core.blocks import Control
from dti_uncertainty.io.scans.load import load_scan


def real_anatomy(folder):
    for path in sorted(folder.glob("*/wall.nii.gz")):
        found, wall = find_wall(load_scan(path.with_name("dwi.nii.gz"))), nibabel.load(path).get_fdata()
        overlaps = [dice(found.maps["mask"][..., k], wall[..., k]) for k in range(wall.shape[2])]
        print(f"{path.parent.name}: Dice by slice {np.round(overlaps, 2)}")


def main(hearts):
    if "DTI_REAL_DATA" in os.environ:
        real_anatomy(Path(os.environ["DTI_REAL_DATA"]) / "heart-hybrids")
    print(f"The median (worst) of {hearts} hearts, each 3 slices × 75 frames of 64×64")
    for snr in (20, 10):
        rows = []
        for seed in range(1000, 1000 + hearts):
            heart = in_vivo_heart(seed=seed, snr=snr)
            start = time.process_time()
            found = find_wall(heart.scan, control=Control(threads=1))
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
