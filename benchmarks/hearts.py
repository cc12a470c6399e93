"""The accuracy of the cardiac analysis on synthetic hearts, as docs/validation-heart.md quotes it."""

import argparse

import numpy as np
import pandas as pd
from harness.phantoms.ventricle import ellipsoid_ventricle
from harness.truths import heart as checks

SEEDS = range(1000, 1020)


def verdicts():
    """Hearts that breathe and deform, with contours up to a voxel off."""
    pairs = pd.concat(
        [checks.pairs_of_segments(checks.badly_drawn_heart(seed)).assign(seed=seed) for seed in SEEDS]
    )
    pairs["by noise alone"] = pairs.verdict != "within noise"
    print(pairs.groupby("metric")[["different", "by noise alone"]].mean().round(3))
    print(
        "in at least one metric:", pairs.groupby(["seed", "first", "second"]).different.any().mean().round(3)
    )


def coverage():
    """Hearts with shifted breath-holds and distortion by direction."""
    hearts = [checks.distorted_heart(seed) for seed in SEEDS]
    rows = pd.concat(map(checks.segments_with_truth, hearts))
    rows = rows.assign(error=rows.estimate - rows.truth, reach=(rows.high - rows.low) / 2)
    found = rows.groupby("metric").agg(
        coverage=("holds", "mean"),
        bias=("error", "mean"),
        error_95=("error", lambda errors: errors.abs().quantile(0.95)),
        half_width=("reach", "median"),
    )
    print(found.to_string(float_format="{:.3g}".format))
    print(
        "segments named in the conclusions:", [n for n in map(checks.named_segment, hearts) if n], flush=True
    )
    named = [checks.named_segment(checks.distorted_heart(seed, lesion=1.1)) for seed in SEEDS]
    print(f"a lesion of +10% was named in {named.count(checks.LESION)} of {len(named)}", flush=True)


def noise():
    """Segments of one slice under smoothed noise."""
    for snr, e2a, spread in ((8, 20, 12), (8, 65, 20), (12, 15, 0)):
        rows = checks.repeated_scans(ellipsoid_ventricle(e2a=e2a, sheet_spread=spread), snr, scans=25)
        print(
            f"SNR {snr}, |E2A| {e2a} ± {spread}",
            checks.calibration(rows[rows.segment > 0]).round(2),
            sep="\n",
        )


def shapes():
    """The worst segment of a tapering wall."""
    stacks = (
        (3, (2, 2, 20), 0),
        (7, (2, 2, 8), 0),
        (7, (2, 2, 8), 20),
        (28, (2, 2, 2), 0),
        (28, (2, 2, 2), 25),
    )
    for slices, size, tilt in stacks:
        heart = ellipsoid_ventricle(slices, size, length=45, tilt=tilt)
        found = checks.analyse_ventricle(heart, snr=40)
        segments = found.tables["segments"].query("layer == 'wall' and segment < 17")
        rows = segments.groupby("metric").estimate
        truths = {"abs_e2a": 25, "helix_angle": 0, "helix_slope": -1.2, "transverse_angle": 0}
        truths["wall_thickness"] = [
            heart.truth["wall_thickness"][found.maps["segments"] == n].mean()
            for n in segments.segment.unique()
        ]
        worst = {
            name: round(float(np.max(abs(rows.get_group(name) - truth))), 2) for name, truth in truths.items()
        }
        print(f"{slices} slices {size[2]} mm apart, tilted by {tilt}°:", worst, flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, verdicts, noise, shapes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    for name in parser.parse_args().parts or parts:
        parts[name]()
