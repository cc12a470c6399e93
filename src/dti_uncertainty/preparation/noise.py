"""The steps that tell a scan's schemes what its noise model found, and the notices of that."""

from dataclasses import replace

import numpy as np

from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..noise import levels
from ..noise.model import noise_of
from .step import Outcome, Request, Step

WARNED = 0.03  # an SD of the references' gains; it moves MD by as many per cent


def _with_levels(scan: Scan) -> Scan | None:
    if (found := levels.measure_noise_levels(scan)) is None:
        return None
    k = scan.shape[2] // 2
    low, high = scan.bvals[k].argmin(), scan.bvals[k].argmax()
    differing = low if found[k, low] != 1 else abs(np.log(found[k])).argmax()
    text = (
        f"The noise at b = {scan.bvals[k, differing]:.0f} is {found[k, differing]:.1f} times that at "
        f"b = {scan.bvals[k, high]:.0f}, as after unequal averages or an earlier registration. The error bars allow "
        "for that."
    )
    return replace(
        scan, noise_levels=found, notices=(*scan.notices, Notice("uneven-noise", Rank.ROUTINE, text))
    )


def _notices(scan: Scan, request: Request) -> list[Notice]:
    noise, notices = noise_of(scan), list[Notice]()
    if not request.settings.gives_error_bars:
        return notices
    if noise.has_crossing:
        text = (
            "The signal varies with direction as no single tensor's does, as where fibres cross. That is the same in "
            "every scan, so it does not count as noise."
        )
        notices.append(Notice("crossing", Rank.ROUTINE, text))
    if (gains := noise.drift.worst).any():
        text = (
            f"The signal {'falls' if gains[-1] < gains[0] else 'rises'} by about {np.ptp(gains):.1%} from the "
            "first volume to the last. The intervals of regions allow for that."
        )
        notices.append(Notice("drift", Rank.NOTE, text))
    if scatter := noise.reference_scatter:
        text = (
            f"The images at the lowest b differ in brightness, with an SD of {scatter:.1%}. So regions' intervals are "
            "wider. If you know which image is wrong, reject it in the tab Frames, or with --frames."
        )
        notices.append(Notice("references-differ", Rank.WARNING if scatter > WARNED else Rank.NOTE, text))
    return notices


# Levels come before the alignment, which smooths the noise, and before any shell is left out.
NOISE_LEVELS = Step(
    "noise levels",
    lambda scan, request: Outcome(scan.derived("with noise levels", lambda: _with_levels(scan)) or scan),
)
NOISE_MODEL = Step("noise model", lambda scan, request: Outcome(noise_of(scan).scan), _notices)
