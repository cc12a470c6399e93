import importlib.util
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import pytest
from numba.core import caching

from dti_uncertainty.cli.spelling import spell_out_missing_signs
from dti_uncertainty.cohorts.executors import most_processes
from dti_uncertainty.report.drawings import export

KERNEL = "from dti_uncertainty.lanes import kernel\n@kernel\ndef doubled(x):\n    return 2 * x\n"


def fresh_kernel(folder, monkeypatch):
    if not (folder / "small_kernel.py").exists():  # numba may take a newer file for another one
        (folder / "small_kernel.py").write_text(KERNEL)
    spec = importlib.util.spec_from_file_location("small_kernel", folder / "small_kernel.py")
    monkeypatch.setitem(sys.modules, "small_kernel", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module.doubled


def with_a_hole(content):
    return content[:1000] + bytes(200) + content[1200:]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [("*.nbi", lambda content: b""), ("*.nbc", lambda content: content[:100]), ("*.nbc", with_a_hole)],
)
def test_a_damaged_kernel_cache_is_rebuilt(tmp_path, monkeypatch, pattern, damage):
    first = fresh_kernel(tmp_path, monkeypatch)
    assert first(1) == 2
    (file,) = type(tmp_path)(first.stats.cache_path).glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 1):
        again = fresh_kernel(tmp_path, monkeypatch)
        assert again(2) == 4 and sum(again.stats.cache_hits.values()) == hits


def test_kernels_run_where_no_folder_can_be_written(tmp_path, monkeypatch):
    def refuse(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert fresh_kernel(tmp_path, monkeypatch)(2) == 4 and not list(tmp_path.rglob("*.nbi"))


def test_a_windows_code_page_keeps_minus_signs(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    spell_out_missing_signs()
    print("−1.2 × 10⁻³ mm²/s ≥ 5, Dvořák", end="")
    assert stream.buffer.getvalue().decode("cp1252") == "-1.2 × 10^-3 mm²/s >= 5, Dvorák"


def test_help_prints_in_a_windows_code_page():
    command = [sys.executable, "-m", "dti_uncertainty", "--help"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert b"FIRST - SECOND" in printed


def test_windows_gets_no_more_processes_than_it_allows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert (most_processes(8), most_processes(128)) == (8, 61)


def test_figures_from_several_threads_are_equal(tmp_path):
    def save(n):
        export(
            lambda figure: figure.subplots().text(0.5, 0.5, rf"$\sqrt{{x^{n % 2}}}$ text"),
            tmp_path / f"{n}.svg",
        )
        return (tmp_path / f"{n}.svg").read_bytes()

    before = matplotlib.rcParams["svg.fonttype"]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(save, range(16)))) == 2
    assert matplotlib.rcParams["svg.fonttype"] == before
