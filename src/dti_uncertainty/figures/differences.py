"""Differences between scans, groups or visits: forest plots, bull's-eyes, subjects' points and Bland–Altman plots.

The tables have a column `title` that names each place, and `is_marked` for the differences that count.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .catalogue import METRICS
from .colours import BLUE, GREY, ORANGE, RED, SIGNED, Look
from .drawing.style import (
    LETTER,
    LONGEST_NAME,
    MAX_ROWS,
    NORMAL,
    SMALL,
    columns_that_fit,
    panels_of_rows,
    set_height,
    tidy,
)
from .heart.discs import Disc, draw_discs, values_of


def _write_key(figure: Figure, key: str) -> float:
    """Return its height in inches. matplotlib's own wrapping reads a name with two dollar signs as a formula."""
    lines = textwrap.wrap(key, int(figure.get_figwidth() / LETTER))
    figure.supxlabel("\n".join(lines), size=SMALL, parse_math=False)
    return 0.05 + 0.12 * len(lines)


def draw_difference_forest(figure: Figure, table: pd.DataFrame, metrics: Sequence[str], key: str) -> None:
    """With a column `threshold`, a grey band shows what a difference must exceed."""
    metrics, first = metrics[: columns_that_fit(figure)], table[table.metric == metrics[0]]
    titles = first.title.loc[abs(first.estimate).nlargest(MAX_ROWS).index.sort_values()].tolist()
    heading = f"The {MAX_ROWS} of {len(first):,} places that differ most" * (len(first) > MAX_ROWS)
    labels = [f"Δ {METRICS[name].label}" for name in metrics]
    grid = panels_of_rows(figure, titles, labels, 0.22, heading, below=_write_key(figure, key))
    for axes, name in zip(grid, metrics, strict=True):
        rows = table[table.metric == name].drop_duplicates("title").set_index("title").reindex(titles)
        metric, places = METRICS[name], np.arange(len(titles))
        colours = np.where(rows.is_marked.eq(True), RED, BLUE)
        if "threshold" in rows:
            reach = rows.threshold * metric.scale
            axes.hlines(places, -reach, reach, colors=GREY, alpha=0.25, linewidth=7)
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.hlines(places, rows.low * metric.scale, rows.high * metric.scale, colors=colours, linewidth=1.4)
        axes.scatter(rows.estimate * metric.scale, places, 12, colours, marker="s", zorder=3)


def draw_difference_bullseyes(figure: Figure, table: pd.DataFrame, metrics: Sequence[str], key: str) -> None:
    """Whole segments. A dot marks each difference that counts."""
    metrics = metrics[: columns_that_fit(figure)]
    discs = []
    for name in metrics:
        metric, own = METRICS[name], table[(table.metric == name) & (table.layer == "wall")]
        # A scale that spanned the noise alone would make an unchanged heart look patchy.
        widest = np.nanmax([*abs(own.estimate), (own.high - own.low).median(), 0]) * metric.scale or 1
        widest = float(f"{1.05 * widest:.2g}")
        look = Look(replace(metric, title=f"Δ {metric.title}"), SIGNED, (-widest, widest))
        values, marked = values_of(own, name, "estimate", split=False), own.segment[own.is_marked].astype(int)
        discs.append(Disc(values, look, look.metric.label, (-widest, widest), marked.tolist()))
    draw_discs(figure, discs, len(discs), below=_write_key(figure, key), widest=3)


def draw_subjects(
    figure: Figure, values: pd.DataFrame, metrics: Sequence[str], visits: Sequence[str], title: str
) -> None:
    """A point for each subject and visit, with lines between a subject's visits, and a bar at each mean."""
    set_height(figure, 3.1)
    figure.suptitle(title, size=NORMAL, parse_math=False)
    groups, visits = list(dict.fromkeys(values.group)), list(visits) or [""]
    values, step = values.assign(visit=values.get("visit", "")), len(visits) + 0.5
    for axes, name in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        metric, places, names = METRICS[name], [], []
        tidy(axes, "", metric.label)
        for number, (group, colour) in enumerate(zip(groups, cycle((BLUE, RED, ORANGE, GREY)), strict=False)):
            own = values[(values.metric == name) & (values.group == group)]
            wide = own.pivot(index="subject", columns="visit", values="estimate").reindex(columns=visits)
            middles = number * step + np.arange(len(visits))
            across = middles + np.linspace(-0.15, 0.15, len(wide) + 2)[1:-1, None]
            # One line with gaps draws far quicker than a line for each subject.
            gaps = np.full((len(wide), 1), np.nan)
            x, y = (np.hstack([part, gaps]).ravel() for part in (across, wide.to_numpy(float) * metric.scale))
            axes.plot(x, y, "o-", color=colour, markersize=3, markeredgewidth=0, linewidth=0.4, alpha=0.7)
            axes.hlines(
                wide.mean() * metric.scale, middles - 0.3, middles + 0.3, "black", linewidth=1.2, zorder=3
            )
            places += middles.tolist()
            names += [
                f"{group or 'no group' * (len(groups) > 1)} {visit}".strip()[:LONGEST_NAME]
                for visit in visits
            ]
        axes.set_xticks(places, names, parse_math=False, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.6, places[-1] + 0.6)


def draw_bland_altman(figure: Figure, pairs: pd.DataFrame, metrics: Sequence[str], title: str) -> None:
    """Each subject's `change` against its `mean`, with the mean change and the 95% limits of agreement."""
    set_height(figure, 2.9)
    figure.suptitle(title, size=NORMAL, parse_math=False)
    for axes, name in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
        metric, own = METRICS[name], pairs[pairs.metric == name]
        tidy(axes, f"Mean of the visits: {metric.label}", f"Δ {metric.label}")
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.scatter(own["mean"] * metric.scale, own.change * metric.scale, 10, BLUE, alpha=0.7, linewidths=0)
        for factor, label in ((1.96, "+1.96 SD"), (0, "mean"), (-1.96, "−1.96 SD")):
            level = own.change.mean() + factor * own.change.std()
            axes.axhline(level * metric.scale, color=RED, linewidth=0.8, linestyle="--" if factor else "-")
            text = f"{label}\n{metric.show(level)}"
            axes.text(
                1.01,
                level * metric.scale,
                text,
                size=SMALL,
                va="center",
                transform=axes.get_yaxis_transform(),
            )
