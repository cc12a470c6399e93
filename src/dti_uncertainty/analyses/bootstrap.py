"""Error bars in a mask: maps, and a table by label."""

from collections.abc import Iterator
from functools import partial

from ..bootstrap.methods import BootstrapSettings
from ..core.blocks import Control
from ..core.result import Result
from ..core.scan import Scan
from ..study.analysis import Analysis
from ..study.kind import Drawing, Job, Kind
from ..study.marks import Decisions, Mask, gather_marks
from ..study.parts import (
    FLOOR_REVISION,
    INTERVALS_KEY,
    MODEL_REVISION,
    UNEVEN_REVISION,
    as_text,
    bootstrap_sentences,
    label_conclusion,
    label_place,
    label_sheets,
)


def bootstrap_mask(
    scan: Scan,
    mask: Mask | None = None,
    settings: BootstrapSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Standard errors and 95% intervals, for each voxel of a mask and for each label as a whole.

    Parameters
    ----------
    scan, mask, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        Maps of each measure with `_se`, `_low` and `_high`, and the tables `regions` and `histograms`.

    Notes
    -----
    A voxel's interval is the estimate ± t × SE, where SE is the SD of its replicates and t is Student's.
    A label's value is its voxels' mean, less the bias that noise gives it.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> errors = dti.bootstrap_mask(dti.load_scan(folder / "dwi.nii.gz"), folder / "mask.nii.gz")
    >>> list(errors.tables["regions"].columns[:6])
    ['region', 'metric', 'estimate', 'se', 'low', 'high']
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, frames=frames), settings, control)


def _run(job: Job[BootstrapSettings]) -> Result:
    from ..regions.labels import bootstrap_labels

    return bootstrap_labels(job.scan, job.labels, job.settings, job.control)


def _printed(analysis: Analysis) -> Iterator[str]:
    yield as_text(table := analysis.tables["regions"])
    if table.low.notna().any():
        yield INTERVALS_KEY


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.labels import draw_histograms, draw_region_forest

    table = analysis.tables["regions"]
    caption = "Each label's values" + (", with 95% intervals." if table.low.notna().any() else ".")
    yield Drawing("forest", caption, partial(draw_region_forest, table=table))
    if len(histograms := analysis.tables.get("histograms", ())):
        draw = partial(draw_histograms, histograms=histograms, regions=analysis.tables["regions"])
        yield Drawing(
            "histograms", "Each label's voxels as they were fitted, with their median and quartiles.", draw
        )


KIND = Kind(
    name="bootstrap",
    title="Bootstrap of a mask",
    summary="Maps of standard errors and intervals, and a table by label.",
    settings=BootstrapSettings,
    run=_run,
    needs_tensor=False,
    table="regions",
    printed=_printed,
    conclusion=label_conclusion,
    drawings=_drawings,
    sheets=label_sheets,
    overlays=("md", "md_se", "fa", "fa_se", "cone", "adc", "adc_se", "scanner_adc"),
    methods=bootstrap_sentences,
    place=label_place,
    layers=("fa_se", "md_se", "adc", "adc_se"),
    widget="Heart and error bars",
    sample="heart",
    revisions=(FLOOR_REVISION, UNEVEN_REVISION, MODEL_REVISION),
)
