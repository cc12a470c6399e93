import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from dicom_series import IDENTIFIERS, write_dicom_series
from small_scans import contents, write_heart, write_small

import dti_uncertainty as dti
from dti_uncertainty.saving import analyses as saved

VERSION_1 = Path(__file__).parent / "version-1"
NAMES = ["007", "Zoë", "../x", "=1+1", "<b>", "$\\oops$", "NA"]


@pytest.fixture
def folder(tmp_path):
    """A saved bootstrap, beside its scan."""
    scan = dti.load_scan(write_small(tmp_path / "study"))
    dti.save_analysis(
        dti.bootstrap_mask(scan, tmp_path / "study/mask.nii.gz"), tmp_path / "study/out", figures=()
    )
    return tmp_path / "study/out"


def assert_same_results(first, second):
    assert (first.maps.keys(), first.tables.keys(), first.notices) == (
        second.maps.keys(),
        second.tables.keys(),
        second.notices,
    )
    assert (first.settings, first.marks.digest) == (second.settings, second.marks.digest)
    for name, values in first.maps.items():
        np.testing.assert_array_equal(values, second.maps[name])
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name], check_dtype=False, check_exact=True)
    for name, values in first.replicates.items():
        np.testing.assert_array_equal(values, second.replicates[name])


def test_a_heart_opens_and_repeats_after_moving_with_its_scan(tmp_path):
    write_heart(here := tmp_path / "here")
    scan = dti.load_scan(here / "dwi.nii.gz")
    analysis = dti.analyse_heart(scan, here / "mask.nii.gz", here / "landmarks.csv", frames={(1, 5): True})
    dti.save_analysis(analysis, here / "out", figures=("pdf",))
    moved = here.rename(tmp_path / "there")
    assert_same_results(analysis, dti.open_analysis(moved / "out"))
    dti.rerun(moved / "out/analysis.json", moved / "again", control=dti.Control(threads=1))
    assert contents(moved / "again") == contents(moved / "out")
    assert not any(str(tmp_path).encode() in content for content in contents(moved / "out").values())
    decided = pd.read_csv(moved / "out/frames.csv").query("decided_by == 'user'")
    assert decided[["slice", "frame", "rejected"]].to_numpy().tolist() == [[1, 5, True]]
    for name in analysis.maps:
        image = nib.load(moved / f"out/{name}.nii.gz")
        assert image.get_data_dtype() == np.float32 and np.allclose(image.affine, scan.affine, atol=1e-4)


@pytest.mark.parametrize("kind", ["heart", "bias"])
def test_version_1_opens_whole(kind):
    opened = dti.open_analysis(VERSION_1 / kind)
    record = json.loads((VERSION_1 / kind / "analysis.json").read_bytes())
    assert (
        record["format"] == 1
        and list(opened.maps) == record["maps"]
        and list(opened.tables) == record["tables"]
    )
    assert opened.marks.labels.any() and opened.settings.seed == 7
    assert (opened.marks.decisions, len(opened.marks.landmarks)) == ({(0, 3): True}, 2) or list(
        opened.marks.protocols
    ) == ["direction"]
    # Another processor rounds differently, and another release may draw differently.
    stored = opened.tables["regions"].dropna(subset="se")
    both = stored.merge(dti.rerun(VERSION_1 / kind).tables["regions"], on=["region", "metric"])
    both = both[both.metric.isin(["md", "systematic_bias"])]  # FA's correction for noise has been revised
    assert len(both) and (abs(both.estimate_x - both.estimate_y) < both.se_x).all()


def test_version_1_of_a_steam_scan_opens_without_a_question(tmp_path):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    (tmp_path / "dwi.json").write_text(json.dumps({"EchoTime": 0.024, "ScanOptions": "CT"}))
    with pytest.raises(dti.InputError, match="STEAM"):
        dti.load_scan(tmp_path / "dwi.nii.gz")
    opened = dti.open_analysis(tmp_path / "heart")
    assert "steam-uncorrected" in {notice.code for notice in opened.loaded_scan.notices}
    assert list(dti.open_analysis(tmp_path / "heart", opened.loaded_scan).maps) == list(opened.maps)


@pytest.mark.parametrize("name", ["dwi.bval", "dwi.nii.gz", "out/inputs/mask.nii.gz"])
def test_rerun_refuses_a_changed_input_by_name(folder, command, name):
    with (folder.parent / name).open("ab") as file:
        file.write(b"\n")
    message = command("rerun", folder / "analysis.json", "--out", folder.parent / "again", status=1)
    assert f"{Path(name).name} changed" in message and not (folder.parent / "again").exists()


def test_results_that_moved_alone_open_with_their_scan(folder, tmp_path, command):
    scan, moved = folder.parent / "dwi.nii.gz", folder.rename(tmp_path / "alone")
    assert "--scan" in command("rerun", moved, "--out", tmp_path / "again", status=1)
    command("rerun", moved, "--scan", scan, "--out", tmp_path / "again")
    assert contents(moved)["regions.csv"] == contents(tmp_path / "again")["regions.csv"]
    with pytest.raises(dti.InputError, match=r"dwi\.nii\.gz changed"):
        dti.open_analysis(moved, dti.load_scan(write_small(tmp_path / "other", seed=1)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 99}, "later release"),
        ({"files": {"../x": ""}}, "damaged"),
        ({"settings": {"x": 1}}, "edited or damaged"),
        ({"notices": [], "subject": "someone else"}, "edited or damaged"),
        ({"format": 1}, "damaged"),
        ({"product": 0}, "not written"),
    ],
)
def test_records_that_are_refused(folder, change, cause):
    (folder / "analysis.json").write_text(
        json.dumps(json.loads((folder / "analysis.json").read_bytes()) | change)
    )
    with pytest.raises(dti.InputError, match=cause):
        dti.open_analysis(folder)


def test_results_are_replaced_only_on_request_and_other_files_never(folder, command):
    scan, before = folder.parent / "dwi.nii.gz", contents(folder)
    assert "--overwrite" in command("fit", scan, "--out", folder, status=1)
    (folder / "tensor.nii.gz").write_bytes(b"mine")
    assert "tensor.nii.gz was not written by" in command(
        "fit", scan, "--out", folder, "--overwrite", status=1
    )
    assert contents(folder) == before | {"tensor.nii.gz": b"mine"}
    (folder / "tensor.nii.gz").rename(folder / "notes.txt")
    (folder / "forest.svg").write_text("edited")
    assert "forest.svg was changed" in command("bootstrap", scan, "--out", folder, "--overwrite", status=1)
    command("fit", scan, "--out", folder, "--overwrite")
    kept = {
        "notes.txt",
        "forest.svg",
        "regions.csv",
        "histograms.csv",
        "tables.zip",
        "analysis.json",
        "report.html",
        *(f"{name}.nii.gz" for name in dti.open_analysis(folder).maps),
    }
    assert contents(folder).keys() == kept


def test_a_full_disk_or_a_cancel_leaves_the_earlier_results(folder, command, monkeypatch):
    before, control = contents(folder), dti.Control()
    control.cancel.set()
    with pytest.raises(dti.CancelledError):
        dti.save_analysis(dti.open_analysis(folder), folder, overwrite=True, control=control)

    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(saved, "report_of", full)
    assert "No space left" in command(
        "fit", folder.parent / "dwi.nii.gz", "--out", folder, "--overwrite", status=1
    )
    assert contents(folder) == before and not list(folder.glob(".*"))


KILLED_SAVE = """
import os, pathlib, sys
import dti_uncertainty as dti
folder, step, count = pathlib.Path(sys.argv[1]), sys.argv[2], [int(sys.argv[3])]
real = getattr(os, step)
def dying(*arguments):
    count[0] -= 1
    if not count[0]:
        os.kill(os.getpid(), 9)
    return real(*arguments)
analysis = dti.fit_tensors(dti.load_scan(folder.parent / "dwi.nii.gz"))
setattr(os, step, dying)
dti.save_analysis(analysis, folder, overwrite=True)
"""


@pytest.mark.parametrize(
    ("step", "count", "survivor"), [("fsync", 2, "bootstrap"), ("replace", 2, "fit"), ("replace", 5, "fit")]
)
def test_a_kill_during_a_save_leaves_whole_results(folder, step, count, survivor):
    before = contents(folder)
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, folder, step, str(count)]).returncode != 0
    assert list(folder.glob(".*")) and (survivor == "fit" or contents(folder) == before)
    opened = dti.open_analysis(folder)  # which checks every file
    assert opened.kind == survivor
    dti.save_analysis(opened, folder, overwrite=True, figures=())
    assert not list(folder.glob(".*"))


def test_names_stay_text(tmp_path):
    scan = dti.load_scan(write_small(tmp_path))
    analysis = dti.bootstrap_points(scan, [dti.Point(name, n % 6, 2, n // 6) for n, name in enumerate(NAMES)])
    dti.save_analysis(analysis, tmp_path / "out")
    assert_same_results(analysis, dti.open_analysis(tmp_path / "out"))
    written = (
        pd.read_csv(tmp_path / "out/points.csv", dtype=str, keep_default_na=False).name.unique().tolist()
    )
    assert written == [name.replace("=", "'=") for name in NAMES]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert (
        all(f"<td>{cell}</td>" in page for cell in ("007", "Zoë", "../x", "=1+1", "&lt;b&gt;"))
        and "<td><b>" not in page
    )


def test_no_dicom_identifier_reaches_any_output(tmp_path, command):
    write_dicom_series(tmp_path / "dicom")
    printed = command("info", tmp_path / "dicom") + command(
        "fit", tmp_path / "dicom", "--out", tmp_path / "out"
    )
    written = [
        *contents(tmp_path / "out").values(),
        *(nib.load(path).header.binaryblock for path in tmp_path.glob("out/*.gz")),
    ]
    for identifier in IDENTIFIERS:
        assert not any(str(identifier).encode() in content for content in [printed.encode(), *written])
    shutil.move(tmp_path / "dicom", tmp_path / "moved")
    assert dti.open_analysis(tmp_path / "out", dti.load_scan(tmp_path / "moved")).kind == "fit"


def test_the_report_is_self_contained_and_follows_the_settings(tmp_path):
    scan = dti.load_scan(write_small(tmp_path))
    settings = dti.BootstrapSettings(method="wild", replicates=123, estimator="ols", seed=45)
    dti.save_analysis(dti.bootstrap_mask(scan, settings=settings), tmp_path / "out", figures=())
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert all(
        words in page
        for words in (
            "wild bootstrap [1]",
            "123 replicates",
            "unweighted",
            "seed 45",
            "Chung S",
            "Mean diffusivity",
        )
    )
    assert (
        page.count("src=") == page.count('src="data:') >= 2
        and page.count("href=") == page.count('href="data:') + page.count('href="#outline"')
        and "Blackledge" not in page
    )
