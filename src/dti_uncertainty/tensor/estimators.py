"""The weights that a fit gives its samples, and the setting that chooses them."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.scheme import Scheme
from ..core.settings import ScanSettings, setting


class Estimator(NamedTuple):
    """A sample's weight is its fitted signal to a `power`, times a fixed weight for its volume.

    Attributes
    ----------
    by_noise
        Whether noisier volumes weigh less. The weighted residuals are then all alike, and measure σ.
    drops_outliers
        Whether samples that lie far from the fit get no weight. Preparation marks them as missing.
    """

    title: str
    power: int
    by_noise: bool = False
    drops_outliers: bool = False

    def weights(self, scheme: Scheme) -> tuple[int, np.ndarray]:
        """The power, and the root of each volume's fixed weight."""
        if self.by_noise:
            return self.power, 1 / scheme.noise_levels
        if scheme.model.is_scanners_line:
            return 0, np.bincount(scheme.shells)[scheme.shells] ** -0.5
        return self.power, np.ones(len(scheme))

    def measures_noise(self, scheme: Scheme) -> bool:
        """Whether its fit is that of `BY_NOISE`, so that one fit serves for both."""
        (power, roots), (noise_power, noise_roots) = self.weights(scheme), BY_NOISE.weights(scheme)
        return power == noise_power and np.array_equal(roots, noise_roots)


WLS, OLS = Estimator("weighted least squares", 2), Estimator("unweighted least squares", 0)
BY_NOISE = Estimator("least squares weighted by the noise", 2, by_noise=True)
ROBUST = Estimator("weighted least squares without outlying samples", 2, drops_outliers=True)
ESTIMATORS = {"wls": WLS, "ols": OLS, "robust": ROBUST}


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
        "Weighted least squares, Pieciak's unweighted regression, or a robust fit that spikes and dropouts do not move.",
        choices={name: estimator.title for name, estimator in ESTIMATORS.items()},
    )

    @property
    def fit(self) -> Estimator:
        return ESTIMATORS[self.estimator]

    def describe_fit(self) -> str:
        """A sentence for a methods paragraph."""
        return f"Tensors were fitted by {self.fit.title} on the log signal, held to non-negative eigenvalues."
