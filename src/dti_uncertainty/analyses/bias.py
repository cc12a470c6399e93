"""The ADC bias of one protocol against another, after Blackledge."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..bayes.settings import COMPILED, STOCK, BiasSettings
from ..core.blocks import Control
from ..core.citations import BLACKLEDGE, CHUNG, EMCEE, citation
from ..core.errors import InputError
from ..core.result import Result
from ..core.scan import Scan
from ..study.analysis import Analysis
from ..study.kind import Drawing, Job, Kind
from ..study.marks import Decisions, Marks, Mask, gather_marks
from ..study.parts import INTERVALS_KEY, as_text, label_place, label_sheets

if TYPE_CHECKING:
    from ..bayes.protocol import Protocol
    from ..bayes.voxel import VoxelPosterior

TER_BRAAK = citation(
    "ter Braak CJF. A Markov chain Monte Carlo version of the genetic algorithm Differential Evolution. "
    "Statistics and Computing 2006;16:239–249."
)
MOVES = {
    COMPILED: "Its 160 walkers took a custom Metropolis–Hastings move, which proposes from multivariate t "
    f"distributions that were fitted during warm-up, with steps of differential evolution {TER_BRAAK} in hard voxels.",
    STOCK: f"Its 160 walkers took emcee's own differential evolution move, DEMove {TER_BRAAK}.",
}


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
        Maps of the bias with intervals, and the table `regions` with a verdict for each label.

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
    from ..bayes.maps import require_residuals
    from ..bayes.protocol import protocols_of
    from ..bayes.voxel import voxel_posterior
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
    protocols = protocols_of(chosen, scan.affine, marks.protocols)
    return voxel_posterior(
        scan, voxel, protocols, replace(chosen, sampler=STOCK) if stock else chosen, Control()
    )


def _run(job: Job[BiasSettings]) -> Result:
    from ..bayes.maps import bias_maps, require_residuals
    from ..bayes.protocol import protocols_of
    from ..bayes.regions import bias_table

    protocols = protocols_of(job.settings, job.scan.affine, job.marks.protocols)
    require_residuals(job.scan)
    voxels = bias_maps(job.scan, job.labels, protocols, job.settings, job.control)
    regions = bias_table(job.scan, job.labels, voxels.maps, protocols, job.settings, job.control)
    return replace(regions, maps=voxels.maps, notices=voxels.notices)


def _printed(analysis: Analysis) -> list[str]:
    return [
        as_text(analysis.tables["regions"], ["systematic_bias"]),
        f"Verdicts are against ±{analysis.settings.tolerance:g}%. Positive: the candidate reads lower.",
        INTERVALS_KEY,
    ]


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.forest import draw_bias_forest

    forest = partial(
        draw_bias_forest, table=analysis.tables["regions"], tolerance=analysis.settings.tolerance
    )
    yield Drawing("forest", "Each label's systematic bias against the tolerance.", forest)


def _describe(protocol: "Protocol") -> str:
    shells = protocol.scheme.shells
    b_values = ", ".join(f"{b:.0f}" for b in np.bincount(shells, protocol.scheme.bvals) / np.bincount(shells))
    return f"{protocol.name} (b = {b_values} s/mm², {protocol.averages.sum()} images, relative SNR {protocol.snr:g})"


def _methods(analysis: Analysis) -> list[str]:
    from ..bayes.protocol import protocols_of

    settings = analysis.settings
    reference, candidate = protocols_of(settings, analysis.scan.affine, analysis.marks.protocols)
    fitted = analysis.scan.bvals[analysis.scan.within(settings.b_min, settings.b_max).usable]
    return [
        f"ADC bias was predicted after Blackledge et al. {BLACKLEDGE}, for the candidate {_describe(candidate)} "
        f"against the reference {_describe(reference)}.",
        f"In each voxel, emcee {EMCEE} drew {settings.draws:,} samples of the tensor, S0 and the noise from their posterior "
        f"under a Rician likelihood, given the images with b from {fitted.min():.0f} to {fitted.max():.0f} s/mm².",
        MOVES[settings.sampler],
        "For each sample both protocols were simulated, with and without new noise, and the difference of their "
        "log-linear ADCs was taken in per cent of MD.",
        "A label's systematic bias is that of its mean tensor, less the offset that noise gave in a simulation of that "
        f"tensor; its 95% interval came from a residual bootstrap of whole images {CHUNG}.",
        f"The interval, widened by the offset, was judged against a tolerance of ±{settings.tolerance:g}%.",
    ]


KIND = Kind(
    name="bias",
    title="ADC bias",
    summary="Predict the ADC bias of one protocol against another, after Blackledge.",
    settings=BiasSettings,
    run=_run,
    table="regions",
    printed=_printed,
    drawings=_drawings,
    sheets=label_sheets,
    overlays=("systematic_bias", "systematic_bias_sd", "p_exceeds"),
    definitions={
        "Verdict": "Within or beyond, if the whole interval is, after widening by the noise's offset; otherwise undecided."
    },
    methods=_methods,
    place=label_place,
    layers=("systematic_bias",),
    widget="ADC bias",
    sample="body",
)
