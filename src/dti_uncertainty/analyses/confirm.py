"""Did the new protocol read as the pilot predicted?"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..core.blocks import Control
from ..core.citations import BLACKLEDGE
from ..core.notices import counted, listed
from ..core.result import Result
from ..core.settings import Settings
from ..study.analysis import Analysis
from ..study.kind import Drawing, Kind, SavedJob, Sheet
from ..study.parts import MAX_PRINTED_ROWS

if TYPE_CHECKING:
    from pandas import DataFrame

TABLE = "confirmation"


def confirm_bias(
    predicted: Analysis, reference: Analysis, candidate: Analysis, *, control: Control | None = None
) -> Analysis:
    """The difference that two protocols showed in each label, beside the bias that a pilot predicted.

    Parameters
    ----------
    predicted
        The pilot's bias analysis.
    reference, candidate
        Bootstraps of a scan with each protocol. If the reference was not scanned, give `predicted` again: the
        pilot's prediction of its ADC then stands in.
    control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The table `confirmation`, in per cent of the pilot's MD.

    Notes
    -----
    The scans' `raw` ADCs are compared, since the prediction includes their noise floor. A label is not as predicted
    if the two differ by more than the noise of all three scans, the prediction's allowances and the contour.

    Examples
    --------
    >>> body, trace = dti.sample_folder("body"), dti.sample_folder("trace")
    >>> pilot = dti.predict_bias(dti.load_scan(body / "dwi.nii.gz"), body / "mask.nii.gz")
    >>> scanned = dti.bootstrap_mask(dti.load_scan(trace / "one-direction"), trace / "mask.nii.gz")
    >>> list(dti.confirm_bias(pilot, pilot, scanned).tables["confirmation"].columns[6:10])
    ['predicted', 'predicted_low', 'predicted_high', 'verdict']
    """
    from ..study.running import run_on_saved

    analyses = dict(zip(KIND.saved_inputs, (predicted, reference, candidate), strict=True))
    return run_on_saved(KIND, analyses, None, control)


def _run(job: SavedJob[Settings]) -> Result:
    from ..study.confirmation import confirm

    return confirm(job.earlier)


def readable_confirmation(analysis: Analysis) -> "DataFrame":
    import pandas as pd

    from ..figures.tables import label_titles, with_interval

    table = analysis.tables[TABLE]
    predicted = map(with_interval, table.metric, table.predicted, table.predicted_low, table.predicted_high)
    return pd.DataFrame(
        {
            "label": label_titles(table),
            "verdict": table.verdict,
            "predicted (%)": list(predicted),
            "measured (%)": list(map(with_interval, table.metric, table.estimate, table.low, table.high)),
        }
    )


def _conclusion(analysis: Analysis) -> Iterator[str]:
    from ..figures.tables import label_titles
    from ..study.confirmation import AGREES, DIFFERS, UNTESTED

    table, tolerance = analysis.tables[TABLE], analysis.earlier["predicted"].settings.tolerance
    agreeing, labels = (table.verdict == AGREES).sum(), counted(len(table), "label")
    yield f"The measured bias agrees with the prediction in {agreeing:,} of {labels}."
    if len(rows := table[table.verdict == DIFFERS]):
        yield f"In {listed(label_titles(rows))} it differs by more than noise and the contour explain."
    if len(rows := table[table.verdict == UNTESTED]):
        yield f"In {listed(label_titles(rows))} a scan has no interval, so the two cannot be tested."
    if table.low.notna().any():
        within = ((-tolerance <= table.low) & (table.high <= tolerance)).sum()
        beyond = ((table.high < -tolerance) | (tolerance < table.low)).sum()
        yield (
            f"As measured, it is surely within ±{tolerance:g}% in {counted(within, 'label')}, and surely beyond that in "
            f"{beyond:,}."
        )
    if analysis.earlier["reference"].kind == analysis.earlier["predicted"].kind:
        yield "The reference was not scanned, so its ADC is the pilot's prediction."


def _printed(analysis: Analysis) -> Iterator[str]:
    yield readable_confirmation(analysis).to_string(index=False, max_rows=MAX_PRINTED_ROWS)
    yield from _conclusion(analysis)


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.protocols.confirmation import draw_confirmation

    tolerance = analysis.earlier["predicted"].settings.tolerance
    draw = partial(draw_confirmation, table=analysis.tables[TABLE], tolerance=tolerance)
    yield Drawing(TABLE, "Each label's predicted and measured bias, with 95% intervals.", draw)


KIND = Kind(
    name="confirm",
    title="Predicted and measured bias",
    summary="A saved bias analysis, beside saved bootstraps of scans with its two protocols.",
    settings=Settings,
    run=_run,
    inputs=(),
    saved_inputs=("predicted", "reference", "candidate"),
    table=TABLE,
    printed=_printed,
    conclusion=_conclusion,
    drawings=_drawings,
    sheets=lambda analysis: [
        Sheet("Reference − candidate, in % of MD (95% interval)", readable_confirmation(analysis), TABLE)
    ],
    caveat="Scans from different visits also differ in position and physiology, which these intervals do not hold.",
    methods=lambda analysis: [
        f"The bias that the pilot had predicted {BLACKLEDGE} was compared with the difference of the two protocols' "
        "mean ADCs, with no correction for the noise floor, in per cent of the pilot's MD. The two disagreed if they "
        "differed by more than the 95% interval of that difference plus the effect of the contours' edge voxels."
    ],
)
