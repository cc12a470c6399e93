"""The heart's own metrics."""

from typing import TYPE_CHECKING

from ..core.metrics import Metric
from ..core.notices import Notice, Rank

if TYPE_CHECKING:
    from pandas import DataFrame

HELIX_ANGLE = Metric(
    "helix_angle",
    "Helix angle",
    "°",
    "The first eigenvector's rise from the circumferential direction towards the base. A place's is that "
    "at a fixed depth: halfway through the wall, or a quarter of the way in from its endocardium or epicardium.",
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
    "abs_e2a",
    "|E2A|",
    "°",
    "The median size of E2A over a place's voxels, freed of noise's pull towards 45°.",
    range=(0, 90),
)
DEPTH = Metric(
    "depth",
    "Wall depth",
    "",
    "From 0 at the endocardium to 1 at the epicardium.",
    digits=2,
    colour_limits=(0, 1),
)
TRANSVERSE_ANGLE = Metric(
    "transverse_angle",
    "Transverse angle",
    "°",
    "The first eigenvector's turn out of the wall, from the circumferential direction towards the outward normal.",
    colours="signed",
    colour_limits=(-30, 30),
    is_axis=True,
)
MODE = Metric(
    "mode",
    "Mode",
    "",
    "The shape of a place's typical tensor, from −1 for a disc to 1 for a cigar, freed of the bias from noise.",
    digits=2,
    range=(-1, 1),
    colours="signed",
    colour_limits=(-1, 1),
)
WALL_THICKNESS = Metric(
    "wall_thickness",
    "Wall thickness",
    "mm",
    "From the endocardium to the epicardium, along the wall's normal.",
)
SNR = Metric("snr", "SNR", "", "The fitted signal at b = 0 over the SD of one image's noise.", digits=1)
LEFT_OUT = Metric(
    "left_out",
    "Left out",
    "",
    "Edge voxels that are not myocardium, or only partly. They stay out of the places' values.",
    digits=0,
    colour_limits=(0, 1),
)
HANDED = 30.0  # degrees of helix angle, as papers divide them
SHARES = tuple(
    Metric(
        title.lower().replace("-", "_"),
        title,
        "%",
        f"The share of a place's voxels whose helix angle is {angles}.",
        scale=100,
        digits=1,
        range=(0, 1),
    )
    for title, angles in [
        ("Left-handed", "under −30°"),
        ("Circumferential", "from −30° to 30°"),
        ("Right-handed", "over 30°"),
    ]
)
METRICS = (
    HELIX_ANGLE,
    HELIX_SLOPE,
    E2A,
    ABS_E2A,
    TRANSVERSE_ANGLE,
    *SHARES,
    MODE,
    WALL_THICKNESS,
    SNR,
    DEPTH,
    LEFT_OUT,
)
IN_A_FRAME = tuple(
    metric.name for metric in (HELIX_ANGLE, HELIX_SLOPE, ABS_E2A, TRANSVERSE_ANGLE, *SHARES, WALL_THICKNESS)
)
MIXED_FRAMES = Notice(
    "mixed-frames",
    Rank.WARNING,
    "The angles were left out of the comparison, as some are in the wall's frame and some in the slice's. "
    "A single slice has only the latter. Analyse all scans with --angles slice.",
)


def frame_of(table: "DataFrame") -> str:
    """The frame of a table's angles: "wall" or "slice". Empty if it has none, or is older than that column."""
    return next((frame for frame in table.get("angles", ()) if frame in ("wall", "slice")), "")


def frame_note(table: "DataFrame") -> str:
    """For a figure or a caption."""
    return f"Angles in the {frame}'s frame" if (frame := frame_of(table)) else ""
