import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import rice
from small_scans import with_samples

import dti_uncertainty as dti
from dti_uncertainty.analyses.search import search_cohort, search_protocols, wanted_facts
from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.figures.protocols.directions import from_map, to_map
from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, scan_of
from dti_uncertainty.protocols.search import fewest_averages, judged
from dti_uncertainty.protocols.settings import SearchSettings
from dti_uncertainty.saving.analyses import open_tables
from dti_uncertainty.validation.regional_bias import table_without_maps

MD = 1.3e-3
AXES = np.array([[1, 1, 1], [1, -1, 0.4]]) / np.array([[3**0.5], [2.16**0.5]])
TENSORS = cylinder(MD, 0.3, AXES)
MATRICES = TENSORS[:, [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def pilot(tensors=TENSORS, snr=40, side=16):
    """A slice and a label for each tensor."""
    clean = np.broadcast_to(attenuation(tensors, paper_scheme()), (side, side, len(tensors), 18))
    scan = scan_of(add_noise(clean, 1 / snr, np.random.default_rng(0)), paper_scheme())
    return scan, np.broadcast_to(np.arange(1, len(tensors) + 1), scan.shape)


def true_worst(directions):
    units = np.atleast_2d(directions) / np.linalg.norm(np.atleast_2d(directions), axis=1, keepdims=True)
    return abs(100 * (1 - np.einsum("gi,lij,gj->lg", units, MATRICES, units).mean(axis=1) / MD)).max()


def ways_of(text):
    return np.array([part.split(",") for part in text.split(";")], float)


def best_of(tables):
    return tables["directions"].loc[0, ["x", "y", "z"]].to_numpy(float, copy=True)


@pytest.fixture(scope="module")
def found():
    return search_protocols(*pilot())


def test_a_direction_is_found_where_every_diagonal_fails(found):
    table = found.tables["directions"]
    assert list(table.columns[:5]) == ["x", "y", "z", "worst_bias", "verdict"]
    assert true_worst(best_of(found.tables)) < 1.5 and table.verdict[0] == "within"
    assert min(true_worst(way) for way in [(1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)]) > 5
    truths = np.array([true_worst(way) for way in table[["x", "y", "z"]].to_numpy()])
    assert ((table.least_bias <= truths) & (truths <= table.most_bias)).all()


def test_the_map_agrees_with_the_bias_of_one_direction():
    scan, labels = pilot(snr=12)
    settings = {"snr": 0.6, "averages": "1,2,4"}
    for row in (
        search_protocols(scan, labels, SearchSettings(**settings)).tables["directions"][::1000].itertuples()
    ):
        rows = table_without_maps(
            scan, labels, dti.BiasSettings(direction=f"{row.x},{row.y},{row.z}", **settings)
        )
        assert abs(rows.estimate[rows.metric == "floor_bias"]).max() > 2
        assert abs(rows.estimate[rows.metric == "total_bias"]).max() == pytest.approx(row.worst_bias, abs=0.1)


def test_protocols_are_ranked_by_the_images_that_match_the_references_precision(found):
    table, rng = found.tables["protocols"], np.random.default_rng(0)
    assert len(table) == 5 and table.images.is_monotonic_increasing and set(table.verdict) == {"within"}
    assert table.protocol[0] == "one direction" and table.images[0] < table.reference_images[0] == 9

    def scatter(directions, averages):
        units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        adcs = np.einsum("gi,ij,gj->g", units, MATRICES[0], units)
        logs = [
            np.log(
                rice.rvs(40 * np.exp(-b * adcs), size=(5000, count, len(adcs)), random_state=rng).mean(axis=1)
            )
            for b, count in zip((50, 600, 900), averages, strict=True)
        ]
        return np.polyfit((50, 600, 900), np.mean(logs, axis=2), 1)[0].std()

    reference = scatter(np.eye(3), (1, 1, 1))
    for row in table.itertuples():
        assert true_worst(ways_of(row.directions)) < 5
        assert scatter(ways_of(row.directions), map(int, row.averages.split(","))) < 1.04 * reference
    assert scatter(ways_of(table.directions[0]), (1, 1, 1)) > 1.5 * reference


def test_no_fewer_averages_would_do():
    every = np.indices((12, 12, 12)).reshape(3, -1).T + 1
    for shares in np.random.default_rng(0).uniform(0, 2, (30, 1, 3)):
        enough = every[(shares / every).sum(axis=1) <= 1]
        assert fewest_averages(shares, np.ones(3)).sum() == enough.sum(axis=1).min()


def test_the_winner_of_a_noisy_search_is_not_called_within():
    """The true best is over 2%, and noise makes some direction's estimate smaller."""
    tensors = cylinder(
        MD, 0.3, np.array([[0, 0, 1.0], [0, np.sin(0.2), np.cos(0.2)], [np.sin(0.3), 0, np.cos(0.3)]])
    )
    table = search_protocols(*pilot(tensors, snr=12, side=4)).tables["directions"]
    best = judged(table, table.worst_bias.min() + 0.1).iloc[0]
    assert best.verdict == "undecided" and best.most_bias > best.worst_bias + 5


def test_a_direction_from_the_search_keeps_its_interval():
    scan, labels = pilot(snr=20, side=8)
    row = search_protocols(scan, labels).tables["protocols"].set_index("protocol").loc["one direction"]

    def farthest(**settings):
        chosen = dti.BiasSettings(direction=row.directions, averages=row.averages, **settings)
        totals = table_without_maps(scan, labels, chosen).query("metric == 'total_bias'")
        return totals[["low", "high"]].abs().max(axis=None)

    assert farthest() == pytest.approx(row.most_bias) and farthest(prespecified=True) < 0.8 * row.most_bias


def test_an_image_that_does_not_decay_is_refused():
    scan, labels = pilot(np.zeros((1, 6)))
    for flat in (scan, with_samples(scan, (np.s_[:], 100))):
        with pytest.raises(dti.InputError, match="No label can be searched"):
            search_protocols(flat, labels)


def test_labels_of_format_2_are_searched_as_they_were(found):
    def as_format_2(text):
        model = json.loads(text)
        decay, kept = model["decay"], [*range(6), *range(20, 23)]
        for name in ("parameters", "offset", "doubts", "covariance"):
            decay[name] = np.array(decay[name])[..., kept]
        decay |= {"covariance": decay["covariance"][kept], "floor_height": 1.0, "is_floor_measured": False}
        del decay["hidden"], decay["unseen"], decay["accounts"], model["reference"]["is_searched"]
        return json.dumps(model, default=np.ndarray.tolist)

    labels = found.tables["labels"]
    old = replace(found, tables=found.tables | {"labels": labels.assign(model=labels.model.map(as_format_2))})
    assert true_worst(best_of(search_cohort({"old": old}).tables)) < 1.5


def test_turning_the_scan_turns_the_best_direction(found):
    scan, labels = pilot()
    turn = Rotation.from_rotvec([0.9, -0.4, 0.7])
    turned = search_protocols(replace(scan, bvecs=scan.bvecs @ turn.as_matrix().T), labels)
    assert true_worst(turn.inv().apply(best_of(turned.tables))) < 1.5 < true_worst(best_of(turned.tables))


def test_a_label_under_the_floor_leaves_every_direction_undecided():
    scan, labels = pilot()
    dark = with_samples(
        scan, (np.s_[:, :, 1], add_noise(np.zeros((16, 16, 18)), 1 / 40, np.random.default_rng(1)))
    )
    found = search_protocols(dark, labels)
    assert "within" not in {*found.tables["directions"].verdict, *found.tables["protocols"].verdict}
    assert "pilot-cannot-tell" in [notice.code for notice in found.notices]
    with pytest.raises(dti.InputError, match="under the noise floor"):
        search_protocols(dark, labels == 2)


def test_a_cohort_is_served_as_if_its_labels_were_one_subjects(found, tmp_path):
    scan, labels = pilot()
    alone = {f"s{label}": search_protocols(scan, labels == label) for label in (1, 2)}
    saved = {
        name: open_tables(dti.save_analysis(one, tmp_path / name, figures=())) for name, one in alone.items()
    }
    tables = (cohort := search_cohort(saved)).tables
    assert dti.save_analysis(cohort, tmp_path / "all", figures=()).with_name("directions.svg").is_file()
    for name in ("directions", "protocols"):
        pd.testing.assert_frame_equal(
            tables[name].drop(columns="worst_label"), found.tables[name].drop(columns="worst_label")
        )
    assert set(tables["directions"].worst_label) == {"s1, label 1", "s2, label 1"}
    assert true_worst(best_of(alone["s1"].tables)) > 5
    with pytest.raises(dti.InputError, match="differ in snr"):
        search_cohort(saved | {"other": replace(found, settings=SearchSettings(snr=2))})


def test_the_command(tmp_path, command):
    scan, labels = pilot()
    write_map(tmp_path / "mask.nii.gz", np.array(labels), scan.affine)
    out = tmp_path / "out"
    printed = command("search", write_scan(tmp_path, scan), "--mask", tmp_path / "mask.nii.gz", "--out", out)
    assert "the best single direction is" in printed
    assert true_worst(pd.read_csv(out / "directions.csv").loc[0, ["x", "y", "z"]].to_numpy(float)) < 1.5
    assert dti.rerun(out).tables["protocols"].equals(dti.open_analysis(out).tables["protocols"])


def test_a_point_of_the_map_is_its_direction():
    way = np.array([0.48, -0.6, 0.64])
    assert from_map(*to_map(way)) == pytest.approx(way) and from_map(0.8, 0.8) is None
    assert to_map(np.array([1.0, 0, 0])) == pytest.approx([-1, 0])  # the patient's right is on the left


def test_a_floor_that_cannot_be_seen_leaves_the_search_as_undecided_as_the_bias():
    scan, labels = pilot(cylinder(MD, 0.02, AXES[:1]), snr=30)
    outcomes = []
    for snr in (1, 0.4):
        search = search_protocols(scan, labels, SearchSettings(snr=snr))
        row = search.tables["protocols"].set_index("protocol").loc["trace"]
        settings = dti.BiasSettings(direction=row.directions, averages=row.averages, snr=snr)
        bias = table_without_maps(scan, labels, settings).iloc[0]
        assert row.most_bias_if_known < 5 and row.verdict == bias.verdict
        assert (
            search_cohort({"a": search})
            .tables["protocols"]
            .verdict.equals(search.tables["protocols"].verdict)
        )
        outcomes.append((row.verdict, "--coils" in bias.remedy, bool(wanted_facts(search))))
    assert outcomes == [("within", False, False), ("undecided", True, True)]
