"""What is fitted to the log signal: log S = log S0 − b gᵀDg, where D is any tensor or an isotropic one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class SignalModel:
    """The tensors that a fit may choose from, and what is reported of them.

    Kernels always solve for six elements and log S0. A model with fewer unknowns holds the rest at zero.

    Attributes
    ----------
    fitted
        What a message calls the result.
    span
        (6, unknowns − 1): orthonormal combinations of xx, yy, zz, xy, xz and yz.
    measures
        Their names in `tensor.measures`.
    needs
        What a scheme must have.
    is_scanners_line
        Whether the fit is a scanner's, whatever the estimator: unweighted, with every shell counting alike.
    """

    fitted: str
    span: np.ndarray
    measures: tuple[str, ...]
    needs: str
    is_scanners_line: bool = False

    @property
    def unknowns(self) -> int:
        return self.span.shape[1] + 1

    @cached_property
    def held(self) -> np.ndarray:
        """(7, 7): the projection onto the combinations that stay at zero."""
        return np.pad(np.eye(6) - self.span @ self.span.T, (0, 1))


TENSOR = SignalModel(
    "tensor",
    np.eye(6),
    ("md", "fa", "ad", "rd"),
    "A tensor needs 7 volumes, with six well-spread directions and two distinct b-values.",
)
ISOTROPIC = SignalModel(
    "ADC",
    np.array([[1, 1, 1, 0, 0, 0]]).T / 3**0.5,
    ("adc",),
    "An ADC needs two distinct b-values.",
    is_scanners_line=True,
)


def model_for(directions: int) -> SignalModel:
    """The richest that so many distinct directions can support."""
    return TENSOR if directions >= 6 else ISOTROPIC
