import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_scans import write_small
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests
from study_simulations import cohort_rows, cohorts_with_a_finding

import dti_uncertainty as dti
from dti_uncertainty.analyses import KINDS
from dti_uncertainty.cohorts.cohort import gather_cohort
from dti_uncertainty.cohorts.differences import compare_groups, compare_visits, corrected
from dti_uncertainty.cohorts.findings import primary_findings, ranked_findings
from dti_uncertainty.cohorts.quality import describe_quality
from dti_uncertainty.cohorts.questions import Questions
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


def test_adjusted_groups_differ_as_in_a_linear_model_and_keep_their_level():
    """The groups differ in size, scatter and age, and only age has an effect. Each segment is one study."""
    rng, studies = np.random.default_rng(2), 4000
    age, later = np.r_[rng.normal(45, 10, 14), rng.normal(60, 10, 8)], np.arange(22) >= 14
    values = 0.1 * age + rng.normal(size=(studies, 22)) * np.where(later, 2, 1)
    segment, subject = np.indices(values.shape).reshape(2, -1)
    rows = pd.DataFrame({"subject": subject.astype(str), "segment": segment, "estimate": values.ravel()})
    rows = rows.assign(group=np.where(later[subject], "b", "a"), metric="md")
    sheet = [Subject(str(n), None, covariates=(f"{years}", "mF"[n % 2])) for n, years in enumerate(age)]
    (adjusted,) = compare_groups(rows, ["a", "b"], Questions.of(adjust="age,sex").covariates(sheet))
    fit = OLS(values[0], np.column_stack([later, np.ones(22), age, np.arange(22) % 2])).fit()
    assert adjusted.estimate[0] == pytest.approx(fit.params[0])
    assert 0.035 < (adjusted.p < 0.05).mean() < 0.065
    assert (compare_groups(rows, ["a", "b"])[0].p < 0.05).mean() > 0.2


@pytest.mark.parametrize(
    ("cells", "cause"),
    [("50 61 58y 40 44 70", "2 has '58y'"), ("x x x y y y", "tells them apart"), ("u v w x y z", "Too few")],
)
def test_columns_that_cannot_be_adjusted_for_are_refused(cells, cause):
    sheet = [
        Subject(str(n), None, group="ab"[n // 3], covariates=(cell,)) for n, cell in enumerate(cells.split())
    ]
    with pytest.raises(dti.InputError, match=cause):
        Questions.of(adjust=["age"]).check(sheet)


def two_phases(primary="", without_apex=0):
    """E2A rises by 40° in the controls and by 25° in the patients, the last of whom may lack their apex."""
    rng, outcomes = np.random.default_rng(3), {}
    for n in range(16):
        places = ["whole", "mid", "slice 0", "apical", "slice 1"][: 3 if n >= 16 - without_apex else 5]
        own = rng.normal(25, 6)
        for visit, rise in (("diastole", 0), ("systole", 40 - 15 * (n // 8))):
            table = pd.MultiIndex.from_product(
                [places, ["md", "abs_e2a"]], names=["place", "metric"]
            ).to_frame(False)
            table["estimate"] = rng.normal([1.5e-3, own + rise], [5e-5, 3], (len(places), 2)).ravel()
            segments = table[:2].drop(columns="place").assign(segment=8, layer="wall")
            subject = Subject(str(n), None, group=["control", "$20k_$50k"][n // 8], visit=visit)
            outcomes[subject] = Outcome({"segments": segments, "ventricle": table}, [], 20.0, 0, False)
    return gather_cohort(KINDS["heart"], outcomes, questions=Questions(primary))


def test_a_change_that_differs_between_groups_is_the_first_finding():
    cohort = two_phases()
    whole = cohort.tables["ventricle"].query("place == 'whole' and metric == 'abs_e2a'")
    rises = whole.groupby(["group", "subject"], sort=False).estimate.agg(np.ptp)
    welch = stats.ttest_ind(rises["$20k_$50k"], rises["control"], equal_var=False)
    found = cohort.tables["group_changes"].query("place == 'whole' and metric == 'abs_e2a'").iloc[0]
    assert [found.low, found.high, found.p] == pytest.approx([*welch.confidence_interval(), welch.pvalue])
    first = ranked_findings(cohort).iloc[0]
    assert first.metric == "abs_e2a" and "change from diastole to systole" in first.title
    assert cohort.tables["visits"].repeatability.isna().all() and not cohort.warnings
    assert "apical ones in 50%" in two_phases(without_apex=4).warnings[0]


def test_the_primary_endpoint_is_told_even_if_it_shows_nothing():
    cohort = two_phases("MD:8")
    tests = cohort.tables["group_changes"]
    primary = tests[tests.primary].iloc[0]
    assert tests.primary.sum() == 1 and primary.p == primary.p_holm == primary.p_holm_all > 0.05
    assert "in segment 8, the difference in MD" in primary_findings(cohort)[0]
    with pytest.raises(dti.InputError, match="'spleen', is not in the results"):
        two_phases("md:spleen")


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
        lines.append(f"00{n // 2},{['<z>', '$a_$'][n // 4]},{2 - n % 2},s{n}/dwi.nii.gz,s{n}/mask.nii.gz")
    (tmp_path / "sheet.csv").write_text("\n".join([*lines, "alone,third,2,s0/dwi.nii.gz,s0/mask.nii.gz"]))
    cohort = dti.run_batch(
        tmp_path / "sheet.csv", "fit", out := tmp_path / "out", control=dti.Control(threads=1)
    )
    groups, visits = (pd.read_csv(out / f"{name}.csv") for name in ("groups", "visits"))
    assert (set(groups.group), set(groups.against), set(groups.visit)) == ({"$a_$"}, {"<z>"}, {1, 2})
    assert (set(visits.visit), set(visits.against), set(visits.subjects)) == ({1}, {2}, {2})
    assert list(cohort.table.columns[:4]) == ["subject", "group", "visit", "region"]
    page = (out / "report.html").read_text("utf-8")
    assert 'href="003%401/report.html"' in page and "<z>" not in page and (out / "bland_altman.svg").exists()
    again = command("batch", tmp_path / "sheet.csv", "--analysis", "fit", "--out", out, "--threads", 1)
    assert "0 analysed, 9 up to date" in again and "repeatability of MD" in again


def test_scans_with_other_b_values_than_the_rest_are_named(tmp_path):
    def warnings(*b_values):
        table = pd.DataFrame({"region": [1], "metric": "md", "estimate": 1e-3})
        outcomes = {
            Subject(str(n), tmp_path): Outcome(
                {"regions": table}, [], None, 0, False, acquisition={"b_values": own}
            )
            for n, own in enumerate(b_values)
        }
        return gather_cohort(KINDS["bootstrap"], outcomes).warnings

    assert not warnings([0, 800], [0, 805], [0, 795])
    assert "were used for 0." in warnings([100, 800], [0, 800], [0, 805])[0]
