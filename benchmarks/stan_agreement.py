"""The block sampler's agreement with long runs of Stan and of stock emcee, on the paper's scheme.

Figures are means over a condition's voxels: the distance between the medians in SDs, which should be under
0.1, and the ratio of the 95% widths, which should be within 5% of 1. `sampler_peers` says what Stan needs.
"""

import argparse

import numpy as np
from harness.truths.posteriors import PAPER, agreement, draws_of, quantities, sample, simulate
from sampler_peers import stan_draws, stan_model

from dti_uncertainty.bayes.reference import reference_chain

CONDITIONS = [(30, 0.5, 1.0), (20, 1.0, 1.0), (10, -0.5, 2.0), (5, 0.5, 1.0), (5, 1.0, 1.5)]  # SNR, FA, MD


def from_stan(signals, seed, length):
    run = stan_draws(signals, PAPER, seed, int(6000 * length), exact=True, iter_warmup=500, adapt_delta=0.9)
    return np.column_stack([run["systematic_bias"], np.log(run["md"]), run["log_s0"], run["log_sigma"]])


def from_emcee(signals, seed, length):
    steps = 600 if signals.max() > 15 else 2000  # σ is 1, and the stock moves are slower near the noise
    return quantities(reference_chain(signals, PAPER, int(steps * length), seed)[::5]).reshape(-1, 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxels", type=int, default=50, help="in each condition")
    parser.add_argument("--length", type=float, default=1.0, help="multiplies the references' length")
    options = parser.parse_args()
    peers = {"Stan": from_stan, "emcee": from_emcee}
    if stan_model() is None:
        print("Stan is left out: set CMDSTAN to run it.")
        del peers["Stan"]
    print(f"{options.voxels} voxels a condition; median's distance / width's ratio")
    print("SNR    FA   MD failed peer ", *(f"{name:>13}" for name in ("bias", "log MD", "log S0", "log σ")))
    for number, (snr, fa, md) in enumerate(CONDITIONS):
        signals = simulate(snr, fa, md, options.voxels, seed=number)
        posterior = sample(signals)
        draws = quantities(draws_of(posterior))
        for name, peer in peers.items():
            measures = [
                agreement(draws[v], peer(signals[:, v], v + 1, options.length))
                for v in np.flatnonzero(posterior.converged).tolist()
            ]
            cells = [f"{shift:.3f} / {width:.3f}" for shift, width, _ in np.mean(measures, axis=0).T]
            print(f"{snr:3} {fa:5} {md:4} {np.sum(~posterior.converged):6} {name:5}", *cells, flush=True)


if __name__ == "__main__":
    main()
