from pathlib import Path

import pytest
from dicom_series import TRACE_ADC, write_trace_series
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

STRUCTURES = Path(__file__).parents[1] / "io/contours/plastimatch.dcm"


def test_four_actions_lead_from_dicom_to_a_lesions_adc(window, tmp_path):
    write_trace_series(tmp_path / "trace", 3, [50, 400, 800])
    write_trace_series(tmp_path / "adc", 4, [800], "ADC", value=1234)
    window.load.bring_forward()

    window.drop(tmp_path)
    window.drop(STRUCTURES)
    choices = window.load.mask_row.structures
    place = choices.visualItemRect(choices.item(1)).center()  # both come ticked
    QTest.mouseClick(choices.viewport(), Qt.MouseButton.LeftButton, pos=place)
    window.settle()
    window.bootstrap.bring_forward()

    window.wait_until(lambda: window.masks.analysis)
    window.settle()
    ((_, name, adc, scanners, voxels),) = window.masks.table.cells.rows
    assert window.masks.is_in_front() and (name, scanners) == ("Lesion", "1.234")
    assert float(adc.split()[0]) == pytest.approx(TRACE_ADC * 1e3, abs=0.002)
    assert window.layer("adc").visible and window.layer("fa_se") is None

    window.paint(window.masks, (12, 3, 1), (13, 3, 1))
    assert int(window.masks.table.cells.rows[0][-1]) == int(voxels) + 2
