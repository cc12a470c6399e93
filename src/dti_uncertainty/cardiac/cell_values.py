"""From the wall's cells to the rows that a place has beyond the measures."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ..bootstrap.methods import BootstrapSettings
from ..regions.estimate import Estimate
from ..regions.frame_errors import FrameErrors
from ..regions.table import EstimateRows
from ..regions.values import Region, RegionValues
from ..regions.voxels import Voxels
from ..tensor.measures import MEASURES
from . import fibre_rows
from .cells import STEPS, Cells, Place
from .fibre_rows import Patch, Row
from .wall import Wall


class CellValues:
    """What the fitted voxels say, cell by cell. `maps` are those of the angles, and `is_edge` marks the voxels along the contour."""

    def __init__(
        self,
        wall: Wall,
        cells: Cells,
        voxels: Voxels,
        maps: Mapping[str, np.ndarray],
        is_edge: np.ndarray,
        settings: BootstrapSettings,
    ) -> None:
        self.cells, self.cell_of = cells, cells.of_voxels(voxels.index)
        self.voxel = float(np.mean(voxels.scan.voxel_size[:2]))
        self.sizes, self.radius = abs(maps["e2a"][voxels.index]), wall.radius
        self.s0, self.variance = (self._by_cell(values) for values in (voxels.s0, voxels.noise**2))
        self.thicknesses = self._by_cell(wall.thickness[voxels.index])
        self.normal_doubts = self._by_cell(wall.normal_doubt[voxels.index])
        self.normal_scatters = self._by_cell(wall.normal_scatter[voxels.index])
        rng = np.random.default_rng([settings.seed, 3])
        self.slice_draws = rng.standard_normal((wall.depth.shape[2], settings.replicates))
        self.helix = maps["helix_angle"][voxels.index]
        invariants = _invariants(voxels.tensors)
        self.shapes = [
            [self._by_cell(values + hidden) for values in invariants]
            for hidden in (0, np.where(is_edge, np.nan, 0))
        ]

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        """(2, cells): the sum of the values that are known, and their number."""
        known = np.isfinite(values)
        weights = np.where(known, values, 0), known
        return np.array([np.bincount(self.cell_of, part, len(self.cells.k)) for part in weights])

    @staticmethod
    def _mean(by_cell: np.ndarray, chosen: np.ndarray) -> float:
        total, count = by_cell[:, chosen].sum(axis=1)
        return float(total / count) if count else np.nan

    def counts(self, chosen: np.ndarray) -> dict[str, int]:
        """The columns that say how many voxels were used, and how many were left out."""
        kept, left_out = (int(self.s0[1, chosen & (self.cells.left_out == side)].sum()) for side in (0, 1))
        return {"voxels": kept, "left_out": left_out}

    def profile(self, level: Place, values: RegionValues, errors: FrameErrors, rows: EstimateRows) -> None:
        """Add the rows of each step of depth."""
        through = self.patch(level.cells, errors)
        for step in range(STEPS):
            chosen, depth = level.cells & (self.cells.step == step), (step + 0.5) / STEPS
            if (patch := self.patch(chosen, errors)).tally["voxels"]:
                place, counts = {**level.columns, "depth": depth}, self.counts(chosen)
                helix = fibre_rows.helix_row(patch, through, depth)
                rows.put(place, helix.metric, helix.estimate, **helix.columns(), **counts)
                measures, raw = fibre_rows.profile_measures(patch.tally, values)
                rows.put(place, MEASURES, measures, raw=raw, noise_bias=raw - measures.value, **counts)

    def members(self, chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero((chosen & ~self.cells.left_out).take(self.cell_of))

    def patch(self, chosen: np.ndarray, errors: FrameErrors, with_cap: bool = False) -> Patch:
        chosen = chosen & ((self.cells.step >= 0) | with_cap)
        tally = errors.added_to(self.cells.tally(chosen & ~self.cells.left_out))
        thickness, doubt = (self._mean(values, chosen) for values in (self.thicknesses, self.normal_doubts))
        return Patch(tally, errors, thickness, self.radius, self.voxel, doubt)

    def turns(self, chosen: np.ndarray) -> np.ndarray:
        """Replicates of the degrees by which the mean normal errs. Each slice's slope has noise of its own."""
        sums, counts = self.normal_scatters[:, chosen]
        return sums @ self.slice_draws[self.cells.k[chosen]] / counts.sum()

    def sizes_in(self, members: np.ndarray) -> np.ndarray:
        sizes = self.sizes[members]
        return sizes[np.isfinite(sizes)]

    @cached_property
    def spread(self) -> float:
        every = np.ones(len(self.cells.k), bool)
        return fibre_rows.sheetlet_spread(
            self.patch(every, FrameErrors()), self.sizes_in(self.members(every))
        )

    def rows(
        self, place: Place, region: Region, measures: Estimate, errors: FrameErrors
    ) -> tuple[Estimate, list[Row]]:
        """The place's `measures` with its allowance for blur, and its further rows."""
        patch, kept, rows = self.patch(place.cells, errors), place.cells & ~self.cells.left_out, []
        is_whole_wall = np.array_equal(place.cells, place.through)
        through = patch if is_whole_wall else self.patch(place.through, errors)
        if patch.tally["voxels"]:
            rows.append(fibre_rows.helix_row(patch, through, place.depth))
            rows += [fibre_rows.slope_row(patch)] if is_whole_wall else []
            sizes = self.sizes_in(region.members)
            rows.append(fibre_rows.e2a_row(patch, through, sizes, self.spread, self.turns(kept)))
            rows.append(fibre_rows.transverse_row(patch))
            if is_whole_wall and place.table == "ventricle":
                inside = (own[self.cell_of] & np.isfinite(self.helix) for own in (kept, place.cells))
                rows += fibre_rows.share_rows(patch, *(self.helix[own] for own in inside))
        if self.cells.tally(kept)["voxels"]:
            whole, inner = (
                fibre_rows.mode_of(*(self._mean(part, kept) for part in shape)) for shape in self.shapes
            )
            with_cap = self.patch(kept, errors, with_cap=True) if (self.cells.step[kept] < 0).any() else patch
            rows.append(fibre_rows.mode_row(with_cap, through, contour=inner - whole))
        snr = self._mean(self.s0, kept) / (np.sqrt(self._mean(self.variance, kept)) or np.nan)
        rows += fibre_rows.description_rows(patch.thickness if is_whole_wall else np.nan, snr)
        return fibre_rows.with_blur(measures, through), rows


def _invariants(tensors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared norm and the determinant of each deviator, of tensors (voxels, 6)."""
    (xx, yy, zz), (xy, xz, yz) = tensors.T[:3] - tensors.T[:3].mean(axis=0), tensors.T[3:]
    square = xx**2 + yy**2 + zz**2 + 2 * (xy**2 + xz**2 + yz**2)
    return square, xx * yy * zz + 2 * xy * xz * yz - xx * yz**2 - yy * xz**2 - zz * xy**2
