"""Every figure of speed beside its floor and its goal: python benchmarks/speed.py [PART ...]

It needs MRtrix3, a display or Xvfb, and the extra `benchmark`. For Stan, see sampler_peers.py.
Seconds depend on the machine, so set EARLIER_SOURCE to the folder src of release 0.2.0, which is then timed too. The real
legs need DTI_REAL_DATA. Floors in brackets are for AVX2. README.md says what limits each goal.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from workloads import added_memory, command, fresh_command, seconds, show, tissue  # isort: skip

import numpy as np
from fit_peers import dipy_rate, dwi2tensor_rate, numpy_residual_rate
from harness.phantoms.in_vivo import in_vivo_heart
from harness.phantoms.motion import moving_heart
from harness.plain_maps import plain_maps
from llvmlite.binding import get_host_cpu_name
from sampler_peers import emcee_rate, stan_rate

import dti_uncertainty as dti
from dti_uncertainty.core.blocks import usable_cores
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.io.images.maps import read_map, write_map, write_scan
from dti_uncertainty.io.text.sheets import write_points
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import spiral_scheme
from dti_uncertainty.preparation.outliers import ROBUST_FIT
from dti_uncertainty.preparation.step import Request
from dti_uncertainty.viewer.warm_up import rehearse

SNRS = (10, 15, 20, 30, 50)
SEEDS, TURNS = 4, 2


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
        "750× (600×)",
        "1500×",
    )


def bootstrap(folder):
    scan, small = tissue((128, 128, 8)), tissue((64, 64, 4))
    path, peer = write_scan(folder, scan), dwi2tensor_rate(scan)
    others = {
        "roi": f"dipy {dipy_rate(small):,.0f}",
        "residual": f"NumPy {numpy_residual_rate(small, 1000):,.0f}",
    }
    for method, what, bounds in (
        ("roi", "weighted refits", ("45× (35×)", "80×")),
        ("residual", "replicates", ("150× (120×)", "250×")),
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


def robust(folder):
    """On 60 volumes with 5% outliers. The fit includes the survey of the noise, which tells what is an outlier."""

    def spoilt(shape):
        scan = tissue(shape, spiral_scheme(54, 1000, references=6))
        is_outlier = np.random.default_rng(1).random(scan.data.shape) < 0.05
        return replace(scan, data=np.asfortranarray(np.where(is_outlier, scan.data * 0.3, scan.data)))

    scan, settings, one = spoilt((128, 128, 60)), dti.FitSettings(estimator="robust"), dti.Control(1)
    labels, peer = np.ones(scan.shape, np.int32, order="F"), dipy_rate(spoilt((48, 48, 4)), "RWLS")

    def fit():
        kept = ROBUST_FIT.apply(replace(scan), Request(labels, (), {}, settings, one)).scan
        plain_maps(kept, labels, settings, one)

    ours = labels.size / seconds(fit, 2)
    whole = labels.size / seconds(lambda: dti.fit_tensors(replace(scan), labels, settings, control=one), 2)
    detail = (
        f"{ours:,.0f}; dipy's RWLS {peer:,.0f}; {whole / peer:.0f}× with all checks and the region's table"
    )
    show("the robust fit: voxels a second", f"**{ours / peer:.0f}×** ({detail})", "30×", "100×")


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


def run_beside(script, *arguments, **variables):
    """Another of the benchmarks, in a process of its own and with a display."""
    needs_display = not os.environ.get("DISPLAY") and shutil.which("xvfb-run")
    display = ["xvfb-run", "-a", "-s", "-screen 0 1920x1080x24"] if needs_display else []
    call = [*display, sys.executable, Path(__file__).with_name(script), *arguments]
    subprocess.run(call, check=True, env=os.environ | variables)


def registration(folder):
    run_beside("registration_peers.py", "--frames", "3")


def window(folder):
    run_beside("latency.py")


def first_run(folder):
    run_beside("first_run.py", NUMBA_CACHE_DIR=str(folder / "kernels"), DTI_DRAFTS=str(folder / "drafts"))


def demo(folder):
    run_beside("fresh_demo.py")


def commands(folder):
    """Whole commands on the heart sample, with their start-up."""
    sample = dti.sample_folder("heart")
    marks = {
        "fit": (),
        "heart": ("--landmarks", sample / "landmarks.csv"),
        "points": ("--points", sample / "points.csv"),
    }
    usual = sample / "dwi.nii.gz", "--mask", sample / "mask.nii.gz", "--overwrite", "--out"
    fit, heart, points = (
        seconds(partial(fresh_command, kind, *more, *usual, folder / kind), 3) for kind, more in marks.items()
    )
    figures = f"{heart / fit:.1f}; {points / fit:.1f} ({heart:.1f} s; {points:.1f} s; `fit` {fit:.1f} s)"
    show("`heart`; `points` on the sample ÷ `fit` on it", figures, "3; 2.5", "2; 1.7")
    show("`--help`", f"{seconds(partial(fresh_command, '--help'), 5):.2f} s", "0.4 s", "0.2 s")


def write_heart(folder, scan, wall, landmarks):
    write_scan(folder, replace(scan, data=scan.data.clip(1)), int16=True)
    write_map(folder / "mask.nii.gz", wall.astype(np.int32), scan.affine)
    write_points(folder / "landmarks.csv", landmarks)


def hearts(folder):
    """30 breathing hearts of 3 slices × 75 frames of 128×128, and a large one that is still. Both with start-up."""
    lines, landmarks = ["subject,group,scan,mask,landmarks"], heart_phantom((128, 128, 3)).landmarks
    for n in range(30):
        if n < 3:  # making one takes longer than analysing it, so three serve as all thirty
            heart = moving_heart((128, 128, 3), blood=1.5, chest=1, seed=n)
            write_heart(folder / str(n), heart.scan, heart.wall, landmarks)
        lines.append(f"s{n},{n % 2},{n % 3}/dwi.nii.gz,{n % 3}/mask.nii.gz,{n % 3}/landmarks.csv")
    (folder / "sheet.csv").write_text("\n".join(lines))
    large = heart_phantom((256, 256, 130), (0.4, 0.4, 0.7), spiral_scheme(16, 1000, references=2))
    write_heart(folder, large.scan, large.labels, large.landmarks)
    marks = "--mask", folder / "mask.nii.gz", "--landmarks", folder / "landmarks.csv"

    batch = "batch", folder / "sheet.csv", "--analysis", "heart"
    beside_release("`batch` of 30 breathing hearts", batch, folder, "0.8", "0.4")
    what = f"`heart` of {np.count_nonzero(large.labels) / 1e6:.1f} million voxels"
    beside_release(what, ("heart", folder / "dwi.nii.gz", *marks), folder, "1", "0.5")


def legs(folder):
    if real := os.environ.get("DTI_REAL_DATA"):
        scan, labels = (Path(real, "leg-muscle", name) for name in ("dwi.nii.gz", "labels.nii.gz"))
        job = "bias", scan, "--mask", labels, "--b-values", "0,200,600", "--reference-b-values", "0,200,600"
        beside_release("`bias` on all 14 muscles of the real legs", job, folder, "0.8", "0.5")


@cache
def compiled(source):
    with tempfile.TemporaryDirectory() as scratch:
        fresh_command("demo", "--no-viewer", "--out", Path(scratch, "demo"), source=source)
    return source


def beside_release(what, job, folder, *bounds):
    """The two take turns, since a machine's speed wanders. The floor and the goal are shares of the release's time."""
    sources = [None, compiled(earlier)] if (earlier := os.environ.get("EARLIER_SOURCE")) else [None]

    def timed(source):
        shutil.rmtree(folder / "out", ignore_errors=True)
        return seconds(partial(fresh_command, *job, "--out", folder / "out", source=source))

    ours, *theirs = np.min([[timed(source) for source in sources] for _ in range(TURNS)], axis=0)
    beside = "".join(f", **{ours / other:.2f}** of the release's {other:.1f} s" for other in theirs)
    show(what, f"{ours:.1f} s{beside}", *bounds)


def wall(folder):
    heart = in_vivo_heart(seed=2000)
    taken = seconds(lambda: dti.find_wall(replace(heart.scan), heart.click), 2)
    show("from a click to the wall's contours on three slices", f"{taken:.1f} s", "3 s", "1 s")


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


PARTS = {
    part.__name__: part
    for part in (
        bias,
        bootstrap,
        robust,
        registration,
        commands,
        hearts,
        legs,
        wall,
        window,
        first_run,
        demo,
        threads,
        memory,
    )
}

if __name__ == "__main__":
    list(rehearse())
    print(f"Processor: {os.environ.get('NUMBA_CPU_NAME') or get_host_cpu_name()}, {usable_cores()} cores\n")
    print("| work | measured | floor | goal |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        command("demo", "--no-viewer", "--out", Path(scratch, "demo"))  # which loads the figures' libraries
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(scratch, name))
