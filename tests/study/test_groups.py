import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_scans import write_small
from statsmodels.stats.multitest import multipletests
from study_simulations import cohort_rows, cohorts_with_a_finding

import dti_uncertainty as dti
from dti_uncertainty.analyses import KINDS
from dti_uncertainty.cohorts.cohort import gather_cohort
from dti_uncertainty.cohorts.differences import compare_groups, compare_visits, corrected
from dti_uncertainty.cohorts.quality import describe_quality
from dti_uncertainty.cohorts.sheet import Subject
from dti_uncertainty.cohorts.subjects import Outcome


def test_groups_get_welchs_test_and_holms_correction():
    rows = cohort_rows(np.random.default_rng(0), places=3, effect=1e-4)
    rows.loc[0, "estimate"] = np.nan
    found = corrected([compare_groups(rows, ["a", "b"])])
    assert list(found.columns[:9]) == [
        "segment",
        "metric",
        "group",
        "estimate",
        "se",
        "low",
        "high",
        "p",
        "p_holm",
    ]
    a, b = (rows.query("segment == 1 and group == @name").estimate.dropna() for name in "ab")
    welch = stats.ttest_ind(b, a, equal_var=False)
    expected = [b.mean() - a.mean(), *welch.confidence_interval(), welch.pvalue, 9]
    assert found.loc[0, ["estimate", "low", "high", "p", "subjects_against"]].tolist() == pytest.approx(
        expected
    )
    np.testing.assert_allclose(found.p_holm, multipletests(found.p, method="holm")[1])


def test_few_cohorts_without_an_effect_have_a_significant_segment():
    shares = cohorts_with_a_finding(300)
    assert shares.p_holm <= 0.07 and shares.p > 0.3


def test_angles_differ_as_axes():
    rows = pd.DataFrame({"subject": range(6), "group": list("aaabbb"), "segment": 1, "metric": "helix_angle"})
    rows["estimate"] = [86, 87, 88, -89, -88, -87]
    assert compare_groups(rows, ["a", "b"])[0].estimate.item() == pytest.approx(5)
    visits = rows.assign(subject=[0, 1, 2] * 2, group="", visit=rows.group)
    assert compare_visits(visits, ["a", "b"])[0].estimate.item() == pytest.approx(5)


def test_visits_give_the_repeatability_and_the_noises_share():
    rng, count, noise, physiology = np.random.default_rng(1), 2000, 3.0, 4.0
    values = rng.normal(100, 20, count) + rng.normal(0, np.hypot(noise, physiology), (2, count))
    visit, subject = np.indices(values.shape).reshape(2, -1)
    rows = pd.DataFrame({"subject": subject, "visit": visit.astype(str), "estimate": values.ravel()})
    rows = rows.assign(group="", region=1, metric="md", se=noise)[:-1]  # the last did not come back
    found = compare_visits(rows.sample(frac=1, random_state=0), ["0", "1"])[0].iloc[0]
    assert found.p == pytest.approx(stats.ttest_rel(*values[:, :-1]).pvalue) and found.subjects == count - 1
    assert found.repeatability_low < 2.77 * 5 < found.repeatability_high
    assert found.repeatability_percent == pytest.approx(2.77 * 5, rel=0.05)
    assert found.noise_share == pytest.approx(9 / 25, abs=0.03)


def test_the_baseline_stays_first_if_the_first_subject_missed_it():
    rows = [("a", "later"), *((subject, visit) for subject in "bc" for visit in ("baseline", "later"))]
    tables = [{"regions": pd.DataFrame({"region": [1], "metric": "md", "estimate": n**2})} for n in range(5)]
    outcomes = {
        Subject(subject, None, visit=visit): Outcome(own, [], 20.0, 0, False)
        for (subject, visit), own in zip(rows, tables, strict=True)
    }
    assert gather_cohort(KINDS["fit"], outcomes).tables["visits"].against.item() == "baseline"


def test_failures_and_outliers_come_first():
    def outcome(md, snr=20.0, rejected=0):
        return Outcome(
            {"regions": pd.DataFrame({"metric": ["md"], "estimate": [md]})}, [], snr, rejected, False
        )

    outcomes = [outcome(1 + n / 100) for n in range(8)]
    outcomes += [outcome(1.04, snr=8.0), outcome(1.9), outcome(1.02, rejected=9), "no scan"]
    quality = describe_quality({Subject(str(n), None): one for n, one in enumerate(outcomes)}, "regions")
    assert quality.failed[0] and set(quality.outlier[4:]) == {""}
    assert dict(zip(quality.subject[1:4], quality.outlier[1:4], strict=True)) == {
        "8": "low SNR",
        "9": "high MD",
        "10": "many rejected frames",
    }


def test_a_sheet_with_visits_gives_its_tests_and_one_report(tmp_path, command):
    lines = ["subject,group,visit,scan,mask"]
    for n in range(8):
        write_small(tmp_path / f"s{n}", seed=n)
        lines.append(f"00{n // 2},{['<z>', '$a$'][n // 4]},{2 - n % 2},s{n}/dwi.nii.gz,s{n}/mask.nii.gz")
    (tmp_path / "sheet.csv").write_text("\n".join([*lines, "alone,third,2,s0/dwi.nii.gz,s0/mask.nii.gz"]))
    cohort = dti.run_batch(
        tmp_path / "sheet.csv", "fit", out := tmp_path / "out", control=dti.Control(threads=1)
    )
    groups, visits = (pd.read_csv(out / f"{name}.csv") for name in ("groups", "visits"))
    assert (set(groups.group), set(groups.against), set(groups.visit)) == ({"$a$"}, {"<z>"}, {1, 2})
    assert (set(visits.visit), set(visits.against), set(visits.subjects)) == ({1}, {2}, {2})
    assert list(cohort.table.columns[:4]) == ["subject", "group", "visit", "region"]
    page = (out / "report.html").read_text("utf-8")
    assert 'href="003%401/report.html"' in page and "<z>" not in page and (out / "bland_altman.svg").exists()
    again = command("batch", tmp_path / "sheet.csv", "--analysis", "fit", "--out", out, "--threads", 1)
    assert "0 analysed, 9 up to date" in again and "repeatability of MD" in again
