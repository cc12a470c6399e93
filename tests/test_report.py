"""The page that a committee reads."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_scans import mirrored, uniform_scan

import dti_uncertainty as dti
from dti_uncertainty.figures.overlays import strip_of
from dti_uncertainty.report.sheets import PAGE_LETTERS, fitted
from dti_uncertainty.study.kind import Sheet

SCAN = uniform_scan((20, 12, 9))
LABELS = np.zeros(SCAN.shape, np.int32)
LABELS[1:5, 2:6], LABELS[14:18, 7:10, 8] = 1, 2
NAMES = {1: "<liver>", 2: "a lesion whose name has no room on the map"}


def page_of(analysis, folder):
    dti.save_analysis(analysis, folder, figures=())
    return (folder / "report.html").read_text("utf-8").partition("<body>")[2]


def test_the_conclusion_comes_first_then_warnings_then_the_figure(tmp_path):
    analysis = dti.predict_bias(SCAN, LABELS)
    notices = tuple(dti.Notice("code", rank, f"A notice of rank {rank.name}.") for rank in dti.Rank)
    named = replace(analysis.marks, label_names=NAMES)
    page = page_of(replace(analysis, notices=notices, marks=named), tmp_path / "out")
    order = [
        "would not read the ADC",
        "rank WARNING",
        '<img class="figure"',
        "rank NOTE",
        "<details>",
        "rank ROUTINE",
    ]
    assert sorted(order, key=page.index) == order
    assert "&lt;liver&gt;</text>" in page and "<liver>" not in page
    assert f"2: {NAMES[2]}" in page


@pytest.mark.parametrize(("flipped", "turned"), [(False, False), (True, False), (True, True)])
def test_labels_are_outlined_and_named_on_the_right_side(flipped, turned):
    """Label 1 lies to the patient's left and behind, however the scan is stored."""
    scan, labels = (mirrored(SCAN, 0), LABELS[::-1]) if flipped else (SCAN, LABELS)
    if turned:
        scan = replace(
            scan, data=np.asfortranarray(scan.data.swapaxes(0, 1)), affine=scan.affine[:, [1, 0, 2, 3]]
        )
        labels = labels.swapaxes(0, 1)
    strip = strip_of(scan, {"md": np.where(labels, 1e-3, np.nan)}, labels, NAMES)
    assert strip.sides == ("R", "L", "A", "P") and 8 in strip.slices
    liver, lesion = strip.names
    slice_width = strip.width / len(strip.slices)
    assert liver.x % slice_width > lesion.x % slice_width and liver.y > lesion.y
    assert len(re.findall("M", strip.outline)) == 16 * len(strip.slices) + 14


def test_a_wide_table_is_cut_into_parts_that_fit_a_page():
    cells = pd.DataFrame({"segment": ["1", "1", "2"], "layer": ["endo", "epi", "endo"]})
    cells = cells.assign(**{f"metric {n}": "1.577 (1.539 to 1.615)" for n in range(11)})
    parts = [part.cells for part in fitted(Sheet("Segments", cells, "segments"))]
    assert all(list(part.columns[:2]) == ["segment", "layer"] for part in parts)
    assert [name for part in parts for name in part.columns[2:]] == list(cells.columns[2:])
    assert max(len(part.to_string(index=False).splitlines()[1]) for part in parts) <= PAGE_LETTERS


def test_a_bias_of_format_1_is_still_drawn_reported_and_compared(tmp_path):
    analysis = dti.open_analysis(Path(__file__).parent / "study/version-1/bias")
    page, rows = page_of(analysis, tmp_path / "out"), analysis.tables["regions"]
    assert "The candidate" in page and "from noise floor" not in page and "widened by the offset" in page
    difference = dti.compare(analysis, rows.region[0], rows.region[0]).set_index("metric")
    assert difference.estimate["systematic_bias"] == 0
