"""Write the synthetic samples beside this file: python sample_data/make.py"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.io.text.sheets import write_points
from dti_uncertainty.phantoms.body import LABELS, body_phantom, trace_phantom
from dti_uncertainty.phantoms.heart import heart_phantom


def write_samples(root: Path) -> None:
    phantoms = {
        "heart": heart_phantom(),
        "body": body_phantom(),
        "trace": trace_phantom(),
        "trace/follow-up": trace_phantom(response=1.45, seed=2),
        "trace/one-direction": trace_phantom(np.ones((1, 3)), seed=3),
    }
    for name, phantom in phantoms.items():
        # Rounding must not turn faint noise into zeros, which count as missing.
        write_scan(root / name, replace(phantom.scan, data=phantom.scan.data.clip(1)), int16=True)
        if "/" not in name:
            write_map(root / name / "mask.nii.gz", phantom.labels, phantom.scan.affine)
        for sheet, points in (("landmarks", phantom.landmarks), ("points", phantom.points)):
            if points:
                write_points(root / name / f"{sheet}.csv", points)
    names = "".join(f"{label}\t{name}\n" for label, name in {"index": "name", **LABELS}.items())
    for name in ("body", "trace"):
        (root / name / "mask.tsv").write_text(names, "utf-8", newline="\n")


if __name__ == "__main__":
    write_samples(Path(__file__).parent)
