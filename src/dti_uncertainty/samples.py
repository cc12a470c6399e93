"""The synthetic samples, and the demo that analyses them."""

import shutil
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from .analyses import KINDS
from .core.blocks import Control
from .core.scan import Scan
from .study.kind import Kind
from .study.marks import Marks, gather_marks

_FILES = {"mask": "mask.nii.gz", "points": "points.csv", "landmarks": "landmarks.csv"}


def sample_folder(name: Literal["heart", "body", "trace"] | str) -> Path:
    """The folder of a synthetic sample.

    Parameters
    ----------
    name
        "heart", "body" or "trace".

    Returns
    -------
    pathlib.Path
        It holds dwi.nii.gz with its gradients, and mask.nii.gz. The heart's also holds landmarks.csv and points.csv.
        The trace scan's also holds the folders follow-up and one-direction, which have the same labels.

    Examples
    --------
    >>> (dti.sample_folder("heart") / "dwi.nii.gz").exists()
    True
    """
    return Path(str(files("dti_uncertainty_assets") / "sample_data" / name))


def load_sample(folder: Path, kind: Kind) -> tuple[Scan, Marks]:
    """A sample with its mask, and the other marks that an analysis needs."""
    from .io.scans.load import load_scan

    scan = load_scan(folder / "dwi.nii.gz")
    given: dict[str, Any] = {
        mark: folder / file for mark, file in _FILES.items() if mark == "mask" or kind.needs(mark)
    }
    return scan, gather_marks(scan, **given)


def run_demo(out: Path, overwrite: bool, control: Control) -> Iterator[Path]:
    """Copy the samples to `out`, where users can go on with them, and yield each analysis's folder."""
    from .saving.analyses import RECORD, save_analysis
    from .saving.folder import read_record, write_folder
    from .study.running import run

    # From the far end, since the window's compiler starts at the near one.
    kinds = [kind for kind in reversed(KINDS.values()) if kind.sample]

    def copy_samples(staging: Path) -> None:
        for name in {"trace", *(kind.sample for kind in kinds)}:
            shutil.copytree(sample_folder(name), staging / name)

    write_folder(out / "samples" / "samples.json", {}, copy_samples, overwrite=True)
    for kind in kinds:
        # The demo may replace its own results, but not what a user has since saved in their place.
        subject, earlier = f"synthetic {kind.sample}", read_record(out / kind.name / RECORD)
        analysis = run(kind, *load_sample(out / "samples" / kind.sample, kind), control=control)
        is_own = earlier is not None and earlier.get("subject") == subject
        yield save_analysis(
            analysis, out / kind.name, overwrite=overwrite or is_own, control=control, subject=subject
        ).parent
