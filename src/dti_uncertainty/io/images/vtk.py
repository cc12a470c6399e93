"""Voxels as a mesh that ParaView opens."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...tensor.voxels import first_eigenvectors

# The corners of a voxel, in the order of VTK's hexahedron.
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1), (0, 1, 1)])


def write_vtk(
    path: Path, mask: np.ndarray, affine: np.ndarray, maps: Mapping[str, np.ndarray], tensors: np.ndarray
) -> None:
    """A cell for each voxel of the mask, in mm of scanner RAS. It has the maps' values, and the vector `fibre`.

    `tensors` (X, Y, Z, 6) are in scanner RAS too.
    """
    import meshio

    # A left-handed grid would turn every cell inside out.
    corners = CORNERS if np.linalg.det(affine[:3, :3]) > 0 else np.roll(CORNERS, 4, axis=0)
    indices, cells = np.unique(
        (np.argwhere(mask)[:, None] + corners).reshape(-1, 3), axis=0, return_inverse=True
    )
    points = (indices - 0.5) @ affine[:3, :3].T + affine[:3, 3]
    values = {name: image[mask] for name, image in maps.items()} | {
        "fibre": first_eigenvectors(tensors[mask].T).T
    }
    data = {name: [np.ascontiguousarray(column, np.float32)] for name, column in values.items()}
    mesh = meshio.Mesh(points.astype(np.float32), [("hexahedron", cells.reshape(-1, 8))], cell_data=data)
    meshio.write(path, mesh, "vtk")
