"""Sets up a virtual environment in this folder, then runs the demo or the tests. It needs only Python."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# What Qt needs for a window on Debian and Ubuntu, and a display for the tests.
SYSTEM_PACKAGES = (
    "xvfb xauth libgl1 libegl1 libgl1-mesa-dri libglib2.0-0 libdbus-1-3 libfontconfig1 libx11-xcb1 "
    "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 fonts-dejavu-core"
)


def call(*command: object, **variables: str) -> None:
    if status := subprocess.run(list(map(str, command)), cwd=ROOT, env=os.environ | variables).returncode:
        sys.exit(status)


def install(folder: Path, *requirements: str) -> Path:
    """Return the folder of the environment's programs."""
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not shutil.which("uv", path=programs):
        print(f"Setting up {folder.name}", flush=True)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        call(programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    fresh_assets = "--reinstall-package", "napari-dti-uncertainty"
    call(
        programs / "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        folder,
        *fresh_assets,
        "--editable",
        *requirements,
    )
    return programs


def install_system_packages() -> None:
    if not (shutil.which("apt-get") and shutil.which("dpkg-query")):
        return
    listing = ["dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Package} ${Provides}\n"]
    lines = subprocess.run(listing, capture_output=True, text=True).stdout.splitlines()
    present = {word.strip(",") for line in lines if line.startswith("installed") for word in line.split()}
    if missing := [name for name in SYSTEM_PACKAGES.split() if name not in present]:
        print("Installing", *missing, flush=True)
        apt = [*["sudo"] * (os.geteuid() != 0), "apt-get", "-qq"]
        call(*apt, "update")
        call(*apt, "install", "--yes", "--no-install-recommends", *missing, DEBIAN_FRONTEND="noninteractive")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other arguments go to the demo, or to pytest."
    )
    parser.add_argument("task", choices=["demo", "test"])
    parser.add_argument(
        "--qt", choices=["pyqt6", "pyside6"], default="pyqt6", help="the Qt binding to test with"
    )
    options, rest = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("This needs Python 3.11 or later.")
    os.environ.pop(
        "PYTHONDONTWRITEBYTECODE", None
    )  # uv compiles none, so every start would take twice as long
    if options.task == "demo":
        call(install(ROOT / ".venv", ".[all]") / "dti-uncertainty", "demo", *rest)
        return
    install_system_packages()
    programs = install(
        ROOT / (".venv" if options.qt == "pyqt6" else f".venv-{options.qt}"),
        ".[test]",
        f"napari[{options.qt}]",
    )
    # Compile once, beside the static checks, and not again in each process of the tests.
    with subprocess.Popen(
        [programs / "python", "-m", "dti_uncertainty.viewer.warm_up"], stdout=subprocess.DEVNULL
    ):
        call(programs / "ruff", "check", ".")
        call(programs / "ruff", "format", "--check", ".")
        call(programs / "mypy")
        call(programs / "lint-imports")
    call(programs / "pytest", "--numprocesses", "2", "--dist", "worksteal", *rest, OPENBLAS_NUM_THREADS="1")


if __name__ == "__main__":
    main()
