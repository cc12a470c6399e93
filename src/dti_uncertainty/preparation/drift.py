"""A scanner's signal can drift as it warms. If the images at low b come first, a fall passes for diffusion.

The drift shows within the shells. It is not undone, since a file need not keep its volumes in the order of their
acquisition. Regions' error bars allow for it instead.
"""

import numpy as np

from ..core.notices import Notice, Rank
from ..core.scan import Scan
from .frame_gains import frame_gains
from .frames.wall_signal import unexplained_by
from .step import Request, Step

CHANCE = 5e-4  # for each course
RIVAL_CHANCE = 0.01
LEAST_DRIFT = 0.005  # over the whole scan
# Of a course's SD. If the directions follow the order, slight misfit would pass for a large drift.
LEAST_SHOWN = 0.3
WARM_UPS = 3, 10  # volumes in which a gain settles


def drift_of(scan: Scan) -> np.ndarray:
    """Each volume's log gain. All are zero unless their course stands out from the frames' scatter."""
    return scan.derived("drift", lambda: _measure(scan))


def _courses(volumes: int) -> tuple[np.ndarray, np.ndarray]:
    """(courses, volumes): a steady change and gains that settle; and the steps that joining two runs may leave."""
    order = np.arange(volumes)
    smooth = np.array([order / volumes, *(np.exp(-order / time) for time in WARM_UPS)])
    return smooth, (order >= order[1:, None]).astype(float)


def _measure(scan: Scan) -> np.ndarray:
    """Of the courses that fit about as well as the best one, that which moves MD most."""
    from scipy.special import fdtri

    k, none = int(scan.usable.sum(axis=1).argmax()), np.zeros(scan.data.shape[3])
    if not (slices := frame_gains(scan)) or (freedom := min(one.spare for one in slices) - 1) < 0.5:
        return none
    scheme, usable = scan.schemes[k], scan.usable[k]
    gains = np.mean([one.halves for one in slices], axis=(0, 1))[usable]
    smooth, steps = _courses(len(none))
    courses = np.vstack([smooth, steps])
    shown = courses[:, usable] @ unexplained_by(scheme.design, scheme.shells)
    sizes = shown @ gains / (shown**2).sum(axis=1).clip(1e-9)
    misfits = ((gains - sizes[:, None] * shown) ** 2).sum(axis=1)
    misfits[shown.std(axis=1) <= LEAST_SHOWN * courses.std(axis=1) + 1e-9] = np.inf
    is_sure = (gains @ gains > misfits * (1 + fdtri(1, freedom, 1 - CHANCE) / freedom)) & (
        abs(sizes) > LEAST_DRIFT
    )
    if not is_sure[: len(smooth)].any():
        return none
    is_rival = misfits <= misfits.min() * (1 + fdtri(1, freedom, 1 - RIVAL_CHANCE) / freedom)
    effects = sizes * (courses[:, usable] @ np.linalg.pinv(scheme.design)[:3].sum(axis=0))
    worst = np.where(is_rival, abs(effects), -1).argmax()
    return sizes[worst] * courses[worst]


def _check(scan: Scan, request: Request) -> list[Notice]:
    if not (request.settings.gives_error_bars and (gains := drift_of(scan)).any()):
        return []
    text = (
        f"The signal {'falls' if gains[-1] < gains[0] else 'rises'} by about {np.ptp(gains):.1%} from the "
        "first volume to the last. The intervals of regions allow for that. Spreading the images at "
        "low b through the scan would narrow them."
    )
    return [Notice("drift", Rank.NOTE, text)]


DRIFT = Step("drift", check=_check)
