"""Every metric, by the name that tables and files give it."""

from collections.abc import Iterable

from ..bootstrap import map_metrics as bootstrap
from ..cardiac import heart_metrics as cardiac
from ..core.metrics import Metric
from ..protocols import bias_metrics as bayes
from ..tensor.measures import ADC, EIGENVALUES, MEASURES
from ..tensor.outliers import OUTLIERS


class _Metrics(dict[str, Metric]):
    def __missing__(self, name: str) -> Metric:
        """One that an analysis has not defined is shown by its name."""
        return Metric(name, name, "", "", digits=3)


METRICS = _Metrics(
    (metric.name, metric)
    for metric in (
        *MEASURES,
        ADC,
        *EIGENVALUES,
        OUTLIERS,
        *bootstrap.METRICS,
        *cardiac.METRICS,
        *bayes.METRICS,
    )
)


def measures_in(names: Iterable[str]) -> list[str]:
    """The measures that a table's `metric` column holds. Results of an earlier release have fewer."""
    present = set(names)
    return [measure.name for measure in (*MEASURES, ADC) if measure.name in present]
