"""A scanner's signal can drift as it warms. If the images at low b come first, a fall passes for diffusion.

The drift shows within the shells. It is not undone, since a file need not keep its volumes in the order of their
acquisition. Regions' error bars allow for it instead.
"""

import numpy as np

from ..core.notices import Notice, Rank
from ..core.scan import Scan
from .frame_gains import frame_gains
from .step import Request, Step

CHANCE = 1e-3
LEAST_DRIFT = 0.005  # over the whole scan
LEAST_SHOWN = (
    0.3  # of the order's SD; if the directions follow the order, slight misfit would pass for a large drift
)


def drift_of(scan: Scan) -> float:
    """The change of the log gain from one volume to the next. Zero unless it stands out from the frames' scatter."""
    return scan.derived("drift", lambda: _measure(scan))


def _measure(scan: Scan) -> float:
    from scipy.special import stdtrit

    if not (slices := frame_gains(scan)) or (freedom := min(one.spare for one in slices) - 1) < 0.5:
        return 0.0
    gains = np.mean([one.halves for one in slices], axis=(0, 1))
    order = np.mean([one.order for one in slices], axis=0)
    if order.std() < LEAST_SHOWN * np.arange(len(order)).std():
        return 0.0
    slope = gains @ order / (order @ order)
    error = np.linalg.norm(gains - slope * order) / np.sqrt(freedom * (order @ order))
    is_sure = abs(slope) > max(stdtrit(freedom, 1 - CHANCE / 2) * error, LEAST_DRIFT / len(order))
    return float(slope) if is_sure else 0.0


def _check(scan: Scan, request: Request) -> list[Notice]:
    if not (request.settings.gives_error_bars and (slope := drift_of(scan))):
        return []
    text = (
        f"The signal {'falls' if slope < 0 else 'rises'} by about {abs(slope) * (scan.data.shape[3] - 1):.1%} from the "
        "first volume to the last. Regions' intervals of MD, FA, AD and RD allow for that. Spreading the images at "
        "low b through the scan would narrow them."
    )
    return [Notice("drift", Rank.NOTE, text)]


DRIFT = Step("drift", check=_check)
