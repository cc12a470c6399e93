"""Which figures an analysis has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.blocks import Control
from ..core.settings import BiasSettings
from .analysis import Analysis
from .folder import write_folder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..bayes.voxel import VoxelPosterior


class Drawing(NamedTuple):
    name: str
    caption: str
    draw: Callable[["Figure"], None]


def drawings_of(analysis: Analysis) -> Iterator[Drawing]:
    if not analysis.tables:
        return
    from ..figures.bullseye import draw_bullseyes
    from ..figures.densities import draw_point_densities, draw_segment_densities
    from ..figures.forest import draw_bias_forest, draw_region_forest
    from ..figures.frames import draw_frames
    from ..figures.tables import by_segment

    tables = analysis.tables
    if isinstance(analysis.settings, BiasSettings):
        forest = partial(draw_bias_forest, table=tables["regions"], tolerance=analysis.settings.tolerance)
        yield Drawing("forest", "Each label's systematic bias against the tolerance.", forest)
    elif analysis.kind == "bootstrap":
        yield Drawing(
            "forest", "Each label's mean MD and FA.", partial(draw_region_forest, table=tables["regions"])
        )
    if "segments" in tables:
        segments = partial(draw_bullseyes, table=tables["segments"])
        caption = (
            "Whole segments (top) and their standard errors (bottom), seen from the apex. Grey: no value."
        )
        yield Drawing(
            "bullseye_segments",
            caption,
            partial(segments, metrics=("md", "fa", "helix_slope", "abs_e2a"), split=False),
        )
        caption = "The endocardial and epicardial half of each segment."
        yield Drawing(
            "bullseye_layers", caption, partial(segments, metrics=("md", "fa", "helix_angle"), split=True)
        )
    if "points" in tables:
        named, replicates = by_segment(tables["points"]), analysis.replicates["points"]
        if len(named):
            caption = "Values and standard errors at the points that are named for a segment."
            yield Drawing(
                "bullseye_points",
                caption,
                partial(draw_bullseyes, table=named, metrics=("md", "fa"), split=True),
            )
            caption = "Bootstrap densities by segment. Each is scaled to its own peak."
            yield Drawing(
                "densities_by_segment",
                caption,
                partial(draw_segment_densities, table=tables["points"], replicates=replicates),
            )
        if analysis.kind == "points" or not len(named):
            caption = "Bootstrap densities at each point. Each is scaled to its own peak."
            yield Drawing(
                "densities",
                caption,
                partial(draw_point_densities, table=tables["points"], replicates=replicates),
            )
    frames = tables.get("frames")
    if frames is not None and frames[["rejected", "shift_i", "shift_j"]].any(axis=None):
        yield Drawing(
            "frames",
            "Each frame's shift from the median position, and its loss of signal in the wall.",
            partial(draw_frames, table=frames),
        )


def export(draw: Callable[["Figure"], None], *paths: Path) -> None:
    """Draw at a journal's page width, and save in each path's format."""
    from ..figures.style import new_figure, save_figure

    draw(figure := new_figure())
    save_figure(figure, *paths)


def export_as(draw: Callable[["Figure"], None], stem: Path, formats: Sequence[str]) -> None:
    """As SVG, and in the other formats given."""
    export(draw, *(stem.with_suffix(f".{kind}") for kind in dict.fromkeys(["svg", *formats])))


def write_figures(
    folder: Path, analysis: Analysis, formats: Sequence[str], control: Control
) -> dict[str, bytes]:
    """Save each figure. Return them as SVG by caption, for the report."""
    pictures = {}
    for name, caption, draw in drawings_of(analysis):
        control.check()
        export_as(draw, folder / name, formats)
        pictures[caption] = (folder / f"{name}.svg").read_bytes()
    return pictures


def save_voxel(
    posterior: "VoxelPosterior", settings: BiasSettings, folder: Path, formats: Sequence[str], overwrite: bool
) -> None:
    """One voxel's draws as a table, with their figure."""
    import pandas as pd

    from ..figures.voxel import draw_voxel
    from ..io.tables import write_table

    def write(staging: Path) -> None:
        step, walker = np.indices(posterior.draws["bias"].shape)
        columns: dict[str, Any] = {"step": step, "walker": walker, **posterior.draws}
        write_table(
            staging / "draws.csv", pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})
        )
        export_as(
            partial(draw_voxel, posterior=posterior, tolerance=settings.tolerance), staging / "voxel", formats
        )

    record = {
        "voxel": posterior.voxel,
        "settings": asdict(settings),
        "ess": posterior.ess,
        "rhat": posterior.rhat,
    }
    write_folder(folder / "voxel.json", record, write, overwrite)
