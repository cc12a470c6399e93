"""Which end is the base, and which level a slice has, where the slices hardly show it."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from small_scans import uniform_scan

from dti_uncertainty.cardiac.apex import USUAL_LONG_AXIS, find_base
from dti_uncertainty.cardiac.levels import choose_levels


def base_of(radii, header):
    """`radii` are each slice's inner and outer. `header` is the direction of k along a patient's long axis, or 0."""
    distance = np.hypot(*np.indices((64, 64)) - 31.5)
    wall = np.stack([(inner < distance) & (distance < outer) for inner, outer in radii], axis=-1)
    affine = np.eye(4)
    if header:
        affine[:3, :3] = Rotation.align_vectors([header * USUAL_LONG_AXIS], [[0, 0, 1]])[0].as_matrix()
    return find_base(replace(uniform_scan(wall.shape), affine=affine), wall).direction


@pytest.mark.parametrize(
    ("radii", "by_header"),
    [
        ([(7, 14), (13, 20)], {1: 1, 0: 1, -1: 1}),
        ([(12, 18), (14, 20)], {1: 1, 0: 1, -1: 0}),
        ([(11, 22), (13, 19)], {1: 1, 0: 0, -1: -1}),
    ],
    ids=["steep taper", "slight taper", "thick mid wall"],
)
def test_only_a_steep_taper_overrules_the_header(radii, by_header):
    assert {header: base_of(radii, header) for header in by_header} == by_header
    assert {header: -base_of(radii[::-1], -header) for header in by_header} == by_header


@pytest.mark.parametrize(
    ("base_first", "levels"), [([0, 1], [0, 1]), ([1, 2], [1, 2]), ([2, 1], [0, 1]), ([2, 0], [0, 2])]
)
def test_a_scan_of_three_slices_keeps_their_levels_if_one_has_no_wall(base_first, levels):
    rings = dict.fromkeys(base_first, SimpleNamespace(is_cap=False))
    level_of, notices = choose_levels(rings, base_first, 3, "")
    assert list(level_of.values()) == levels and [notice.code for notice in notices] == ["levels"]
    assert "two-slices" in {notice.code for notice in choose_levels(rings, base_first, 5, "")[1]}
