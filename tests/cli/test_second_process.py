import multiprocessing
import os
from functools import partial
from pathlib import Path

import pytest
from small_scans import contents

import dti_uncertainty as dti
from dti_uncertainty.cli.second_process import second_process


def test_work_runs_there_until_it_fails_and_then_here(capfd):
    with second_process([]) as offload:
        assert offload(os.getpid) != os.getpid()
        with pytest.raises(ValueError, match="invalid literal"):
            offload(partial(int, "none"))
        assert offload(os.getpid) == os.getpid()
    assert not multiprocessing.active_children() and not capfd.readouterr().err


def test_shared_figures_are_the_same_files(tmp_path):
    heart = dti.open_analysis(Path(__file__).parents[1] / "study/version-1/heart")
    dti.save_analysis(heart, tmp_path / "alone", figures=["svg"])
    with second_process([]) as offload:
        dti.save_analysis(
            heart, tmp_path / "shared", figures=["svg"], control=dti.Control(2, offload=offload)
        )
        assert offload(os.getpid) != os.getpid()
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")
