"""One voxel's posterior as a folder."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..figures.protocols.voxel import draw_voxel
from ..io.text.tables import write_table
from ..protocols.settings import BiasSettings
from ..protocols.voxels.inspection import VoxelPosterior
from ..report.drawings import export_as
from .folder import write_folder


def save_voxel(
    posterior: VoxelPosterior, settings: BiasSettings, folder: Path, formats: Sequence[str], overwrite: bool
) -> None:
    """One voxel's draws as a table, with their figure."""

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
        "acceptance": float(posterior.acceptance_fraction.mean()),
    }
    write_folder(folder / "voxel.json", record, write, overwrite)
