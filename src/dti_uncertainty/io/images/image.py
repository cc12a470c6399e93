"""An image whose header has been read, and whose voxels can be."""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from ...core.errors import InputError
from ...core.notices import Notice
from ...core.scan import describe_shape

BYTES_PER_SAMPLE = 4
MAX_VOLUMES = 5000
READ_ERRORS = (OSError, EOFError, ValueError, LookupError, OverflowError, zlib.error)


@dataclass(frozen=True, eq=False)
class Image:
    """`shape` is (X, Y, Z, N), and `volumes` reads the N volumes in turn. `files[0]` is the header.

    `name` is for refusals, and never for notices, which are saved. `description` is the header's free text.
    `scaling` is the slope and intercept that were applied to stored integers, if any were.
    """

    name: str
    shape: tuple[int, ...]
    affine: np.ndarray
    voxel_size: np.ndarray
    volumes: Callable[[], Iterator[np.ndarray]]
    notices: tuple[Notice, ...] = ()
    files: tuple[Path, ...] = ()
    description: str = ""
    scaling: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        check_size(self.name, self.shape)
        axes = self.affine[:3, :3]
        if not np.isfinite(self.affine).all() or np.linalg.matrix_rank(axes) < 3:
            raise InputError(f"{self.name}: the header's affine does not span three axes. Repair the header.")


def check_size(name: str, shape: tuple[int, ...]) -> None:
    if min(shape) < 1:
        raise InputError(
            f"{name} is empty or damaged: its shape is {describe_shape(shape)}. Export it again."
        )
    if shape[3] > MAX_VOLUMES:
        raise InputError(
            f"{name} is too large: it has {shape[3]:,} volumes, and the limit is {MAX_VOLUMES:,}. Leave some out."
        )
    if (needed := BYTES_PER_SAMPLE * math.prod(shape)) > psutil.virtual_memory().total:
        check_memory(f"{name}, of {describe_shape(shape)} samples,", needed)


def check_memory(name: str, needed: int) -> None:
    free = psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{name} is too large: it needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is "
            "free. Crop it, or close other programs."
        )


@contextmanager
def refusing_damage(name: str, *library_errors: type[Exception]) -> Iterator[None]:
    """Turn the many ways in which a library fails on a broken file into one refusal."""
    damage: tuple[type[Exception], ...] = (*READ_ERRORS, *library_errors)
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{name} cannot be opened: {error.strerror or error}. Check the path.") from None
    except damage as error:
        detail = str(error).partition("\n")[0][:120]
        raise InputError(f"{name} is truncated or damaged ({detail}). Copy or export it again.") from None
