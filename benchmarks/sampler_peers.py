"""Effective draws a second of the systematic bias on one core: Stan, stock emcee and the block sampler.

Each is run again and again with new seeds, for a few thousand effective draws a run. The effective size is
the variance of the draws ÷ the variance of the runs' means. Time is CPU time, with warm-up and without
compilation. Stan needs cmdstanpy, and the variable CMDSTAN set to CmdStan's folder; conda-forge's
build also needs CXX set to its own compiler, as activating its environment does.
"""

import logging
import os
import shutil
import tempfile
import time
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from harness.truths.posteriors import MATRIX, PAPER, effective_size, sample, simulate, systematic_bias
from platformdirs import user_cache_path

from dti_uncertainty.bayes.reference import reference_chain
from dti_uncertainty.core.scheme import UNIT
from dti_uncertainty.tensor.voxels import fit_voxels

SECONDS = 25.0  # of CPU time for each peer


@cache
def stan_model():
    """Compiled once, in the user's cache folder. None without CmdStan."""
    if not Path(os.environ.get("CMDSTAN", ""), "makefile").is_file():
        return None
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    source = Path(__file__).with_name("tensor.stan")
    copy = user_cache_path("dti-uncertainty-benchmarks") / f"tensor_{zlib.crc32(source.read_bytes()):x}.stan"
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    return cmdstanpy.CmdStanModel(
        stan_file=copy, stanc_options={"O1": True}, cpp_options={"STAN_NO_RANGE_CHECKS": True}
    )


def stan_draws(signals, scheme, seed, draws=3000, exact=False, **options):
    """One chain for one voxel, from the least-squares fit, as a dictionary of draws by name."""
    y = signals / signals.max()
    fit = fit_voxels(y[:, None], scheme)
    tensor = fit.tensor[MATRIX, 0].astype(float) / UNIT
    first = {"D": tensor + 0.02 * np.eye(3), "log_s0": np.log(fit.s0[0]), "log_sigma": np.log(fit.noise[0])}
    data = {"N": len(y), "weighting": scheme.design[:, :6], "y": y, "exact": int(exact)}
    options = {"metric": "dense_e", "iter_warmup": 300, "adapt_delta": 0.6, "show_progress": False} | options
    with tempfile.TemporaryDirectory() as folder:
        run = stan_model().sample(
            data, chains=1, seed=seed, inits=first, iter_sampling=draws, output_dir=folder, **options
        )
        return run.stan_variables()


def _children_time():
    times = os.times()
    return times.children_user + times.children_system


def _rate(run, clock, seconds):
    """`run(seed)` gives draws (voxels, draws) of the bias."""
    means, variances, spent, began = [], [], 0.0, time.perf_counter()
    while len(means) < 4 or (spent < seconds and time.perf_counter() - began < 1.2 * seconds):
        before = clock()
        draws = run(len(means) + 1)
        spent += clock() - before
        means.append(draws.mean(axis=1, dtype=float))
        variances.append(draws.var(axis=1, dtype=float))
    return float(effective_size(means, variances) * np.size(means) / spent)


def stan_rate(signals, scheme, seconds=SECONDS):
    """For signals (volumes, voxels). Only Stan's own process is timed. None without CmdStan."""
    if stan_model() is None:
        return None

    def run(seed):
        return np.array([stan_draws(voxel, scheme, seed)["systematic_bias"] for voxel in signals.T])

    return _rate(run, _children_time, seconds)


def emcee_rate(signals, scheme, seconds=SECONDS):
    """For signals (volumes, voxels), with the plugin's own compiled log posterior."""

    def run(seed):
        return np.array([systematic_bias(reference_chain(v, scheme, 800, seed)).ravel() for v in signals.T])

    reference_chain(signals[:, 0], scheme, 1, 0)
    return _rate(run, time.process_time, seconds)


def block_rate(signals, scheme, seconds=3.0):
    """For signals (volumes, voxels), repeated to fill a block. Sampling only, with no prediction."""
    block = np.tile(signals, -(-64 // signals.shape[1]))

    def run(seed):
        return systematic_bias(np.moveaxis(sample(block, scheme, seed).chains, 2, -1)).reshape(
            block.shape[1], -1
        )

    run(0)
    return _rate(run, time.process_time, seconds)


def main():
    signals = np.hstack([simulate(snr, 0.5, 1.0, 1, seed=snr) for snr in (10, 15, 20, 30, 50)])
    print("Effective draws a second; the paper's scheme, FA 0.5, MD 1, one voxel each at SNR 10 to 50")
    for name, measure in {"Stan": stan_rate, "stock emcee": emcee_rate, "block sampler": block_rate}.items():
        rate = measure(signals, PAPER)
        print(f"{name:14}", "set CMDSTAN to run it" if rate is None else f"{rate:,.0f}", flush=True)


if __name__ == "__main__":
    main()
