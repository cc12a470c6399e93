"""Simulated pairs, cohorts and longer scans, for the tests and the benchmark of change, groups and plan."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

import dti_uncertainty as dti
from dti_uncertainty.analyses.change import measure_change
from dti_uncertainty.analyses.plan import KIND, PlanSettings, plan_scans
from dti_uncertainty.cohorts.differences import compare_groups, corrected
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, scan_of, spiral_scheme
from dti_uncertainty.study.marks import Marks
from dti_uncertainty.study.running import run

PILOT = spiral_scheme(18, 600, references=3)
QUICK = dti.BootstrapSettings(replicates=200)
TILE = 6


def tiles(count):
    """Square labels, eight to a row and in one slice."""
    return np.kron(np.arange(1, count + 1).reshape(8, -1), np.ones((TILE, TILE), int))[..., None]


def tiled_scan(labels, seed, scheme=PILOT, snr=25, md=1.3e-3, smoothing=0.6, jitter=0.0):
    """Equal tissue in every tile. `jitter` is the SD of a gain that each frame of each tile has to itself."""
    rng = np.random.default_rng(seed)
    axis = np.array([0.48, 0.6, 0.64])
    clean = attenuation(cylinder(md, 0.4, axis), scheme) * np.ones((*labels.shape, 1))
    gains = 1 + jitter * rng.normal(size=(labels.max() + 1, len(scheme)))
    return scan_of(add_noise(1000 * clean * gains[labels], 1000 / snr, rng, smoothing), scheme)


def repeated(scheme, repeats):
    return Scheme(np.tile(scheme.bvals, repeats), np.tile(scheme.bvecs, (repeats, 1)))


def changes_by_chance(analyses):
    """The rows of `change` between the first and second, the third and fourth, and so on."""
    pairs = zip(analyses[::2], analyses[1::2], strict=True)
    rows = pd.concat([measure_change(*pair).tables["change"] for pair in pairs]).dropna(subset="se")
    return rows.assign(is_called=(rows.low > 0) | (rows.high < 0))


def planned_over_simulated(settings, repeats, scans=4, **tissue):
    """Each label's planned SE over the SD between labels of new scans, by metric."""
    labels = tiles(128)
    plan = plan_scans(tiled_scan(labels, 0, **tissue), labels * (labels <= 16), PlanSettings(**settings))
    protocol = plan.tables["protocol"]
    scheme = repeated(Scheme(protocol.b.to_numpy(), protocol[["x", "y", "z"]].to_numpy()), repeats)
    tissue |= {"snr": tissue.get("snr", 25) * plan.settings.snr}
    fits = [dti.fit_tensors(tiled_scan(labels, 1 + n, scheme, **tissue), labels) for n in range(scans)]
    spread = pd.concat([fit.tables["regions"] for fit in fits]).groupby("metric").estimate.std()
    rows = plan.tables["plan"].query("repeats == @repeats")
    return (rows.se / rows.metric.map(spread)).groupby(rows.metric)


def cohort_rows(rng, sizes=(10, 14), places=16, effect=0.0, shared=0.5):
    """Segments' MD, with a part that a subject's segments share. The second group is more varied."""
    parts = []
    for n, size in enumerate(sizes):
        scatter = shared * rng.normal(size=(size, 1)) + rng.normal(size=(size, places))
        values = 1.4e-3 + n * effect + 5e-5 * (1 + n) * scatter
        subject, segment = np.indices(values.shape)
        columns = {"subject": subject.ravel() + 1000 * n, "group": "ab"[n], "segment": segment.ravel() + 1}
        parts.append(pd.DataFrame(columns | {"metric": "md", "estimate": values.ravel()}))
    return pd.concat(parts, ignore_index=True)


def cohorts_with_a_finding(count, seed=0):
    """The shares of cohorts without an effect in which any segment is significant: corrected, and not.

    Each cohort has a metric name of its own, so that one call tests them all, each as a family.
    """
    rng = np.random.default_rng(seed)
    table = pd.concat(
        [cohort_rows(rng).assign(metric=f"cohort {n}") for n in range(count)], ignore_index=True
    )
    least = corrected([compare_groups(table, ["a", "b"])]).groupby("metric")[["p_holm", "p"]].min()
    return (least < 0.05).mean()


def power_of_plan(settings, snr, scans, studies=2000):
    """The planned subjects, and the share of such studies that find the effect. Each tile is one subject."""
    labels, rng, md = tiles(128), np.random.default_rng(5), 1.3e-3
    plan = plan_scans(tiled_scan(labels, 0, snr=snr), labels == 1, settings).tables["plan"]
    subjects = int(plan.query("metric == 'md' and repeats == 1").subjects.item())
    fits = [dti.fit_tensors(tiled_scan(labels, 1 + n, snr=snr), labels) for n in range(scans)]
    errors = pd.concat([fit.tables["regions"] for fit in fits]).query("metric == 'md'").estimate - md
    people = md * (1 + settings.spread / 100 * rng.normal(size=(2, studies, subjects)))
    people[1] += md * settings.effect / 100
    measured = people + rng.choice(errors, people.shape)
    return subjects, np.mean(ttest_ind(*measured, axis=1, equal_var=False).pvalue < settings.alpha)


def half_predicts_whole(scan, labels, frames, whole):
    """The SE that some frames plan for the scan's whole protocol, over the SE of `whole`, its bootstrap."""
    kept = np.zeros(scan.usable.shape, bool)
    kept[:, frames] = True
    marks = Marks(labels, protocols={"directions": scan.schemes[0]})
    plan = run(KIND, replace(scan, usable=scan.usable & kept), marks).tables["plan"].query("repeats == 1")
    both = plan.merge(whole.tables["regions"], on=["region", "metric"])
    return (both.se_x / both.se_y).groupby(both.metric)


def random_halves(scheme, rng):
    """Two halves of the frames that share each shell evenly."""
    order = np.lexsort([rng.random(len(scheme)), scheme.shells])
    return order[::2], order[1::2]
