"""FreeSurfer's MGH and MGZ images."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError, MGHImage

from .image import Image, refusing_damage


def open_mgh(path: Path, name: str) -> Image:
    with refusing_damage(name, ImageFileError, MGHError, TypeError):
        image = MGHImage.from_filename(path, mmap=False)
    shape = (*map(int, image.shape), 1)[:4]

    def volumes() -> Iterator[np.ndarray]:
        with refusing_damage(name):
            stored = np.asarray(image.dataobj)
        yield from np.moveaxis(stored.astype(stored.dtype.newbyteorder("=")).reshape(shape), 3, 0)

    return Image(name, shape, image.affine, voxel_sizes(image.affine), volumes, files=(path,))
