"""The fit of a tensor or an ADC: maps with no error bars."""

from collections.abc import Iterable

from ..core.blocks import Control
from ..core.result import Result
from ..core.scan import Scan
from ..study.analysis import Analysis
from ..study.kind import Job, Kind, Sheet
from ..study.marks import Decisions, Mask, gather_marks
from ..study.parts import MODEL_REVISION, fit_sentences, label_conclusion, label_sheets
from ..tensor.estimators import FitSettings


def fit_tensors(
    scan: Scan,
    mask: Mask | None = None,
    settings: FitSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Fit a tensor in each voxel or, if the scan has fewer than six directions, the ADC.

    Parameters
    ----------
    scan
        From `load_scan` or `scan_from_arrays`.
    mask
        Labels on the scan's grid, or their file. By default, every voxel that is clearly above the noise.
    settings
        The defaults if None.
    frames
        Frames to reject (True) or restore by hand, as `{(slice, frame): True}` or a file.
    control
        Threads, progress and cancel.

    Returns
    -------
    Analysis
        Maps of the tensor, its eigenvalues and its measures, or of `adc`, and the tables `regions` and `histograms`.

    Notes
    -----
    The model is log S = log S0 − b gᵀDg, fitted by least squares with no eigenvalue of D below zero.

    Examples
    --------
    >>> fit = dti.fit_tensors(dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"))
    >>> fit.maps["tensor"].shape[-1]
    6
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, frames=frames), settings, control)


def _run(job: Job[FitSettings]) -> Result:
    from ..regions.labels import fit_labels

    return fit_labels(job.scan, job.labels, job.settings, job.control)


def _sheets(analysis: Analysis) -> Iterable[Sheet]:
    return label_sheets(analysis) if "regions" in analysis.tables else ()  # results of format 1 have none


def _conclusion(analysis: Analysis) -> Iterable[str]:
    return label_conclusion(analysis) if "regions" in analysis.tables else ()


KIND = Kind(
    name="fit",
    title="Fit of each voxel",
    summary="Maps of the tensor, MD and FA, or of the ADC, with no error bars.",
    settings=FitSettings,
    run=_run,
    needs_tensor=False,
    table="regions",
    printed=_conclusion,
    conclusion=_conclusion,
    sheets=_sheets,
    overlays=("md", "fa", "adc", "scanner_adc"),
    methods=fit_sentences,
    layers=("md", "fa", "colour_fa", "adc"),
    widget="Load",
    is_quick=True,
    sample="heart",
    revisions=("Clipped samples are now left out.", MODEL_REVISION),
)
