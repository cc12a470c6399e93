"""The measures of a tensor. Every bootstrap, table, map, figure and layer loops over them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core.metrics import Metric
from ..core.scheme import UNIT
from ..core.signal_models import SignalModel
from ..lanes import Lanes, inline, maximum
from .algebra import fractional_anisotropy, invariants, load, spectrum_of, trace

DIFFUSIVITY = {"unit": "10⁻³ mm²/s", "scale": 1e3, "digits": 3, "range": (0, math.inf)}


@dataclass(frozen=True, kw_only=True)
class Measure(Metric):
    """A metric that is a function of one tensor.

    Attributes
    ----------
    formula
        Compiled, from a tensor and its spectrum (the eigenvalues, largest first) in 10⁻³ mm²/s.
    to_file_unit
        The factor from the formula's unit to the files'.
    isotropic
        Its value for a tensor with MD 1 and no anisotropy.
    biased_by_noise
        Whether scatter of the tensor moves the measure's mean, as it does for all but linear ones.
    of_shape
        Whether its variance rests on the weighted images alone, and not on the few reference images.
    """

    formula: Callable[[Lanes, Lanes], Lanes]
    to_file_unit: float = UNIT
    isotropic: float = 1.0
    biased_by_noise: bool = True
    of_shape: bool = False


def _diffusivity(name: str, title: str, definition: str, formula: Callable, **rules: bool) -> Measure:
    return Measure(name, title, definition=definition, formula=formula, **DIFFUSIVITY, **rules)  # type: ignore[arg-type]


@inline
def _mean_diffusivity(tensor: Lanes, spectrum: Lanes) -> Lanes:
    return trace(tensor) * (1 / 3)


@inline
def _anisotropy(tensor: Lanes, spectrum: Lanes) -> Lanes:
    return fractional_anisotropy(tensor)


@inline
def _axial_diffusivity(tensor: Lanes, spectrum: Lanes) -> Lanes:
    return spectrum[0]


@inline
def _radial_diffusivity(tensor: Lanes, spectrum: Lanes) -> Lanes:
    return maximum(0.5 * (spectrum[1] + spectrum[2]), 0.0)  # rounding can leave a little less than 0


MD = _diffusivity(
    "md",
    "MD",
    "Mean diffusivity: the mean of the tensor's eigenvalues.",
    _mean_diffusivity,
    biased_by_noise=False,
)
FA = Measure(
    "fa",
    "FA",
    "",
    "Fractional anisotropy: 0 if diffusion is the same in all directions, and 1 if it is along one only.",
    digits=3,
    range=(0, 1),
    formula=_anisotropy,
    to_file_unit=1.0,
    isotropic=0.0,
    of_shape=True,
)
AD = _diffusivity("ad", "AD", "Axial diffusivity: the tensor's largest eigenvalue.", _axial_diffusivity)
RD = _diffusivity(
    "rd", "RD", "Radial diffusivity: the mean of the two smaller eigenvalues.", _radial_diffusivity
)
MEASURES = (MD, FA, AD, RD)  # that kernels work out
ADC = _diffusivity(
    "adc",
    "ADC",
    "Apparent diffusion coefficient: the slope of a straight line through the log signal, averaged over directions.",
    _mean_diffusivity,
    biased_by_noise=False,
)

EIGENVALUES = tuple(
    Metric(f"eigenvalue_{n}", f"λ{n}", definition=f"The tensor's {rank} eigenvalue.", **DIFFUSIVITY)  # type: ignore[arg-type]
    for n, rank in enumerate(("largest", "middle", "smallest"), 1)
)


def reported(model: SignalModel) -> dict[int, Measure]:
    """A model's measures, each by the place in `MEASURES` at which kernels give its value."""
    by_name, formulas = {one.name: one for one in (*MEASURES, ADC)}, [one.formula for one in MEASURES]
    return {formulas.index(by_name[name].formula): by_name[name] for name in model.measures}


def _writer(measures: Sequence[Measure]) -> Callable[[Lanes, Lanes, Lanes], None]:
    """A compiled step that stores each measure in turn. numba cannot loop over functions, so they are chained."""
    if not measures:
        return inline(lambda tensor, spectrum, out: None)
    write_earlier, place, formula = _writer(measures[:-1]), len(measures) - 1, measures[-1].formula

    @inline
    def write(tensor: Lanes, spectrum: Lanes, out: Lanes) -> None:
        write_earlier(tensor, spectrum, out)
        out[place] = formula(tensor, spectrum)

    return write


_write_measures = _writer(MEASURES)


@inline
def measure_all(tensors: Lanes, spectra: Lanes, out: Lanes) -> None:
    """From tensors (count, 6), fill in their eigenvalues (count, 3) and their measures (count, measures)."""
    # Short loops rather than one long one let the processor overlap tensors.
    for n in range(len(tensors)):
        spectra[n, 0], spectra[n, 1], spectra[n, 2] = invariants(load(tensors[n]))
    for n in range(len(tensors)):
        spectra[n, 0], spectra[n, 1], spectra[n, 2] = spectrum_of(spectra[n, 0], spectra[n, 1], spectra[n, 2])
    for n in range(len(tensors)):
        _write_measures(load(tensors[n]), spectra[n], out[n])
