"""The hearts here are built in scanner space from anatomy alone, with none of the package's geometry."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

import dti_uncertainty as dti
from dti_uncertainty.cardiac.segments import place_of
from dti_uncertainty.cardiac.wall import divide_wall
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import add_noise, scan_of, spiral_scheme

SCHEME = spiral_scheme(15, 600, repeats=2)
QUICK = dti.HeartSettings(replicates=100, align=False, reject=False)
# By degrees past the anterior insertion, towards the septum.
SIX, FOUR = np.array([2, 3, 4, 5, 6, 1]), np.array([14, 15, 16, 13])


class Heart(NamedTuple):
    scan: dti.Scan
    wall: np.ndarray
    landmarks: list
    segments: np.ndarray
    helix: np.ndarray
    clean: np.ndarray


def make_heart(seed=0, signs=(1, 1, 1), slices=7, snr=40, twist=120, e2a=30):
    """`signs` are the directions of storage. A negative third one puts the base first."""
    rng, shape, size = np.random.default_rng(seed), np.array([44, 38, slices]), np.array([1.8, 2.2, 8])
    tilt, affine = Rotation.random(random_state=seed).as_matrix(), np.eye(4)
    affine[:3, :3] = tilt * size * signs
    affine[:3, 3] = -affine[:3, :3] @ (shape - 1) / 2
    place = np.moveaxis(np.indices(shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    up, start = tilt[:, 2], Rotation.from_rotvec(tilt[:, 2] * rng.uniform(0, 7)).apply(tilt[:, 0])
    septal = np.cross(-up, start)  # a quarter turn counter-clockwise, for an eye at the apex
    level = np.round(place @ up / 8 + (slices - 1) / 2).astype(int) if slices > 1 else np.full(shape, 3)
    flat = place - (place @ up)[..., None] * up
    radius, outer = np.linalg.norm(flat, axis=-1), 22 + 2 * level
    past = np.degrees(np.arctan2(flat @ septal, flat @ start)) % 360
    wall = np.where(level == 0, radius < 9, (radius < outer) & (radius > outer - 11))
    rings = [
        17,
        FOUR[((past - 15) % 360 // 90).astype(int)],
        SIX[(past // 60).astype(int) % 6] + 6,
        SIX[(past // 60).astype(int) % 6],
    ]
    segments = wall * np.choose((level + 1) // 2, rings)
    helix = twist * ((outer - radius) / 11 - 0.5)
    c, taper = np.cross(up, flat / radius[..., None]), 2 / 8 if slices > 1 else 0
    r = (flat / radius[..., None] - taper * up) / np.hypot(1, taper)
    cos, sin, rising = (
        np.cos(np.radians(helix))[..., None],
        np.sin(np.radians(helix))[..., None],
        np.cross(r, c),
    )
    e1 = cos * c + sin * rising
    e2 = np.cos(np.radians(e2a)) * (cos * rising - sin * c) + np.sin(np.radians(e2a)) * r
    along = [(axis @ SCHEME.bvecs.T) ** 2 for axis in (e1, e2, np.cross(e1, e2))]
    adc = (2e-3 * along[0] + 1.4e-3 * along[1] + 0.9e-3 * along[2]) * np.where(segments == 11, 1.3, 1)[
        ..., None
    ]
    clean = wall[..., None] * np.exp(-SCHEME.bvals * adc)
    ends = {"anterior": start, "inferior": -0.5 * start + 0.75**0.5 * septal}
    landmarks = [dti.Point(name, *np.linalg.solve(affine, [*28 * way, 1])[:3]) for name, way in ends.items()]
    return Heart(
        scan_of(add_noise(clean, 1 / snr, rng), SCHEME, affine), wall, landmarks, segments, helix, clean
    )


def analyse(heart, settings=QUICK, **changes):
    heart = heart._replace(**changes)
    return dti.analyse_heart(heart.scan, heart.wall, heart.landmarks, settings)


def values(analysis, metric, layer="wall"):
    return analysis.tables["segments"].query("metric == @metric and layer == @layer").set_index("segment")


def swapped(landmarks):
    return [landmarks[0]._replace(name="inferior"), landmarks[1]._replace(name="anterior")]


@pytest.mark.parametrize(
    ("seed", "signs"),
    list(enumerate([(1, 1, 1), (-1, 1, 1), (1, 1, -1), (1, -1, -1), (-1, -1, -1), (1, -1, 1)])),
)
def test_any_storage_and_tilt_gives_the_true_segments_and_angles(seed, signs):
    heart = make_heart(seed, signs)
    found, ring = analyse(heart), heart.wall & (heart.segments < 17)
    assert np.mean(found.maps["segments"][heart.wall] == heart.segments[heart.wall]) > 0.95
    assert values(found, "md").estimate.idxmax() == 11
    assert np.median(abs(found.maps["helix_angle"] - heart.helix)[ring]) < 5
    assert np.median(found.maps["e2a"][ring]) == pytest.approx(30, abs=2)
    assert values(found, "abs_e2a").estimate.median() == pytest.approx(30, abs=2)
    assert values(found, "helix_slope").estimate.median() == pytest.approx(-1.2, abs=0.05)
    assert (
        values(found, "helix_angle", "endo").estimate.min()
        > 20
        > -20
        > values(found, "helix_angle", "epi").estimate.max()
    )
    points = found.tables["points"].drop_duplicates("name")
    assert len(points) == 33
    for point in points.itertuples():
        number, layer = place_of(point.name)
        voxel = int(point.i), int(point.j), int(point.k)
        assert heart.segments[voxel] == number
        assert layer == "wall" or (heart.helix[voxel] > 0) == (layer == "endo")


def test_mirrored_gradients_spoil_the_helix_angle():
    heart = make_heart()
    wrong = analyse(heart, scan=replace(heart.scan, bvecs=heart.scan.bvecs * [-1, 1, 1]))
    assert np.nanmedian(abs(wrong.maps["helix_angle"] - heart.helix)) > 10


@pytest.mark.parametrize("twist", [175, -120])
def test_the_slope_of_a_steep_or_reversed_helix(twist):
    found = analyse(make_heart(slices=1, twist=twist, snr=20))
    assert values(found, "helix_slope").estimate.mean() == pytest.approx(-twist / 100, rel=0.06)


def test_segments_intervals_hold_under_smoothed_noise():
    heart, rng, tables = make_heart(slices=1), np.random.default_rng(0), []
    for seed in range(40):
        scan = scan_of(add_noise(heart.clean, 1 / 25, rng, smoothing=0.6), SCHEME, heart.scan.affine)
        found = dti.analyse_heart(
            scan,
            heart.wall,
            heart.landmarks,
            replace(QUICK, seed=seed),
            points=[heart.landmarks[0]._replace(i=21, j=8)],
        )
        tables.append(found.tables["segments"].query("voxels > 0 and segment != 11"))
    rows = pd.concat(tables)
    md, truth = rows[rows.metric == "md"], 4.3e-3 / 3
    assert 0.92 <= ((md.low <= truth) & (truth <= md.high)).mean() <= 0.98
    assert (
        np.mean(abs(md.estimate - truth) < 2 * md.voxel_sd / np.sqrt(md.voxels)) < 0.85
    )  # as if independent
    places = (
        rows.dropna(subset="se")
        .query("metric == 'helix_slope' or layer != 'wall'")
        .groupby(["metric", "segment", "layer"])
    )
    ratios = (places.se.mean() / places.estimate.std()).groupby("metric").mean()
    assert ratios.between(0.85, 1.2).all(), ratios


def test_two_segments_can_be_compared():
    found = analyse(make_heart())
    infarct, healthy = (
        dti.compare(found, first, 8).set_index("metric").loc["md"] for first in (11, "9 endo")
    )
    assert infarct.estimate == pytest.approx(0.3 * 4.3e-3 / 3, rel=0.08) and infarct.low > 0
    assert abs(healthy.estimate) < 3 * healthy.se
    with pytest.raises(dti.InputError, match="no result for segment 18"):
        dti.compare(found, 18, 1)


def test_a_lone_slice_is_mid_and_missing_segments_have_no_rows():
    md = values(analyse(make_heart(slices=1)), "md")
    assert md.index.tolist() == list(range(7, 13)) and md.estimate.notna().all()


@pytest.mark.parametrize("method", ["roi", "wild", "repetition"])
def test_every_method_serves_the_heart(method):
    found = analyse(make_heart(slices=1), replace(QUICK, method=method))
    assert found.tables["points"].method[0] == method
    assert values(found, "md").se.count() == 6 and np.nanmedian(found.maps["md_se"]) > 0


def test_the_levels_can_be_changed():
    heart = make_heart()
    segments = divide_wall(heart.scan, heart.wall, heart.landmarks, "1, 4, 1").segments
    assert segments.max(axis=(0, 1)).tolist() == [17, 16, 12, 12, 12, 12, 6]
    with pytest.raises(dti.InputError, match="add up to the 6"):
        divide_wall(heart.scan, heart.wall, heart.landmarks, "2,2,3")


@pytest.mark.parametrize("gap", [np.s_[:22, 19], np.s_[:22, 16:22], np.s_[:, 18:20]])
def test_a_broken_ring_is_bridged_and_named(gap):
    heart = make_heart()
    whole, wall = divide_wall(heart.scan, heart.wall, heart.landmarks), heart.wall.copy()
    wall[(*gap, 4)], wall[30, 28, 4] = False, False
    broken, painted = divide_wall(heart.scan, wall, heart.landmarks), wall[:, :, 4]
    assert any("Slice 4: the ring is broken" in notice for notice in broken.notices)
    assert np.mean((broken.segments == heart.segments)[painted, 4]) > 0.95
    assert abs(broken.depth - whole.depth)[painted, 4].mean() < 0.05


def test_stray_voxels_are_left_out_and_named():
    heart = make_heart()
    wall = heart.wall.copy()
    wall[1, 1, 2] = wall[22, 19, 5] = wall[0, 30, 0] = True
    found = divide_wall(heart.scan, wall, heart.landmarks)
    assert np.array_equal(found.segments, divide_wall(heart.scan, heart.wall, heart.landmarks).segments)
    assert [notice[:22] for notice in found.notices[:3]] == [f"Slice {k}: 1 stray voxel" for k in (0, 2, 5)]


def test_half_a_ring_and_a_filled_one_name_their_slice():
    heart = make_heart()
    half, filled = heart.wall.copy(), heart.wall.copy()
    half[:22, :, 5], filled[12:32, 10:28, 3] = False, True
    with pytest.raises(dti.InputError, match=r"Slice 5: .* not a ring"):
        analyse(heart, wall=half)
    with pytest.raises(dti.InputError, match="Slice 3 has no cavity"):
        analyse(heart, wall=filled)


def test_swapped_and_missing_landmarks_are_named():
    heart = make_heart()
    first, second = heart.landmarks
    no_cap = heart.wall & (heart.segments < 17)
    assert "may be swapped" in " ".join(
        analyse(heart, wall=no_cap, landmarks=swapped(heart.landmarks)).notices
    )
    assert "swapped" not in " ".join(analyse(heart, wall=no_cap).notices)
    for landmarks, cause in [
        (swapped(heart.landmarks), r"Slice 0 .* swapped"),
        ([first], "inferior landmark is missing"),
        ([first, first._replace(name="inferior")], r"Slice 3: .* 0° apart"),
        ([first, second._replace(i=21.5, j=18.5)], "Slice 3: the inferior landmark is far from the wall"),
        ([first, second, *(point._replace(k=5) for point in swapped(heart.landmarks))], "run opposite ways"),
    ]:
        with pytest.raises(dti.InputError, match=cause):
            analyse(heart, landmarks=landmarks)


def test_the_samples_infarct_lies_in_segment_11():
    phantom = heart_phantom()
    found = dti.analyse_heart(
        phantom.scan, phantom.labels, phantom.landmarks, dti.HeartSettings(replicates=100)
    )
    assert set(found.maps["segments"][(phantom.truth["infarct"] > 0.9) & (phantom.labels > 0)]) == {11}
    assert not found.tables["frames"][["shift_i", "shift_j", "rejected"]].any(axis=None)


def test_point_names_as_people_write_them():
    names = ["7 endo", "Seg07_Epi", "mid anterior endocardium", "17 apex", "Apex", "17_epi"]
    assert list(map(place_of, names)) == [(7, "endo"), (7, "epi"), (7, "endo"), *[(17, "wall")] * 3]
    assert not any(map(place_of, ["point 7", "point 17", "18 endo", "7 endo epi", "lesion", "s3 7 endo"]))
