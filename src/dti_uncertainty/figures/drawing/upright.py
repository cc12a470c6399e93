"""Which way up a slice is shown."""

from typing import NamedTuple

import numpy as np

from ...core.scan import unit_axes

# Right and down on a radiologist's screen, in RAS, for sagittal, coronal and axial slices.
_SCREENS = np.array([[[0, -1, 0], [0, 0, -1]], [[-1, 0, 0], [0, 0, -1]], [[-1, 0, 0], [0, -1, 0]]])


class Upright(NamedTuple):
    """Unless `swapped`, i runs across the screen and j down it."""

    swapped: bool
    rightwards: bool
    downwards: bool

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """From (i, j, ...) to (rows, columns, ...)."""
        rows = image if self.swapped else image.swapaxes(0, 1)
        return rows[:: 1 if self.downwards else -1, :: 1 if self.rightwards else -1]


def upright(affine: np.ndarray) -> Upright:
    """The turn or flip that comes nearest to the radiological view of the nearest plane."""
    axes = unit_axes(affine)
    on_screen = _SCREENS[abs(np.cross(axes[:, 0], axes[:, 1])).argmax()] @ axes[:, :2]
    swapped = abs(on_screen[0, 1] * on_screen[1, 0]) > abs(on_screen[0, 0] * on_screen[1, 1])
    right, down = (on_screen[:, ::-1] if swapped else on_screen).diagonal()
    return Upright(bool(swapped), bool(right > 0), bool(down > 0))
