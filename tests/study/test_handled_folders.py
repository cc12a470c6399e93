"""Saved folders after git, a spreadsheet, an editor or a second writer has been at them."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from small_scans import contents, write_small

import dti_uncertainty as dti
from dti_uncertainty.saving.folder import read_record, write_folder

VERSION_1 = Path(__file__).parent / "version-1"


@pytest.fixture
def folder(tmp_path):
    scan = dti.load_scan(write_small(tmp_path))
    analysis = dti.bootstrap_mask(scan, tmp_path / "mask.nii.gz", frames={(0, 3): True})
    return dti.save_analysis(analysis, tmp_path / "out", figures=()).parent


def check_out_on_windows(folder):
    for name, content in contents(folder).items():
        if b"\0" not in content:
            (folder / name).write_bytes(content.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))


def test_other_line_ends_change_nothing(folder, command):
    compared = command("compare", folder, 1, 7)
    check_out_on_windows(folder.parent)
    assert command("compare", folder, 1, 7) == compared
    assert "edited-table" not in [notice.code for notice in dti.open_analysis(folder).notices]
    command("rerun", folder, "--overwrite")


def test_format_1_opens_with_other_line_ends(tmp_path):
    check_out_on_windows(copy := shutil.copytree(VERSION_1, tmp_path / "copy"))
    pd.testing.assert_frame_equal(
        *(dti.open_analysis(root / "heart").tables["segments"] for root in (copy, VERSION_1))
    )


def test_a_table_from_a_spreadsheet_is_neither_read_nor_replaced(folder, command):
    compared, table = command("compare", folder, 1, 7), folder / "regions.csv"
    pd.read_csv(table).sort_values("estimate").to_csv(table, sep=";", decimal=",", float_format="%.2E")
    edited = table.read_bytes()
    assert command("compare", folder, 1, 7) == compared
    assert "edited-table" in [notice.code for notice in dti.open_analysis(folder).notices]
    command("rerun", folder, "--overwrite")
    other = ("bootstrap", folder.parent / "dwi.nii.gz", "--out", folder, "--overwrite")
    assert "regions.csv was changed" in command(*other, status=1)
    assert table.read_bytes() == edited


@pytest.mark.parametrize("value", [None, 5, "text", ["x"], {"x": 1}])
def test_no_edit_of_a_format_1_record_gives_a_traceback(tmp_path, value):
    path = shutil.copytree(VERSION_1, tmp_path / "copy") / "bias/analysis.json"
    record, refused = json.loads(path.read_bytes()), set()
    for key in record:
        path.write_text(json.dumps(record | {key: value}))
        try:
            dti.open_analysis(path)
        except dti.InputError:
            refused.add(key)
    assert refused >= {"analysis", "files", "maps", "scan", "settings", "tables", "figures"}


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"product": "napari-dti', b"\xff\x00", b"[" * 100_000], ids=len
)
def test_a_broken_record_gets_a_message(folder, command, content):
    (folder / "analysis.json").write_bytes(content)
    assert "damaged" in command("compare", folder, 1, 7, status=1)


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_writers_one_is_refused(tmp_path, overwrite):
    def quick(staging):
        (staging / "a.csv").write_text("quick")

    def slow(staging):
        (staging / "a.csv").write_text("slow")
        write_folder(tmp_path / "record.json", {"by": "quick"}, quick, overwrite)

    with pytest.raises(dti.InputError, match="at the same time"):
        write_folder(tmp_path / "record.json", {"by": "slow"}, slow, overwrite)
    assert read_record(tmp_path / "record.json")["by"] == (tmp_path / "a.csv").read_text() == "quick"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("kind", ["heart", "bias"])
def test_tables_of_format_1_open_after_a_spreadsheet_saved_them(tmp_path, kind):
    folder = shutil.copytree(VERSION_1, tmp_path / "copy") / kind
    for file in folder.glob("*.csv"):
        table = pd.read_csv(file)
        table = table if file.stem == "points" else table.sample(frac=1, random_state=0)
        text = table.to_csv(sep=";", decimal=",", float_format="%.5E", index=False, lineterminator="\r\n")
        file.write_bytes(text.replace("False", "FALSE").encode("cp1252"))
    opened, first = dti.open_analysis(folder), dti.open_analysis(VERSION_1 / kind)
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(opened.tables[name], table, check_dtype=False, rtol=1e-5, atol=0)
    assert opened.notices[0].code == "resaved-table"
    pd.read_csv(VERSION_1 / kind / "regions.csv")[1:].to_csv(folder / "regions.csv", index=False)
    with pytest.raises(dti.InputError, match="rows were moved or removed"):
        dti.open_analysis(folder)
