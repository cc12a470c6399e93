"""No name of an input is saved, and the inputs are found again all the same."""

import gzip
import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from small_scans import contents, uniform_scan, write_small

import dti_uncertainty as dti
from dti_uncertainty.io.images.maps import write_scan
from dti_uncertainty.saving.routes import as_route, follow
from dti_uncertainty.viewer.drafts import Drafts

ONE = dti.Control(threads=1)
HERE = Path(__file__).parent


def files_with(word, folder):
    def unpacked(name, content):
        if name.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return b"".join(map(archive.read, archive.namelist()))
        return gzip.decompress(content) if name.endswith(".gz") else content

    return [name for name, content in contents(folder).items() if word.encode() in unpacked(name, content)]


@pytest.fixture
def old_cohort(tmp_path):
    return shutil.copytree(HERE / "version-1-cohort", tmp_path / "old")


def test_a_chosen_series_and_its_gradients_are_found_after_a_move(tmp_path):
    folder = tmp_path / "here/EXAMPLE_1956"
    for seed, name in enumerate(["EXAMPLE_a", "EXAMPLE_b"]):
        write_scan(folder, uniform_scan(seed=seed), name)
    bval = (folder / "EXAMPLE_b.bval").rename(folder.parent / "EXAMPLE.txt")
    scans = {
        "series": dti.load_scan(folder, series=["EXAMPLE_a"]),
        "bval": dti.load_scan(folder / "EXAMPLE_b.nii.gz", bval=bval),
    }
    for name, scan in scans.items():
        dti.save_analysis(dti.fit_tensors(scan), tmp_path / "here/out" / name)
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert files_with("EXAMPLE", moved / "out") == []
    for name, scan in scans.items():
        assert (dti.open_analysis(moved / "out" / name).scan.data == scan.data).all()


def test_a_hint_fits_many_names_and_the_content_decides(tmp_path):
    twins = [name for n in range(3000) if as_route(name := f"s{n}") == as_route("s0")]
    assert len(twins) > 5
    paths = [write_small(tmp_path / name, seed) for seed, name in enumerate(twins[:3])]
    assert len(follow(as_route("s0/dwi.nii.gz"), tmp_path)) == 3
    for chosen in ([paths[1]], [paths[2], paths[0]]):
        dti.save_analysis(dti.fit_tensors(dti.load_scan(*chosen)), tmp_path / "out", overwrite=True)
        assert list(dti.open_analysis(tmp_path / "out").scan.source.paths) == chosen


def test_routes_on_other_drives_name_only_the_drive():
    assert as_route("D:/EXAMPLE/dwi.nii") == f"D:/{as_route('EXAMPLE/dwi.nii')}"
    assert as_route("//server/EXAMPLE/dwi.nii") == ""


def test_a_format_1_protocol_file_is_not_named_again(tmp_path):
    old = HERE / "version-1/bias"
    assert files_with("fast.b", old)
    dti.save_analysis(dti.open_analysis(old), tmp_path / "opened", figures=())
    dti.rerun(old, tmp_path / "repeated")
    assert files_with("fast.b", tmp_path) == files_with("dwi.", tmp_path) == []


def test_a_format_1_cohort_opens_and_resumes_without_its_names(old_cohort, tmp_path):
    assert "q/analysis.json" in files_with("EXAMPLE", old_cohort / "out")
    opened = dti.open_analysis(old_cohort / "out/q")
    assert opened.scan.files[0].name == "EXAMPLE_second.nii.gz" and len(opened.notices) == 2
    dti.save_analysis(opened, tmp_path / "new/opened")
    dti.rerun(old_cohort / "out/q", tmp_path / "new/repeated")
    cohort = dti.run_batch(old_cohort / "sheet.csv", "fit", old_cohort / "out", control=ONE)
    assert "EXAMPLE_lost" in cohort.failures["r"] and list(cohort.notices) == ["p", "q"]
    assert files_with("EXAMPLE", tmp_path / "new") == files_with("EXAMPLE", old_cohort / "out") == []
    assert json.loads((old_cohort / "out/cohort.json").read_bytes())["failed"] == ["r"]


def test_a_format_1_draft_is_offered(old_cohort, monkeypatch):
    monkeypatch.setenv("DTI_DRAFTS", str(old_cohort / "drafts"))
    marks = Drafts(dti.load_scan(old_cohort / "EXAMPLE_p"), pytest.fail).latest().marks
    assert (marks.labels.max(), marks.points, marks.decisions) == (2, (("a", 1, 1, 0),), {(0, 3): True})
