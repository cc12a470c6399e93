"""The tables of places, their intervals and comparisons, and the check of the gradient axes."""

from dataclasses import replace
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pytest
from harness.phantoms.motion import moving_heart
from harness.phantoms.ventricle import ellipsoid_ventricle
from harness.truths import heart as checks
from scipy import ndimage
from scipy.spatial.transform import Rotation

import dti_uncertainty as dti
from dti_uncertainty.analyses import KINDS
from dti_uncertainty.cardiac import fibre_rows
from dti_uncertainty.cardiac.places import suggested_places
from dti_uncertainty.cardiac.sheetlets import Tissue, reading_of
from dti_uncertainty.cohorts.cohort import gather_cohort
from dti_uncertainty.cohorts.sheet import Subject
from dti_uncertainty.cohorts.subjects import Outcome
from dti_uncertainty.figures.drawing.style import new_figure
from dti_uncertainty.figures.heart.bullseye import draw_bullseyes
from dti_uncertainty.figures.tables import paper_table
from dti_uncertainty.phantoms.heart import S0, heart_phantom
from dti_uncertainty.phantoms.signal import add_noise, scan_of, spiral_scheme
from dti_uncertainty.saving.analyses import open_tables

STILL = dti.HeartSettings(replicates=50, align=False, reject=False)
OBLIQUE = Rotation.from_euler("xyz", [35, 25, 50], degrees=True).as_matrix()


@pytest.fixture(scope="module")
def found():
    heart = ellipsoid_ventricle(3, (2, 2, 14), length=45)
    return dti.analyse_heart(heart.scan(30), heart.wall, heart.landmarks, STILL)


def difference(analysis, first, second, metric="md"):
    return dti.compare(analysis, first, second).set_index("metric").loc[metric]


def test_the_ventricle_and_its_profile(found):
    ventricle, profile = found.tables["ventricle"], found.tables["profile"]
    assert ",".join(ventricle.columns[:7]) == "place,metric,estimate,se,low,high,voxels"
    assert ",".join(profile.columns[:7]) == "place,depth,metric,estimate,se,low,high"
    voxels = ventricle.query("metric == 'md'").set_index("place").voxels
    assert " ".join(voxels.index) == "whole basal mid apical septum endo epi slice 0 slice 1 slice 2"
    assert (
        voxels.whole == voxels[1:4].sum() == voxels.endo + voxels.epi and voxels.apical == voxels["slice 0"]
    )
    helix = profile.query("metric == 'helix_angle'")
    assert (helix.estimate - (60 - 120 * helix.depth)).abs().max() < 5
    md = profile.query("metric == 'md'")
    assert np.mean((md.low < 1.5e-3) & (md.high > 1.5e-3)) > 0.85


def test_a_batch_leaves_out_the_figures_of_the_profile_and_of_automatic_points(found):
    details = {drawing.name for drawing in found.definition.drawings(found) if drawing.is_detail}
    assert details == {"profile", "bullseye_points", "densities_by_segment"}


def test_helix_angles_are_those_at_equal_depth(found):
    rows = found.tables["segments"].query("metric == 'helix_angle' and layer == 'wall'")
    plain = [np.nanmean(found.maps["helix_angle"][found.maps["segments"] == n]) for n in rows.segment]
    assert abs(rows.estimate.mean()) < 1.5 < abs(np.mean(plain))  # more voxels lie in the outer half


def test_any_places_can_be_compared(found):
    for first, same in [
        ("mid", "7-12"),
        ("septum", "2, 3, 8, 9, 14"),
        ("Endo", "1-16 endocardium"),
        ("slice 1", "mid"),
        ("label 1", "whole"),
    ]:
        assert difference(found, first, 1).estimate == pytest.approx(
            difference(found, same, 1).estimate, abs=2e-6
        )
    for text in ("8 9", "Segments 8+9", "8 and 9", "mid septum", "mid septal wall"):
        pd.testing.assert_frame_equal(dti.compare(found, text, 1), dti.compare(found, "8,9", 1))
    assert difference(found, "8,9", "11,12").se < 0.9 * difference(found, 8, 11).se
    layers = difference(found, "mid endo", "epi", "helix_angle")
    assert layers.estimate == pytest.approx(60, abs=4) and layers.verdict == "different"
    assert all(len(dti.compare(found, place, 1)) for place in suggested_places(found.tables))
    for text, cause in [
        ("17", "no result for segment 17"),
        ("8,18", "segment 18"),
        ("liver", "names no place"),
        ("", "names no place"),
        ("slice 7", "no result"),
    ]:
        with pytest.raises(dti.InputError, match=cause):
            dti.compare(found, text, 1)


def test_the_shares_of_fibres_hold_those_of_the_true_helix():
    heart, rows = ellipsoid_ventricle(), []
    heart = replace(heart, clean=ndimage.gaussian_filter(heart.clean, (0.5, 0.5, 0, 0)))
    for seed in range(8):
        found = checks.analyse_ventricle(heart, snr=15, seed=seed)
        helix = heart.truth["helix_angle"][heart.wall]
        truths = {"left_handed": helix < -30, "circumferential": abs(helix) <= 30, "right_handed": helix > 30}
        whole = found.tables["ventricle"].query("place == 'whole'").set_index("metric").loc[list(truths)]
        rows.append(whole.assign(truth=np.mean(list(truths.values()), axis=1)))
    rows = pd.concat(rows)
    assert ((rows.low < rows.truth) & (rows.truth < rows.high)).mean() > 0.9 and (
        rows.high - rows.low
    ).max() < 0.25
    assert rows.se.mean() / rows.groupby("metric").estimate.std().mean() == pytest.approx(1, abs=0.4)
    assert (
        rows.estimate.left_handed.mean() > rows.estimate.right_handed.mean()
    )  # the outer layers have more voxels
    assert (
        abs(rows.estimate - rows.truth) > 2 * rows.se
    ).circumferential.mean() > 0.7  # noise alone would not hold it


def test_a_thin_walls_interval_holds_the_slope_that_blur_flattens(monkeypatch):
    monkeypatch.setattr(fibre_rows, "CONTOUR_ERROR", 0)  # whose allowance would hide a missing one for blur
    heart = ellipsoid_ventricle(voxel_size=(3.5, 3.5, 8))
    blurred = replace(heart, clean=ndimage.gaussian_filter(heart.clean, (0.7, 0.7, 0, 0)))
    rows = checks.analyse_ventricle(blurred, snr=40).tables["ventricle"].query("place == 'whole'")
    slope = rows.set_index("metric").loc["helix_slope"]
    assert slope.low < -1.2 < slope.estimate - 4 * slope.se and slope.high - slope.low < 0.6


def test_a_half_of_the_wall_that_has_no_value_is_named():
    heart = ellipsoid_ventricle()
    heart = replace(
        heart, clean=heart.clean * (heart.truth["depth"] < 0.45)[..., None]
    )  # the outer half is air
    found = dti.analyse_heart(heart.scan(30), heart.wall, heart.landmarks, replace(STILL, keep_edges=True))
    valued = (
        found.tables["segments"]
        .query("metric == 'abs_e2a'")
        .dropna(subset="estimate")
        .groupby("layer")
        .size()
    )
    assert valued["wall"] == 6 > valued.get("epi", 0)
    assert " epi" in next(notice for notice in found.notices if notice.code == "noise-floor")


def test_intervals_hold_the_tissues_values_despite_distortion_and_breath_holds():
    hearts = [checks.distorted_heart(seed, replicates=100) for seed in (100, 101)]
    rows = pd.concat(map(checks.segments_with_truth, hearts))
    assert rows.groupby("metric").holds.mean().min() >= 0.9 and not any(map(checks.named_segment, hearts))
    errors = abs(rows.estimate - rows.truth)
    assert (errors < 2.1 * rows.se)[rows.metric == "fa"].mean() < 0.7  # with noise alone
    assert (
        (rows.high - rows.low).groupby(rows.metric).median() / 2
        < 2.5 * errors.groupby(rows.metric).quantile(0.95)
    ).all()


def test_angles_in_two_frames_are_never_compared(found, tmp_path):
    flat = dti.analyse_heart(
        found.scan, found.marks.labels, found.marks.landmarks, replace(STILL, angles="slice")
    )
    mixed, alike = (dti.measure_change(found, after) for after in (flat, found))
    assert "mixed-frames" in [notice.code for notice in mixed.notices]
    assert "md" in set(mixed.tables["change"].metric) and not mixed.tables["change"].angles.any()
    assert set(alike.tables["change"].query("metric == 'abs_e2a'").angles) == {"wall"}
    outcomes = {
        Subject(name, scan=tmp_path): Outcome({"segments": heart.tables["segments"]}, [], None, 0, False)
        for name, heart in zip("abc", (flat, found, found), strict=True)
    }
    cohort = gather_cohort(found.definition, outcomes)
    counts = cohort.summary.groupby(["metric", "angles"]).subjects.max()
    assert (
        counts["md", ""] == 3
        and counts["abs_e2a", "wall"] == 2
        and cohort.notices["a"][0].code == "mixed-frames"
    )


def test_the_report_opens_with_the_maps_and_paraview_gets_the_wall(found, tmp_path):
    dti.save_analysis(replace(found, settings=replace(STILL, vtk=True)), tmp_path / "out", figures=("svg",))
    assert next(found.definition.drawings(found)).name == "maps"
    for name in ("maps", "bullseye_segments", "profile"):
        assert "in the wall's frame" in (tmp_path / "out" / f"{name}.svg").read_text("utf-8")
    mesh = meshio.read(tmp_path / "out" / "heart.vtk")
    corners, (fibre,), (helix,) = (
        mesh.points[mesh.cells[0].data],
        mesh.cell_data["fibre"],
        mesh.cell_data["helix_angle"],
    )
    assert len(corners) == np.count_nonzero(found.marks.labels)
    assert np.linalg.det(corners[:, [1, 3, 4]] - corners[:, :1]) == pytest.approx(2 * 2 * 14)
    radial = corners.mean(axis=1)[:, :2]
    radial /= np.linalg.norm(radial, axis=1, keepdims=True)
    assert abs((fibre[:, :2] * radial).sum(axis=1)).mean() < 0.15
    assert np.corrcoef(abs(fibre[:, 2]), abs(helix.ravel()))[0, 1] > 0.95


def test_results_of_format_1_are_still_drawn_and_compared():
    old = open_tables(Path(__file__).parents[1] / "study/version-1/heart")
    scanned = old.tables["segments"].dropna(subset="estimate").segment.unique()
    assert difference(old, "endo", "epi", "helix_angle").estimate > 20
    assert difference(old, f"{scanned[0]},{scanned[1]}", "whole").se > 0
    for drawing in old.definition.drawings(old):
        drawing.draw(new_figure())
    assert list(old.definition.conclusion(old)) and all(
        len(sheet.cells) for sheet in old.definition.sheets(old)
    )


def test_colour_ranges_are_fixed_unless_they_are_set(found):
    def limits(table, ranges=""):
        draw_bullseyes(figure := new_figure(), table, ["md"], split=False, ranges=ranges)
        bars = [artist.numbers for artist in figure.axes[0].artists[1::2]]
        return [(float(low.text), float(high.text)) for low, _, high in bars]

    table = found.tables["segments"]
    assert limits(table) == limits(table.assign(estimate=table.estimate / 2, se=3 * table.se))
    assert limits(table, "MD = 1:2; md_se=0 to 0.1") == [(1, 2), (0, 0.1)]
    for text in ("md=2:1", "md", "adc=1:2"):
        with pytest.raises(dti.InputError, match="colour_ranges"):
            dti.HeartSettings(colour_ranges=text)


def test_a_point_has_one_value(found):
    points = found.tables["points"].query("name == '7 endo' and metric == 'fa'")
    value = found.maps["fa"][tuple(points[["i", "j", "k"]].to_numpy(int)[0])]
    assert points.estimate.to_numpy() == pytest.approx(value, rel=1e-4)
    assert paper_table(found.tables["points"])["FA, endo"][6].startswith(f"{value:.3f} ±")


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda g: (g @ OBLIQUE)[..., [1, 0, 2]] @ OBLIQUE.T, id="i and j swapped"),
        pytest.param(
            lambda g: (g @ OBLIQUE)[..., [2, 0, 1]] * [1, -1, 1] @ OBLIQUE.T, id="cycled and flipped"
        ),
        pytest.param(lambda g: (g @ OBLIQUE) * [1, 1, -1] @ OBLIQUE.T, id="k flipped"),
        pytest.param(lambda g: g * [-1, -1, 1], id="LPS for RAS"),
    ],
)
def test_wrong_gradient_axes_are_noticed_and_corrected(spoil):
    heart = ellipsoid_ventricle(axes=OBLIQUE)
    scan = heart.scan(12)

    def analyse(bvecs, correction=""):
        settings = replace(STILL, gradient_axes=correction)
        return dti.analyse_heart(replace(scan, bvecs=bvecs), heart.wall, heart.landmarks, settings)

    right, wrong = analyse(scan.bvecs), analyse(spoil(scan.bvecs), "i,-j,k")
    assert wrong.notices[0].code == "gradient-axes" and "gradient_axes" not in right.tables
    mended = analyse(spoil(scan.bvecs), wrong.tables["gradient_axes"].correction[0])
    assert "gradient_axes" not in mended.tables
    np.testing.assert_allclose(mended.maps["helix_angle"], right.maps["helix_angle"], atol=0.1)


def test_fibres_that_cross_the_slice_or_show_no_helix_are_named():
    heart = ellipsoid_ventricle()
    scan = heart.scan(30)
    along = np.exp(-heart.scheme.bvals * (1e-3 + 1e-3 * heart.scheme.bvecs[:, 2] ** 2))
    crossing = replace(heart, clean=heart.wall[..., None] * along)
    with pytest.raises(dti.InputError, match="long-axis"):
        checks.analyse_ventricle(crossing, 30)
    order = np.arange(len(heart.scheme))
    order[heart.scheme.bvals > 0] = np.random.default_rng(0).permutation(order[heart.scheme.bvals > 0])
    shuffled = dti.analyse_heart(
        replace(scan, bvecs=scan.bvecs[:, order]), heart.wall, heart.landmarks, STILL
    )
    assert "no-helix" in [notice.code for notice in shuffled.notices]
    with pytest.raises(dti.InputError, match="gradient_axes"):
        dti.fit_tensors(scan, heart.wall, dti.FitSettings(gradient_axes="i,i,k"))


def test_e2a_is_freed_of_noises_pull():
    rows = checks.repeated_scans(ellipsoid_ventricle(e2a=65, sheet_spread=20), snr=8, scans=10)
    e2a = checks.calibration(rows[rows.segment > 0]).loc["abs_e2a"]
    assert abs(e2a.error) < 2.5 and e2a.raw_error < -5 and e2a.coverage > 0.9


def test_the_angles_intervals_allow_for_the_contours_error():
    hearts = [checks.badly_drawn_heart(seed, replicates=100) for seed in (5, 6)]
    change = dti.measure_change(*hearts).tables["change"].query("layer == 'wall'")
    for rows in (pd.concat(map(checks.segments_with_truth, hearts)), change.assign(truth=0)):
        rows = rows[rows.metric.isin(["helix_slope", "helix_angle", "transverse_angle"])]
        errors = abs(rows.estimate - rows.truth)
        reaches = np.where(rows.truth < rows.estimate, rows.estimate - rows.low, rows.high - rows.estimate)
        assert (errors < reaches).groupby(rows.metric).mean().min() >= 0.9
        assert np.mean(errors < 2.1 * rows.se) < 0.7  # with noise alone
        assert np.mean(errors < reaches / 3) < 0.8  # and they are not needlessly wide


def test_groups_whose_walls_are_blurred_unequally_do_not_differ_in_their_fibres(tmp_path):
    tables = {}
    for size in (1.7, 3.0):  # one tissue, six and three voxels thick
        heart = ellipsoid_ventricle(voxel_size=(size, size, 8))
        blurred = replace(heart, clean=ndimage.gaussian_filter(heart.clean, (0.5, 0.5, 0, 0)))
        for seed in range(4):
            subject = Subject(f"{size} {seed}", scan=tmp_path, group=str(size))
            tables[subject] = checks.analyse_ventricle(blurred, snr=60, seed=seed).tables["segments"]

    def differing(hidden=()):
        outcomes = {
            subject: Outcome({"segments": table.drop(columns=list(hidden))}, [], None, 0, False)
            for subject, table in tables.items()
        }
        tests = gather_cohort(KINDS["heart"], outcomes).tables["groups"]
        return set(tests.metric[tests.p_holm_all < 0.05]) - {"wall_thickness", "snr"}

    assert not differing()
    assert {"fa", "helix_slope"} <= differing(hidden=("partial_volume", "contour_sd"))


def test_badly_drawn_healthy_segments_seldom_differ_and_a_lesion_does():
    hearts = [checks.badly_drawn_heart(seed, lesion=1.1, replicates=100) for seed in range(3)]
    assert all(map(checks.finds_lesion, hearts))
    assert "segment 11" in " ".join(hearts[0].definition.conclusion(hearts[0]))
    pairs = pd.concat([checks.pairs_of_segments(heart) for heart in hearts])
    healthy = pairs[(pairs["first"] != checks.LESION) & (pairs.second != checks.LESION)]
    assert healthy.groupby("metric").different.mean().max() <= 0.08
    assert (healthy.verdict != "within noise").mean() > 0.2  # as if the contour were exact


def test_e2a_of_unchanged_hearts_scatters_as_its_errors_say():
    """This phantom's fibres confirm a slight taper in some scans and none in others, which turns whole slices."""
    heart = moving_heart(
        (52, 44, 3), scheme=spiral_scheme(14, 500, repeats=3), snr=1e6, shift=0, dropout_rate=0
    )
    landmarks, point = heart_phantom((52, 44, 3)).landmarks, dti.Point("one", *np.argwhere(heart.wall)[0])
    rows = []
    for seed in range(12):
        noisy = add_noise(heart.still.data, S0 / 20, np.random.default_rng(seed))
        scan = scan_of(noisy, heart.still.schemes[0], heart.still.affine)
        found = dti.analyse_heart(scan, heart.wall, landmarks, STILL, points=[point])
        slices = found.tables["ventricle"].query("metric == 'abs_e2a' and place.str.startswith('slice')")
        sizes = abs(found.maps["e2a"])
        rows.append(slices.assign(of_voxels=1.25 * np.nanstd(sizes, axis=(0, 1)) / slices.voxels**0.5))
    rows = pd.concat(rows)
    scatter = rows.groupby("place").estimate.var().mean() ** 0.5
    assert 0.8 < (rows.se**2).mean() ** 0.5 / scatter < 1.35
    assert rows.of_voxels.mean() / scatter < 0.8  # the voxels' own noise does not explain it


def test_the_scatter_of_a_median_is_a_quarter_more_than_that_of_a_mean():
    """For normal noise it is √(π/2) SDs. Slight noise turns e2 by its SD over the gap between the last two eigenvalues."""
    tissue = Tissue(size=0.7, mode=0.3, noise_square=10 * 0.02**2, sheet_variance=0.02**2)
    _, second, third = tissue.eigenvalues
    reading = reading_of(tissue, spread=0)
    unfolded = reading.scatters[abs(reading.true_medians - 45) < 35]
    assert unfolded == pytest.approx(np.sqrt(np.pi / 2) * np.degrees(0.02 / (second - third)), rel=0.05)


@pytest.mark.parametrize(
    ("factor", "said"), [(1, "No one segment"), (1.3, "MD is uneven"), (2.4, "hold blood")]
)
def test_the_conclusion_tells_of_a_lesion_of_half_the_wall_and_of_blood(factor, said):
    heart = ellipsoid_ventricle()
    around = np.indices(heart.wall.shape)[0] - np.argwhere(heart.wall)[:, 0].mean()
    powers = (1 + (factor - 1) * np.clip(0.5 + around / 30, 0, 1))[..., None]
    brightest = heart.clean.max(axis=-1, keepdims=True).clip(1e-9)
    found = checks.analyse_ventricle(
        replace(heart, clean=brightest * (heart.clean / brightest) ** powers), snr=100
    )
    assert said in " ".join(found.definition.conclusion(found))
