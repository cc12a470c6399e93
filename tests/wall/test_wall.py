import re
from dataclasses import replace
from functools import partial

import nibabel
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from harness.phantoms.in_vivo import in_vivo_heart
from harness.phantoms.ventricle import ellipsoid_ventricle
from harness.truths.motion import with_data
from harness.truths.wall import dice, insertion_error
from scipy import ndimage

import dti_uncertainty as dti
from dti_uncertainty import InputError, Point, open_analysis
from dti_uncertainty.analyses import KINDS
from dti_uncertainty.analyses.wall import find_wall
from dti_uncertainty.cardiac.contours import edges
from dti_uncertainty.cardiac.contours.circles import find_circles
from dti_uncertainty.cardiac.contours.finding import find_rings, ring_in
from dti_uncertainty.cardiac.contours.handles import Curve
from dti_uncertainty.cardiac.contours.images import SliceImages
from dti_uncertainty.cardiac.contours.insertions import right_ventricle_sides
from dti_uncertainty.cardiac.contours.locating import locate_ventricle
from dti_uncertainty.cardiac.contours.tracing import missing_slices
from dti_uncertainty.cardiac.contours.wrong_cavity import refuse_right_ventricle
from dti_uncertainty.cli import main
from dti_uncertainty.cohorts.sheet import read_cohort
from dti_uncertainty.cohorts.subjects import Task, run_subject
from dti_uncertainty.core.notices import Rank
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.io.images.maps import write_map, write_scheme
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import add_noise, scan_of, spiral_scheme
from dti_uncertainty.study.marks import Marks

FEW = spiral_scheme(12, 500, repeats=2)


@pytest.fixture(scope="module")
def hard():
    heart = in_vivo_heart(scheme=FEW, seed=100)
    return heart, find_wall(heart.scan, heart.click)


def ring(name, radius, k=1, count=4):
    angles = 0.3 + np.linspace(0, 2 * np.pi, count, endpoint=False)
    return [Point(name, 31 + radius * np.cos(angle), 32 + radius * np.sin(angle), k) for angle in angles]


@pytest.mark.parametrize(("seed", "snr", "blood"), [(101, 10, 1.5), (102, 10, 0), (103, 20, 3)])
def test_the_wall_and_the_insertions_are_found_with_no_click(seed, snr, blood):
    heart = in_vivo_heart(scheme=FEW, seed=seed, snr=snr, blood=blood)
    found = find_wall(heart.scan)
    assert not {"wall-unsure", "wall-no-helix"} & {notice.code for notice in found.notices}
    wall = found.maps["mask"] > 0
    assert dice(wall, heart.wall) > 0.88 > dice(np.roll(wall, 2, axis=0), heart.wall)
    assert not wall[heart.truth["depth"] < -0.25].any()  # the papillary muscles
    assert insertion_error(found, heart) < 2


def test_any_place_in_the_cavity_and_any_slice_will_do(hard):
    heart, found = hard
    for k, n in ((0, 0), (2, -1)):
        i, j = np.argwhere(heart.truth["depth"][..., k] < -0.2)[n]
        assert dice(find_wall(heart.scan, (i, j, k)).maps["mask"], found.maps["mask"]) > 0.97


def test_storage_order_and_scale_change_nothing(hard):
    heart, found = hard
    to_old = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 2], [0, 0, 0, 1]])
    for order in (to_old, np.abs(to_old) * [1, 1, 1, 0] + np.diag([0, 0, 0, 1])):
        step = order[2, 2]
        data = 1e-9 * heart.scan.data[:, :, ::step].swapaxes(0, 1)
        scan = replace(with_data(heart.scan, data), affine=heart.scan.affine @ order)
        again = find_wall(scan, (heart.click.j, heart.click.i, 1))
        assert "wall-no-helix" not in {notice.code for notice in again.notices}
        assert dice(again.maps["mask"][:, :, ::step].swapaxes(0, 1), found.maps["mask"]) > 0.98
        places = again.tables["landmarks"][["j", "i"]].to_numpy()
        assert places == pytest.approx(found.tables["landmarks"][["i", "j"]].to_numpy(), abs=1)


@pytest.mark.parametrize("size", [0.1, 1.0])
def test_a_finely_scanned_heart_of_a_person_or_a_mouse(size):
    phantom = heart_phantom((200, 180, 2), (0.7, 0.7, 8), spiral_scheme(6, 1000))
    scan = replace(phantom.scan, voxel_size=(0.7 * size, 0.7 * size, 8 * size))
    assert dice(find_wall(scan).maps["mask"], phantom.labels) > 0.93


def test_a_slice_without_a_cavity_gets_no_wall_and_is_named():
    phantom = heart_phantom((68, 60, 7), scheme=spiral_scheme(12, 500))
    found = find_wall(phantom.scan, (37, 30, 4))
    assert found.tables["slices"].slice.tolist() == [1, 2, 3, 4, 5, 6]
    assert found.tables["slices"].estimate.to_numpy() == pytest.approx(11, abs=1)
    missing = next(notice for notice in found.notices if notice.code == "wall-missing")
    assert "slice 0." in missing and missing.rank is Rank.NOTE
    wall = found.maps["mask"]
    for short_or_broken in (wall[:, :, :4], wall[:, :, [1, 2, 3, 0, 4, 5, 6]]):
        assert missing_slices(short_or_broken)[0].rank is Rank.WARNING


def test_a_click_outside_the_left_ventricle_is_refused(hard):
    heart, found = hard
    depth, angle = heart.truth["depth"][..., 1], heart.angle[..., 1]
    right_ventricle, liver, lung = (
        (*np.unravel_index((abs(depth - 2.2) + abs(angle - bearing) / 30).argmin(), depth.shape), 1)
        for bearing in (180, 270, 0)
    )
    for place in (liver, lung):
        with pytest.raises(InputError, match="No ring of muscle"):
            find_wall(heart.still, place)
    with pytest.raises(InputError, match="right ventricle") as refusal:
        find_wall(heart.still, right_ventricle)
    suggested = re.findall(r"\((\d+), (\d+), (\d+)\)", str(refusal.value))[-1]
    assert heart.truth["depth"][tuple(map(int, suggested))] < -0.2
    assert {notice.code for notice in found.notices} == {"frames"}


def test_no_right_ventricle_is_made_up(hard):
    heart, _ = hard
    assert set(right_ventricle_sides(heart.still, heart.wall)) == {0, 1, 2}
    noise = np.random.default_rng(0).rayleigh(12, heart.still.data.shape)
    alone = with_data(heart.still, np.where(heart.truth["depth"][..., None] < 1.05, heart.still.data, noise))
    found = find_wall(alone, heart.click)
    assert "landmarks" not in found.tables and "insertions-missing" in [
        notice.code for notice in found.notices
    ]


def test_one_slice_cannot_place_the_right_ventricle_against_the_others(hard):
    heart, _ = hard
    data, wall = heart.still.data.copy(), heart.wall.copy()
    data[:, :, 0], wall[:, :, 0] = data[::-1, ::-1, 0], wall[::-1, ::-1, 0]
    turned = with_data(heart.still, data)
    assert set(right_ventricle_sides(turned, wall)) == {1, 2}
    assert not right_ventricle_sides(turned, wall & [True, True, False])


def test_a_search_says_when_it_is_unsure_and_refuses_a_scan_with_no_ring(hard):
    still = hard[0].still
    _, (notice,) = locate_ventricle(with_data(still, np.concatenate([still.data] * 2)), dti.Control())
    assert "nearly as strong" in notice
    with pytest.raises(InputError, match="--at I J K"):
        find_wall(with_data(still, np.random.default_rng(0).rayleigh(10, still.data.shape)))


def test_a_dilated_ring_with_a_thin_wall_is_found_and_doubted_without_fibres():
    radius = 2 * np.hypot(*(np.indices((64, 64)) - 31.6))
    wall = (radius > 40) & (radius < 47)
    clean = ndimage.gaussian_filter(1.0 * wall, 0.45)[..., None, None] * np.exp(-1.5e-3 * FEW.bvals)
    scan = replace(scan_of(add_noise(clean, 0.05, np.random.default_rng(0)), FEW), voxel_size=(2.0, 2.0, 8.0))
    found = find_wall(scan)
    assert dice(found.maps["mask"][..., 0], wall) > 0.9 and "wall-no-helix" in {
        one.code for one in found.notices
    }


def test_a_ring_in_a_real_brain_is_doubted(real_data):
    found = find_wall(dti.load_scan(real_data / "siemens-dicom/dicom"))
    assert "wall-no-helix" in {notice.code for notice in found.notices}


@pytest.mark.parametrize(("name", "side"), [("SC-HF-I-1", (0, 1)), ("SC-HF-I-5", (-1, 0))])
def test_real_anatomy_gives_the_experts_wall_and_the_septum(real_data, name, side):
    folder = real_data / "heart-hybrids" / name
    found, wall = (
        find_wall(dti.load_scan(folder / "dwi.nii.gz")),
        nibabel.load(folder / "wall.nii.gz").get_fdata(),
    )
    assert min(dice(found.maps["mask"][..., k], wall[..., k]) for k in range(3)) > 0.85
    septum = found.tables["landmarks"][["i", "j"]].mean() - np.argwhere(wall).mean(axis=0)[:2]
    assert septum @ side > 0.7 * np.linalg.norm(septum)


def test_the_warning_about_a_missing_ring_goes_once_the_user_draws_it(hard):
    heart, _ = hard
    marks = Marks(
        heart.wall.astype(np.int32), landmarks=heart.landmarks, notices=missing_slices(heart.wall & [0, 1, 1])
    )
    complete = partial(
        KINDS["heart"].complete_marks, heart.still, settings=dti.HeartSettings(), control=dti.Control()
    )
    assert not complete(marks).notices
    assert "slice 0." in complete(replace(marks, labels=heart.wall & [0, 1, 1])).notices[0]


@pytest.mark.parametrize("count", [180, 256, 5000])
def test_a_dense_contour_keeps_its_shape(count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    line = Curve(np.column_stack([12 * np.cos(angles), 8 * np.sin(angles)])).line()
    assert np.hypot(*(line / (12, 8)).T) == pytest.approx(1, abs=0.001)


def test_four_handles_in_any_order_draw_a_circle_or_an_ellipse():
    angles = np.linspace(0, 2 * np.pi, 50)
    crowded = np.array([np.cos([0, 4, 1, 2]), np.sin([0, 4, 1, 2])]).T
    assert Curve(10 * crowded + 30).radius(angles) == pytest.approx(10)
    line = Curve(np.array([[12.0, 0], [-12, 0], [0, 10], [0, -10]])).line()
    assert np.hypot(*(line / (12, 10)).T) == pytest.approx(1, abs=0.015)


def test_own_contours_replace_those_of_their_slice_only(hard):
    heart, found = hard
    own = ring("Endocardium", 8) + ring("EPI", 12)
    mixed = find_wall(heart.scan, heart.click, contours=own).maps["mask"]
    distance = np.hypot(*(np.indices((64, 64)) - np.array([31, 32])[:, None, None]))
    assert dice(mixed[..., 1], (distance > 8.01) & (distance < 11.99)) > 0.98
    assert dice(mixed[..., ::2], found.maps["mask"][..., ::2]) > 0.99
    assert not find_wall(heart.scan, contours=own).maps["mask"][..., ::2].any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"at": (64, 3, 1)}, "outside the scan"),
        ({"at": "38 29"}, "three indices"),
        ({"contours": ring("endo", 8)}, "epicardium needs"),
        ({"contours": ring("endo", 8, count=3) + ring("epi", 12)}, "endocardium needs"),
        ({"contours": ring("endo", 8, count=12)[:5] + ring("epi", 12)}, "spread all round"),
        ({"contours": ring("endo", 0) + ring("epi", 12)}, "endocardium needs"),
        ({"contours": ring("endo", 12) + ring("epi", 8)}, "not inside"),
        ({"contours": ring("endo", 8, 3) + ring("epi", 12, 3)}, "slice 3"),
        ({"contours": ring("inner", 8)}, "no contour"),
    ],
)
def test_bad_marks_are_refused(hard, given, message):
    with pytest.raises(InputError, match=message):
        find_wall(hard[0].still, **given)


def test_the_commands_contours_stay_editable_and_serve_heart(hard, tmp_path, monkeypatch):
    heart, found = hard
    monkeypatch.chdir(tmp_path)
    write_map(tmp_path / "dwi.nii.gz", heart.scan.data, heart.scan.affine)
    write_scheme(tmp_path / "dwi.b", FEW)

    def run(*words):
        result = CliRunner().invoke(main, [*map(str, words), "--figures", "svg"], catch_exceptions=False)
        assert result.exit_code == 0, result.output

    run("wall", "dwi.nii.gz", "--at", *heart.click.voxel, "--out", "first")
    first = open_analysis("first")
    assert first.marks.at == heart.click and dice(first.maps["mask"], found.maps["mask"]) > 0.99
    handles = pd.read_csv("first/contours.csv")
    handles.loc[handles.query("name == 'epi' and k == 0").i.idxmax(), "i"] += 2
    handles.to_csv("edited.csv", sep=";", index=False)
    run("wall", "dwi.nii.gz", "--contours", "edited.csv", "--out", "second")
    second = open_analysis("second")
    added = (second.maps["mask"] - first.maps["mask"]).sum(axis=(0, 1))
    assert added[0] > 10 and not added[1:].any() and len(second.marks.contours) == len(handles)
    run(
        "heart",
        "dwi.nii.gz",
        "--mask",
        "second/mask.nii.gz",
        "--landmarks",
        "second/landmarks.csv",
        "--out",
        "third",
    )
    assert open_analysis("third").tables["segments"].segment.nunique() == 16


def test_real_slices_show_a_plausible_wall(real_data):
    traces = nibabel.load(real_data / "heart-traces" / "traces.nii.gz").get_fdata()
    for k, click in enumerate([(69, 21), (66, 21), (66, 19)]):
        images = SliceImages(traces[:, :, k, 0], traces[:, :, k, 1], np.array([2.0, 2.0]))
        inner, outer = ring_in(images, find_circles(images, 2.0 * np.array(click))).contours.radii
        assert 16 < outer.mean() < 26 and 6 < (outer - inner).min() < (outer - inner).max() < 17
    for place in ((40, 35), (95, 20)):  # the lung and the liver
        assert ring_in(images, find_circles(images, 2.0 * np.array(place))) is None


def test_a_sheet_of_scans_alone_gives_a_cohorts_segments(hard, tmp_path):
    heart, found = hard
    write_map(tmp_path / "dwi.nii.gz", heart.scan.data, heart.scan.affine)
    write_scheme(tmp_path / "dwi.b", FEW)
    (sheet := tmp_path / "sheet.csv").write_text("subject,scan,at\na,dwi.nii.gz,\nb,dwi.nii.gz,1 1 1\n")
    settings, one = dti.HeartSettings(replicates=100, colour_ranges="md=1.11:1.77"), dti.Control(threads=1)
    cohort = dti.run_batch(sheet, "heart", out := tmp_path / "out", settings, control=one)
    assert cohort.table.segment.nunique() == 16 and "No ring" in cohort.failures["b"]
    saved = open_analysis(out / "a")
    assert dice(saved.marks.labels, found.maps["mask"]) > 0.99 and saved.marks.contours
    assert 'src="a/contours.svg"' in (out / "report.html").read_text("utf-8")
    assert "1.77" in (out / "bullseye_md.svg").read_text("utf-8")
    assert cohort.tables["quality"].snr.dropna().item() == pytest.approx(20, rel=0.25)
    assert run_subject(
        read_cohort(sheet)[0], Task("heart", settings, Marks(), False, out, False, False, ("svg",), 1)
    ).was_current


def test_a_real_right_ventricle_is_refused_and_the_stomach_does_not_mislead(real_data):
    traces = nibabel.load(real_data / "heart-traces" / "traces.nii.gz").get_fdata()
    scheme = Scheme(np.array([0.0, 500]), np.eye(3)[:2])
    scan = replace(scan_of(traces, scheme), voxel_size=(2.0, 2.0, 8.0))

    def check(*voxel):
        click = Point("cavity", *voxel)
        refuse_right_ventricle(scan, click, find_rings(scan, click, dti.Control()))

    assert locate_ventricle(scan, dti.Control()) == (Point("cavity", 68, 22, 0), ())
    for voxel in [(69, 21, 0), (66, 21, 1), (66, 19, 2)]:
        check(*voxel)
    for voxel in [(77, 9, 0), (75, 11, 1), (76, 11, 1)]:
        with pytest.raises(InputError, match="right ventricle"):
            check(*voxel)


def test_edge_voxels_that_are_left_out_do_not_count_as_under_the_floor():
    heart = in_vivo_heart(scheme=FEW, seed=100, blood=0)
    wide = ndimage.binary_dilation(heart.wall, np.ones((3, 3, 1)))

    def codes(**options):
        settings = dti.HeartSettings(align=False, reject=False, replicates=100, **options)
        return [
            notice.code for notice in dti.analyse_heart(heart.still, wide, heart.landmarks, settings).notices
        ]

    assert "voxels-under-floor" in codes(keep_edges=True) and "voxels-under-floor" not in codes()


def test_a_doubtful_ring_is_not_just_asked_for_its_insertions():
    ring = ellipsoid_ventricle().scan(30)  # with no right ventricle
    shuffled = replace(
        ring, data=ring.data[..., np.argsort(ring.bvals[0] + np.sin(np.arange(ring.data.shape[3])))]
    )
    for scan, message in (
        (ring, "Mark the two RV insertions"),
        (shuffled, "Is this a short-axis scan of a heart"),
    ):
        with pytest.raises(dti.InputError, match=message):
            dti.analyse_heart(scan)


def test_an_oval_wall_is_not_cut_short_through_its_papillary_muscles(monkeypatch):
    heart = in_vivo_heart(seed=113, person=3, breath_holds=3)

    def apical_dice():
        return dice(find_wall(heart.scan).maps["mask"][..., 0], heart.wall[..., 0])

    assert apical_dice() > 0.9
    monkeypatch.setattr(edges, "DARK", 0)
    assert apical_dice() < 0.75
