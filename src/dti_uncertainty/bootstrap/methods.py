"""The four bootstraps, and the settings that choose one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core.citations import CHUNG, PIECIAK
from ..core.errors import InputError
from ..core.scan import Scan
from ..core.scheme import Scheme
from ..core.settings import setting
from ..tensor.estimators import FitSettings
from . import picks as plans
from . import support


@dataclass(frozen=True)
class Method:
    """One way to resample a scan.

    Attributes
    ----------
    answers
        What its standard error holds.
    plan, freedom
        See `plans` and `support`.
    rules_out
        Why a scheme cannot support the method, if it cannot.
    uses_neighbours
        Whether it draws from neighbouring voxels and refits, rather than from a voxel's own noise. Its spread is
        then not noise alone, and it cannot serve regions.
    """

    name: str
    title: str
    answers: str
    citation: str
    plan: Callable[[Scheme, np.ndarray], Any]
    freedom: Callable[[Scheme], np.ndarray]
    rules_out: Callable[[Scheme], str | None]
    uses_neighbours: bool = False

    @property
    def cited(self) -> str:
        return f"the {self.title} bootstrap {self.citation}"

    def obstacle(self, scan: Scan) -> str | None:
        """Why the method cannot run on a scan, if it cannot."""
        return next(filter(None, map(self.rules_out, dict.fromkeys(scan.schemes))), None)

    def require(self, scan: Scan) -> None:
        """Refuse a scan that cannot support the method, naming those that it can."""
        if reason := self.obstacle(scan):
            supported = ", ".join(name for name, method in METHODS.items() if not method.obstacle(scan))
            raise InputError(
                f"{scan.name}: the {self.name} bootstrap cannot run, as {reason}. This scan supports: {supported}."
            )

    def for_noise(self, scan: Scan) -> "Method | None":
        """The method that measures noise alone in this one's place: itself if it does, and None if none can."""
        if not self.uses_neighbours:
            return self
        return None if RESIDUAL.obstacle(scan) else RESIDUAL


def _lacks_residuals(scheme: Scheme) -> str | None:
    if not scheme.spare:
        return f"{len(scheme)} volumes leave no residual, so the noise cannot be estimated from the fit"
    return None


def _lacks_repeats(scheme: Scheme) -> str | None:
    mostly_once = support.unrepeated(scheme).mean() > 0.5
    return _lacks_residuals(scheme) or ("most encodings were acquired only once" if mostly_once else None)


ROI = Method(
    "roi",
    "ROI",
    "noise and local tissue variation",
    PIECIAK,
    plans.roi_plan,
    partial(support.roi_freedom, largest_pool=plans.POOL),
    rules_out=lambda scheme: None,
    uses_neighbours=True,
)
RESIDUAL = Method(
    "residual",
    "residual",
    "noise, from one scan",
    CHUNG,
    plans.residual_plan,
    support.residual_freedom,
    _lacks_residuals,
)
WILD = Method(
    "wild",
    "wild",
    "noise that differs between volumes",
    CHUNG,
    plans.wild_plan,
    support.wild_freedom,
    _lacks_residuals,
)
REPETITION = Method(
    "repetition",
    "repetition",
    "noise, with no model assumed",
    CHUNG,
    plans.repetition_plan,
    support.repetition_freedom,
    _lacks_repeats,
)
METHODS = {method.name: method for method in (ROI, RESIDUAL, WILD, REPETITION)}


@dataclass(frozen=True, kw_only=True)
class BootstrapSettings(FitSettings):
    """How a scan is resampled.

    Examples
    --------
    >>> dti.BootstrapSettings(method="wild", replicates=500).replicates
    500
    """

    gives_error_bars: ClassVar[bool] = True

    method: str = setting(
        RESIDUAL.name,
        "Method",
        "What the error bars hold. "
        + " ".join(f"{name}: {method.answers}." for name, method in METHODS.items()),
        choices={name: method.answers for name, method in METHODS.items()},
    )
    replicates: int = setting(1000, "Replicates", "The number of bootstrap replicates.", limits=(50, 20_000))

    @property
    def bootstrap(self) -> Method:
        return METHODS[self.method]
