import json
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats
from small_scans import contents, write_cohort, write_heart, write_small

import dti_uncertainty as dti
from dti_uncertainty.cohorts.summary import summarise_groups
from dti_uncertainty.io.images.maps import write_map

ONE = dti.Control(threads=1)


def wait_for(condition):
    end = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def test_only_changed_subjects_are_redone(tmp_path):
    sheet, out = write_cohort(tmp_path, "pqr"), tmp_path / "out"

    def run(**settings):
        return dti.run_batch(
            sheet, "bootstrap", out, dti.BootstrapSettings(**settings), figures=(), control=ONE
        )

    first = run()
    assert first.kept == () and not first.failures and run().kept == ("p", "q", "r")
    write_small(tmp_path / "s1", seed=9)
    (out / "r/md_se.nii.gz").unlink()
    assert run().kept == ("p",)
    assert run(seed=1).kept == ()
    alone = dti.bootstrap_mask(dti.load_scan(tmp_path / "s0/dwi.nii.gz"), tmp_path / "s0/mask.nii.gz").tables[
        "regions"
    ]
    pd.testing.assert_frame_equal(
        first.table.query("subject == 'p'").drop(columns=["subject", "group"]), alone, check_dtype=False
    )
    with pytest.raises(dti.InputError, match="holds a bootstrap batch"):
        dti.run_batch(sheet, "fit", out)


def test_a_bad_subject_is_named_and_names_stay_inside(tmp_path, command):
    names = ["007", "Zoë", "../x", "=1+1", "<b>", "cohort.csv", "bad"]
    sheet, out = write_cohort(tmp_path / "in", names), tmp_path / "deep/out"
    (tmp_path / "in/s6/dwi.bval").unlink()
    assert "Subject bad failed" in command(
        "batch", sheet, "--analysis", "fit", "--out", out, "--threads", 1, status=1
    )
    table = pd.read_csv(out / "cohort.csv", dtype={"subject": str})
    assert table.subject.unique().tolist() == ["007", "Zoë", "../x", "'=1+1", "<b>", "cohort.csv"]
    assert list(table.columns[:5]) == ["subject", "group", "region", "metric", "estimate"]
    assert list(out.parent.iterdir()) == [out] and len(list(out.glob("*/report.html"))) == 6
    folders = json.loads((out / "cohort.json").read_bytes())["folders"]
    assert "<h1>Fit of each voxel: &lt;b&gt;</h1>" in (out / folders["<b>"] / "report.html").read_text(
        "utf-8"
    )


def test_a_batch_never_replaces_results_of_the_users_own(tmp_path, command):
    sheet = write_cohort(tmp_path, "p")
    command("fit", tmp_path / "s0/dwi.nii.gz", "--estimator", "ols", "--out", tmp_path / "out/p")
    assert "did not write" in command(
        "batch", sheet, "--analysis", "fit", "--out", tmp_path / "out", status=1
    )
    assert "no setting --draws" in command("batch", sheet, "--analysis", "fit", "--draws", 5000, status=1)


def edited(sheet, old, new, name="sheet.csv"):
    sheet.with_name(name).write_text(sheet.read_text().replace(old, new))
    return sheet.with_name(name)


def fit_batch(sheet, out, **options):
    return dti.run_batch(sheet, "fit", out, control=ONE, **options)


def test_a_blank_mask_cell_fails_its_subject(tmp_path):
    cohort = fit_batch(edited(write_cohort(tmp_path, "pq"), "s1/mask.nii.gz", ""), tmp_path / "out")
    assert "no mask" in cohort.failures["q"] and set(cohort.table.subject) == {"p"}


def test_another_sheet_replaces_a_cohort_only_on_request(tmp_path):
    sheet, out = write_cohort(tmp_path / "one", "pq"), tmp_path / "out"
    fit_batch(sheet, out)
    before = contents(out)
    others = [
        edited(sheet, "s0/dwi", "s1/dwi", "other scan.csv"),
        edited(sheet, "q,b", "z,b", "other subject.csv"),
        edited(sheet, "q,b", "q,a", "other groups.csv"),
    ]
    for other in others:
        with pytest.raises(dti.InputError, match="another sheet"):
            fit_batch(other, out)
    assert contents(out) == before
    assert fit_batch(edited(sheet, "q,b", "z,b"), out).kept == ("p",)  # the cohort's own sheet may change
    with pytest.raises(dti.InputError, match="another sheet"):
        fit_batch(write_cohort(tmp_path / "one", "xy"), out)
    assert set(fit_batch(sheet, out, overwrite=True).table.subject) == {"x", "y"}


def test_moved_data_is_recorded_at_its_new_place(tmp_path):
    fit_batch(write_cohort(tmp_path / "here", "pq"), tmp_path / "out")
    moved = (tmp_path / "here").rename(tmp_path / "there")
    (tmp_path / "out/p/regions.csv").write_text("as a spreadsheet saved it")
    assert fit_batch(moved / "sheet.csv", tmp_path / "out").kept == ("p", "q")
    assert dti.open_analysis(tmp_path / "out/q").scan.files[0] == moved / "s1/dwi.nii.gz"


def test_a_search_is_pooled_over_the_subjects(tmp_path, command):
    arguments = (
        write_cohort(tmp_path, "pq"),
        "--analysis",
        "search",
        "--out",
        tmp_path / "out",
        "--threads",
        1,
    )
    command("batch", *arguments)
    searches = {name: dti.open_tables(tmp_path / "out" / name) for name in "pq"}
    expected = dti.search_cohort(searches).tables["directions"].worst_bias
    assert pd.read_csv(tmp_path / "out/directions.csv").worst_bias.tolist() == pytest.approx(
        expected.tolist()
    )


def test_groups_that_differ_in_letter_case_are_refused(tmp_path):
    with pytest.raises(dti.InputError, match="letter case"):
        fit_batch(edited(write_cohort(tmp_path, "pq"), "q,b", "q,A"), tmp_path / "out")


@pytest.mark.parametrize("analysis", ["heart", "points"])
def test_hearts_get_a_summary_and_group_bullseyes(tmp_path, analysis):
    cohort = dti.run_batch(
        write_cohort(tmp_path, "pqr", write_heart), analysis, tmp_path / "out", figures=(), control=ONE
    )
    drawn = {file.stem for file in (tmp_path / "out/p").glob("*.svg")}
    own = {"heart": {"maps", "bullseye_segments"}, "points": {"densities"}}[analysis]
    assert drawn == own | {"bullseye_points", "densities_by_segment"}  # of the sheet's points, but no profile
    place = (
        "segment == 11 and layer == 'wall'" if analysis == "heart" else "name == '11 epi' and method == 'roi'"
    )
    subjects, summary = (
        table.query(f"group == 'a' and metric == 'md' and {place}")
        for table in (cohort.table, cohort.summary)
    )
    interval = stats.ttest_1samp(subjects.estimate, 0).confidence_interval()
    blurred = subjects.partial_volume.mean() if analysis == "heart" else 0
    expected = interval.low + min(blurred, 0), interval.high + max(blurred, 0), 2
    assert summary[["low", "high", "subjects"]].iloc[0].tolist() == pytest.approx(expected)
    assert analysis == "points" or "is mid" in cohort.notices["q"][-1]
    assert "a (n = 2)" in (tmp_path / "out/bullseye_md.svg").read_text("utf-8")


def test_a_title_heads_the_cohorts_report_and_outlasts_a_review(tmp_path, command):
    sheet, out = write_cohort(tmp_path, "pq"), tmp_path / "out"
    command("batch", sheet, "--analysis", "fit", "--out", out, "--threads", 1, "--title", " Trial <A> ")
    assert "<h1>Trial &lt;A&gt;</h1>" in (out / "report.html").read_text("utf-8")
    assert "Trial" not in (out / "p/report.html").read_text("utf-8")
    (study := dti.open_study(out)).exclude("q", "moved")
    study.update(ONE)
    assert (
        "<h1>Trial &lt;A&gt;</h1>" in (page := (out / "report.html").read_text("utf-8")) and "moved" in page
    )


def test_helix_angles_are_summarised_as_axes():
    table = pd.DataFrame(
        {"subject": ["p", "q"], "group": "a", "segment": 1, "metric": "helix_angle", "estimate": [86, -88]}
    )
    assert summarise_groups(table)[["mean", "sd"]].iloc[0].tolist() == pytest.approx(
        [89, np.std([86, 92], ddof=1)]
    )


def batch_command(sheet, out, *more):
    return [
        sys.executable,
        "-m",
        "dti_uncertainty",
        "batch",
        sheet,
        "--analysis",
        "bootstrap",
        "--figures",
        "svg",
        "--out",
        out,
        *more,
    ]


def finished(out):
    return list(out.glob("*/analysis.json"))


def workers_of(batch):
    """On Windows, a venv's python is only a launcher, and the batch itself is its child."""
    children = psutil.Process(batch.pid).children(recursive=True)
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def test_a_killed_worker_stops_no_subject(tmp_path):
    sheet, out = write_cohort(tmp_path, "abc"), tmp_path / "out"
    with subprocess.Popen(batch_command(sheet, out, "--threads", "2")) as batch:
        wait_for(lambda: finished(out))
        workers_of(batch)[-1].kill()
    assert batch.returncode == 0 and len(finished(out)) == 3


def test_a_script_without_a_main_guard_gets_one_message(tmp_path):
    write_cohort(tmp_path, "ab")
    call = "dti.run_batch('sheet.csv', 'fit', 'out', control=dti.Control(threads=2))"
    (tmp_path / "script.py").write_text(f"import dti_uncertainty as dti\n{call}")
    said = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True).stderr
    assert said.count("Traceback") == 1 and '__name__ == "__main__"' in said.splitlines()[-1]


def test_of_two_batches_into_one_folder_the_second_is_refused(tmp_path):
    sheet, out, refusals = write_cohort(tmp_path, "pq"), tmp_path / "out", []

    def start_another(done, total):
        with pytest.raises(dti.InputError, match="Another batch is running") as refusal:
            fit_batch(sheet, out, settings=dti.FitSettings(estimator="ols"))
        refusals.append(refusal)

    cohort = dti.run_batch(sheet, "fit", out, control=dti.Control(threads=1, progress=start_another))
    assert len(refusals) == 2 and not cohort.failures and fit_batch(sheet, out).kept == ("p", "q")


def test_a_correction_holds_for_its_own_images_and_cohort(tmp_path):
    sheet, out = write_cohort(tmp_path / "in", "pq"), tmp_path / "out"
    fit_batch(sheet, out)
    study = dti.open_study(out)
    marks = study.read("p").marks
    study.correct("p", replace(marks, labels=marks.labels.clip(max=1)))
    study.exclude("q", "moved")
    cohort = study.update(ONE)
    assert set(cohort.table.subject) == {"p"} and set(cohort.table.region) == {1}
    assert not any("correction" in notice for notice in cohort.notices["p"])
    write_map(tmp_path / "in/s0/mask.nii.gz", 2 * marks.labels, study.read("p").scan.affine)
    cohort = fit_batch(sheet, out)
    assert cohort.kept == ("p",) and "correction is still in use" in cohort.notices["p"][0]
    write_small(tmp_path / "in/s0", seed=9)
    assert "on other images" in fit_batch(sheet, out).failures["p"]
    dti.open_study(out).revert("p")
    assert set(fit_batch(sheet, out).table.region) == {1, 7}
    other = write_cohort(tmp_path / "other", "qz")
    assert set(fit_batch(other, out, overwrite=True).table.subject) == {"q", "z"}
    assert len(list(out.glob("review.before-*/q/review.json"))) == 1


def test_a_killed_batch_resumes(tmp_path):
    sheet, out = write_cohort(tmp_path, "abcdefg"), tmp_path / "out"
    with subprocess.Popen(batch_command(sheet, out, "--threads", "2")) as batch:
        wait_for(lambda: len(finished(out)) >= 2)
        workers = workers_of(batch)
        workers[0].parent().kill()
    wait_for(
        lambda: not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers)
    )
    done = {path.parent.name: contents(path.parent) for path in finished(out)}
    assert 2 <= len(done) < 7
    resumed = dti.run_batch(sheet, "bootstrap", out, figures=("svg",), control=ONE)
    assert set(resumed.kept) >= done.keys() and not resumed.failures and resumed.table.subject.nunique() == 7
    assert all(contents(out / name) == files for name, files in done.items())


DASK = (sys.executable, "-m", "dask")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def start(tmp_path):
    """Starts a process that ends with the test."""
    with ExitStack() as stack:

        def start_one(*arguments, stderr=subprocess.DEVNULL):
            process = stack.enter_context(subprocess.Popen(arguments, stderr=stderr, cwd=tmp_path, text=True))
            stack.callback(process.kill)
            return process

        yield start_one


def start_scheduler(start, card):
    scheduler = start(*DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", card)
    wait_for(lambda: card.exists() and card.read_text().endswith("}"))
    return scheduler, json.loads(card.read_text())["address"]


def start_worker(start, address, threads):
    return start(*DASK, "worker", address, *LOOPBACK, "--nthreads", str(threads), "--no-nanny")


def test_a_cluster_that_loses_a_worker_gives_the_local_result(tmp_path, start):
    sheet = write_cohort(tmp_path, "abcdefghij")
    _, address = start_scheduler(start, tmp_path / "scheduler.json")
    workers = [start_worker(start, address, threads) for threads in (1, 3)]
    batch = start(*batch_command(sheet, tmp_path / "cluster", "--scheduler", address))
    wait_for(lambda: len(finished(tmp_path / "cluster")) >= 3)
    workers[0].kill()
    assert len(finished(tmp_path / "cluster")) < 10
    assert batch.wait(180) == 0
    dti.run_batch(sheet, "bootstrap", tmp_path / "local", figures=("svg",), control=ONE)
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")


def test_no_workers_and_a_lost_scheduler_are_named_and_the_batch_resumes(tmp_path, start):
    sheet, out = write_cohort(tmp_path, "abcdefgh"), tmp_path / "out"
    scheduler, address = start_scheduler(start, tmp_path / "scheduler.json")
    batch = start(*batch_command(sheet, out, "--scheduler", address), stderr=subprocess.PIPE)
    assert "has no workers" in batch.stderr.readline()
    worker = start_worker(start, address, 1)
    wait_for(lambda: finished(out))
    scheduler.kill()
    worker.kill()
    message = batch.stderr.read()
    assert batch.wait() == 1 and "was lost" in message and "Traceback" not in message, message
    resumed = dti.run_batch(sheet, "bootstrap", out, figures=("svg",), control=ONE)
    assert resumed.kept and not resumed.failures
