"""Gradient directions whose axes are swapped or flipped are put right, as the user says."""

import re
from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..core.notices import Notice, Rank
from ..core.scan import Scan, unit_axes
from ..core.settings import ScanSettings
from .step import Outcome, Request, Step

IMAGE_AXES, SCANNER_AXES = "ijk", "xyz"


def axes_matrix(text: str, affine: np.ndarray) -> np.ndarray:
    """The matrix that corrects directions in scanner RAS, from their new components, as in 'j,i,-k'."""
    if not text.strip():
        return np.eye(3)
    parts = re.findall(r"[+-]?[^\s,;]", text.lower().replace("−", "-"))
    letters = "".join(sorted(part[-1] for part in parts))
    if letters not in (IMAGE_AXES, SCANNER_AXES):
        raise InputError(
            f"gradient_axes is {text!r}. Give i, j and k, or else x, y and z, once each in their new order, "
            "with a minus before any that is flipped: for example 'j,i,k' or 'i,j,-k'."
        )
    change = np.zeros((3, 3))
    for row, part in enumerate(parts):
        change[row, letters.index(part[-1])] = -1 if part.startswith("-") else 1
    axes = unit_axes(affine) if letters == IMAGE_AXES else np.eye(3)
    # Slices that are staggered give a sheared affine, for which the nearest rotation stands in.
    left, _, right = np.linalg.svd(axes)
    axes = left @ right
    return axes @ change @ axes.T


def _correct(scan: Scan, request: Request) -> Outcome:
    text = request.settings.gradient_axes
    if not text.strip():
        return Outcome(scan)

    def corrected() -> Scan:
        notice = Notice("axes-corrected", Rank.ROUTINE, f"The directions' components were read as {text}.")
        bvecs = scan.bvecs @ axes_matrix(text, scan.affine).T
        return replace(scan, bvecs=bvecs, notices=(*scan.notices, notice))

    # One object for each correction, since a scan remembers the alignment of its frames.
    return Outcome(scan.derived(("gradient axes", text), corrected))


def _describe(settings: ScanSettings, table: object) -> list[str]:
    if not settings.gradient_axes.strip():
        return []
    return [f"The components of the diffusion directions were corrected to ({settings.gradient_axes})."]


GRADIENT_AXES = Step("gradient-axes", _correct, describe=_describe)
