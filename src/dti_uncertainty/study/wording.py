"""Descriptions in words: of a scan, and of an analysis's methods as its settings had them."""

import numpy as np

from ..bootstrap.support import obstacle
from ..core.scan import Scan
from ..core.settings import METHODS, BiasSettings, BootstrapSettings, FitSettings
from ..tensor.foreground import foreground_of_slice, noise_level, reference_image
from .analysis import Analysis
from .folder import PRODUCT
from .provenance import versions

REFERENCES = {
    "Pieciak": "Pieciak T. Bootstrap uncertainty estimation of canine cardiac fibers anisotropy and diffusivity on DT-MRI data. "
    "Computing in Cardiology, 2012.",
    "Chung": "Chung S, Lu Y, Henry RG. Comparison of bootstrap approaches for estimation of uncertainties of DTI parameters. "
    "NeuroImage 2006;33:531–541.",
    "Cerqueira": "Cerqueira MD et al. Standardized myocardial segmentation and nomenclature for tomographic imaging of the heart. "
    "Circulation 2002;105:539–542.",
    "Blackledge": "Blackledge MD, Thrussell I, Yu S. Bayesian methods accurately predict ADC bias resulting from clinical "
    "diffusion-encoding gradients. Proc Intl Soc Mag Reson Med 2024;32:5070. doi:10.58530/2024/5070.",
    "Foreman-Mackey": "Foreman-Mackey D, Hogg DW, Lang D, Goodman J. emcee: the MCMC hammer. PASP 2013;125:306–312.",
}  # fmt: skip


def describe_scan(scan: Scan) -> dict[str, str]:
    """Grid, scheme, SNR and the methods that it supports."""
    k = scan.shape[2] // 2
    scheme, tissue, noise = scan.schemes[k], foreground_of_slice(scan, k), noise_level(scan)
    per_slice = f" (slice {k}; the tables differ by slice)" * (len(set(scan.schemes)) > 1)
    snr = np.median(reference_image(scan, k)[tissue]) / noise if tissue.any() and noise else np.nan
    reasons = {method: obstacle(scan, method) for method in METHODS} | {
        "ADC bias": obstacle(scan, "residual")
    }
    facts = {
        "Grid": "{} × {} × {} voxels".format(*scan.shape)
        + " of {:.3g} × {:.3g} × {:.3g} mm".format(*scan.voxel_size),
        "Volumes": f"{len(scheme)}, in {scheme.direction_count} directions{per_slice}",
        "Shells": "; ".join(scheme.describe()),
        "Repeats": f"up to {most} of an encoding"
        if (most := np.bincount(scheme.repeats).max()) > 1
        else "none",
        "SNR": f"about {snr:.0f} at the lowest b (median in slice {k})" if snr < 1e4 else "not measurable",
        "Supports": ", ".join(name for name, reason in reasons.items() if not reason),
    }
    if lacking := [f"{name} ({reason})" for name, reason in reasons.items() if reason]:
        facts["Not"] = "; ".join(lacking)
    return facts


def describe_methods(analysis: Analysis) -> tuple[str, list[str]]:
    """A paragraph for a paper, and the works that it cites."""
    settings, sentences = analysis.settings, []
    if settings.align:
        sentences.append(
            "Each slice's frames were aligned in plane, by sub-voxel translation to their median position."
        )
    if "frames" in analysis.tables:
        frames = analysis.tables["frames"]
        how = "by their loss of signal in the mask" if settings.reject else "by hand"
        by_user = (frames.decided_by == "user").sum()
        decided = f"; the user decided on {by_user}" * bool(by_user and settings.reject)
        sentences.append(
            f"Of {len(frames):,} frames, {frames.rejected.sum():,} were rejected {how}{decided}."
            * bool(settings.reject or by_user)
        )
    if isinstance(settings, FitSettings):
        weighting = "weighted" if settings.estimator == "wls" else "unweighted"
        sentences.append(
            f"Tensors were fitted by {weighting} least squares on the log signal, held to non-negative eigenvalues."
        )
    if isinstance(settings, BootstrapSettings):
        sentences += _bootstrap_sentences(analysis, settings)
    if isinstance(settings, BiasSettings):
        sentences += _bias_sentences(analysis, settings)
    sentences.append(f"The software was {PRODUCT} {versions()[PRODUCT]}, with seed {settings.seed}.")
    text = " ".join(filter(None, sentences))
    cited = sorted(
        (name for name in REFERENCES if f"[{name}]" in text), key=lambda name: text.index(f"[{name}]")
    )
    for number, name in enumerate(cited, 1):
        text = text.replace(f"[{name}]", f"[{number}]")
    return text, [REFERENCES[name] for name in cited]


def _named(method: str) -> str:
    return "the ROI bootstrap [Pieciak]" if method == "roi" else f"the {method} bootstrap [Chung]"


def _bootstrap_sentences(analysis: Analysis, settings: BootstrapSettings) -> list[str]:
    sentences = []
    if analysis.kind == "heart":
        sentences.append(
            "The left ventricle's wall was divided into the 17 AHA segments [Cerqueira] from the two right-ventricular "
            "insertions, and at half its depth into endocardium and epicardium."
        )
    if analysis.maps:
        sentences.append(f"Each voxel's standard errors came from {_named(settings.method)}.")
    if "regions" in analysis.tables and analysis.tables["regions"].se.notna().any():
        sentences.append(
            f"For regions, {_named('residual' if settings.method == 'roi' else settings.method)} resampled whole images, "
            "which keeps the correlation of neighbours' noise, and its estimate of bias was subtracted from FA."
        )
    if "points" in analysis.tables:
        methods = " and ".join(map(_named, analysis.tables["points"].method.unique()))
        sentences.append(
            f"At points, standard errors came from {methods}, and the replicates' normality was checked by Lilliefors' test."
        )
    return [
        *sentences,
        f"There were {settings.replicates:,} replicates, and 95% intervals are the estimate ± Student's t × the standard error.",
        "Those of FA in single voxels were stretched to allow for the bias from noise."
        * (settings.method != "roi" or analysis.kind == "points"),
    ]


def _bias_sentences(analysis: Analysis, settings: BiasSettings) -> list[str]:
    from ..bayes.protocol import Protocol, protocols_of

    def describe(protocol: Protocol) -> str:
        shells = protocol.scheme.shells
        b_values = ", ".join(
            f"{b:.0f}" for b in np.bincount(shells, protocol.scheme.bvals) / np.bincount(shells)
        )
        return f"{protocol.name} (b = {b_values} s/mm², {protocol.averages.sum()} images, relative SNR {protocol.snr:g})"

    reference, candidate = protocols_of(settings, analysis.scan.affine, analysis.marks.protocols)
    fitted = analysis.scan.bvals[analysis.scan.within(settings.b_min, settings.b_max).usable]
    return [
        f"ADC bias was predicted after Blackledge et al. [Blackledge], for the candidate {describe(candidate)} "
        f"against the reference {describe(reference)}.",
        f"In each voxel, emcee [Foreman-Mackey] drew {settings.draws:,} samples of the tensor, S0 and the noise from their posterior "
        f"under a Rician likelihood, given the images with b from {fitted.min():.0f} to {fitted.max():.0f} s/mm².",
        "For each sample both protocols were simulated, with and without new noise, and the difference of their log-linear ADCs was "
        "taken in per cent of MD.",
        "A label's systematic bias is that of its mean tensor, less the offset that noise gave in a simulation of that tensor; "
        "its 95% interval came from a residual bootstrap of whole images [Chung].",
        f"The interval, widened by the offset, was judged against a tolerance of ±{settings.tolerance:g}%.",
    ]  # fmt: skip
