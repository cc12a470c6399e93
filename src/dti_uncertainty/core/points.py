"""Named places in a scan."""

from typing import NamedTuple

LANDMARKS = ("anterior", "inferior")


class Point(NamedTuple):
    """Zero-based voxel indices in the file's own axis order; fractions are allowed.

    Examples
    --------
    >>> dti.Point("septum", 30.4, 41.6, 2).voxel
    (30, 42, 2)
    """

    name: str
    i: float
    j: float
    k: float

    @property
    def voxel(self) -> tuple[int, int, int]:
        """The voxel that holds the point."""
        return int((self.i + 0.5) // 1), int((self.j + 0.5) // 1), int((self.k + 0.5) // 1)

    def lies_in(self, shape: tuple[int, int, int]) -> bool:
        return all(0 <= index < size for index, size in zip(self.voxel, shape, strict=True))
