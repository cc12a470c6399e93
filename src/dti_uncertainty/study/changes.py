"""The change between two analyses of different scans, place by place."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict

import numpy as np
import pandas as pd

from ..cardiac.heart_metrics import MIXED_FRAMES, frame_of
from ..core.errors import InputError
from ..core.notices import Notice, Rank, listed
from ..core.result import Result
from ..figures.catalogue import METRICS
from ..protocols.bias_metrics import DIAGONAL_METRICS
from ..regions.difference import difference, threshold, verdict
from ..regions.estimate import COLUMNS, Estimate
from ..tensor.measures import ADC
from .analysis import Analysis
from .description import differing_b_values, directions_differ
from .places import WHOLE_ORGAN, in_one_frame, place_keys, place_titles, with_common_labels, with_frame

# These settings leave a place's expected value as it is.
HARMLESS_SETTINGS = ("seed", "replicates", "draws", "tolerance", "levels", "vtk")
SAME_SHARE = 0.2  # by which a shell's share of the images may differ, as rejected frames make it


def measure_changes(before: Analysis, after: Analysis, repeatability: Mapping[str, float]) -> Result:
    """The table `change` and, for hearts, `ventricle`. `repeatability` is in per cent, by metric."""
    main = _common_table(before, after)
    tables, unmatched = {}, []
    for name, source in (("change", main), (WHOLE_ORGAN, WHOLE_ORGAN)):
        if source in before.tables and source in after.tables:
            pairs = _paired(before.tables[source], after.tables[source])
            is_paired = pairs.estimate_before.notna() & pairs.estimate_after.notna()
            tables[name] = _differences(pairs[is_paired].reset_index(drop=True), repeatability)
            tables[name] = with_frame(tables[name], before.tables[source])
            if name == "change":
                paired = set(place_titles(pairs[is_paired]))
                unmatched = [title for title in dict.fromkeys(place_titles(pairs)) if title not in paired]
    has_adc = {ADC.name in set(one.tables[main].metric) for one in (before, after)}
    if len(has_adc) > 1:
        raise InputError(
            "One scan has a tensor and the other only an ADC. The two are fitted differently, so they would differ "
            "with no change in the tissue. Compare scans with one protocol."
        )
    notices = list(_notices(before, after, unmatched))
    if tables["change"].se.isna().all():
        if tables["change"].empty or not has_adc.pop():
            raise InputError(
                "The two analyses share no place with error bars. Give a place the same label or name in both, "
                "and analyse both by bootstrap, heart, points or bias."
            )
        text = "The values have no intervals, so only the contour and a repeatability can judge their change."
        notices.append(Notice("no-intervals", Rank.NOTE, text))
    return Result(tables=tables, notices=tuple(notices))


def _common_table(before: Analysis, after: Analysis) -> str:
    for name in (before.definition.table, after.definition.table, "regions"):
        tables = [one.tables.get(name) for one in (before, after) if not one.earlier]
        if len(tables) == 2 and all(
            table is not None and {"estimate", "se"} <= set(table) for table in tables
        ):
            return name
    raise InputError(
        f"A {before.kind} and a {after.kind} analysis share no places with error bars. Analyse both scans "
        "alike, by bootstrap, heart, points or bias."
    )


def _paired(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """The places and metrics of either table, in the order of the first, with the numbers of both."""
    keys = [*place_keys(before), "metric"]
    sides = []
    for table in with_common_labels(in_one_frame([before, after])):
        # Points that share a name cannot be told apart.
        rows = table[table.estimate.notna() & ~table.metric.isin(DIAGONAL_METRICS)].drop_duplicates(
            keys, keep=False
        )
        index = [*keys, "label_name"] if "label_name" in rows else keys
        sides.append(rows.set_index(index).reindex(columns=COLUMNS))
    places = sides[0].index.append(sides[1].index).unique()
    first, second = (side.reindex(places) for side in sides)
    return first.add_suffix("_before").join(second.add_suffix("_after")).reset_index()


def _differences(pairs: pd.DataFrame, repeatability: Mapping[str, float]) -> pd.DataFrame:
    """Two scans' noise is independent, whatever their seeds, so no replicates pair up."""
    is_axis = pairs.metric.map(lambda name: METRICS[name].is_axis).to_numpy(bool)
    before, after = (
        Estimate.of_rows(pairs.rename(columns={f"{name}_{side}": name for name in COLUMNS}))
        for side in ("before", "after")
    )
    change = difference(after, before, is_axis)
    usual = pairs.metric.map(repeatability).to_numpy(float) / 100 * (abs(before.value) + abs(after.value)) / 2
    low, high = change.interval()
    table = pairs[[*place_keys(pairs), "metric"]].assign(
        estimate=change.value,
        se=change.se,
        low=low,
        high=high,
        verdict=verdict(change, usual),
        before=before.value,
        after=after.value,
        percent=100 * change.value / np.where(is_axis | (before.value == 0), np.nan, abs(before.value)),
        dof=change.dof,
        contour=change.contour,
        threshold=threshold(change, usual),
    )
    return table.assign(label_name=pairs.label_name) if "label_name" in pairs else table


def _notices(before: Analysis, after: Analysis, unmatched: list[str]) -> Iterator[Notice]:
    first, second = asdict(before.settings), asdict(after.settings)
    differing = [
        f"{name} is {first[name]} and {second[name]}"
        for name in first
        if name in second and first[name] != second[name] and name not in HARMLESS_SETTINGS
    ]
    if before.kind != after.kind:
        differing.insert(0, f"one is a {before.kind} analysis and one a {after.kind} analysis")
    elif before.revision != after.revision:
        differing.append("the method was revised between them, which `rerun` of the older one mends")
    if differing:
        text = f"The methods differ, which can look like a change: {'; '.join(differing)}."
        yield Notice("methods-differ", Rank.WARNING, text)
    if {"wall", "slice"} <= {frame_of(table) for one in (before, after) for table in one.tables.values()}:
        yield MIXED_FRAMES
    yield from _acquisition_notices(before, after)
    if unmatched:
        text = f"Only one of the two has a value for {listed(unmatched)}."
        yield Notice("unmatched-places", Rank.NOTE, text)
    yield from warnings_of({"before": before, "after": after})


def warnings_of(analyses: Mapping[str, Analysis]) -> Iterator[Notice]:
    """Each is named by the roles of the analyses that have it."""
    roles = defaultdict(list)
    for role, analysis in analyses.items():
        for notice in analysis.notices:
            if notice.rank is Rank.WARNING:
                roles[notice.code, str(notice)].append(role)
    for (code, text), own in roles.items():
        yield Notice(code, Rank.WARNING, f"{listed(own).capitalize()}: {text}")


def _weigh_a_bend_differently(before: Analysis, after: Analysis) -> bool:
    """Of two scans with the same b-values."""
    if ADC.name in set(before.tables[before.definition.table].metric):
        return False  # every shell counts alike
    first, second = (
        np.divide(one.acquisition["volumes_by_shell"], one.acquisition["volumes"]) for one in (before, after)
    )
    is_bent = any(notice.code == "bent-decay" for notice in (*before.notices, *after.notices))
    return is_bent and not np.allclose(first, second, rtol=SAME_SHARE)


def _acquisition_notices(before: Analysis, after: Analysis) -> Iterator[Notice]:
    if not (before.acquisition and after.acquisition):
        text = (
            "An earlier release saved no b-values with its results. Check that both scans had the same ones."
        )
        yield Notice("b-values-unknown", Rank.NOTE, text)
        return
    if directions_differ(before.acquisition, after.acquisition):
        text = "The directions differ. Tissue with fibres reads differently along others, even if it has not changed."
        yield Notice("directions-differ", Rank.WARNING, text)
    if both := differing_b_values(before.acquisition, after.acquisition):
        text = f"The b-values differ ({both}). Tissue reads differently at other b-values, even if it has not changed."
        yield Notice("b-values-differ", Rank.WARNING, text)
    elif _weigh_a_bend_differently(before, after):
        both = " against ".join(
            ", ".join(map(str, one.acquisition["volumes_by_shell"])) for one in (before, after)
        )
        text = (
            f"The numbers of images at each b-value differ ({both}). The decay is bent, so that alone changes the value. "
            "Fit only two of the b-values in both scans, with --b-min and --b-max."
        )
        yield Notice("b-values-differ", Rank.WARNING, text)
    elif before.acquisition == after.acquisition and before.acquisition["snr"]:
        text = "Both analyses seem to be of one scan. They then share its noise, so these intervals are too wide."
        yield Notice("same-scan", Rank.WARNING, text)
