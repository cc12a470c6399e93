"""What is defined once reaches everything, and what is read-only stays so."""

import copy
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from small_scans import uniform_scan, write_cohort, write_small

import dti_uncertainty as dti
from dti_uncertainty.analyses import KINDS
from dti_uncertainty.core.notices import ranked
from dti_uncertainty.core.result import Result
from dti_uncertainty.core.settings import ScanSettings, setting
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.study.kind import Drawing, Kind, Sheet


@dataclass(frozen=True, kw_only=True)
class BrightnessSettings(ScanSettings):
    gain: float = setting(1.0, "Gain", "A factor on the brightness.", limits=(0, 10))


def measure_brightness(job):
    image = job.settings.gain * job.scan.data[..., 0]
    rows = [(label, "brightness", image[job.labels == label].mean()) for label in np.unique(job.labels)[1:]]
    return Result(
        maps={"brightness": image},
        tables={"light": pd.DataFrame(rows, columns=["region", "metric", "estimate"])},
    )


TOY = Kind(
    name="brightness",
    title="Brightness by label",
    summary="The first image's mean in each label.",
    settings=BrightnessSettings,
    run=measure_brightness,
    table="light",
    sheets=lambda found: [Sheet("Means", found.tables["light"].round(1), "light")],
    drawings=lambda found: [
        Drawing("bars", "Each label.", lambda figure: figure.subplots().plot(found.tables["light"].estimate))
    ],
    methods=lambda found: [f"The gain was {found.settings.gain:g}."],
)


def test_a_toy_analysis_gets_its_command_folder_report_and_batch(tmp_path, command, monkeypatch):
    monkeypatch.setitem(KINDS, TOY.name, TOY)
    sheet, out = write_cohort(tmp_path, ["a", "b"]), tmp_path / "out"
    assert "A factor on the brightness" in command("brightness", "--help")
    command(
        "brightness",
        tmp_path / "s0/dwi.nii.gz",
        "--mask",
        tmp_path / "s0/mask.nii.gz",
        "--gain",
        2,
        "--out",
        out,
    )
    report, opened = (out / "report.html").read_text("utf-8"), dti.open_analysis(out)
    assert "Brightness by label" in report and "The gain was 2." in report and (out / "bars.png").exists()
    np.testing.assert_array_equal(opened.maps["brightness"], 2 * opened.scan.data[..., 0])
    pd.testing.assert_frame_equal(dti.rerun(out).tables["light"], opened.tables["light"], check_dtype=False)
    command(
        "batch", sheet, "--analysis", "brightness", "--gain", 2, "--threads", 1, "--out", tmp_path / "cohort"
    )
    cohort = pd.read_csv(tmp_path / "cohort/cohort.csv")
    np.testing.assert_allclose(cohort.estimate[cohort.subject == "a"], opened.tables["light"].estimate)


def test_a_scan_is_read_only_and_keeps_the_checksums_of_what_was_read(tmp_path):
    scan = dti.load_scan(write_small(tmp_path))
    for array in (scan.data, scan.affine, scan.bvals, scan.bvecs, scan.usable):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    replaced = dti.load_scan(write_small(tmp_path, seed=1))
    saved = dti.save_analysis(dti.fit_tensors(scan), tmp_path / "fit")
    assert scan.digest != replaced.digest
    with pytest.raises(dti.InputError):  # the results do not pass for the new file's
        dti.rerun(saved)
    assert dti.open_analysis(saved, scan).kind == "fit"


@pytest.mark.parametrize(
    "given", [{"align": "false"}, {"align": None}, {"seed": None}, {"seed": 1.5}, {"method": ["roi"]}]
)
def test_a_setting_of_the_wrong_type_is_refused(given):
    with pytest.raises(dti.InputError, match=next(iter(given))):
        dti.BootstrapSettings(**given)


def test_notices_are_text_with_a_code_and_come_in_order_of_rank():
    routine, warning = dti.Notice("a", dti.Rank.ROUTINE, "Done."), dti.Notice("b", dti.Rank.WARNING, "Look.")
    assert ranked([routine, warning, routine]) == ("Look.", "Done.")
    for again in (pickle.loads(pickle.dumps(warning)), copy.deepcopy(warning)):
        assert (again, again.code, again.rank) == ("Look.", "b", dti.Rank.WARNING)


def test_a_cached_kernel_follows_a_constant_from_another_module(tmp_path):
    (tmp_path / "scaled.py").write_text(
        "from constants import FACTOR\nfrom dti_uncertainty.lanes import inline, kernel\n\n"
        "@kernel\ndef scaled(x):\n    return later_step(x)\n\n"
        "@inline\ndef later_step(x):\n    return FACTOR * x\n\nprint(scaled(7))\n"
    )
    for factor in (2, 30):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}\n")
        printed = subprocess.check_output([sys.executable, "scaled.py"], cwd=tmp_path, env=os.environ)
        assert int(printed) == 7 * factor


def test_jobs_past_the_joint_limits_are_refused_at_once():
    many_volumes = uniform_scan((2, 2, 1), scheme=spiral_scheme(30, 800, repeats=10))
    with pytest.raises(dti.InputError, match="at most 16,129 replicates"):
        dti.bootstrap_mask(many_volumes, settings=dti.BootstrapSettings(replicates=20_000))
    scan = uniform_scan((25, 20, 1))
    with pytest.raises(dti.InputError, match="500 labels take at most 10,000 replicates"):
        dti.bootstrap_mask(
            scan, np.arange(1, 501).reshape(scan.shape), dti.BootstrapSettings(replicates=20_000)
        )
