"""The metrics of the ADC bias."""

from ..core.directions import DIAGONALS
from ..core.metrics import Metric

SYSTEMATIC_BIAS = Metric(
    "systematic_bias",
    "Systematic bias",
    "%",
    "100 × (reference ADC − candidate ADC) / MD with no new noise: what anisotropy alone causes. "
    "Positive means that the candidate reads lower.",
    colours="signed",
)
TOTAL_BIAS = Metric(
    "total_bias",
    "Total bias",
    "%",
    "100 × (reference ADC − candidate ADC) / MD as the two protocols would read the label: the sum of the parts from "
    "anisotropy, the noise floor and the b-values. Positive means that the candidate reads lower.",
    colours="signed",
)
FLOOR_BIAS = Metric(
    "floor_bias",
    "From the noise floor",
    "%",
    "The part of the total bias that comes from the two new scans' noise floor, which makes an ADC read low.",
)
B_VALUE_BIAS = Metric(
    "b_value_bias",
    "From the b-values",
    "%",
    "The part of the total bias that comes from different b-values, where perfusion or kurtosis bends the decay.",
)
REFERENCE_ADC, CANDIDATE_ADC = (
    Metric(
        f"{role}_adc",
        f"{role.capitalize()} ADC",
        "10⁻³ mm²/s",
        f"The mean ADC that a scanner would read in the label with the {role} protocol, noise floor included.",
        scale=1e3,
        digits=3,
    )
    for role in ("reference", "candidate")
)
NOISE_RATIO = Metric(
    "noise_ratio",
    "Noise ratio",
    "",
    "The SD of one voxel's ADC with the candidate ÷ that with the reference. Over 1, the candidate is less precise.",
    digits=2,
)
BIAS = Metric(
    "bias",
    "Bias with noise",
    "%",
    "The systematic bias with two new scans' noise added, as in Blackledge's paper. It leaves out the b-values' "
    "part. For a region it is the mean over voxels, and the interval covers only this scan's noise.",
    colours="signed",
)
MEAN_ABS_BIAS = Metric(
    "mean_abs_bias",
    "Mean |bias|",
    "%",
    "The mean size of the voxels' systematic biases. It does not cancel between fibre directions, and noise raises it.",
)
NOISE_SCATTER = Metric(
    "noise_scatter",
    "Noise scatter",
    "%",
    "The SD that the two new scans' noise adds to one voxel's bias; the median over the region.",
    colours="error",
)
P_EXCEEDS = Metric(
    "p_exceeds",
    "P(beyond tolerance)",
    "",
    "The posterior probability that a voxel's systematic bias exceeds the tolerance in size.",
    digits=2,
    colours="error",
    colour_limits=(0, 1),
)
ESS = Metric(
    "ess", "Effective draws", "", "The smallest effective sample size among the eight parameters.", digits=0
)
RHAT = Metric("rhat", "R-hat", "", "The largest nested split R-hat among the eight parameters.", digits=3)

DIAGONAL_METRICS = {f"systematic_bias_{name.replace('-', '_')}": vector for name, vector in DIAGONALS.items()}
DIAGONAL_BIASES = tuple(
    Metric(
        name,
        "({},{},{})".format(*vector),
        "%",
        "The systematic bias with this cube diagonal as the candidate.",
    )
    for name, vector in DIAGONAL_METRICS.items()
)
METRICS = (
    SYSTEMATIC_BIAS,
    TOTAL_BIAS,
    FLOOR_BIAS,
    B_VALUE_BIAS,
    REFERENCE_ADC,
    CANDIDATE_ADC,
    NOISE_RATIO,
    BIAS,
    MEAN_ABS_BIAS,
    NOISE_SCATTER,
    P_EXCEEDS,
    ESS,
    RHAT,
    *DIAGONAL_BIASES,
)
