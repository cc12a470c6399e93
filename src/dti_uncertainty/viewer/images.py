"""Files of one volume: an anatomical image, a map that we saved, or a mask."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import voxel_sizes

from ..core.errors import InputError
from ..core.notices import Notice
from ..core.scan import Scan
from ..io.dicom.conversion import converted
from ..io.dicom.series import dicom_files, faults, holds_dicom, is_dicom
from ..io.images.volumes import is_whole, read_volume
from ..io.masks.labels import LabelMap, read_label_map
from ..io.masks.matching import mask_of
from ..io.masks.resampling import true_grids
from ..io.names import GradientFiles, has_suffix, stem
from ..io.scans.series import open_image, open_series
from ..saving.analyses import RECORD
from ..study.marks import Marks
from .grid import placement
from .offers import has_look
from .styles import LayerData, grey_limits, label_features, map_layer
from .tags import Role, Tag

WAITING = "dti_uncertainty_file"  # in the metadata of a layer that was opened before its scan
MAX_PIXELS = 1024  # along a side of the scan's slice
MAX_FINER = 8


@dataclass(frozen=True, eq=False)
class ImageFile:
    """On its own grid. `metric` is set for a map of ours, and `names` for a mask.

    `is_whole` says that it could be either a mask or an image, so that the user may overrule the guess.
    """

    path: Path
    values: np.ndarray
    affine: np.ndarray
    metric: str = ""
    names: dict[int, str] | None = None
    notices: tuple[Notice, ...] = ()
    is_whole: bool = False

    @property
    def name(self) -> str:
        return stem(self.path)

    def __deepcopy__(self, memo: dict) -> "ImageFile":
        return self


def read_image_file(path: Path, as_labels: bool | None = None) -> ImageFile:
    """`as_labels` overrules the guess whether it is a mask."""
    image = open_image(path)
    is_volume = image.shape[3] == 1
    if is_volume and (path.parent / RECORD).exists() and has_look(stem(path)):
        return ImageFile(path, *read_volume(path), metric=stem(path))
    if as_labels is not False:
        try:
            labels, affine, names, notices = read_label_map(path, is_known=bool(as_labels))
            return ImageFile(path, labels, affine, names=names, notices=notices, is_whole=is_volume)
        except InputError:
            if as_labels or has_suffix(path, (".seg.nrrd",)):
                raise
    if not is_volume:
        open_series(image, GradientFiles())  # a scan of a few volumes, whose gradients this asks for
    values, affine = read_volume(path)
    return ImageFile(path, values, affine, is_whole=is_whole(values))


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
    drawn = LabelMap(file.values if edited is None else edited.T, file.affine, file.names or {}, file.notices)
    labels, names, notices = mask_of(file.path.name, drawn, scan)
    return Marks(labels, notices=notices, label_names=names)


def _finer_grid(file: ImageFile, scan: Scan) -> np.ndarray:
    """How many of the image's voxels fit along each side of the scan's. Slices are never divided."""
    steps = np.linalg.norm(np.linalg.solve(file.affine, scan.affine)[:3, :2], axis=0)
    most = np.clip(MAX_PIXELS // np.array(scan.shape[:2]), 1, MAX_FINER)
    return np.array([*np.clip(np.ceil(steps - 0.1), 1, most), 1], int)


def _resampled(file: ImageFile, shape: tuple[int, ...], onto: np.ndarray) -> np.ndarray:
    """NaN where the file does not reach."""
    from scipy import ndimage

    to_file = np.linalg.solve(file.affine, onto)
    # Interpolation would spread NaN into a map, and is needless on the scan's own grid.
    order = 0 if file.metric or np.allclose(to_file, to_file.round(), atol=1e-3) else 1
    values = ndimage.affine_transform(
        file.values.astype(np.float32), to_file, output_shape=shape, order=order, mode="nearest"
    )
    covered = ndimage.affine_transform(
        np.ones(file.values.shape, np.uint8), to_file, output_shape=shape, order=0, mode="grid-constant"
    )
    values[covered == 0] = np.nan
    return values


def image_layer(file: ImageFile, scan: Scan) -> LayerData:
    """Resampled into the scan's own slices, since napari cannot cut obliquely. It keeps its detail in the plane."""
    finer = np.ones(3, int) if file.metric else _finer_grid(file, scan)
    to_scan = np.diag([*(1 / finer), 1.0])
    to_scan[:3, 3] = (1 / finer - 1) / 2
    values = np.empty(finer * scan.shape, np.float32)
    for slices, grid in true_grids(scan, as_shown=bool(file.metric)):
        values[:, :, slices] = _resampled(file, values.shape, grid @ to_scan)[:, :, slices]
    if np.isnan(values).all():
        raise InputError(
            f"{file.path.name} lies outside the scan. Check that it belongs to the same examination."
        )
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
