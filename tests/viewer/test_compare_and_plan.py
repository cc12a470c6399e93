import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from study_simulations import tiled_scan

import dti_uncertainty as dti
from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.widgets.studies.compare import PLACES, SINCE_SAVED, UNTIL_SAVED

LABELS = np.ones((24, 24, 1), int)
LABELS[12:] = 2


@pytest.fixture
def opened(window, tmp_path):
    scan = tiled_scan(LABELS, 0, md=1.43e-3)
    write_map(tmp_path / "mask.nii.gz", LABELS, scan.affine)
    (tmp_path / "mask.tsv").write_text("index\tname\n1\tLiver\n2\tLesion\n")
    window.drop(write_scan(tmp_path, scan))
    window.turn_to(window.masks)
    window.drop(tmp_path / "mask.nii.gz")
    return window


def type_into(window, line, text):
    line.selectAll()
    QTest.keyClicks(line, text)
    QTest.keyClick(line, Qt.Key.Key_Return)
    window.settle()


def test_compare_takes_typed_places_and_a_saved_analysis(opened, tmp_path, answer):
    before = dti.save_analysis(
        dti.bootstrap_mask(tiled_scan(LABELS, 1), LABELS), tmp_path / "before", figures=()
    )
    opened.run(opened.masks)
    opened.masks.views.setCurrentWidget(compare := opened.masks.compare)
    type_into(opened, compare.first.lineEdit(), "lesion")
    type_into(opened, compare.second.lineEdit(), "1")
    assert "within noise" in compare.message.plain
    type_into(opened, compare.second.lineEdit(), "spleen")
    assert "names no place" in compare.message.plain

    answer(tmp_path / "mask.tsv", before, tmp_path / "change", before, "")
    opened.choose(compare.mode, SINCE_SAVED)
    assert "Choose another" in compare.change.message.plain and not compare.change.save_button.isEnabled()
    opened.choose(compare.mode, SINCE_SAVED)
    assert "MD changed in 2 of 2 places (Liver and Lesion)" in compare.change.message.plain
    type_into(opened, compare.change.repeatability, "20")
    assert compare.change.table.cells.rows[0][2] == "within repeatability"
    opened.press(compare.change.save_button)
    assert pd.read_csv(tmp_path / "change/change.csv").estimate[0] == pytest.approx(0.13e-3, rel=0.15)
    opened.choose(compare.mode, UNTIL_SAVED)
    assert compare.change.result.tables["change"].estimate[0] < 0
    opened.choose(compare.mode, PLACES)
    opened.choose(compare.mode, SINCE_SAVED)  # the dialog is cancelled
    assert compare.mode.currentText() == PLACES and compare.first.isVisible()


def test_the_plan_tab_gives_the_functions_numbers(opened):
    panel = opened.bootstrap.plan
    opened.turn_to(panel)
    type_into(opened, panel.form.controls["b_values"].native, "0,0,800")
    panel.form.change(effect=5, spread=4)
    opened.run(panel)
    expected = dti.plan_scans(opened.session.scan, LABELS, dti.PlanSettings(b_values="0,0,800"))
    assert panel.analysis.tables["plan"].se.tolist() == expected.tables["plan"].se.tolist()
    assert "20 images" in panel.answer.plain and panel.plot.figure is not None
    assert panel.table.cells.rows[0][:2] == panel.subjects.cells.rows[0][:2] == ["Liver", "MD"]
