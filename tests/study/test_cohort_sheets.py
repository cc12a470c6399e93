import datetime

import openpyxl
import pytest

import dti_uncertainty as dti
from dti_uncertainty.cohorts.sheet import Subject, read_cohort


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
