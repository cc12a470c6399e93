"""What a study asks, as it was decided beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..io.text.parsing import column_name
from .sheet import Subject


@dataclass(frozen=True)
class Questions:
    """`primary` is the endpoint, as METRIC or METRIC:PLACE. `adjust` names columns of the sheet."""

    primary: str = ""
    adjust: tuple[str, ...] = ()

    @classmethod
    def of(cls, primary: str = "", adjust: Sequence[str] = ()) -> "Questions":
        """`adjust` may also be one text, such as "age,sex"."""
        names = adjust.split(",") if isinstance(adjust, str) else adjust
        return cls(primary.strip(), tuple(dict.fromkeys(filter(None, map(column_name, names)))))

    def check(self, subjects: Sequence[Subject]) -> None:
        """Refuse before any scan is analysed."""
