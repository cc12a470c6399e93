"""The ways in which work stops short."""

from collections.abc import Sequence


class InputError(ValueError):
    """A refusal whose message names the file, the cause and the way out.

    Examples
    --------
    >>> try:
    ...     dti.FitSettings(estimator="magic")
    ... except dti.InputError as error:
    ...     print(error)
    estimator is 'magic'. Choose one of wls, ols, robust.
    """


class MissingGradientsError(InputError):
    """No gradient files were found by name, so the user must point at them."""


class MaskHeaderError(InputError):
    """A mask has the scan's shape but not its position, so it could be taken by index."""


class SeveralSeriesError(InputError):
    """A folder holds several scans. `choices` are their names, and `descriptions` their b-values and sizes."""

    def __init__(self, message: str, choices: Sequence[str] = (), descriptions: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices, self.descriptions = tuple(choices), tuple(descriptions)


class SeveralStructuresError(InputError):
    """A structure set or segmentation holds structures that overlap. `choices` are the names of all."""

    def __init__(self, message: str, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.choices = tuple(choices)


class SteamRRError(InputError):
    """A scan may be STEAM, so the user must say whether it is, and which RR interval its b-values assume."""


class UncorrectedSteamError(SteamRRError):
    """A scan that may be STEAM has lost its heartbeats, so the user must find its DICOM or say that it is not."""


class DenoisedScanError(InputError):
    """A scan was denoised across its volumes, so it gives no honest error bars unless the user overrules that."""


class ExistingResultsError(InputError):
    """A folder holds results, which are replaced only on request."""


class CancelledError(Exception):
    """The user stopped the work, through `Control.cancel`.

    Examples
    --------
    >>> (control := dti.Control()).cancel.set()
    >>> control.check()
    Traceback (most recent call last):
    dti_uncertainty.core.errors.CancelledError
    """
