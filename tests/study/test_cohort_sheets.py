import datetime

import openpyxl
import pytest
from small_scans import write_small

import dti_uncertainty as dti
from dti_uncertainty.cohorts.proposal import propose_sheet, write_proposal
from dti_uncertainty.cohorts.sheet import Subject, read_cohort
from dti_uncertainty.viewer.studies import is_study


@pytest.mark.parametrize(
    ("folders", "rows"),
    [
        ("a/dia a/sys b/dia b/sys c/dia", ["a//dia", "a//sys", "b//dia", "b//sys", "c//dia"]),
        (
            "sub-1/ses-1/dwi sub-1/ses-2/dwi sub-2/ses-3/dwi",
            ["sub-1/HCM/ses-1", "sub-1/HCM/ses-2", "sub-2//ses-3"],
        ),
        ("HCM/a HCM/b HCM/c control/d Amyloid/e", ["d/control/", "e/Amyloid/", "a/HCM/", "b/HCM/", "c/HCM/"]),
        ("a/ses-post a/ses-pre b/ses-post", ["a//ses-pre", "a//ses-post", "b//ses-post"]),
        ("old/1 old/2 old/10 young/1", ["old 1/old/", "old 2/old/", "old 10/old/", "young 1/young/"]),
    ],
)
def test_folders_name_the_subjects_groups_and_visits(tmp_path, folders, rows):
    for folder in folders.split():
        write_small(tmp_path / folder)
    (tmp_path / "participants.tsv").write_text("participant_id\tgroup\nsub-1\tHCM\nsub-2\tn/a")
    write_proposal(tmp_path / "study.csv", proposed := propose_sheet(tmp_path))
    assert [f"{row.subject}/{row.group}/{row.visit}" for row in proposed] == rows
    assert list(read_cohort(tmp_path / "study.csv")) == proposed and proposed[0].mask.name == "mask.nii.gz"
    assert is_study(tmp_path) and is_study(tmp_path / "study.csv")
    assert not is_study(proposed[0].scan) and not is_study(tmp_path / "participants.tsv")


def test_a_workbook_gives_what_its_text_would(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet, day = book.create_sheet("scans"), datetime.date(2024, 5, 2)
    for row in (
        ["My study"],
        [],
        ["Subject", "Name", "Scan", "Group", "Visit", "Age", "Mask", "STEAM RR"],
        ["007", "Doe", "a.nii", "n/a", day, 61, "n/a", 857.5],
        [8, "Roe", "b.nii", "-", 2, None, None, "#N/A"],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "study.xlsx")
    assert read_cohort(path, ["Age"]) == (
        Subject("007", tmp_path / "a.nii", visit="2024-05-02", steam_rr=857.5, covariates=("61",)),
        Subject("8", tmp_path / "b.nii", group="-", visit="2", covariates=("",)),
    )
    with pytest.raises(dti.InputError, match="subject, scan, sex"):
        read_cohort(path, ["sex"])
    path.write_text("subject,scan")
    with pytest.raises(dti.InputError, match="no workbook"):
        read_cohort(path)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [('a,1,x,950\nb,2,y,"1,203"', "thousands"), ("a,1,\u00e9,1\nb,2,e\u0301,2", "encoding")],
)
def test_cells_that_could_be_misread_are_refused(tmp_path, rows, cause):
    (tmp_path / "study.csv").write_text(f"subject,scan,group,rr\n{rows}", "utf-8")
    with pytest.raises(dti.InputError, match=cause):
        read_cohort(tmp_path / "study.csv", ["rr"])
