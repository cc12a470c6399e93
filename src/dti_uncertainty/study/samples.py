"""The synthetic samples, and the demo that runs every analysis on them."""

import shutil
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Literal

from ..core.blocks import Control
from ..core.scan import Scan
from ..core.settings import SETTINGS
from ..io.load import load_scan
from .marks import Marks, gather_marks

DEMO = {"fit": "heart", "points": "heart", "bootstrap": "heart", "heart": "heart", "bias": "body"}


def sample_folder(name: Literal["heart", "body"] | str) -> Path:
    """Holds dwi.nii.gz with its gradients and mask.nii.gz; the heart's also landmarks.csv and points.csv."""
    return Path(str(files("dti_uncertainty_assets") / "sample_data" / name))


def load_sample(folder: Path, kind: str) -> tuple[Scan, Marks]:
    """A sample, with the marks that an analysis needs."""
    scan = load_scan(folder / "dwi.nii.gz")
    points = folder / "points.csv" if kind == "points" else None
    landmarks = folder / "landmarks.csv" if kind == "heart" else None
    return scan, gather_marks(scan, folder / "mask.nii.gz", points, landmarks)


def run_demo(out: Path, overwrite: bool, control: Control) -> Iterator[Path]:
    """Copy the samples to `out`, where users can go on with them, and yield each analysis's folder."""
    from .analysis import run
    from .folder import read_record, write_folder
    from .saved import RECORD, save_analysis

    def copy_samples(staging: Path) -> None:
        for name in set(DEMO.values()):
            shutil.copytree(sample_folder(name), staging / name)

    write_folder(out / "samples" / "samples.json", {}, copy_samples, overwrite=True)
    for kind, name in DEMO.items():
        # The demo may replace its own results, but not what a user has since saved in their place.
        subject, earlier = f"synthetic {name}", read_record(out / kind / RECORD)
        analysis = run(kind, *load_sample(out / "samples" / name, kind), SETTINGS[kind](), control)
        is_own = earlier is not None and earlier.get("subject") == subject
        yield save_analysis(
            analysis, out / kind, overwrite=overwrite or is_own, control=control, subject=subject
        ).parent
