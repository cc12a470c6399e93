"""Files of one volume: an anatomical image, a map that we saved, or a mask."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import voxel_sizes

from ..core.errors import InputError
from ..core.scan import Scan
from ..io.dicom.conversion import converted
from ..io.dicom.series import dicom_files, faults, holds_dicom, is_dicom
from ..io.images.volumes import is_label_map, read_volume
from ..io.masks.labels import read_label_map
from ..io.masks.matching import place_labels
from ..io.names import stem
from ..io.scans.series import open_image
from ..saving.analyses import RECORD
from ..study.marks import Marks, gather_marks
from .grid import placement
from .offers import has_look
from .styles import LayerData, grey_limits, label_features, map_layer
from .tags import Role, Tag

WAITING = "dti_uncertainty_file"  # in the metadata of a layer that was opened before its scan
MAX_PIXELS = 1024  # along a side of the scan's slice
MAX_FINER = 8


@dataclass(frozen=True, eq=False)
class ImageFile:
    """On its own grid. `metric` is set for a map of ours, and `names` for a mask."""

    path: Path
    values: np.ndarray
    affine: np.ndarray
    metric: str = ""
    names: dict[int, str] | None = None

    @property
    def name(self) -> str:
        return stem(self.path)

    def __deepcopy__(self, memo: dict) -> "ImageFile":
        return self


def read_image_file(path: Path) -> ImageFile:
    if open_image(path).shape[3] == 1:
        values, affine = read_volume(path)
        if (path.parent / RECORD).exists() and has_look(stem(path)):
            return ImageFile(path, values, affine, metric=stem(path))
        if not _holds_labels(values, path):
            return ImageFile(path, values, affine)
    drawn = read_label_map(path)
    return ImageFile(path, drawn.labels, drawn.affine, names=drawn.names)


def read_dicom_image(path: Path) -> ImageFile | None:
    """A DICOM folder, or one of its files, if it holds one 3-D series, such as a T2 image."""
    folder = path.parent if is_dicom(path) else path
    if not (folder.is_dir() and holds_dicom(folder)):
        return None
    with converted(dicom_files(folder)) as conversion:
        images = list(conversion.images.values())
        if len(images) != 1 or conversion.status or faults(conversion) or open_image(images[0]).shape[3] > 1:
            return None
        values, affine = read_volume(images[0])
        return ImageFile(folder, np.array(values), affine)


def _holds_labels(values: np.ndarray, path: Path) -> bool:
    """Labels that were stored with a scale factor show only once it is undone."""
    if is_label_map(values):
        return True
    try:
        return bool(open_image(path).scaling) and read_label_map(path).labels.any().item()
    except InputError:
        return False


def waiting_layer(file: ImageFile) -> LayerData:
    """On the file's own grid, until there is a scan to place it on."""
    options = {
        "name": file.name,
        "scale": tuple(voxel_sizes(file.affine)[::-1]),
        "units": ("mm", "mm", "mm"),
        "metadata": {WAITING: file},
    }
    if file.names is not None:
        return LayerData(file.values.T.copy(), options | label_features(file.names), "labels")
    return LayerData(file.values.T, options | {"rgb": False}, "image")


def marks_of(file: ImageFile, scan: Scan, edited: np.ndarray | None = None) -> Marks:
    """A mask on the scan's grid. `edited` is the data of its waiting layer, which the user may have painted on."""
    if edited is None or np.array_equal(edited.T, file.values):
        return gather_marks(scan, file.path)
    labels, notices = place_labels(edited.T, file.affine, scan, file.names)
    if not labels.any():
        raise InputError(
            f"{file.name} marks no voxel of the scan. Check that it belongs to the same examination."
        )
    return Marks(labels, notices=notices, label_names=file.names or {})


def _finer_grid(file: ImageFile, scan: Scan) -> np.ndarray:
    """How many of the image's voxels fit along each side of the scan's. Slices are never divided."""
    steps = np.linalg.norm(np.linalg.solve(file.affine, scan.affine)[:3, :2], axis=0)
    most = np.clip(MAX_PIXELS // np.array(scan.shape[:2]), 1, MAX_FINER)
    return np.array([*np.clip(np.ceil(steps - 0.1), 1, most), 1], int)


def image_layer(file: ImageFile, scan: Scan) -> LayerData:
    """Resampled into the scan's own slices, since napari cannot cut obliquely. It keeps its detail in the plane."""
    from scipy import ndimage

    finer = np.ones(3, int) if file.metric else _finer_grid(file, scan)
    to_scan = np.diag([*(1 / finer), 1.0])
    to_scan[:3, 3] = (1 / finer - 1) / 2
    to_file = np.linalg.solve(file.affine, scan.affine @ to_scan)
    shape = tuple(finer * scan.shape)
    # Interpolation would spread NaN into a map, and is needless on the scan's own grid.
    is_exact = bool(file.metric) or np.allclose(to_file, to_file.round(), atol=1e-3)
    values = ndimage.affine_transform(
        file.values.astype(np.float32),
        to_file,
        output_shape=shape,
        order=0 if is_exact else 1,
        mode="nearest",
    )
    covered = ndimage.affine_transform(
        np.ones(file.values.shape, np.uint8), to_file, output_shape=shape, order=0, mode="grid-constant"
    )
    if not covered.any():
        raise InputError(
            f"{file.path.name} lies outside the scan. Check that it belongs to the same examination."
        )
    values[covered == 0] = np.nan
    if file.metric:
        layer = map_layer(Tag(Role.NONE, scan, file.metric, caption=file.path.parent.name), values)
        layer.options.update(name=f"saved {layer.options['name']}", visible=True)
        return layer
    options = placement(Tag(Role.NONE, scan)) | {
        "name": file.name,
        "scale": tuple(scan.voxel_size / finer)[::-1],
        "translate": tuple(scan.voxel_size * to_scan[:3, 3])[::-1],
        "contrast_limits": grey_limits(values),
        "rgb": False,
    }
    return LayerData(np.ascontiguousarray(values.T), options, "image")
