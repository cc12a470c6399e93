"""What the release with format 2 saved, but for its reports and figures, which are never read."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dti_uncertainty as dti
from dti_uncertainty.viewer.drafts import Drafts

SAVED = Path(__file__).parent / "version-2"


@pytest.mark.parametrize("kind", ["heart", "points", "bootstrap", "bias", "search", "plan", "cohort/p"])
def test_an_analysis_opens_whole_and_can_be_saved_again(kind, tmp_path):
    opened, record = (
        dti.open_analysis(SAVED / kind),
        json.loads((SAVED / kind / "analysis.json").read_bytes()),
    )
    assert record["format"] == 2 and list(opened.maps) == record["maps"]
    assert list(opened.tables) == record["tables"] and opened.tables
    dti.save_analysis(opened, tmp_path / "again", figures=())
    for name in record["tables"]:
        stored, again = (pd.read_csv(folder / f"{name}.csv") for folder in (SAVED / kind, tmp_path / "again"))
        pd.testing.assert_frame_equal(again[stored.columns], stored, check_dtype=False)


def test_its_regions_can_be_compared_with_each_other_and_with_a_new_run(command, tmp_path):
    assert "MD" in command("compare", SAVED / "bootstrap", 1, 2)
    assert "noise model" in command("rerun", SAVED / "bootstrap", "--out", tmp_path / "new")
    old, new = (pd.read_csv(folder / "regions.csv") for folder in (SAVED / "bootstrap", tmp_path / "new"))
    assert (abs(old.estimate - new.estimate) < 0.3 * old.se).all()


def test_a_cohort_opens_and_resumes(tmp_path):
    moved = shutil.copytree(SAVED, tmp_path / "moved")
    assert dti.open_study(moved / "cohort", moved / "sheet.csv").read("q").marks.labels.any()
    cohort = dti.run_batch(moved / "sheet.csv", "fit", moved / "cohort", control=dti.Control(threads=1))
    assert not cohort.failures and list(cohort.notices) == ["p", "q"]


def test_a_draft_is_offered(monkeypatch):
    monkeypatch.setenv("DTI_DRAFTS", str(SAVED / "drafts"))
    marks = Drafts(dti.load_scan(SAVED / "dwi.nii.gz"), pytest.fail).latest().marks
    assert (
        marks.labels.any() and marks.points and (len(marks.landmarks), marks.decisions) == (2, {(0, 3): True})
    )
