"""The ways to fit a tensor, and the setting that chooses one."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ..core.settings import ScanSettings, setting


class Estimator(NamedTuple):
    title: str
    weighted: bool


ESTIMATORS = {
    "wls": Estimator("weighted least squares", weighted=True),
    "ols": Estimator("unweighted least squares", weighted=False),
}


@dataclass(frozen=True, kw_only=True)
class FitSettings(ScanSettings):
    """How tensors are fitted.

    Examples
    --------
    >>> dti.FitSettings(estimator="ols", b_min=100).estimator
    'ols'
    """

    gives_error_bars: ClassVar[bool] = False

    estimator: str = setting(
        "wls",
        "Estimator",
        "Weighted least squares, or Pieciak's unweighted regression.",
        choices={name: estimator.title for name, estimator in ESTIMATORS.items()},
    )

    @property
    def weighted(self) -> bool:
        return ESTIMATORS[self.estimator].weighted

    def describe_fit(self) -> str:
        """A sentence for a methods paragraph."""
        title = ESTIMATORS[self.estimator].title
        return f"Tensors were fitted by {title} on the log signal, held to non-negative eigenvalues."
