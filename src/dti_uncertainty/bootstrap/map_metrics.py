"""The maps that a bootstrap gives beside the measures' own."""

from ..core.metrics import Metric

CONE = Metric(
    "cone",
    "Cone of uncertainty",
    "°",
    "The angle from their mean axis within which 95% of the replicates' first eigenvectors lie.",
    colours="error",
)
POOL_SIZE = Metric("pool", "Pool size", "", "How many voxels the ROI bootstrap drew from.", digits=0)
METRICS = (CONE, POOL_SIZE)
