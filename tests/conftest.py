import gc
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from dti_uncertainty import sample_folder
from dti_uncertainty.cli import main

os.environ["NAPARI_CONFIG"] = ""  # neither read nor change the developer's own preferences
os.environ.setdefault(
    "LP_NUM_THREADS", "0"
)  # the test processes use the cores already, so Mesa needs no threads


def pytest_collection_finish():
    gc.freeze()  # or every full collection would search the libraries that the tests have imported
    gc.set_threshold(100_000, 20, 100)


@pytest.fixture(autouse=True)
def own_drafts(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DTI_DRAFTS", str(tmp_path_factory.mktemp("drafts")))


@pytest.fixture(scope="session")
def heart():
    return sample_folder("heart")


@pytest.fixture(scope="session")
def body():
    return sample_folder("body")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DTI_REAL_DATA"):
        pytest.skip("DTI_REAL_DATA names no folder of real scans")
    return Path(os.environ["DTI_REAL_DATA"]).resolve()


@pytest.fixture
def command():
    """Runs `dti-uncertainty` in this process. A traceback fails the test."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run
