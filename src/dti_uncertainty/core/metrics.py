"""What each number is called, its unit, and its definition."""

from typing import Any, NamedTuple

from .directions import DIAGONALS


def as_axis(degrees: Any) -> Any:
    """The same axis, between −90° and 90°."""
    return (degrees + 90) % 180 - 90


class Metric(NamedTuple):
    title: str
    unit: str
    definition: str
    scale: float = 1.0  # from the files' unit to the one shown
    digits: int = 1

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def show(self, value: float) -> str:
        return f"{value * self.scale:z.{self.digits}f}".replace("-", "−") if value == value else "–"


METRICS = {
    "md": Metric("MD", "10⁻³ mm²/s", "Mean diffusivity: the mean of the tensor's eigenvalues.", 1e3, 3),
    "fa": Metric(
        "FA", "", "Fractional anisotropy. Noise raises it; a region's FA has that bias subtracted.", 1, 3
    ),
    "cone": Metric(
        "Cone of uncertainty",
        "°",
        "The angle from their mean axis within which 95% of the replicates' first eigenvectors lie.",
    ),
    "helix_angle": Metric(
        "Helix angle",
        "°",
        "The first eigenvector's rise from the circumferential direction towards the base, averaged as an axis.",
    ),
    "helix_slope": Metric(
        "Helix slope",
        "°/%",
        "The change of helix angle for each per cent of wall depth, from the endocardium outwards.",
        1,
        2,
    ),
    "e2a": Metric(
        "E2A", "°", "The second eigenvector's angle from the cross-myocyte direction towards the radial."
    ),
    "abs_e2a": Metric("|E2A|", "°", "The median, over a region's voxels, of the size of E2A."),
    "systematic_bias": Metric(
        "Systematic bias",
        "%",
        "100 × (reference ADC − candidate ADC) / MD with no new noise: what anisotropy alone causes. "
        "Positive means that the candidate reads lower.",
    ),
    "bias": Metric(
        "Bias with noise",
        "%",
        "The same difference as two new scans would read it, their noise included. For a region it is "
        "the mean over voxels, and the interval covers only this scan's noise.",
    ),
    "mean_abs_bias": Metric(
        "Mean |bias|",
        "%",
        "The mean size of the voxels' systematic biases. It does not cancel between fibre directions, and noise raises it.",
    ),
    "noise_scatter": Metric(
        "Noise scatter",
        "%",
        "The SD that the two new scans' noise adds to one voxel's bias; the median over the region.",
    ),
    "p_exceeds": Metric(
        "P(beyond tolerance)",
        "",
        "The posterior probability that a voxel's systematic bias exceeds the tolerance in size.",
        1,
        2,
    ),
    "depth": Metric("Wall depth", "", "From 0 at the endocardium to 1 at the epicardium.", 1, 2),
    "pool": Metric("Pool size", "", "How many voxels the ROI bootstrap drew from.", 1, 0),
    "ess": Metric(
        "Effective draws", "", "The smallest effective sample size among the eight parameters.", 1, 0
    ),
    "rhat": Metric("R-hat", "", "The largest nested split R-hat among the eight parameters.", 1, 3),
}

DIAGONAL_METRICS = {f"systematic_bias_{name.replace('-', '_')}": vector for name, vector in DIAGONALS.items()}
METRICS |= {
    name: Metric(
        "({},{},{})".format(*vector), "%", "The systematic bias with this cube diagonal as the candidate."
    )
    for name, vector in DIAGONAL_METRICS.items()
}
