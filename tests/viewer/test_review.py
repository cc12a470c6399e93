"""Going through a study in the window. Run as a script, this is the user whose window is killed."""

import subprocess
import sys
from pathlib import Path

import napari
import numpy as np
import pandas as pd
import psutil
from harness.phantoms.in_vivo import in_vivo_heart
from harness.window import Window
from qtpy.QtWidgets import QMessageBox

import dti_uncertainty as dti
from dti_uncertainty.io.images.maps import write_scan
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.study.mark_files import write_marks
from dti_uncertainty.viewer import warm_up
from dti_uncertainty.viewer.tags import Role

FEW, ONE = dti.HeartSettings(replicates=100), dti.Control(threads=1)


def review_and_die(folder):
    """The marks on the canvas are written beside the sheet, for a fresh run."""
    warm_up.rehearse = tuple  # which would run every kind of analysis
    window = Window(napari.Viewer())
    window.drop(folder / "sheet.csv")
    panel = window.load.study.panel

    def go_to(scan):
        panel.scans.selectRow(panel.scans.order.index(scan))
        window.wait_until(lambda: panel.editor.shown)

    def note(scan):
        write_marks(folder / f"{scan}-marks", window.session.marks, window.session.scan.affine)

    go_to("s1")
    handle = max((one for one in window.session.marks.contours if one.name == "epi"), key=lambda one: one.j)
    window.drag(handle[1:], (handle.i, handle.j - 1, 0), (handle.i, handle.j - 1.5, 0), settle=False)
    note("s1")
    go_to("s2")
    panel.views.setCurrentWidget(frames := panel.editor.frames)
    window.click_frame(frames, min(set(range(3, 9)) - frames.grid.rejected))
    window.press(frames.decide, settle=False)
    note("s2")
    go_to("s3")
    panel.reason.setText("<arrhythmia>")
    window.press(panel.exclude, settle=False)
    window.wait_until(lambda: "1 excluded" in panel.summary.plain)
    psutil.Process().kill()


def test_corrections_and_an_exclusion_outlast_a_kill_and_equal_a_fresh_run(tmp_path, monkeypatch):
    from dti_uncertainty.cohorts import views
    from dti_uncertainty.saving import analyses

    def contours_alone(analysis):  # the other figures take most of the time
        is_wanted = analysis.marks.decisions
        return [one for one in analysis.definition.drawings(analysis) if is_wanted and one.name == "contours"]

    monkeypatch.setattr(analyses, "drawings_of", contours_alone)
    monkeypatch.setattr(views, "drawings", lambda *arguments: ())
    rows = []
    for n in range(12):
        heart = in_vivo_heart(
            (44, 44, 1), spiral_scheme(12, 500, repeats=2), seed=n, person=200, shift=0, deformation=0
        )
        write_scan(tmp_path / f"s{n}", heart.scan)
        rows.append({"subject": f"s{n}", "group": "ab"[n % 2], "scan": f"s{n}"})
    pd.DataFrame(rows).to_csv(sheet := tmp_path / "sheet.csv", index=False)
    first = dti.run_batch(sheet, "heart", out := tmp_path / "out", FEW, control=ONE)
    assert not first.failures

    user = subprocess.run([sys.executable, __file__, tmp_path], capture_output=True, text=True, check=False)
    assert user.returncode and "Traceback" not in user.stderr, user.stderr
    assert "s3" in set(pd.read_csv(out / "cohort.csv").subject)  # the tables had not caught up
    again = dti.run_batch(sheet, "heart", out, FEW, control=ONE)

    for n in (1, 2):
        rows[n] |= {"mask": f"s{n}-marks/mask.nii.gz", "landmarks": f"s{n}-marks/landmarks.csv"}
    rows[2]["frames"] = "s2-marks/frames.csv"
    pd.DataFrame(rows[:3] + rows[4:]).to_csv(tmp_path / "fresh.csv", index=False)
    fresh = dti.run_batch(tmp_path / "fresh.csv", "heart", tmp_path / "fresh", FEW, control=ONE)
    for name in ("cohort", "groups"):
        assert (out / f"{name}.csv").read_bytes() == (tmp_path / f"fresh/{name}.csv").read_bytes()
    before, after = (
        one.table.query("metric == 'md'").groupby("subject").estimate.mean() for one in (first, fresh)
    )
    assert list(before.index[before != after.reindex(before.index)]) == ["s1", "s2", "s3"]
    quality = again.tables["quality"].set_index("subject")
    assert set(quality.index[quality.corrected]) == {"s1", "s2"} and quality.reason["s3"] == "<arrhythmia>"
    page = (out / "report.html").read_text("utf-8")
    assert (
        "corrected 2 and excluded 1" in page
        and "&lt;arrhythmia&gt;" in page
        and 'src="s2/contours.svg"' in page
    )


def test_a_folder_of_lesions_is_proposed_run_painted_and_reverted(window, tmp_path, answer, monkeypatch):
    from small_scans import write_small

    for n, name in enumerate(["control/s1", "control/s2", "patient/s10"]):
        write_small(tmp_path / name, seed=n)
    window.drop(tmp_path)
    panel, out = window.load.study.panel, tmp_path / "study-bootstrap"
    answer(tmp_path / "study.csv")
    window.press(panel.save_sheet)
    assert (tmp_path / "study.csv").read_text().splitlines()[
        3
    ] == "s10,patient,,patient/s10,patient/s10/mask.nii.gz"
    (tmp_path / "control/s2/dwi.bval").unlink()
    window.press(panel.setup.run_button)
    assert panel.scans.order[0] == "s2" and "bval" in panel.message.plain and window.session.scan is None

    window.key("PgDown")
    window.settle()
    first, saved = panel.editor.title, (out / "cohort.csv").read_bytes()
    window.press(panel.editor.mask_row.paint)
    window.layer(Role.MASK).brush_size, window.layer(Role.MASK).selected_label = 1, 3
    window.click(2, 2, 1)
    assert set(pd.read_csv(out / "cohort.csv").query("region == 3").subject) == {first}
    window.key("PgDown")
    window.settle()
    window.layer(Role.MASK).undo()  # the last scan's stroke must not reach this one
    window.viewer.layers.remove(window.layer(Role.MASK))  # and a deleted layer is no correction
    window.press(panel.previous)
    assert "1 corrected" in panel.summary.plain and np.count_nonzero(window.session.marks.labels == 3) == 1
    monkeypatch.setattr(QMessageBox, "question", lambda *arguments: QMessageBox.StandardButton.Yes)
    window.press(panel.revert)
    assert (out / "cohort.csv").read_bytes() == saved and 3 not in window.session.marks.labels


if __name__ == "__main__":
    review_and_die(Path(sys.argv[1]))
