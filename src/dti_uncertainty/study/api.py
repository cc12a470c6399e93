"""The analyses as functions. A mask, points, landmarks and frame decisions may be in memory or in files."""

from typing import TYPE_CHECKING

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.settings import BiasSettings, BootstrapSettings, FitSettings, HeartSettings, PointSettings
from .analysis import Analysis, run, with_protocol_files
from .marks import Decisions, Marks, Mask, Points, gather_marks
from .preparation import prepared_scan

if TYPE_CHECKING:
    import pandas as pd

    from ..bayes.voxel import VoxelPosterior


def fit_tensors(
    scan: Scan,
    mask: Mask | None = None,
    settings: FitSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Maps of the tensor, MD and FA. With no mask, every voxel clearly above the noise is used."""
    return run(
        "fit", scan, gather_marks(scan, mask, frames=frames), settings or FitSettings(), control or Control()
    )


def bootstrap_points(
    scan: Scan,
    points: Points,
    settings: PointSettings | None = None,
    *,
    mask: Mask | None = None,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """MD and FA with standard errors at points: by default Pieciak's ROI bootstrap, and the residual one."""
    marks = gather_marks(scan, mask, points, frames=frames)
    return run("points", scan, marks, settings or PointSettings(), control or Control())


def bootstrap_mask(
    scan: Scan,
    mask: Mask | None = None,
    settings: BootstrapSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Maps of standard errors and 95% intervals, and a table with each label's mean MD and FA."""
    marks = gather_marks(scan, mask, frames=frames)
    return run("bootstrap", scan, marks, settings or BootstrapSettings(), control or Control())


def analyse_heart(
    scan: Scan,
    mask: Mask,
    landmarks: Points,
    settings: HeartSettings | None = None,
    *,
    points: Points | None = None,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """The 17 segments with intervals, from the left ventricle's wall and the two RV insertions."""
    marks = gather_marks(scan, mask, points, landmarks, frames)
    return run("heart", scan, marks, settings or HeartSettings(), control or Control())


def predict_bias(
    scan: Scan,
    mask: Mask | None = None,
    settings: BiasSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """How far a candidate protocol's ADC would differ from a reference's: maps, and a verdict by label."""
    marks = gather_marks(scan, mask, frames=frames)
    return run("bias", scan, marks, settings or BiasSettings(), control or Control())


def inspect_voxel(
    source: Scan | Analysis,
    voxel: tuple[int, int, int],
    settings: BiasSettings | None = None,
    *,
    stock: bool = False,
) -> "VoxelPosterior":
    """One voxel's draws. Given a bias analysis, they are the very draws behind its maps.

    With `stock`, emcee's own moves sample the same posterior, which takes seconds.
    """
    from ..bayes.maps import fitted_frames
    from ..bayes.protocol import protocols_of
    from ..bayes.voxel import voxel_posterior

    if isinstance(source, Scan):
        scan, (marks, chosen) = source, with_protocol_files(Marks(), settings or BiasSettings())
    elif isinstance(source.settings, BiasSettings) and settings is None:
        scan, marks, chosen = source.scan, source.marks, source.settings
    else:
        raise InputError("Give a bias analysis alone, or a scan with settings.")
    scan = prepared_scan(scan, marks, chosen, Control())
    protocols = protocols_of(chosen, scan.affine, marks.protocols)
    return voxel_posterior(fitted_frames(scan, chosen), voxel, protocols, chosen, Control(), stock)


def compare(analysis: Analysis, first: int | str, second: int | str) -> "pd.DataFrame":
    """First − second, with 95% intervals. Name labels by number, and a heart's segments as '11' or '11 endo'."""
    from ..bootstrap.table import difference

    name = "segments" if "segments" in analysis.tables else "regions"
    if name not in analysis.tables:
        raise InputError(
            f"A {analysis.kind} analysis has no regions to compare. Use bootstrap, heart or bias."
        )

    def place(text: int | str) -> dict[str, int | str]:
        number, _, layer = str(text).strip().lower().partition(" ")
        if not number.isdecimal() or (layer and name == "regions"):
            raise InputError(
                f"{text!r} names no place. Give a label's number, or a segment such as '11' or '11 endo'."
            )
        return (
            {"region": int(number)}
            if name == "regions"
            else {"segment": int(number), "layer": layer.strip() or "wall"}
        )

    return difference(analysis.tables[name], analysis.replicates[name], place(first), place(second))
