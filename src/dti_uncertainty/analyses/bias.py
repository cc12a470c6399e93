"""The ADC bias of one protocol against another, after Blackledge."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..core.blocks import Control
from ..core.citations import BLACKLEDGE, CHUNG, EMCEE, citation
from ..core.errors import InputError
from ..core.notices import Notice, Rank, counted, listed
from ..core.result import Result
from ..core.scan import Scan
from ..protocols.settings import COMPILED, STOCK, UNKNOWN, BiasSettings, ProtocolSettings
from ..study.analysis import Analysis
from ..study.kind import Drawing, Front, Job, Kind, Sheet
from ..study.marks import Decisions, Marks, Mask, gather_marks
from ..study.parts import INTERVALS_KEY, MAX_PRINTED_ROWS, MODEL_REVISION, UNEVEN_REVISION, label_place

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
LIMITS = (
    "No verdict covers a change of echo time, diffusion time or fat suppression, or the gradients' non-linearity, "
    "which differs with their direction. A verdict holds for these labels of this one subject, on this scanner."
)
SEARCHED_SINCE = 4  # the first revision that knew a search's directions
UNSEEN_REVISION = (
    "Intervals now allow for crossing fibres, and for every way of averaging and every noise floor that the pilot "
    "leaves open. A direction with three decimals gets a search's interval. A trace image in a protocol's file "
    "counts as three."
)
SCHEFFE = citation(
    "Scheffé H. A method for judging all contrasts in the analysis of variance. Biometrika 1953;40:87–104."
)
SEARCHED_METHODS = f"To allow for the search, the intervals held for all directions at once {SCHEFFE}."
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
    from ..protocols.protocol import encodings_table, protocols_for
    from ..protocols.voxels.maps import bias_maps

    protocols = protocols_for(job.scan, job.settings, job.marks.protocols)
    require_residuals(job.scan)
    voxels = bias_maps(job.scan, job.labels, protocols, job.settings, job.control)
    regions = bias_table(job.scan, job.labels, voxels.maps, protocols, job.settings, job.control)
    tables = regions.tables | {"encodings": encodings_table(protocols)}
    return replace(regions, maps=voxels.maps, tables=tables, notices=regions.notices + voxels.notices)


def _protocols(analysis: Analysis) -> tuple["Protocol", "Protocol"]:
    from ..protocols.protocol import protocols_for

    return protocols_for(analysis.scan, analysis.settings, analysis.marks.protocols)


def _conclusion(analysis: Analysis) -> list[str]:
    return [*_verdicts(analysis), *cost_of(analysis)]


def cost_of(analysis: Analysis) -> list[str]:
    """The images that the candidate saves and the precision that it loses, and whether a search chose it."""
    if analysis.loaded_scan is None:
        return []
    reference, candidate = _protocols(analysis)
    old, new = reference.averages.sum(), candidate.averages.sum()
    change = f"{abs(new / old - 1):.0%} {'fewer' if new < old else 'more'}"
    sentence = f"The candidate takes {new} images" + (
        f" in place of {old}, {change}" if new != old else ", as the reference does"
    )
    table = analysis.tables["regions"]
    if len(ratios := table.estimate[table.metric == "noise_ratio"].dropna()):
        span = " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (ratios.min(), ratios.max())))
        sentence += f", and the noise of a voxel's ADC would be {span} times the reference's"
    searched = (
        "Its directions are taken to come from a search of this pilot, and the intervals allow for that."
    )
    return [
        f"{sentence}.",
        *([searched] if candidate.is_searched and analysis.revision >= SEARCHED_SINCE else []),
    ]


def _front(analysis: Analysis) -> Front:
    from ..figures.protocols.tables import compared_cells, decision_cells, doubt_cells

    table, settings = analysis.tables["regions"], analysis.settings
    caption = (
        "The verdict for each label is within or beyond only if the bias's whole 95% interval is. The bias is reference "
        "− candidate, in % of the mean diffusivity. ADCs are in 10⁻³ mm²/s. With a noise ratio over 1, the candidate is "
        "less precise."
    )
    sheets = [
        Sheet("The two protocols", compared_cells(_protocols(analysis)), "regions"),
        Sheet(caption, decision_cells(table), "regions"),
    ]
    if len(doubts := doubt_cells(table)):
        sheets.append(Sheet("Undecided labels", doubts, "regions"))
    question = (
        f"Would the candidate protocol read the same mean ADC as the reference, within ±{settings.tolerance:g}%? "
        "The answer is a prediction from one pilot scan."
    )
    return Front(question, sheets, " ".join([LIMITS, *given_facts(settings)]))


def given_facts(settings: ProtocolSettings) -> list[str]:
    """What the verdicts take from the user, unchecked."""
    facts = [
        settings.pilot_averages and f"the pilot's images hold {counted(settings.pilot_averages, 'average')}",
        settings.averaging != UNKNOWN and f"the scanner averages {settings.averaging} images",
        settings.coils and f"it adds {counted(settings.coils, 'coil')} in squares",
        settings.fibres != UNKNOWN and "no fibres cross",
    ]
    stated = "; ".join(str(fact) for fact in facts if fact)
    return [f"The user stated that {stated}."] if stated else []


def _diagnostics(analysis: Analysis) -> Iterator[Notice]:
    if "ess" in analysis.maps and np.isfinite(ess := analysis.maps["ess"]).any():
        text = (
            f"The sampler serves the maps, and no verdict rests on it. The median voxel has {np.nanmedian(ess):,.0f} "
            f"effective draws, and the largest R-hat is {np.nanmax(analysis.maps['rhat']):.3f}."
        )
        yield Notice("sampler", Rank.ROUTINE, text)
    yield from (notice for notice in analysis.notices if notice.code in ("no-posterior", "not-converged"))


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
            *([f"The verdict is beyond for {listed(beyond.title)}."] if 1 < len(beyond) < len(rows) else []),
        ]
    if not len(undecided):
        return [f"The {candidate} would {claim} {place(within)}."]
    sentences = [f"This pilot cannot tell whether the {candidate} would {claim} {place(undecided)}."]
    if len(within):
        sentences.append(f"The verdict is within for {listed(within.title)}.")
    return sentences


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    from ..figures.protocols.tables import detail_cells, verdict_cells

    table = analysis.tables["regions"]
    yield Sheet("Each label's bias (95% interval) and its parts, in % of MD", verdict_cells(table), "regions")
    yield Sheet(
        "The bias from anisotropy with each cube diagonal, and the voxels", detail_cells(table), "regions"
    )


def _printed(analysis: Analysis) -> list[str]:
    from ..figures.protocols.tables import compared_cells, decision_cells, doubt_lines

    table = analysis.tables["regions"]
    return [
        compared_cells(_protocols(analysis)).to_string(index=False),
        decision_cells(table).to_string(index=False, max_rows=MAX_PRINTED_ROWS),
        f"ADCs are in 10⁻³ mm²/s. Positive: the candidate reads lower. {INTERVALS_KEY}",
        *doubt_lines(table)[:MAX_PRINTED_ROWS],
        *cost_of(analysis),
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


def describe_protocol(protocol: "Protocol") -> str:
    shells, b_values = protocol.scheme.shells, protocol.b_values_text
    images = ", ".join(f"{count:.0f}" for count in np.bincount(shells, protocol.averages))
    return f"{protocol.name} (b = {b_values} s/mm² with {images} images, relative SNR {protocol.snr:g})"


def robust_methods(settings: ProtocolSettings) -> list[str]:
    return (
        ["Samples that lay far from a robust fit were left out of the pilot."]
        if settings.fit.drops_outliers
        else []
    )


def _methods(analysis: Analysis) -> list[str]:
    settings, (reference, candidate) = analysis.settings, _protocols(analysis)
    fitted = analysis.scan.bvals[analysis.scan.within(settings.b_min, settings.b_max).usable]
    return [
        f"ADC bias was predicted after Blackledge et al. {BLACKLEDGE}, for the candidate {describe_protocol(candidate)} "
        f"against the reference {describe_protocol(reference)}.",
        f"In each voxel, emcee {EMCEE} drew {settings.draws:,} samples of the tensor, S0 and the noise from their posterior "
        f"under a Rician likelihood, given the images with b from {fitted.min():.0f} to {fitted.max():.0f} s/mm².",
        MOVES[settings.sampler],
        *robust_methods(settings),
        "For each sample both protocols were simulated, with and without new noise, and the difference of their "
        "log-linear ADCs was taken in per cent of MD.",
        *(DECAY_METHODS[: 2 + (analysis.revision >= SEARCHED_SINCE)] if analysis.revision else FIRST_METHODS),
        f"Its 95% interval was judged against a tolerance of ±{settings.tolerance:g}%.",
        *([SEARCHED_METHODS] if candidate.is_searched and analysis.revision >= SEARCHED_SINCE else []),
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
    front=_front,
    diagnostics=_diagnostics,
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
        MODEL_REVISION,
        UNSEEN_REVISION,
    ),
)
