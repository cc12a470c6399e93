"""With no air in the image, the tissue bounds the noise floor, and regions' intervals allow for the rest."""

from dataclasses import replace

import numpy as np
import pytest

import dti_uncertainty as dti
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.phantoms import adversities
from dti_uncertainty.phantoms.signal import (
    add_noise,
    attenuation,
    cylinder,
    random_axes,
    scan_of,
    spiral_scheme,
)
from dti_uncertainty.regions import matching
from dti_uncertainty.tensor.hidden_floor import highest_floor

MD = 1.5e-3


def tissue_only(imaging, scheme=None, shape=(64, 64, 3), snr=15):
    scheme, rng = scheme or paper_scheme(), np.random.default_rng(0)
    signal = attenuation(cylinder(MD, 0.4, random_axes(np.prod(shape), rng)), scheme)
    return scan_of(imaging(signal.reshape(*shape, -1).astype(np.float32), 1 / snr, rng), scheme)


def md_of_strips(scan):
    labels = np.broadcast_to(1 + np.arange(64)[:, None] // 2, scan.shape)
    found = dti.bootstrap_mask(scan, labels, dti.BootstrapSettings(replicates=100))
    md = found.tables["regions"].query("metric == 'md'")
    return md, np.mean((md.low <= MD) & (md.high >= MD)), {one.code: one.rank for one in found.notices}


@pytest.mark.parametrize("imaging", [adversities.coils_in_squares, adversities.averaged])
def test_intervals_hold_under_a_floor_that_no_air_shows(imaging, monkeypatch):
    scan = tissue_only(imaging)
    _, coverage, ranks = md_of_strips(scan)
    assert coverage >= 0.9 and ranks["floor-assumed"] is dti.Rank.WARNING
    monkeypatch.setattr(matching, "highest_floor", lambda scan: 1.0)
    assert md_of_strips(scan)[1] < 0.1


def test_tissue_with_the_noise_of_one_coil_keeps_narrow_intervals():
    md, coverage, ranks = md_of_strips(tissue_only(add_noise))
    assert coverage >= 0.9 and (md.high - md.low).median() < 0.07 * MD
    assert ranks.get("floor-assumed") is not dti.Rank.WARNING


@pytest.mark.parametrize(
    "options",
    [{"scheme": spiral_scheme(20, 800, references=1)}, {"shape": (8, 8, 1)}],
    ids=["one reference image", "few voxels"],
)
def test_tissue_that_cannot_tell_allows_for_four_coils(options):
    assert highest_floor(tissue_only(add_noise, **options)) >= 7


def test_the_bound_does_not_depend_on_the_signals_scale():
    scan = tissue_only(add_noise)
    assert 1 < highest_floor(scan) < 3
    assert highest_floor(replace(scan, data=1000 * scan.data)) == pytest.approx(highest_floor(scan), rel=0.01)


@pytest.mark.parametrize(("imaging", "is_low"), [(add_noise, True), (adversities.coils_in_squares, False)])
def test_dark_tissue_bounds_the_floor_where_scatter_cannot(imaging, is_low):
    def with_bone(signal, sigma, rng):
        signal[24:36, 24:36] *= 0.05
        images = imaging(signal, sigma, rng)
        images[:8], images[8] = 0, 0.2 * images[8]  # a masked background, with a blended edge
        return images

    height = highest_floor(tissue_only(with_bone, spiral_scheme(20, 800, references=1)))
    assert height < 2 if is_low else height >= 7
