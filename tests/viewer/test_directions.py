"""The Directions tab, with real clicks."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

import dti_uncertainty as dti
from dti_uncertainty.figures.protocols.directions import to_map
from dti_uncertainty.protocols.protocol import directions_in
from dti_uncertainty.protocols.voxels import maps
from dti_uncertainty.viewer.tags import Role
from dti_uncertainty.widgets.protocols import directions


def click_tab(window, title):
    bar = window.bias.views.tabBar()
    index = next(n for n in range(bar.count()) if bar.tabText(n) == title)
    QTest.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())
    window.settle()


def verdicts(window):
    return set(window.bias.analysis.tables["regions"].query("metric == 'systematic_bias'").verdict)


@pytest.fixture
def tab(window):
    window.open_sample("body")
    window.turn_to(window.bias)
    click_tab(window, "Directions")
    return window.bias.directions


def test_a_click_on_the_map_or_on_a_protocol_makes_the_candidate(window, tab):
    window.bias.form.change(frame="lps")
    window.settle()
    best = tab.search.tables["directions"].loc[0, ["x", "y", "z"]].to_numpy(float)
    window.click_plot(tab.plot, *to_map(best) + 0.01)
    assert directions_in(window.bias.form.controls["direction"].value)[0] == pytest.approx(best * [-1, -1, 1])
    assert verdicts(window) == {"within"} and tab.plot.isEnabled()
    window.click_plot(tab.plot, *to_map(np.array([0.36, 0.48, 0.8])))
    assert directions_in(window.bias.analysis.settings.direction)[0] == pytest.approx(
        [-0.36, -0.48, 0.8], abs=0.03
    )
    assert "beyond" in verdicts(window)
    assert tab.table.visualRect(tab.table.cells.index(4, 0)).bottom() < tab.table.viewport().height()
    second = tab.search.tables["protocols"].iloc[1]
    cell = tab.table.visualRect(tab.table.cells.index(1, 0)).center()
    QTest.mouseClick(tab.table.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    window.settle()
    settings = window.bias.analysis.settings
    assert (len(directions_in(settings.direction)), settings.averages) == (2, second.averages)
    assert verdicts(window) == {"within"}


def test_the_star_keeps_the_searchs_verdict_in_the_saved_report(window, tab, answer, tmp_path):
    window.bias.form.change(tolerance=round(0.97 * tab.search.tables["directions"].most_bias.min(), 2))
    window.settle()
    best = tab.search.tables["directions"].iloc[0]
    assert best.verdict == "undecided"
    window.click_plot(tab.plot, *to_map(best[["x", "y", "z"]].to_numpy(float)))
    window.layer(Role.MASK).selected_label = 4
    QTest.keyClicks(window.bias.mask_row.label_name.field, "Lesion <A>\r")
    window.settle()
    click_tab(window, "Verdicts")
    QTest.keyClicks(window.bias.saving.title, "One direction & the liver")
    answer(tmp_path / "star")
    window.press(window.bias.saving.save_button)
    page = (tmp_path / "star/report.html").read_text("utf-8")
    assert "This pilot cannot tell" in page and "come from a search of this pilot" in page
    assert "<h1>One direction &amp; the liver</h1>" in page and "Lesion &lt;A&gt;" in page
    assert "Lesion &lt;A&gt;" in (tmp_path / "star/forest.svg").read_text("utf-8")
    window.bias.form.change(prespecified=True)
    window.run(window.bias)
    assert verdicts(window) == {"within"}


def test_a_new_tolerance_is_followed_with_no_search_and_no_sampling(window, tab, monkeypatch):
    window.run(window.bias)
    assert "beyond" in verdicts(window)
    monkeypatch.setattr(directions, "run", None)
    monkeypatch.setattr(maps, "sample_posterior", None)
    before = (tab.search.tables["directions"].verdict == "within").mean()
    window.bias.form.controls["tolerance"].value = 30
    assert before < 0.02 and (tab.search.tables["directions"].verdict == "within").mean() > 0.7
    window.settle()
    assert verdicts(window) == {"within"} and not window.session.is_out_of_date("bias")
    assert "estimate at 30%" in [text.get_text() for text in tab.plot.figure.legends[0].texts]


def test_a_search_is_saved_and_opened(window, tab, answer, tmp_path):
    window.bias.form.change(b_values="50,900")
    window.settle()
    answer(tmp_path / "search")
    window.press(tab.saving.save_button)
    assert dti.open_analysis(tmp_path / "search").settings.b_values == "50,900"
    window.bias.form.change(b_values="900")
    window.settle()
    assert "one b-value" in tab.message.plain and not tab.plot.isEnabled()
    click_tab(window, "Table")
    window.drop(tmp_path / "search/analysis.json")
    assert tab.isVisible() and tab.plot.isEnabled() and window.session.runs["search"].is_saved
    assert window.bias.form.controls["b_values"].value == "50,900"
