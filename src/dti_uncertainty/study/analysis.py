"""A finished analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import InputError
from ..core.result import Result
from ..core.scan import Scan
from .kind import Kind
from .marks import Marks


@dataclass(frozen=True, eq=False, kw_only=True)
class Analysis(Result):
    """Results, with all that is needed to repeat them.

    Attributes
    ----------
    maps
        Arrays on the scan's grid by name, NaN where nothing was computed.
    tables
        Long pandas tables by name, with a row for each place and metric.
    replicates
        For a table of that name, the bootstrap replicates of each of its rows.
    notices
        What the user should know, with what matters most first.
    settings, marks
        What was chosen, and what was painted or clicked.
    acquisition
        What the fitted frames were like: `b_values` of their shells, `volumes` and `snr`. It is empty for results
        of format 1.
    revision
        How many revisions its method had had when it ran.
    earlier
        The analyses that this one was made from, if it was not made from a scan.
    title
        The heading that its report was saved with, if any.

    Examples
    --------
    >>> fit = dti.fit_tensors(dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz"))
    >>> fit.kind, fit.maps["md"].shape == fit.scan.shape
    ('fit', True)
    """

    definition: Kind = field(repr=False)
    revision: int
    settings: Any
    loaded_scan: Scan | None = field(default=None, repr=False)
    marks: Marks = field(default_factory=Marks)
    acquisition: Mapping[str, Any] = field(default_factory=dict, repr=False)
    earlier: Mapping[str, "Analysis"] = field(default_factory=dict, repr=False)
    title: str = ""

    @property
    def kind(self) -> str:
        """The name of its command."""
        return self.definition.name

    @property
    def scan(self) -> Scan:
        """The scan as it was loaded, before any preparation."""
        if self.loaded_scan is None:
            raise InputError(f"This {self.kind} analysis has no scan of its own.")
        return self.loaded_scan

    def _repr_html_(self) -> str:
        """In a notebook: the notices, the first table and the first figure."""
        from .notebook import as_html

        return as_html(self)
