"""A diffusion scan in memory."""

import hashlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .blocks import Block
from .errors import InputError
from .notices import Notice, Rank, ranked
from .scheme import Scheme
from .signal_models import SignalModel, model_for

if TYPE_CHECKING:
    from dipy.core.gradients import GradientTable

MAX_LABELS = 5000  # in a mask
SHELL_WIDTH = 0.2  # of its b, either way, as heart rates make it
B_ROUNDING = 0.02  # by which a shell may miss the b that the user knows it by
Value = TypeVar("Value")


@dataclass(frozen=True)
class Source:
    """What the user asked to open: enough to read the same scan again."""

    paths: tuple[Path, ...]
    bval: Path | None = None
    bvec: Path | None = None
    grad: Path | None = None
    series: tuple[str, ...] = ()
    steam_rr: float | None = None


class Scanner(NamedTuple):
    """What the header says of the machine. `averages` went into each stored image, and is 0 if it does not say."""

    name: str = ""
    averages: int = 0


def describe_shape(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def unit_axes(affine: np.ndarray) -> np.ndarray:
    """The image axes in scanner RAS, as unit columns."""
    return affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)


@dataclass(frozen=True, eq=False)
class Scan:
    """Magnitude images in the file's axis order, with a gradient table for each slice.

    A scan is read-only. To change the images, edit a copy and give it to `scan_from_arrays`.

    Attributes
    ----------
    data
        (X, Y, Z, N) float32 in Fortran order. Slices lie along the third axis.
    affine
        From voxel indices to scanner RAS, in mm.
    voxel_size
        In mm. It differs from the affine's only where that is a stand-in.
    bvals, bvecs
        (Z, N) in s/mm², and (Z, N, 3) unit vectors in scanner RAS. A zero vector is isotropic.
    usable
        (Z, N): false for frames that are left out of every analysis.
    notices
        Whatever was assumed, converted or left out.
    ceiling
        The value at which samples were clipped, once preparation has found it and set them to infinity.
    source
        What was asked for, if the scan came from files.
    checksums
        Of every file, as it was when it was read. A DICOM folder counts as one file.
    denoising
        The methods of denoising across volumes that the header or its sidecar names, such as "MP-PCA".
        It is empty if they name none.
    scanner
        Its make, model and field strength as `name`, and its `averages`, as far as the header gives them.
    scanner_adc
        (X, Y, Z) in mm²/s: the scanner's own map, if the folder has one. It is NaN where the scanner gives none.
    slice_offsets
        (Z), in slices: how far each truly lies from its place in `affine`, if the scan's stations are off one grid.
    folder_scans
        Every scan that the folder offers: its name for `series`, and its b-values and size.
    noise_levels
        (Z, N): each frame's relative noise SD, once preparation has found that they differ.
    misfit
        (Z, N, patterns): how the noise model saw the log signal leave the signal model, if it did.
    alignment_error
        Set when frames are aligned. It gives the changes of a block's tensors, (count, 6, voxels), whose
        random sum is the error that the alignment leaves and that residuals cannot show.

    Examples
    --------
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> scan.bvals.shape == (scan.shape[2], 18), scan.data.flags.writeable
    (True, False)
    """

    data: np.ndarray = field(repr=False)
    affine: np.ndarray = field(repr=False)
    voxel_size: tuple[float, float, float]
    bvals: np.ndarray = field(repr=False)
    bvecs: np.ndarray = field(repr=False)
    usable: np.ndarray = field(repr=False)
    notices: tuple[Notice, ...] = ()
    ceiling: float = np.inf
    source: Source | None = None
    checksums: Mapping[Path, str] = field(default_factory=dict, repr=False)
    denoising: str = ""
    scanner: Scanner = field(default_factory=Scanner, repr=False)
    scanner_adc: np.ndarray | None = field(default=None, repr=False)
    slice_offsets: np.ndarray | None = field(default=None, repr=False)
    folder_scans: Mapping[str, str] = field(default_factory=dict, repr=False)
    noise_levels: np.ndarray | None = field(default=None, repr=False)
    misfit: np.ndarray | None = field(default=None, repr=False)
    alignment_error: Callable[["Scan", Block], np.ndarray] | None = field(default=None, repr=False)
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", np.asfortranarray(self.data))
        for array in (self.data, self.affine, self.bvals, self.bvecs, self.usable):
            array.flags.writeable = False
        object.__setattr__(self, "notices", ranked(self.notices))

    def derived(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """What `compute` returns. It is worked out once for each key, and lives as long as the scan."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that was read."""
        return tuple(self.checksums)

    @cached_property
    def digest(self) -> str:
        """A checksum that is the same for the same data, wherever it lies."""
        digest = hashlib.sha256(
            repr((sorted(self.checksums.values()), self.source and self.source.series)).encode()
        )
        if self.source and self.source.steam_rr is not None:
            digest.update(repr(float(self.source.steam_rr)).encode())
        for array in (
            () if self.checksums else (self.data.T, self.affine, self.bvals, self.bvecs, self.usable)
        ):
            digest.update(array.data if array.flags.c_contiguous else array.tobytes())
        return digest.hexdigest()

    @property
    def shape(self) -> tuple[int, int, int]:
        """The grid, without the volume axis."""
        x, y, z, _ = self.data.shape
        return x, y, z

    @property
    def name(self) -> str:
        return self.source.paths[0].name if self.source else "scan"

    @cached_property
    def model(self) -> SignalModel:
        """A tensor if the directions allow one, and otherwise the ADC alone. Leaving frames out does not change it."""
        k = int(self.usable.sum(axis=1).argmax())
        return model_for(Scheme(self.bvals[k], self.bvecs[k]).direction_count)

    @cached_property
    def schemes(self) -> tuple[Scheme, ...]:
        """Each slice's usable frames. Slices with equal tables share one object."""
        known: dict[bytes, Scheme] = {}

        def scheme_of(k: int) -> Scheme:
            columns = self.bvals, self.bvecs, self.noise_levels, self.misfit
            table = [None if column is None else column[k, self.usable[k]] for column in columns]
            key = b"".join(part.tobytes() for part in table if part is not None)
            return known.setdefault(key, Scheme(*table, self.model))  # type: ignore[arg-type, call-arg]

        return tuple(map(scheme_of, range(self.shape[2])))

    def check(self) -> None:
        """Refuse a scan with a slice that cannot be fitted."""
        for k, scheme in enumerate(self.schemes):
            try:
                scheme.check()
            except InputError as error:
                place = f", slice {k}" if len(set(self.schemes)) > 1 else ""
                raise InputError(f"{self.name}{place}: {error}") from None

    @property
    def single_image_noise(self) -> float:
        """In σ: that of the noisiest shell, even if it is not fitted. The others are means of several such images."""
        if self.noise_levels is None:
            return 1.0
        highest_fitted = np.where(self.usable, self.bvals, -1).argmax()  # whose noise is σ
        return float(self.noise_levels.max() / self.noise_levels.flat[highest_fitted])

    def frames(self, k: int) -> np.ndarray:
        """The usable images of slice `k`, as (frames, X, Y). It is a view, unless some are left out."""
        stored = self.data.T[:, k]
        return (stored if self.usable[k].all() else stored[self.usable[k]]).swapaxes(1, 2)

    def signals(self, k: int, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The usable samples of some voxels of slice `k`, as (frames, voxels)."""
        frames = self.data.T.reshape(self.data.shape[3], -1)  # one flat index is three times as quick
        samples = frames.take(np.ravel_multi_index((i, j, k), self.shape, order="F"), axis=1)
        return samples if self.usable[k].all() else samples[self.usable[k]]

    def within(self, b_min: float, b_max: float) -> "Scan":
        """The same scan, using only the shells whose b lies in a range."""
        usable = self.usable.copy()
        for row, scheme in zip(usable, self.schemes, strict=True):
            nominal = scheme.shell_b_values[scheme.shells]
            # b-values that rise in small steps form one long shell, which has no nominal b.
            b = np.where(abs(scheme.bvals - nominal) <= SHELL_WIDTH * nominal, nominal, scheme.bvals)
            row[row] = (b >= b_min * (1 - B_ROUNDING)) & (b <= b_max * (1 + B_ROUNDING))
        if np.array_equal(usable, self.usable):
            return self
        text = f"Only the shells with b from {b_min:g} to {min(b_max, self.bvals.max()):g} were fitted."
        if self.scanner_adc is not None:
            text += " The scanner's own map keeps the range that the scanner chose."
        notice = Notice("b-range", Rank.ROUTINE, text)
        restricted = replace(self, usable=usable, notices=(*self.notices, notice))
        try:
            restricted.check()
        except InputError as error:
            raise InputError(f"{error} Widen the range of fitted b-values.") from None
        return restricted

    def gradient_table(self, k: int = 0) -> "GradientTable":
        """All of slice `k`'s frames as a dipy table, with directions in scanner RAS."""
        from dipy.core.gradients import gradient_table

        return gradient_table(self.bvals[k], bvecs=self.bvecs[k], b0_threshold=0)
