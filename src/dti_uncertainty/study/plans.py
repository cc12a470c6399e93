"""A plan's protocol, and its tables: precision against repeats, and the repeats and subjects needed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.directions import DIRECTIONS
from ..core.errors import InputError
from ..core.notices import Notice, Rank, listed_labels
from ..core.presets import hemisphere, scheme_of
from ..core.result import Result
from ..core.scheme import ENOUGH_SPARE, UNWEIGHTED_B, Scheme
from ..core.signal_models import TENSOR
from ..regions.difference import difference, threshold
from ..regions.estimate import FLOOR, Estimate
from ..regions.planning import Forecast, forecast
from ..regions.values import way_above_the_floor
from ..tensor.measures import reported
from .kind import Job
from .plan_settings import PlanSettings

LISTED_REPEATS = np.array([1, 2, 3, 4, 6, 8, 12, 16])
MOST_REPEATS, MOST_SUBJECTS, MOST_DIRECTIONS, MOST_IMAGES = 100, 100_000, 256, 1250
REACHED, NEVER = "reached", "no number of repeats reaches it"
TOO_MANY, UNKNOWN = f"needs over {MOST_REPEATS} repeats", "the signal is under the noise floor"
IS_ZERO = "the pilot's value is zero"
FAR_B = 1.25  # times the pilot's greatest b


def _spread_directions(count: int) -> np.ndarray:
    from dipy.core.sphere import HemiSphere, disperse_charges

    start = HemiSphere(xyz=hemisphere(count))
    return disperse_charges(start, 200)[0].vertices


def _directions(text: str, pilot: Scheme) -> np.ndarray:
    text = text.strip().lower()
    if not (text or pilot.direction_count):
        return np.zeros((1, 3))
    if not text:  # those of the pilot's shell that has the most
        _, first = np.unique(pilot.repeats, return_index=True)
        distinct = first[(pilot.bvals[first] > UNWEIGHTED_B) & pilot.bvecs[first].any(axis=1)]
        return pilot.bvecs[distinct[pilot.shells[distinct] == np.bincount(pilot.shells[distinct]).argmax()]]
    if text in DIRECTIONS:
        return np.array(DIRECTIONS[text], float)
    if not text.isdecimal() or not 6 <= int(text) <= MOST_DIRECTIONS:
        raise InputError(
            f"directions is {text!r}. Give a number from 6 to {MOST_DIRECTIONS}, or a gradient file."
        )
    return _spread_directions(int(text))


def _b_values(text: str, pilot: Scheme) -> np.ndarray:
    if not text.strip():
        means = pilot.shell_b_values
        return np.append(np.zeros((pilot.bvals <= UNWEIGHTED_B).sum()), means[means > UNWEIGHTED_B])
    words = re.findall(r"[^\s,;]+", text)
    if not words or not all(re.fullmatch(r"(0|[1-9]\d{0,4})(\.\d{1,2})?", word) for word in words):
        raise InputError(f"{text!r} is not a list of b-values. Give them in s/mm², as in 0,0,500,1000.")
    return np.array(words, float)


def planned_scheme(settings: PlanSettings, pilot: Scheme, from_files: Mapping[str, Scheme]) -> Scheme | None:
    """One repeat of the new protocol, or None for the pilot's own."""
    from_file = from_files.get("directions")
    if pilot.model is not TENSOR and (from_file or settings.directions.strip()):
        raise InputError(
            "This pilot has no tensor, so it cannot tell what other directions would read. Leave directions empty."
        )
    if from_file and not settings.b_values.strip():
        scheme = from_file
    elif from_file:
        scheme = scheme_of(_directions("", from_file), _b_values(settings.b_values, pilot))
    elif settings.directions.strip() or settings.b_values.strip():
        scheme = scheme_of(_directions(settings.directions, pilot), _b_values(settings.b_values, pilot))
    else:
        return None
    if len(scheme) > MOST_IMAGES:
        raise InputError(
            f"The planned protocol has {len(scheme):,} images. Give at most {MOST_IMAGES:,} for one repeat."
        )
    by_b = np.argsort(pilot.bvals)  # each b-value keeps the averages that it has in the pilot
    noise = np.interp(scheme.bvals, pilot.bvals[by_b], pilot.noise_levels[by_b])
    scheme = Scheme(scheme.bvals, scheme.bvecs, noise, model=pilot.model)
    try:
        scheme.check()
    except InputError as error:
        raise InputError(f"The planned protocol will not do. {error}") from None
    return scheme


def subjects_needed(effect_sizes: np.ndarray, power: float, alpha: float) -> np.ndarray:
    """The fewest in each of two groups for a two-sided t test, by bisection. NaN if there are too many."""
    from statsmodels.stats.power import TTestIndPower

    sizes = np.nan_to_num(effect_sizes).clip(1e-9, 50)
    too_few, enough = np.ones(sizes.shape), np.full(sizes.shape, MOST_SUBJECTS + 1.0)
    while (enough - too_few > 1).any():
        middle = np.ceil((too_few + enough) / 2)
        falls_short = TTestIndPower().power(sizes, middle, alpha) < power  # a power too near 1 is NaN
        too_few, enough = np.where(falls_short, middle, too_few), np.where(falls_short, enough, middle)
    return np.where(enough > MOST_SUBJECTS, np.nan, enough)


def _detectable(scans: Estimate) -> np.ndarray:
    """What the difference of two such scans must exceed, as `change` would judge it."""
    return threshold(difference(scans, scans))


def _percent(amounts: np.ndarray, values: np.ndarray) -> np.ndarray:
    return 100 * amounts / np.where(values > 0, values, np.nan)


def _plan_rows(label: int, one: Forecast) -> Iterator[dict[str, object]]:
    scans = one.with_repeats(LISTED_REPEATS)
    detectable, (low, high) = _detectable(scans), scans.interval()
    percent = _percent(detectable, one.lasting.value)
    for m, measure in reported(one.scheme.model).items():
        for r, repeats in enumerate(LISTED_REPEATS.tolist()):
            yield {
                "region": label,
                "metric": measure.name,
                "repeats": repeats,
                "se": scans.se[r, m],
                "detectable_change": detectable[r, m],
                "detectable_percent": percent[r, m],
                "images": repeats * len(one.scheme),
                "value": one.lasting.value[m],
                "frame_share": one.frame_share[m],
                "contour": one.lasting.contour[m],
                "floor_allowance": scans.allowances[FLOOR].either_way[m],
                "voxels": one.voxels,
                "low": low[r, m],
                "high": high[r, m],
            }


def _need_rows(label: int, one: Forecast, wanted: float) -> Iterator[dict[str, object]]:
    repeats = np.arange(1, MOST_REPEATS + 1)
    reaches = _percent(_detectable(one.with_repeats(repeats)), one.lasting.value) <= wanted
    limits = _percent(_detectable(replace(one.lasting, se=0.0)), one.lasting.value)
    for m, measure in reported(one.scheme.model).items():
        if reaches[:, m].any():
            needed, verdict = float(repeats[reaches[:, m]][0]), REACHED
        elif np.isnan(one.variances[:, m]).any():
            needed, verdict = np.nan, UNKNOWN
        elif one.lasting.value[m] == 0:
            needed, verdict = np.nan, IS_ZERO
        else:
            needed, verdict = np.nan, TOO_MANY if limits[m] < wanted else NEVER
        yield {
            "region": label,
            "metric": measure.name,
            "repeats": needed,
            "verdict": verdict,
            "limit_percent": limits[m],
        }


def _notices(
    pilot: Scheme, scheme: Scheme | None, forecasts: Mapping[int, Forecast | None]
) -> Iterator[Notice]:
    if unknown := [label for label, one in forecasts.items() if one is None]:
        text = f"The pilot cannot tell the tissue or the noise of {listed_labels(unknown)}, so there is no plan there."
        yield Notice("no-plan", Rank.WARNING, text)
    if hidden := [label for label, one in forecasts.items() if one and np.isnan(one.variances).any()]:
        text = (
            f"In the planned scan, the weighted signal of {listed_labels(hidden)} would be under the noise floor. "
            "Repeats do not mend that: plan lower b-values."
        )
        yield Notice("noise-floor", Rank.WARNING, text)
    if shared := [label for label, one in forecasts.items() if one and one.frame_share.max() > 0.5]:
        doubt = 2 / np.sqrt(2 * (ENOUGH_SPARE if pilot.borrows_noise else max(pilot.spare, 1)))
        text = (
            f"In {listed_labels(shared)}, most of the scatter is shared by whole frames, as motion and pulsation make "
            f"it. A higher SNR does not reduce it, and the pilot's {len(pilot)} frames fix its standard error only "
            f"to within about {doubt:.0%}."
        )
        yield Notice("frame-scatter", Rank.NOTE, text)
    if scheme and scheme.bvals.max() > FAR_B * pilot.bvals.max():
        text = (
            f"The plan goes beyond the pilot's greatest b of {pilot.bvals.max():.0f}. It assumes that the decay stays "
            "straight. A higher b also needs a longer echo time: allow for its lower SNR with --snr."
        )
        yield Notice("beyond-pilot", Rank.WARNING, text)


def make_plan(job: Job[PlanSettings]) -> Result:
    """The tables `plan`, `repeats` and `protocol`."""
    settings, pilot = job.settings, job.scan.schemes[job.scan.shape[2] // 2]
    scheme = planned_scheme(settings, pilot, job.marks.protocols)
    forecasts = forecast(job.scan, job.labels, scheme, settings.snr, settings, job.control)
    known = {label: one for label, one in forecasts.items() if one}
    if not known:
        raise InputError(
            "The pilot shows no label with measurable noise and a signal above the noise floor, so nothing can be "
            f"planned from it. {way_above_the_floor(job.scan)}"
        )
    plan = pd.DataFrame([row for label, one in known.items() for row in _plan_rows(label, one)])
    if settings.effect:
        measured_sd = np.sqrt((settings.spread / 100 * plan.value) ** 2 + plan.se**2 + plan.contour**2)
        sizes = (settings.effect / 100 * plan.value / measured_sd).to_numpy()
        plan["subjects"] = subjects_needed(sizes, settings.power / 100, settings.alpha)
    needs = pd.DataFrame(
        [row for label, one in known.items() for row in _need_rows(label, one, settings.precision)]
    )
    shown = scheme or pilot
    protocol = pd.DataFrame(np.column_stack([shown.bvecs, shown.bvals]), columns=["x", "y", "z", "b"])
    return Result(
        tables={"plan": plan, "repeats": needs, "protocol": protocol},
        notices=tuple(_notices(pilot, scheme, forecasts)),
    )
