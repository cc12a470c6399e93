import gzip
import re
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from harness.phantoms.motion import moving_heart
from small_scans import uniform_scan, write_small

import dti_uncertainty as dti
from dti_uncertainty.cli import main
from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.phantoms.signal import spiral_scheme


def loaded_by(code):
    printed = subprocess.run(
        [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules)"], capture_output=True, check=True
    )
    return set(printed.stdout.decode(errors="replace").split())


def test_help_loads_no_heavy_library_and_the_api_no_qt():
    helped = loaded_by(
        "from dti_uncertainty.cli import main\nmain(['bias', '--help'], standalone_mode=False)"
    )
    assert "click" in helped and not helped & {"numba", "dipy", "scipy", "pandas", "nibabel", "matplotlib"}
    everything = loaded_by(
        "import dti_uncertainty as dti\n[getattr(dti, name) for name in dir(dti) if name[:5] != 'show_']"
    )
    assert "numba" in everything and not everything & {"qtpy", "PyQt6", "PySide6", "napari"}


@pytest.mark.parametrize("name", ["heart", "bias", "batch"])
def test_help_lists_every_option_once_with_few_first(command, name):
    printed = command(name, "--help")
    main_options = printed.split("Main options:")[1].split("\n\n")[0]
    assert 3 <= len(re.findall(r"^  --", main_options, re.MULTILINE)) <= 6
    every = [one.opts[-1] for one in main.commands[name].params if one.opts[0].startswith("--")]
    assert sorted(re.findall(r"^  (--[\w-]+)", printed, re.MULTILINE)) == sorted(every)


def test_info_names_what_a_scan_can_do(tmp_path, command):
    printed = command("info", write_scan(tmp_path, uniform_scan((20, 20, 1), scheme=spiral_scheme(6, 800))))
    assert re.findall(r"dti-uncertainty (\w+)", printed) == ["points"] and "needs a spare image" in printed
    assert "20 × 20 × 1" in printed and "b = 0, 800 (×6)" in printed
    assert "This scan supports: roi" in command(
        "bootstrap", tmp_path / "dwi.nii.gz", "--out", tmp_path / "out", status=1
    )
    command("bootstrap", tmp_path / "dwi.nii.gz", "--method", "roi", "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("place", "cause"),
    [("500,3,3", "outside the 68×60×10 image"), ("-1,3,3", "outside"), ("1,1,5", "on background")],
)
def test_a_bad_point_is_named(tmp_path, command, heart, place, cause):
    (tmp_path / "points.csv").write_text(f"name,i,j,k\nstray,{place}")
    message = command(
        "points",
        heart / "dwi.nii.gz",
        "--points",
        tmp_path / "points.csv",
        "--out",
        tmp_path / "out",
        status=1,
    )
    assert "'stray'" in message and cause in message and not (tmp_path / "out").exists()


def test_bad_input_gets_one_message(tmp_path, command):
    scan, out = write_small(tmp_path), ("--out", tmp_path / "out")
    write_map(tmp_path / "empty.nii.gz", np.zeros((6, 5, 2), int), np.eye(4))
    assert "empty" in command("bias", scan, "--mask", tmp_path / "empty.nii.gz", *out, status=1)
    assert "from 50 to 20,000" in command("bootstrap", scan, "--replicates", 10**9, *out, status=1)
    assert "is a file" in command("fit", scan, "--out", scan, status=1)
    assert "outside" in command("voxel", scan, "--at", 9, 9, 9, *out, status=1)
    assert "not a saved analysis" in command("rerun", tmp_path, status=1)
    (tmp_path / "dwi.bval").rename(tmp_path / "elsewhere.txt")
    assert "--bval" in command("fit", scan, *out, status=1)
    command("fit", scan, "--bval", tmp_path / "elsewhere.txt", "--bvec", tmp_path / "dwi.bvec", *out)
    command("rerun", tmp_path / "out", "--overwrite")


def test_any_analysis_of_a_moving_heart_says_so(tmp_path, command):
    moving = moving_heart()
    scan, mask = write_scan(tmp_path, moving.scan), tmp_path / "wall.nii.gz"
    write_map(mask, moving.wall.astype(int), moving.scan.affine)
    point = dti.Point("p", *np.argwhere(moving.wall)[40])
    assert any("--align" in notice for notice in dti.bootstrap_points(moving.scan, [point]).notices)
    assert "--align --reject" in command("fit", scan, "--mask", mask, "--out", tmp_path / "raw")
    assert "--align" not in command(
        "bootstrap", scan, "--mask", mask, "--align", "--reject", "--out", tmp_path / "clean"
    )
    assert pd.read_csv(tmp_path / "clean/frames.csv").rejected.sum() == pytest.approx(
        moving.corrupted.sum(), abs=2
    )


def test_the_real_legs_run_from_the_command_line(tmp_path, command, real_data):
    scan, labels = real_data / "leg-muscle/dwi.nii.gz", real_data / "leg-muscle/labels.nii.gz"
    painted = nib.load(labels).get_fdata() > 0
    (tmp_path / "points.csv").write_text(
        "name,i,j,k\np,{},{},{}".format(*np.argwhere(painted)[painted.sum() // 3])
    )
    command("points", scan, "--points", tmp_path / "points.csv", "--out", tmp_path / "points")
    for kind in ("fit", "bootstrap"):
        command(kind, scan, "--mask", labels, "--out", tmp_path / kind)
    painted &= np.arange(painted.shape[2]) % 6 == 0  # every muscle has a part in these slices
    some = nib.Nifti1Image(nib.load(labels).get_fdata() * painted, nib.load(labels).affine)
    some.to_filename(tmp_path / "some.nii")
    command("bias", scan, "--mask", tmp_path / "some.nii", "--out", tmp_path / "bias")
    rows = pd.read_csv(tmp_path / "bias/regions.csv").query("metric == 'systematic_bias'")
    assert (
        rows.region.tolist() == list(range(13, 27))
        and rows.se.notna().all()
        and (tmp_path / "bias/forest.svg").exists()
    )
    assert np.isnan(nib.load(tmp_path / "bias/systematic_bias.nii.gz").get_fdata()[painted]).mean() < 0.01
    stand_in = "--mask", labels.with_name("labels_stand_in_header.nii.gz"), "--out", tmp_path / "stand-in"
    assert "--mask-by-index" in command("fit", scan, *stand_in, status=1)
    assert "voxel for voxel" in command("fit", scan, *stand_in, "--mask-by-index")
    by_index, by_place = (
        gzip.decompress((tmp_path / out / "md.nii.gz").read_bytes()) for out in ("stand-in", "fit")
    )
    assert by_index == by_place


def test_the_real_dicom_folder_runs_from_the_command_line(tmp_path, command, real_data):
    command("fit", real_data / "siemens-dicom/dicom", "--estimator", "ols", "--out", tmp_path)
    theirs = nib.load(real_data / "siemens-dicom/scanner_fa.nii.gz").get_fdata()
    ours = nib.load(tmp_path / "fa.nii.gz").get_fdata()
    brain = (theirs > 0) & np.isfinite(ours)
    assert np.corrcoef(ours[brain], theirs[brain])[0, 1] > 0.98
