import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from dti_uncertainty.figures.drawing.kernel_density import grid_for, kernel_density, silverman_bandwidth
from dti_uncertainty.figures.drawing.png import as_png
from dti_uncertainty.figures.drawing.style import new_figure
from dti_uncertainty.figures.drawing.ticks import ticks_between
from dti_uncertainty.figures.drawing.upright import upright
from dti_uncertainty.figures.heart.bullseye import draw_bullseyes
from dti_uncertainty.figures.heart.discs import ACROSS, DOWN, place_under

# Degrees counter-clockwise from 3 o'clock, and radius, of the AHA's own diagram.
STANDARD = {
    1: (90, 0.9),
    2: (150, 0.9),
    3: (210, 0.9),
    6: (30, 0.9),
    10: (270, 0.6),
    11: (330, 0.6),
    14: (180, 0.3),
    16: (0, 0.3),
    17: (0, 0),
}


def test_the_bullseye_is_the_standard_one():
    table = pd.DataFrame(
        {"segment": range(1, 18), "layer": "wall", "metric": "abs_e2a", "estimate": range(1, 18), "se": 1}
    )
    draw_bullseyes(figure := new_figure(), table, ["abs_e2a"], split=False)
    written = {number.text: number.place for number in figure.axes[0].artists[0].numbers}
    for number, (angle, radius) in STANDARD.items():
        spot = radius * np.exp(1j * np.radians(angle))
        assert abs(written[str(number)] - spot) < 0.06
        assert place_under(spot.real, spot.imag, split=False) == (number, "wall")
        assert place_under(spot.real + ACROSS, spot.imag - DOWN, split=False) == (number, "wall")
    assert [place_under(0, y, split=True) for y in (0.8, 0.95, 1.1)] == [(1, "endo"), (1, "epi"), None]


def test_kernel_densities_match_scipys():
    draws = np.random.default_rng(0).gamma(3, size=(2, 4000))
    grid = grid_for(draws, 512, tail=0)
    for own, sample, width in zip(
        kernel_density(draws, grid), draws, silverman_bandwidth(draws), strict=True
    ):
        assert own == pytest.approx(stats.gaussian_kde(sample, width / sample.std(ddof=1))(grid), abs=1e-3)
        assert width == pytest.approx(0.9 * stats.iqr(sample) / 1.34 * 4000**-0.2)


@pytest.mark.parametrize("axes", [[[1, 0], [0, 1]], [[-1, 0], [0, 1]], [[0, 1], [-1, 0]], [[0, -1], [-1, 0]]])
def test_an_axial_slice_has_the_patients_front_right_at_the_top_left(axes):
    affine = np.eye(4)
    affine[:2, :2] = axes
    right_plus_front = np.einsum("ab,bij->ij", axes, np.indices((4, 3)))
    assert upright(affine)(right_plus_front)[0, 0] == right_plus_front.max()


@pytest.mark.parametrize("channels", [3, 4])
def test_pillow_reads_our_png(channels):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, channels), np.uint8)
    Image.open(io.BytesIO(png := as_png(pixels, 300))).verify()
    image = Image.open(io.BytesIO(png))
    assert np.array_equal(image, pixels) and image.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_ticks_keep_their_digits():
    assert ticks_between(-25, 25) == [(0.1, "−20"), (0.5, "0"), (0.9, "20")]
    assert [label for _, label in ticks_between(1.0001, 1.0016)] == ["1.0005", "1.001", "1.0015"]
    assert ticks_between(9000, 31000)[0][1] == "10000"
