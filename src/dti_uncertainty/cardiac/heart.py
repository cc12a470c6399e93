"""The whole cardiac study: maps, the tables of its places with intervals, and Pieciak's points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..bootstrap.mask import resample_mask, voxel_notices
from ..bootstrap.methods import RESIDUAL, ROI, BootstrapSettings
from ..bootstrap.points import bootstrap_at_points
from ..core.blocks import Control
from ..core.notices import Notice, Rank, ranked
from ..core.points import Point
from ..core.result import Result
from ..core.scan import Scan
from ..regions.maps import fit_maps
from ..regions.voxels import fitted_voxels
from .angles import FibreAngles
from .cells import Cells, cell_codes, has_few_slices
from .heart_metrics import IN_A_FRAME
from .helix import check_gradient_axes, overall_helix, sample_fibres
from .segments import astray
from .tables import heart_tables
from .wall import Wall, place_points


def study_heart(
    scan: Scan,
    labels: np.ndarray,
    wall: Wall,
    points: Sequence[Point],
    settings: BootstrapSettings,
    control: Control,
) -> Result:
    """With no points given, Pieciak's 33 are placed."""
    inside, quietly = wall.segments > 0, control.quiet()
    voxels = fitted_voxels(scan, inside, settings.fit, quietly)
    fibres = sample_fibres(voxels, wall)
    axes = check_gradient_axes(scan, fibres, settings.gradient_axes)
    notices = [*axes.notices, *wall.notices]
    codes, names = cell_codes(wall, labels)
    angles = FibreAngles(wall, overall_helix(fibres), control)
    errors, tallies = resample_mask(scan, codes, settings, control, angles, by_slice=has_few_slices(wall))
    places = heart_tables(wall, Cells(codes, names, tallies), voxels, angles.maps, settings, quietly)
    for_points = replace(settings, method=ROI.name) if settings.bootstrap is RESIDUAL else settings
    clicked = bootstrap_at_points(scan, points or place_points(wall), wall.segments, for_points, quietly)
    # The user did not choose the automatic points, and what troubles them is said of the voxels already.
    notices += clicked.notices if points else ()
    notices += places.notices + voxel_notices(scan, inside & ~wall.left_out, errors.maps, settings.bootstrap)
    nothing = np.float32(np.nan)
    maps = errors.maps | angles.maps
    maps |= {
        "segments": np.where(inside, wall.segments.astype(np.float32), nothing),
        "depth": wall.depth,
        "left_out": np.where(wall.left_out, np.float32(1), nothing),
    }
    maps |= fit_maps(voxels, control, with_measures=False).maps
    if names_astray := ", ".join(f"'{point.name}'" for point in astray(points, wall.segments)):
        text = f"These points lie in another segment than the one they are named for: {names_astray}."
        notices.append(Notice("points-astray", Rank.NOTE, text))
    return Result(
        maps=maps,
        tables={name: _with_frame(table, wall) for name, table in places.tables.items()}
        | clicked.tables
        | axes.tables,
        replicates=places.replicates | clicked.replicates,
        notices=ranked(notices),
    )


def _with_frame(table: pd.DataFrame, wall: Wall) -> pd.DataFrame:
    """The column `angles` names the frame in the rows that depend on it."""
    return table.assign(angles=np.where(table.metric.isin(IN_A_FRAME), wall.angles, ""))
