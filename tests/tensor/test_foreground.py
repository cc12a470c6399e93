import numpy as np
import pytest
from tensor.plain_fit import SCHEME, noisy_scan

from dti_uncertainty.core.directions import DIRECTIONS
from dti_uncertainty.core.errors import InputError
from dti_uncertainty.core.presets import scheme_of
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, scan_of
from dti_uncertainty.tensor.foreground import as_labels, noise_level


def slab_in_air(scheme, scale=1.0):
    """Bright and dim tissue beside air, with noise of SD 2 × `scale`."""
    s0 = np.repeat([100.0, 20, 0], 16)[:, None, None, None] * np.ones((48, 40, 3, 1))
    signal = s0 * attenuation(cylinder(1e-3, 0.3, np.array([0.6, 0, 0.8])), scheme)
    return scan_of(scale * add_noise(signal, 2, np.random.default_rng(0)), scheme)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("scheme", [SCHEME, scheme_of(DIRECTIONS["six"], (0, 800))], ids=len)
def test_the_foreground_keeps_dim_tissue_and_drops_air(scheme, scale):
    scan = slab_in_air(scheme, scale)
    assert noise_level(scan) == pytest.approx(2 * scale, rel=0.25)
    labels = as_labels(scan, None)
    assert labels[:32].all() and labels[32:].mean() < 0.005


def test_an_image_with_no_background_is_all_foreground():
    assert as_labels(noisy_scan(snr=12), None).all()


def test_a_blank_scan_is_refused():
    with pytest.raises(InputError, match="no voxel is clearly above the noise"):
        as_labels(scan_of(np.zeros((4, 4, 2, len(SCHEME))), SCHEME), None)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((6, 7, 2)), "shape"),
        (np.zeros((7, 6, 2)), "empty"),
        (np.full((7, 6, 2), np.nan), "empty"),
        (np.full((7, 6, 2), 0.5), "fractions"),
        (np.full((7, 6, 2), -1), "negative"),
        (np.full((7, 6, 2), np.inf), "too large"),
        (np.full((7, 6, 2), 2**32), "too large"),
    ],
)
def test_bad_masks_are_refused(mask, cause):
    with pytest.raises(InputError, match=cause):
        as_labels(noisy_scan(), mask)


@pytest.mark.parametrize("kind", [bool, np.uint8, np.float32])
def test_masks_of_any_type_become_labels(kind):
    mask = np.indices((7, 6, 2))[0] % 2
    labels = as_labels(noisy_scan(), mask.astype(kind))
    assert labels.dtype == np.int32 and np.array_equal(labels, mask)
