"""The heart's own metrics."""

from ..core.metrics import Metric

HELIX_ANGLE = Metric(
    "helix_angle",
    "Helix angle",
    "°",
    "The first eigenvector's rise from the circumferential direction towards the base, averaged as an axis.",
    colours="signed",
    colour_limits=(-75, 75),
    is_axis=True,
)
HELIX_SLOPE = Metric(
    "helix_slope",
    "Helix slope",
    "°/%",
    "The change of helix angle for each per cent of wall depth, from the endocardium outwards.",
    digits=2,
)
E2A = Metric(
    "e2a",
    "E2A",
    "°",
    "The second eigenvector's angle from the cross-myocyte direction towards the radial.",
    colours="signed",
    colour_limits=(-75, 75),
    is_axis=True,
)
ABS_E2A = Metric(
    "abs_e2a", "|E2A|", "°", "The median, over a region's voxels, of the size of E2A.", range=(0, 90)
)
DEPTH = Metric(
    "depth",
    "Wall depth",
    "",
    "From 0 at the endocardium to 1 at the epicardium.",
    digits=2,
    colour_limits=(0, 1),
)
METRICS = (HELIX_ANGLE, HELIX_SLOPE, E2A, ABS_E2A, DEPTH)
