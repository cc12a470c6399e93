"""The ADC bias of one protocol against another, after Blackledge."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..core.blocks import Control
from ..core.citations import BLACKLEDGE, CHUNG, EMCEE, citation
from ..core.errors import InputError
from ..core.notices import listed
from ..core.result import Result
from ..core.scan import Scan
from ..protocols.settings import COMPILED, STOCK, BiasSettings
from ..study.analysis import Analysis
from ..study.kind import Drawing, Job, Kind, Sheet
from ..study.marks import Decisions, Marks, Mask, gather_marks
from ..study.parts import INTERVALS_KEY, MAX_PRINTED_ROWS, UNEVEN_REVISION, label_place

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..protocols.protocol import Protocol
    from ..protocols.voxels.inspection import VoxelPosterior

TER_BRAAK = citation(
    "ter Braak CJF. A Markov chain Monte Carlo version of the genetic algorithm Differential Evolution. "
    "Statistics and Computing 2006;16:239–249."
)
MOVES = {
    COMPILED: "Its 160 walkers took a custom Metropolis–Hastings move, which proposes from multivariate t "
    f"distributions that were fitted during warm-up, with steps of differential evolution {TER_BRAAK} in hard voxels.",
    STOCK: f"Its 160 walkers took emcee's own differential evolution move, DEMove {TER_BRAAK}.",
}
DECAY_METHODS = (
    "Each label's mean tensor and the bend in its decay were fitted to its mean log signal, freed of the noise floor, "
    f"with errors from a residual bootstrap of whole images {CHUNG}.",
    "The label's bias was the sum of the parts from anisotropy, from the two protocols' noise floors and from their "
    "b-values, with allowances for the floor's height, and for the averaging and the b-values that the pilot does not "
    "show.",
    "Crossing fibres were fitted as terms of the fourth order, with a normal prior that the tensor's planarity limited.",
)
UNSEEN_REVISION = (
    "Intervals now allow for crossing fibres, and for every way of averaging and every noise floor that the pilot "
    "leaves open. A direction with three decimals gets a search's interval."
)
FIRST_METHODS = (  # those of results that were saved before the first revision
    "A label's systematic bias was that of its mean tensor, less the offset that noise gave in a simulation, with "
    f"errors from a residual bootstrap of whole images {CHUNG} that were widened by the offset.",
)


def predict_bias(
    scan: Scan,
    mask: Mask | None = None,
    settings: BiasSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """How far a candidate protocol's ADC would differ from a reference's.

    Parameters
    ----------
    scan
        The pilot scan, with enough directions for a tensor.
    mask, settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        Maps of the bias with intervals, and the table `regions` with a verdict for each label. The verdict is on
        the row of `systematic_bias`, and rests on `total_bias`, which adds `floor_bias` and `b_value_bias` to that.

    Notes
    -----
    The bias is 100 × (reference ADC − candidate ADC) / MD, so it is positive where the candidate reads lower.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> scan = dti.load_scan(folder / "dwi.nii.gz")
    >>> labels, _ = dti.load_mask(folder / "mask.nii.gz", scan)
    >>> bias = dti.predict_bias(scan, labels == 5, dti.BiasSettings(direction="1,-1,1"))
    >>> bias.tables["regions"].metric[0]
    'systematic_bias'
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, frames=frames), settings, control)


def inspect_voxel(
    source: Scan | Analysis,
    voxel: tuple[int, int, int],
    settings: BiasSettings | None = None,
    *,
    stock: bool = False,
) -> "VoxelPosterior":
    """One voxel's posterior, as an emcee backend.

    Parameters
    ----------
    source
        A scan, or a bias analysis. Given an analysis, the draws are the very ones behind its maps.
    voxel
        Its zero-based indices i, j and k.
    settings
        The protocols and the sampler, if `source` is a scan.
    stock
        Whether emcee's own moves sample the posterior, whatever the settings say. That takes seconds.

    Returns
    -------
    VoxelPosterior
        `draws` holds the bias, MD, FA, S0, σ and the tensor by name, each as (steps, walkers). `get_chain`,
        `get_log_prob` and `get_autocorr_time` are emcee's, and `acceptance_fraction` is each walker's.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> posterior = dti.inspect_voxel(scan, (62, 62, 3))
    >>> posterior.draws["systematic_bias"].shape, posterior.get_chain().shape[1:]
    ((25, 160), (160, 8))
    >>> bool(posterior.get_autocorr_time().max() < 5)
    True
    """
    from ..protocols.decay import require_residuals
    from ..protocols.protocol import protocols_for
    from ..protocols.voxels.inspection import voxel_posterior
    from ..study.protocol_files import with_protocol_files
    from ..study.running import prepared_scan

    if isinstance(source, Scan):
        scan, (marks, chosen) = source, with_protocol_files(Marks(), settings or BiasSettings())
    elif source.definition is KIND and settings is None:
        scan, marks, chosen = source.scan, source.marks, source.settings
    else:
        raise InputError("Give a bias analysis alone, or a scan with settings.")
    scan = prepared_scan(KIND, scan, marks, chosen, Control())
    require_residuals(scan)
    protocols = protocols_for(scan, chosen, marks.protocols)
    return voxel_posterior(
        scan, voxel, protocols, replace(chosen, sampler=STOCK) if stock else chosen, Control()
    )


def _run(job: Job[BiasSettings]) -> Result:
    from ..protocols.decay import require_residuals
    from ..protocols.labels import bias_table
    from ..protocols.protocol import protocols_for
    from ..protocols.voxels.maps import bias_maps

    protocols = protocols_for(job.scan, job.settings, job.marks.protocols)
    require_residuals(job.scan)
    voxels = bias_maps(job.scan, job.labels, protocols, job.settings, job.control)
    regions = bias_table(job.scan, job.labels, voxels.maps, protocols, job.settings, job.control)
    return replace(regions, maps=voxels.maps, notices=regions.notices + voxels.notices)


def _conclusion(analysis: Analysis) -> list[str]:
    return [*_verdicts(analysis), *_compared(analysis)]


def _compared(analysis: Analysis) -> list[str]:
    """A verdict holds for these b-values alone, and the defaults may not be the user's."""
    from ..protocols.protocol import protocols_for

    if analysis.loaded_scan is None:
        return []
    reference, candidate = protocols_for(analysis.scan, analysis.settings, analysis.marks.protocols)
    return [
        f"The candidate takes {candidate.averages.sum()} images at b = {_b_values_of(candidate)}, and the reference "
        f"takes {reference.averages.sum()} at b = {_b_values_of(reference)} s/mm²."
    ]


def _verdicts(analysis: Analysis) -> list[str]:
    from ..figures.protocols.tables import verdict_rows

    rows, tolerance = verdict_rows(analysis.tables["regions"]), analysis.settings.tolerance
    within, beyond, undecided = (
        rows[rows.verdict == verdict] for verdict in ("within", "beyond", "undecided")
    )
    candidate = f"candidate, {rows.candidate[0]},"
    claim = f"read the ADC of the reference, {rows.reference[0]}, within ±{tolerance:g}%"

    def place(some: "DataFrame") -> str:
        if len(rows) == 1:
            return f"in {rows.title[0]}"
        return (
            f"in all {len(rows):,} labels"
            if len(some) == len(rows)
            else f"in {len(some):,} of {len(rows):,} labels"
        )

    if len(beyond):
        unsure = f", and may not in {len(undecided):,} more" if len(undecided) else ""
        worst = beyond.loc[beyond.estimate.abs().idxmax()]
        return [
            f"The {candidate} would not {claim} {place(beyond)}{unsure}.",
            f"It would read {abs(worst.estimate):.1f}% {'lower' if worst.estimate > 0 else 'higher'} in {worst.title}.",
            *(
                f"The verdict is {verdict} for {listed(some.title)}."
                for verdict, some in (("beyond", beyond), ("undecided", undecided), ("within", within))
                if 0 < len(some) < len(rows)
            ),
        ]
    if not len(undecided):
        return [f"The {candidate} would {claim} {place(within)}."]
    sentences = [f"This pilot cannot tell whether the {candidate} would {claim} {place(undecided)}."]
    if reason := undecided.reason.mode()[0]:
        sentences.append(f"In {listed(undecided.title[undecided.reason == reason])}, {reason}.")
    if len(within):
        sentences.append(f"The verdict is within for {listed(within.title)}.")
    return sentences


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    from ..figures.protocols.tables import detail_cells, doubt_cells, verdict_cells

    table = analysis.tables["regions"]
    yield Sheet("Each label's bias (95% interval) and its parts, in % of MD", verdict_cells(table), "regions")
    if len(doubts := doubt_cells(table)):
        yield Sheet("Undecided labels", doubts, "regions")
    yield Sheet(
        "The bias from anisotropy with each cube diagonal, and the voxels", detail_cells(table), "regions"
    )


def _printed(analysis: Analysis) -> list[str]:
    from ..figures.protocols.tables import doubt_lines, verdict_cells

    table = analysis.tables["regions"]
    return [
        verdict_cells(table).to_string(index=False, max_rows=MAX_PRINTED_ROWS),
        f"Positive: the candidate reads lower. {INTERVALS_KEY}",
        *doubt_lines(table)[:MAX_PRINTED_ROWS],
        *_compared(analysis),
        _verdicts(analysis)[0],
    ]


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.protocols.forest import draw_bias_forest

    forest = partial(
        draw_bias_forest, table=analysis.tables["regions"], tolerance=analysis.settings.tolerance
    )
    yield Drawing(
        "forest", "Each label's bias against the tolerance. Positive: the candidate reads lower.", forest
    )


def _b_values_of(protocol: "Protocol") -> str:
    return ", ".join(f"{b:.0f}" for b in protocol.scheme.shell_b_values)


def describe_protocol(protocol: "Protocol") -> str:
    shells, b_values = protocol.scheme.shells, _b_values_of(protocol)
    images = ", ".join(f"{count:.0f}" for count in np.bincount(shells, protocol.averages))
    return f"{protocol.name} (b = {b_values} s/mm² with {images} images, relative SNR {protocol.snr:g})"


def _methods(analysis: Analysis) -> list[str]:
    from ..protocols.protocol import protocols_for

    settings = analysis.settings
    reference, candidate = protocols_for(analysis.scan, settings, analysis.marks.protocols)
    fitted = analysis.scan.bvals[analysis.scan.within(settings.b_min, settings.b_max).usable]
    return [
        f"ADC bias was predicted after Blackledge et al. {BLACKLEDGE}, for the candidate {describe_protocol(candidate)} "
        f"against the reference {describe_protocol(reference)}.",
        f"In each voxel, emcee {EMCEE} drew {settings.draws:,} samples of the tensor, S0 and the noise from their posterior "
        f"under a Rician likelihood, given the images with b from {fitted.min():.0f} to {fitted.max():.0f} s/mm².",
        MOVES[settings.sampler],
        "For each sample both protocols were simulated, with and without new noise, and the difference of their "
        "log-linear ADCs was taken in per cent of MD.",
        *(DECAY_METHODS if analysis.revision else FIRST_METHODS),
        f"Its 95% interval was judged against a tolerance of ±{settings.tolerance:g}%.",
    ]


KIND = Kind(
    name="bias",
    title="ADC bias",
    summary="Predict the ADC bias of one protocol against another, after Blackledge.",
    settings=BiasSettings,
    run=_run,
    table="regions",
    printed=_printed,
    conclusion=_conclusion,
    drawings=_drawings,
    sheets=_sheets,
    overlays=("systematic_bias", "systematic_bias_sd", "p_exceeds"),
    definitions={
        "Verdict": "Within or beyond the tolerance, if the bias's whole interval is; otherwise undecided. "
        "The interval holds the pilot's noise, and allows for what the pilot cannot show."
    },
    methods=_methods,
    place=label_place,
    layers=("systematic_bias",),
    widget="ADC bias",
    sample="body",
    revisions=(
        "A label's verdict now covers the noise floor and the b-values as well as anisotropy, and its bias and MD come "
        "from its mean log signal, freed of the noise floor and of a bend in the decay; the maps are as they were.",
        UNEVEN_REVISION,
        UNSEEN_REVISION,
    ),
)
