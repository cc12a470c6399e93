"""The table of docs/speed.md, beside the peers: python benchmarks/speed.py [PART ...]

It needs MRtrix3 and a display or Xvfb, and for Stan what sampler_peers.py says.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import added_memory, command, fresh_command, seconds, show, tissue  # isort: skip

import numpy as np
from fit_peers import dipy_rate, dwi2tensor_rate, numpy_residual_rate
from sampler_peers import emcee_rate, stan_rate

import dti_uncertainty as dti
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.io.maps import read_map, write_scan
from dti_uncertainty.viewer.warm_up import rehearse

SNRS = (10, 15, 20, 30, 50)
SEEDS = 4


def bias_scan(shape):
    return tissue(shape, paper_scheme(), np.resize(SNRS, shape[0])[:, None, None], fa=0.5, md=1e-3)


def bias(folder):
    scan = bias_scan((100, 100, 2))
    path, times, medians, sds = write_scan(folder, scan), [], [], []
    for seed in range(SEEDS):
        out = folder / f"seed-{seed}"
        times.append(seconds(lambda: command("bias", path, "--threads", 1, "--seed", seed, "--out", out)))  # noqa: B023
        medians.append(read_map(out / "systematic_bias.nii.gz"))
        sds.append(read_map(out / "systematic_bias_sd.nii.gz"))
    # The variance of a median of n independent, roughly normal draws is π/2 × SD² / n.
    shares = np.var(medians, axis=0, ddof=1) / np.mean(sds, axis=0) ** 2
    size, voxels = np.pi / 2 / np.nanmean(shares), np.isfinite(shares).sum()
    ours, signals = size * voxels / np.median(times), scan.data[: len(SNRS), 0, 0].T.copy()
    peers = {"stock emcee": emcee_rate(signals, scan.schemes[0]), "Stan": stan_rate(signals, scan.schemes[0])}
    rates = "; ".join(f"{name} {f'{rate:,.0f}' if rate else 'not installed'}" for name, rate in peers.items())
    detail = f"{ours:,.0f}; {rates}; {1e3 * np.median(times) / voxels:.2f} ms a voxel"
    show(
        "`bias`: effective draws a second",
        f"**{ours / max(filter(None, peers.values())):.0f}×** ({detail})",
        "300×",
        "1000×",
    )


def bootstrap(folder):
    scan, small = tissue((128, 128, 8)), tissue((64, 64, 4))
    path, peer = write_scan(folder, scan), dwi2tensor_rate(scan)
    others = {
        "roi": f"dipy {dipy_rate(small):,.0f}",
        "residual": f"NumPy {numpy_residual_rate(small, 1000):,.0f}",
    }
    for method, what, bounds in (
        ("roi", "weighted refits", ("12×", "30×")),
        ("residual", "replicates", ("30×", "60×")),
    ):
        arguments = (
            "bootstrap",
            path,
            "--method",
            method,
            "--threads",
            1,
            "--out",
            folder / "out",
            "--overwrite",
        )
        ours = 1000 * np.prod(scan.shape) / seconds(lambda: command(*arguments), 2)  # noqa: B023
        show(
            f"`bootstrap --method {method}`: {what} a second",
            f"**{ours / peer:.0f}×** ({ours:,.0f}; dwi2tensor {peer:,.0f}; {others[method]})",
            *bounds,
        )


def threads(folder):
    jobs = {
        "bias": (dti.predict_bias, bias_scan((100, 40, 2)), dti.BiasSettings()),
        "roi": (dti.bootstrap_mask, tissue((128, 128, 2)), dti.BootstrapSettings(method="roi")),
        "residual": (dti.bootstrap_mask, tissue((128, 128, 8)), dti.BootstrapSettings()),
    }

    def gain(analyse, scan, settings):
        one, two = (
            seconds(lambda n=n: analyse(scan, None, settings, control=dti.Control(n)), 3) for n in (1, 2)
        )
        return one / two

    show(
        "two threads against one",
        ", ".join(f"{name} {gain(*job):.2f}×" for name, job in jobs.items()),
        "1.7×",
        "1.9×",
    )


def window(folder):
    display = (
        []
        if os.environ.get("DISPLAY") or not shutil.which("xvfb-run")
        else ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24"]
    )
    subprocess.run([*display, sys.executable, Path(__file__).with_name("latency.py")], check=True)


def start_up(folder):
    path = write_scan(folder, tissue((32, 32, 4)))
    helped = seconds(lambda: fresh_command("--help"), 5)
    fitted = seconds(lambda: fresh_command("fit", path, "--out", folder / "out", "--overwrite"), 3)
    show(
        "`--help`; `fit` of a small scan, second run",
        f"{helped:.2f} s; {fitted:.2f} s",
        "0.4 s; 2.5 s",
        "0.2 s; 1 s",
    )


def memory(folder):
    scan, figures = tissue((256, 256, 16)), []
    labels = np.asfortranarray(
        np.arange(np.prod(scan.shape)).reshape(scan.shape) * 500 // np.prod(scan.shape) + 1
    )

    def saved(analyse, mask):
        dti.save_analysis(analysis := analyse(scan, mask), folder / "out", overwrite=True)
        return analysis

    for analyse, mask in ((dti.bootstrap_mask, labels), (dti.predict_bias, labels * (np.arange(16) == 0))):
        analysis, grown = added_memory(lambda: saved(analyse, mask))  # noqa: B023
        extra = max(grown - sum(values.nbytes for values in analysis.maps.values()), 0)
        figures.append(f"{analysis.kind} of {np.count_nonzero(mask):,} voxels {extra / 1e6:.0f} MB")
    show("peak memory above the scan and the maps, with 500 labels", ", ".join(figures), "1 GB", "400 MB")


PARTS = {part.__name__: part for part in (bias, bootstrap, threads, window, start_up, memory)}

if __name__ == "__main__":
    list(rehearse())
    print("| work | measured | floor | goal |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        command("demo", "--no-viewer", "--out", Path(scratch, "demo"))  # which loads the figures' libraries
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(scratch, name))
