"""One voxel's posterior: both bias densities, the fit, and the chains."""

import numpy as np
from matplotlib.figure import Figure

from ...protocols.voxels.inspection import VoxelPosterior
from ..catalogue import METRICS
from ..colours import BLUE, GREY, ORANGE
from ..drawing.kernel_density import density_curve
from ..drawing.style import NORMAL, SMALL, set_height, tidy

SHOWN_WALKERS = 12


def draw_voxel(figure: Figure, posterior: VoxelPosterior, tolerance: float) -> None:
    set_height(figure, 4.4, rows=15)
    panels = figure.subplot_mosaic("dd;fc")
    densities, fit, chains = panels["d"], panels["f"], panels["c"]
    densities.axvspan(-tolerance, tolerance, color=GREY, alpha=0.2, linewidth=0)
    for name, colour in (("systematic_bias", BLUE), ("bias", ORANGE)):
        metric, draws = METRICS[name], posterior.draws[name].ravel()
        median, low, high = map(metric.show, np.percentile(draws, [50, 2.5, 97.5]))
        x, y = density_curve(draws)
        densities.fill_between(
            x, y, color=colour, alpha=0.45, label=f"{metric.title}: {median} ({low} to {high})"
        )
    densities.set(yticks=[], ylim=(0, 1.45 * densities.get_ylim()[1]))
    densities.legend(fontsize=SMALL, frameon=False, loc="upper left", borderaxespad=0.1, handlelength=1)
    tidy(densities, "Bias (%), with median and 95% interval", "density")

    order = np.argsort(posterior.scheme.bvals, kind="stable")
    low, high = np.percentile(posterior.modelled_signals()[:, order], [2.5, 97.5], axis=0)
    fit.fill_between(
        range(len(order)), low, high, step="mid", color=BLUE, alpha=0.45, linewidth=0, label="fit, 95%"
    )
    fit.plot(posterior.signals[order], ".", color="black", markersize=3, label="measured")
    fit.legend(fontsize=SMALL, frameon=False, borderaxespad=0, handlelength=1)
    tidy(fit, "volume, in order of b", "signal")

    chains.plot(posterior.draws["systematic_bias"][:, :SHOWN_WALKERS], color=BLUE, alpha=0.5, linewidth=0.6)
    tidy(
        chains, f"step ({SHOWN_WALKERS} of {posterior.draws['bias'].shape[1]} chains)", "systematic bias (%)"
    )
    state = "" if posterior.converged else ", not converged"
    figure.suptitle(
        f"Voxel {posterior.voxel}: {posterior.ess:,.0f} effective draws, R-hat {posterior.rhat:.3f}{state}",
        size=NORMAL,
    )
