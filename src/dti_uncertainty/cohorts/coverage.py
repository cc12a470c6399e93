"""Whether the groups and visits of a study of hearts cover the same part of the ventricle."""

import pandas as pd

from ..core.notices import Notice, Rank, listed

LEVELS = ["basal", "mid", "apical"]
SHARE = 0.25  # of the scans; one heart in five without an apex moves a group's mean little
# By which the mean count of slices may differ: half a slice, or this share of a long stack.
SLICES, SLICE_SHARE = 0.5, 0.15


def uneven_coverage(ventricle: pd.DataFrame) -> list[Notice]:
    """From the rows of the ventricle's parts and slices. Values differ from base to apex, so this looks like a finding."""
    rows = ventricle[ventricle.estimate.notna()]
    who = [key for key in ("group", "visit") if key in rows]
    places = rows[["subject", *who, "place"]].drop_duplicates()
    has = pd.DataFrame({level: places.place == level for level in LEVELS})
    has = has.assign(slices=places.place.str.startswith("slice")).join(places.drop(columns="place"))
    has = has[has.group != ""] if has.group.any() else has
    means = has.groupby([*who, "subject"], sort=False).sum().groupby(who, sort=False).mean()
    spread = means.max() - means.min()
    uneven = [level for level in LEVELS if spread[level] >= SHARE]
    if not uneven and not spread.slices >= max(SLICES, SLICE_SHARE * means.slices.max()):
        return []
    names = means.index.to_frame().agg(" ".join, axis=1).str.strip()
    described = [
        f"{name} has {row.slices:.1f} slices on average"
        + "".join(f", {level} ones in {row[level]:.0%} of its scans" for level in uneven)
        for name, (_, row) in zip(names, means.iterrows(), strict=True)
    ]
    text = (
        f"The scans cover different parts of the heart: {listed(described, '; ')}. The whole ventricle, the septum, "
        "endo and epi may differ for that reason alone. Compare single levels or segments."
    )
    return [Notice("uneven-coverage", Rank.WARNING, text)]
