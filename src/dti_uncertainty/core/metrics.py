"""What a number is called, its unit, its definition and how it is shown."""

import math
from dataclasses import dataclass
from typing import Any, Literal


def as_axis(degrees: Any) -> Any:
    """The same axis, between −90° and 90°."""
    return (degrees + 90) % 180 - 90


@dataclass(frozen=True)
class Metric:
    """One kind of number in the maps and tables.

    Attributes
    ----------
    name
        As in file names and the tables' `metric` column.
    unit, scale
        The unit that is shown, and the factor that leads to it from the files' unit.
    range
        The values that it can take, in the files' unit.
    colours
        Which colour map suits it.
    colour_limits
        In the unit shown, if they do not depend on the data.
    is_axis
        Whether it is an angle with a period of 180°.
    """

    name: str
    title: str
    unit: str
    definition: str
    scale: float = 1.0
    digits: int = 1
    range: tuple[float, float] = (-math.inf, math.inf)
    colours: Literal["value", "error", "signed"] = "value"
    colour_limits: tuple[float, float] | None = None
    is_axis: bool = False

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def show(self, value: float) -> str:
        if math.isnan(value):
            return "–"
        return f"{value * self.scale:z.{self.digits}f}".replace("-", "−")
