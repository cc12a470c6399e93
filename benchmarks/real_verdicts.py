"""Verdicts on lesion-sized labels of two real scans, and a check of predictions against later images.

DTI_REAL_DATA names a folder with leg-muscle and prostate. The prostate has five repeats of the same 13 images.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import dti_uncertainty as dti
from dti_uncertainty.analyses.bias import KIND
from dti_uncertainty.core.result import empty_maps
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.protocols.labels import bias_table
from dti_uncertainty.protocols.protocol import protocols_for
from dti_uncertainty.study.marks import Marks
from dti_uncertainty.study.running import prepared_scan

BLOCK, MOST_LABELS = (5, 5, 2), 40
REPEATS, PILOT_REPEATS = 5, 2


def blocks_in(mask: np.ndarray) -> np.ndarray:
    """Labels of blocks that each lie inside one label of the mask, evenly chosen."""
    corners = np.ndindex(*(np.array(mask.shape) // BLOCK))
    boxes = [
        tuple(slice(n * side, (n + 1) * side) for n, side in zip(corner, BLOCK, strict=True))
        for corner in corners
    ]
    boxes = [box for box in boxes if mask[box].min() == mask[box].max() > 0]
    labels = np.zeros(mask.shape, np.int32, order="F")
    for label, n in enumerate(np.unique(np.linspace(0, len(boxes) - 1, MOST_LABELS).astype(int)), 1):
        labels[boxes[n]] = label
    return labels


class Pilot:
    """It keeps its labels' fits, so that many candidates are quick."""

    def __init__(self, scan: dti.Scan, labels: np.ndarray) -> None:
        self.labels, self.control = labels, dti.Control(threads=1, memory={})
        self.scan = prepared_scan(KIND, scan, Marks(labels), dti.BiasSettings(), self.control)

    def judge(self, settings: dti.BiasSettings, files: dict[str, Scheme] | None = None) -> pd.DataFrame:
        protocols, maps = (
            protocols_for(self.scan, settings, files or {}),
            empty_maps(["systematic_bias"], self.scan.shape),
        )
        table = bias_table(self.scan, self.labels, maps, protocols, settings, self.control).tables["regions"]
        first, total, md = (
            table[table.metric == name].set_index("region")
            for name in ("systematic_bias", "total_bias", "md")
        )
        return total.assign(verdict=first.verdict, reason=first.reason, md=md.estimate)


def print_shares(name: str, pilot: Pilot) -> None:
    for tolerance in (5, 10):
        rows = pd.concat(
            pilot.judge(dti.BiasSettings(direction=f"diagonal-{n}", tolerance=tolerance)) for n in range(1, 5)
        )
        print(
            f"{name}, ±{tolerance}%: {(rows.verdict != 'undecided').mean():.0%} of {len(rows)} verdicts are decided."
        )
        print(f"  The median half-width is {(rows.high - rows.low).median() / 2:.1f} points.")
        print(
            f"  {rows.verdict.value_counts().to_dict()} {rows.reason[rows.reason != ''].value_counts().to_dict()}"
        )


def check_predictions(scan: dti.Scan, labels: np.ndarray) -> None:
    """Each single direction against the mean of all twelve: predicted from the first repeats, measured in the rest."""
    volumes = scan.data.shape[3] // REPEATS
    is_pilot = np.arange(scan.data.shape[3]) < PILOT_REPEATS * volumes
    pilot = Pilot(replace(scan, usable=scan.usable & is_pilot), labels)
    b, ways = scan.bvals[0, :volumes], scan.bvecs[0, :volumes]
    logs = np.array(
        [np.log(scan.data[labels == label].clip(0.5)).mean(axis=0) for label in range(1, labels.max() + 1)]
    )
    later = logs[:, ~is_pilot].reshape(len(logs), -1, volumes)
    parts = []
    for n in np.flatnonzero(b > 0):
        pair = [b.argmin(), n]
        files = {"reference": Scheme(b, ways), "direction": Scheme(b[pair], ways[pair])}
        rows = pilot.judge(dti.BiasSettings(tolerance=10), files)
        each = 100 * (later[..., n] - later[..., b > 0].mean(axis=-1)) / b[n] / rows.md.to_numpy()[:, None]
        parts.append(
            rows.assign(measured=each.mean(axis=1), variance=each.var(axis=1, ddof=1) / each.shape[1])
        )
    rows = pd.concat(parts).dropna(subset="low")
    noise = 2 * np.sqrt(
        rows.groupby("region").variance.transform("mean")
    )  # of the measurement, pooled over directions
    error = rows.measured - rows.estimate
    agrees = error.abs() < np.hypot(
        np.where(error > 0, rows.high - rows.estimate, rows.estimate - rows.low), noise
    )
    is_contradicted = np.select(
        [rows.verdict == "within", rows.verdict == "beyond"],
        [rows.measured.abs() - noise > 10, rows.measured.abs() + noise < 10],
        False,
    )
    print(f"Prostate, {len(rows)} predictions: r = {rows.estimate.corr(rows.measured):.2f}.")
    print(
        f"  SDs in points: predicted {rows.estimate.std():.1f}, measured {rows.measured.std():.1f}, "
        f"its noise {noise.mean() / 2:.1f}."
    )
    print(f"  {agrees.mean():.1%} agree within the interval and the measurement's own noise.")
    print(
        f"  At ±10%: {rows.verdict.value_counts().to_dict()}, and {is_contradicted.sum()} are contradicted."
    )


if __name__ == "__main__":
    data = Path(os.environ["DTI_REAL_DATA"])
    for folder, mask in (("leg-muscle", "labels.nii.gz"), ("prostate", "gland.nii.gz")):
        scan = dti.load_scan(data / folder / "dwi.nii.gz")
        labels = blocks_in(dti.load_mask(data / folder / mask, scan)[0])
        print_shares(folder, Pilot(scan, labels))
    check_predictions(scan, labels)
