"""The maps that a bootstrap gives beside the measures' own."""

from ..core.metrics import Metric
from ..tensor.measures import DIFFUSIVITY

CONE = Metric(
    "cone",
    "Cone of uncertainty",
    "°",
    "The angle from their mean axis within which 95% of the replicates' first eigenvectors lie.",
    colours="error",
)
POOL_SIZE = Metric("pool", "Pool size", "", "How many voxels the ROI bootstrap drew from.", digits=0)
SCANNER_ADC = Metric(
    "scanner_adc",
    "Scanner's ADC",
    definition="The map that the scanner made itself, from the scan's folder. For a label, its mean.",
    **DIFFUSIVITY,  # type: ignore[arg-type]
)
METRICS = (CONE, POOL_SIZE, SCANNER_ADC)
