"""Labels, the right ventricle, edge voxels, taper and tilt."""

from dataclasses import replace

import numpy as np
import pytest
from harness.phantoms.in_vivo import in_vivo_heart
from harness.phantoms.ventricle import ellipsoid_ventricle
from harness.truths.heart import analyse_ventricle
from scipy import ndimage
from scipy.spatial.transform import Rotation

import dti_uncertainty as dti
from dti_uncertainty.cardiac.labels import choose_wall
from dti_uncertainty.cardiac.wall import divide_wall
from dti_uncertainty.phantoms.signal import add_noise, scan_of

STILL = dti.HeartSettings(replicates=50, align=False, reject=False)
X, Y = (np.indices((64, 64, 3))[:2] - np.array([38.2, 31.6])[:, None, None, None]) * 2
RADIUS, ANGLE, FROM_RIGHT = np.hypot(X, Y), np.degrees(np.arctan2(Y, X)), np.hypot(X + 22, Y)
WALL, CAVITY = (RADIUS > 20) & (RADIUS < 31), RADIUS <= 20
RIGHT_WALL = (FROM_RIGHT > 30) & (FROM_RIGHT < 36) & (RADIUS >= 31)
RIGHT_CAVITY = (FROM_RIGHT <= 30) & (RADIUS >= 31)
SECTOR = WALL & (abs(ANGLE) < 35)
LANDMARKS = [dti.Point("anterior", 31, 19, 1), dti.Point("inferior", 31, 44, 1)]


def painted(*parts):
    labels = np.zeros(WALL.shape, np.int32)
    for label, part in enumerate(parts, 1):
        labels[part] = label
    return labels


def scan_with(tissue, md=1.5e-3, brightness=1.0):
    scheme = ellipsoid_ventricle().scheme
    clean = (tissue * brightness)[..., None] * np.exp(-np.multiply.outer(md, scheme.bvals))
    return scan_of(add_noise(clean, 0.02, np.random.default_rng(0)), scheme, np.diag([2, 2, 8, 1.0]))


def codes(found):
    return {notice.code for notice in found.notices}


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param([RIGHT_WALL, WALL], id="right ventricle"),
        pytest.param([CAVITY, WALL, RIGHT_CAVITY], id="both blood pools"),
        pytest.param([CAVITY, WALL, SECTOR & (RADIUS < 25)], id="inner lesion"),
        pytest.param([WALL, SECTOR & (RADIUS > 26), RIGHT_WALL], id="outer lesion"),
        pytest.param([WALL, SECTOR, CAVITY, np.hypot(X - 30, Y - 40) < 9], id="transmural lesion, liver"),
        pytest.param([RIGHT_WALL, *(WALL & (n == ANGLE // 60) for n in range(-3, 3))], id="segments"),
        pytest.param([WALL & (np.arange(3) == k) for k in range(3)], id="a label for each slice"),
        pytest.param([WALL, np.hypot(X - 10, Y - 8) < 5], id="papillary muscle"),
    ],
)
def test_the_wall_is_found_among_other_labels(parts):
    assert np.array_equal(choose_wall(painted(*parts), (2, 2))[0] > 0, WALL)


def test_an_unclear_wall_is_asked_for():
    layers, fat = (
        painted(WALL, WALL & (RADIUS > 25.5)),
        painted((RADIUS < 35) & (RADIUS > 25) & (X > 10), WALL),
    )
    for labels in (layers, fat, painted(CAVITY, RIGHT_CAVITY)):
        with pytest.raises(dti.InputError, match="--wall-labels"):
            choose_wall(labels, (2, 2))
    for text in ("1,2", "2 1", "Inner wall; 2"):
        assert np.array_equal(choose_wall(layers, (2, 2), text, {1: "inner wall"})[0], layers)
    with pytest.raises(dti.InputError, match="only labels 1 and 2"):
        choose_wall(layers, (2, 2), "3")


@pytest.mark.parametrize("right", [RIGHT_WALL, RIGHT_WALL & (X > -45)], ids=["closed", "open"])
def test_a_right_ventricle_in_the_same_label_is_left_out(right):
    found = divide_wall(scan_with(WALL | right), WALL | right, LANDMARKS)
    assert np.mean((found.segments > 0) != WALL) < 0.02 * WALL.mean() and "right-ventricle" in codes(found)


def test_a_right_ventricle_that_cannot_be_left_out_is_refused():
    scan = scan_with(WALL | RIGHT_WALL)
    for mask in (WALL | RIGHT_WALL | RIGHT_CAVITY, (WALL & ~SECTOR) | RIGHT_WALL):
        with pytest.raises(dti.InputError, match="right ventricle"):
            divide_wall(scan, mask, LANDMARKS)


def test_a_thick_septum_is_no_right_ventricle():
    wall = (RADIUS > 20) & (31 + 16 * np.cos(np.radians(ANGLE - 180)).clip(0) ** 2 > RADIUS)
    found = divide_wall(scan_with(wall), wall, LANDMARKS)
    assert np.array_equal(found.segments > 0, wall)
    assert np.nanmax(found.thickness) == pytest.approx(27, abs=2.5)


@pytest.mark.parametrize("base", [99, 22], ids=["closed", "open at the base"])
def test_a_long_axis_outline_is_refused(base):
    wall = (np.hypot(X / 29, Y / 50) < 1) & (np.hypot(X / 19, Y / 42) > 1) & (base > Y)
    with pytest.raises(dti.InputError, match="long-axis"):
        divide_wall(scan_with(wall), wall, LANDMARKS)


def test_a_loose_contour_makes_no_lesion_and_a_true_one_stays():
    heart, rng = ellipsoid_ventricle(), np.random.default_rng(0)
    depth, b = heart.truth["depth"], heart.scheme.bvals
    lesion = (depth < 0.45) & (np.indices(depth.shape)[0] > 27)
    clean = heart.clean ** np.where(lesion, 1.4, 1)[..., None] + (depth < 0)[..., None] * np.exp(-8e-3 * b)
    scan = scan_of(
        add_noise(ndimage.gaussian_filter(clean, (0.45, 0.45, 0, 0)), 1 / 30, rng), heart.scheme, heart.affine
    )
    loose = heart.wall | np.roll(heart.wall, 1, 0) | np.roll(heart.wall, 1, 1)
    trimmed, kept = (
        dti.analyse_heart(scan, loose, heart.landmarks, replace(STILL, keep_edges=keep))
        for keep in (False, True)
    )
    md, with_edges = (
        found.tables["segments"].query("metric == 'md'").set_index(["layer", "segment"])
        for found in (trimmed, kept)
    )
    healthy = [7, 8, 9, 10]
    assert md.estimate["wall"][healthy].to_numpy() == pytest.approx(1.5e-3, rel=0.04)
    assert with_edges.estimate["wall"][healthy].max() > 1.1 * 1.5e-3
    left_out = trimmed.maps["left_out"] == 1
    assert left_out[loose & ~heart.wall].all() and md.left_out["wall"].sum() == left_out.sum()
    assert np.mean(left_out[lesion & heart.wall]) < 0.35
    assert md.estimate["endo"][[11, 12]].min() > 1.12 * 1.5e-3


@pytest.mark.parametrize(
    ("slices", "size", "tilt"),
    [(4, (2, 2, 14), 0), (7, (2, 2, 8), 20), (22, (2, 2, 2.5), 25)],
    ids=["few thick slices", "tilted stack", "tilted volume"],
)
def test_taper_and_tilt_do_not_bias_the_angles(slices, size, tilt):
    axes = Rotation.random(random_state=slices).as_matrix()
    heart = ellipsoid_ventricle(slices, size, length=45, tilt=tilt, transverse=10, axes=axes)
    found = analyse_ventricle(heart, snr=40)
    flat = ellipsoid_ventricle(slices, size, length=45, tilt=tilt, axes=axes)
    plain = analyse_ventricle(flat, snr=40)
    rows = plain.tables["segments"].query("layer == 'wall' and segment < 17").groupby("metric").estimate
    numbers = plain.tables["segments"].query("segment < 17").segment.unique()
    thickness = [flat.truth["wall_thickness"][plain.maps["segments"] == n].mean() for n in numbers]
    assert rows.get_group("abs_e2a").to_numpy() == pytest.approx(25, abs=4)
    assert rows.get_group("helix_slope").to_numpy() == pytest.approx(-1.2, abs=0.15)
    assert rows.get_group("transverse_angle").to_numpy() == pytest.approx(0, abs=3)
    assert rows.get_group("wall_thickness").to_numpy() == pytest.approx(thickness, abs=1)
    assert np.nanmedian(abs(plain.maps["helix_angle"] - flat.truth["helix_angle"])) < 2.5
    whole = found.tables["ventricle"].query("place == 'whole'").set_index("metric").estimate
    assert whole.transverse_angle == pytest.approx(10, abs=1) and whole.snr == pytest.approx(40, rel=0.1)
    # The control: one apical slice cannot show the taper.
    alone = flat.wall & (np.arange(slices) == 0)
    marks = [
        point._replace(k=0, i=point.i + np.argwhere(alone)[:, 0].mean() - alone.shape[0] / 2)
        for point in flat.landmarks
    ]
    lone = dti.analyse_heart(flat.scan(40), alone, marks, STILL)
    assert abs(lone.tables["segments"].query("metric == 'abs_e2a'").estimate - 25).max() > 8


@pytest.mark.parametrize(("tilt", "step"), [(0, 3), (0, -1), (15, 0), (15, 3)])
def test_the_fibres_tell_a_tilt_from_shifted_breath_holds(tilt, step):
    heart = ellipsoid_ventricle(3, (2, 2, 16), tilt=tilt)

    def shifted(array):
        return np.stack([np.roll(array[:, :, k], step * (k - 1), axis=0) for k in range(3)], axis=2)

    wall, scan = shifted(heart.wall), heart.scan(20)
    found = divide_wall(replace(scan, data=np.asfortranarray(shifted(scan.data))), wall, heart.landmarks)
    assert np.degrees(np.arccos(min(abs(found.long_axis @ heart.long_axis), 1))) < 2
    # With no fibres to go by, the drift of the centres is not applied.
    blind = divide_wall(scan_with(wall), wall, heart.landmarks, keep_edges=True)
    assert abs(blind.long_axis[2]) > 0.99


def test_rings_that_widen_are_no_taper_unless_the_fibres_slope_too():
    tapered, straight = (ellipsoid_ventricle(3, (2, 2, 20), length=length) for length in (45, np.inf))
    assert np.nanmax(abs(divide_wall(tapered.scan(30), tapered.wall, tapered.landmarks).normal[..., 2])) > 0.2
    scan, wall = straight.scan(30), straight.wall.copy()
    for image in (
        data := scan.data.copy(),
        wall,
    ):  # the first slice shrinks to three quarters, and stays a cylinder
        zoom = [4 / 3, 4 / 3, *[1] * (image.ndim - 3)]
        offset = (1 - np.array(zoom)) * (np.array(image[:, :, 0].shape) - 1) / 2
        image[:, :, 0] = ndimage.affine_transform(image[:, :, 0], zoom, offset, order=0, mode="nearest")
    found = divide_wall(replace(scan, data=data), wall, straight.landmarks)
    assert np.nanmax(abs(found.normal[..., 2])) < 0.06 and any(
        "than the fibres confirm" in text for text in found.notices
    )


def test_angles_in_the_slices_frame_ignore_the_taper_and_say_so():
    heart = ellipsoid_ventricle(3, (2, 2, 20), length=45)
    tables = {
        frame: dti.analyse_heart(
            heart.scan(40), heart.wall & only, heart.landmarks, replace(STILL, angles=asked)
        )
        .tables["ventricle"]
        .query("place == 'slice 1'")
        .set_index("metric")
        for frame, asked, only in [
            ("wall", "wall", True),
            ("slice", "slice", True),
            ("alone", "wall", [False, True, False]),
        ]
    }
    assert tables["wall"].estimate.abs_e2a == pytest.approx(25, abs=2)
    assert abs(tables["slice"].estimate.abs_e2a - 25) > 4
    assert tables["alone"].estimate.abs_e2a == pytest.approx(tables["slice"].estimate.abs_e2a, abs=1)
    assert [table.angles.abs_e2a for table in tables.values()] == ["wall", "slice", "slice"]


def test_a_lesion_one_voxel_deep_stays_unless_blood_could_have_made_it():
    rim = WALL & (RADIUS < 22) & (abs(ANGLE) < 60)
    md = np.where(CAVITY, 8e-3, np.where(rim, 2.1e-3, 1.5e-3))
    dark, bright = (divide_wall(scan_with(tissue, md), WALL, LANDMARKS) for tissue in (WALL, WALL | CAVITY))
    assert dark.left_out[rim].mean() < 0.15 and bright.left_out[rim].mean() > 0.5


def test_a_volume_that_is_cut_across_its_base_loses_only_those_slices():
    heart = ellipsoid_ventricle(30, (2, 2, 2), length=45)
    wall = heart.wall.copy()
    wall[:20, :, 27:] = False
    found = divide_wall(heart.scan(30), wall, heart.landmarks)
    assert np.flatnonzero(found.segments.any(axis=(0, 1))).tolist() == list(range(27))


def test_wrong_insertions_are_noticed():
    heart = in_vivo_heart(shift=0, deformation=0, dropout_rate=0)
    anterior, inferior = (point for point in heart.landmarks if point.k == 1)
    swapped = [anterior._replace(name="inferior"), inferior._replace(name="anterior")]
    middle = heart.wall & (np.arange(3) == 1)
    opposite = [point._replace(i=63 - point.i, j=63 - point.j) for point in (anterior, inferior)]
    for wall, landmarks, expected in [
        (heart.wall, heart.landmarks, set()),
        (middle, [anterior, inferior], set()),
        (heart.wall, swapped, {"insertions-swapped"}),
        (middle, swapped, {"insertions-swapped"}),  # by how a heart lies in a patient
        (heart.wall, opposite, {"insertions-side"}),
    ]:
        found = codes(divide_wall(heart.scan, wall, landmarks))
        assert {code for code in found if code.startswith("insertions")} == expected
