"""What a study asks, as it was decided beforehand: its primary endpoint, and what to adjust for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.notices import listed
from ..figures.catalogue import METRICS
from ..io.text.parsing import NUMBER, column_name
from ..study.places import place_keys, place_titles
from .sheet import BLANK, Subject

WHOLE = "whole"  # the place that is the whole ventricle
MIN_SPARE = 2  # subjects beyond the model's unknowns; fewer leave no scatter to judge a difference by


def _as_numbers(name: str, cells: pd.Series) -> pd.DataFrame:
    """A column of numbers stays one. Words get a column of 0 and 1 for each but the first. NaN is missing."""
    cells = cells.str.casefold().str.replace("−", "-")
    is_number = cells.map(lambda text: bool(NUMBER.fullmatch(text))) & ~cells.isin([*BLANK, "inf"])
    if is_number.any():
        if len(odd := cells[~is_number & ~cells.isin(BLANK)]):
            raise InputError(
                f"The column {name} holds numbers, but subject {odd.index[0][0]} has {odd.iloc[0]!r}. Correct that cell."
            )
        return cells.where(is_number).str.replace(",", ".").astype(float).to_frame(name)
    words = cells.mask(cells.isin(set(BLANK) - {"-"}))
    if words.nunique() < 2:
        raise InputError(f"The column {name} is empty, or the same for all. Do not adjust for it.")
    return pd.get_dummies(words, prefix=name, drop_first=True, dtype=float).mask(words.isna())


@dataclass(frozen=True)
class Questions:
    """`primary` is the endpoint, as METRIC or METRIC:PLACE. `adjust` names columns of the sheet. `title` heads the report."""

    primary: str = ""
    adjust: tuple[str, ...] = ()
    title: str = ""

    @classmethod
    def of(cls, primary: str = "", adjust: Sequence[str] = (), title: str = "") -> "Questions":
        """`adjust` may also be one text, such as "age,sex"."""
        names = adjust.split(",") if isinstance(adjust, str) else adjust
        return cls(
            primary.strip(), tuple(dict.fromkeys(filter(None, map(column_name, names)))), title.strip()
        )

    @property
    def metric(self) -> str:
        """The primary one's name. It may have been typed by its title."""
        typed = self.primary.partition(":")[0].strip().casefold()
        titled = {metric.title.casefold(): name for name, metric in METRICS.items()}
        return typed if typed in METRICS else titled.get(typed, typed)

    def check(self, subjects: Sequence[Subject]) -> None:
        """Refuse what can be refused before any scan is analysed."""
        groups, visits = ({getattr(row, name) for row in subjects} - {""} for name in ("group", "visit"))
        if self.primary and self.metric not in METRICS:
            raise InputError(
                f"{self.metric!r} is no metric. Name one as the tables do, such as md, fa or abs_e2a."
            )
        if self.primary and max(len(groups), len(visits)) < 2:
            raise InputError(
                "A primary endpoint needs groups or visits to compare. Add a column group or visit."
            )
        if (covariates := self.covariates(subjects)) is None:
            return
        if len(groups) < 2:
            raise InputError(
                "Adjusting compares groups, and the sheet has fewer than two. Fill in the column group."
            )
        known = covariates.join(
            pd.get_dummies(pd.Series([row.group or None for row in subjects], covariates.index))
        )
        design = (
            known[[bool(row.group) for row in subjects]].dropna().groupby("subject").first().to_numpy(float)
        )
        rank = np.linalg.matrix_rank(design)
        if len(design) < rank + MIN_SPARE:
            raise InputError(
                f"Too few subjects have {listed(self.adjust)} to adjust for so many values. Adjust for less."
            )
        if rank < np.linalg.matrix_rank(design[:, : covariates.shape[1]]) + len(groups):
            raise InputError(
                f"The groups cannot be compared at equal {listed(self.adjust)}, since that tells them apart, or is "
                "the same for all. Adjust for less."
            )

    def covariates(self, subjects: Sequence[Subject]) -> pd.DataFrame | None:
        """As numbers, by subject and visit. They are never saved."""
        if not self.adjust:
            return None
        who = pd.MultiIndex.from_tuples(
            [(row.subject, row.visit) for row in subjects], names=["subject", "visit"]
        )
        cells = pd.DataFrame([row.covariates for row in subjects], who, self.adjust)
        return pd.concat([_as_numbers(name, cells[name]) for name in self.adjust], axis=1)

    def primary_places(self, tables: Sequence[pd.DataFrame]) -> list[str]:
        """By their titles. With none named: the whole ventricle, or else every place."""
        titles = [
            title
            for table in tables
            if len(own := table[table.metric == self.metric].drop_duplicates(place_keys(table)))
            for title in place_titles(own)
        ]
        if not titles:
            metrics = listed(dict.fromkeys(tables[0].metric))
            raise InputError(
                f"This analysis has no metric {self.metric}. Choose a primary one among {metrics}."
            )
        if not (typed := " ".join(self.primary.partition(":")[2].casefold().split())):
            return [WHOLE] if WHOLE in titles else titles
        numbered = [
            title
            for table in tables
            if "region" in table and typed.removeprefix("label ").isdecimal()
            for title in place_titles(table[table.region == int(typed.removeprefix("label "))][:1])
        ]
        wanted = (typed, f"segment {typed}")
        if found := numbered or [
            one for one in titles if {one.casefold(), one.casefold().split(",")[0]} & {*wanted}
        ]:
            return found
        raise InputError(
            f"The primary endpoint's place, {typed!r}, is not in the results. Choose one such as "
            f"{listed(dict.fromkeys(titles[::-1]))}. The scans' results are saved."
        )
