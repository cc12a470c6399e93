"""The README's demo on a fresh clone of the last commit, until its window shows. speed.py runs it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from workloads import show

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as clone:
        subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], clone], check=True)
        variables = os.environ | {"PYTHONPATH": "", "DTI_DRAFTS": clone, "NAPARI_CONFIG": ""}
        command, start = [sys.executable, "tasks.py", "demo"], time.perf_counter()
        with subprocess.Popen(command, cwd=clone, env=variables, stdout=subprocess.PIPE, text=True) as demo:
            if not any(line.startswith("The window shows") for line in demo.stdout):
                sys.exit("The demo opened no window.")
            taken = time.perf_counter() - start
            for process in psutil.Process(demo.pid).children(recursive=True):
                process.terminate()
        show("the README's demo on a fresh clone, with its installing", f"{taken:.0f} s", "49 s", "25 s")
