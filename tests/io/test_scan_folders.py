import json

import numpy as np
import pytest
from scan_files import (
    BVALS,
    DIRECTIONS,
    ROTATION,
    SHAPE,
    TENSOR,
    fitted_tensors,
    has_tensor,
    noticed,
    refused,
    save,
    shifted,
    signals,
    write_fsl,
)

from dti_uncertainty.core.errors import MissingGradientsError, SeveralSeriesError
from dti_uncertainty.io.scans.load import load_scan, looks_like_scan


def write_steam(folder, number, height=0, slices=1):
    """A series of the cardiac exchange format, whose true b follows the heart rate."""
    true = np.maximum(BVALS, 30) * np.random.default_rng(number).uniform(0.8, 1.2, (slices, 13))
    spoiler = ROTATION @ (-1, -1, 1) / 3**0.5  # (1, −1, 1) in the bvec file's frame
    data = signals(true, np.vstack([spoiler, DIRECTIONS[1:]]), shape=(5, 4, slices))
    write_fsl(folder, f"s{number}", data=data, affine=shifted((0, 0, height)))
    rows = [f"{n},{k},{b}" for (k, n), b in np.ndenumerate(true)][::-1]
    (folder / f"s{number}.csv").write_text("\n".join(["frame_dim_idx,slice_dim_idx,b_value", *rows]))
    return data


def write_spin_echo(folder, stem, **facts):
    write_fsl(folder, stem)
    (folder / f"{stem}.json").write_text(json.dumps({"ProtocolName": "cdti", "EchoTime": 0.06} | facts))


def choices(folder, **options):
    with pytest.raises(SeveralSeriesError, match="--series") as refusal:
        load_scan(folder, **options)
    return refusal.value.choices


def test_one_scan_among_masks_and_maps_just_opens(tmp_path):
    write_fsl(tmp_path)
    for kind in ("bval", "bvec"):
        (tmp_path / f"dwi.{kind}").rename(tmp_path / f"{kind}s")
    save(tmp_path / "mask.nii.gz", np.ones(SHAPE, np.uint8))
    save(tmp_path / "results/tensor.nii.gz", signals()[..., :6])
    (tmp_path / "._dwi.nii.gz").write_bytes(b"left by macOS")
    (tmp_path / "dwi.csv").write_text("name,i,j,k\na,1,1,1\n")
    scan = load_scan(tmp_path)
    assert has_tensor(scan) and scan.source.paths == (tmp_path,)


def test_scanner_made_series_are_passed_over_with_a_notice(tmp_path):
    write_spin_echo(tmp_path, "dti")
    write_spin_echo(tmp_path, "dti_ph")
    write_fsl(tmp_path, "trace", BVALS[:2], np.zeros((2, 3)))
    scan = load_scan(tmp_path)
    assert scan.data.shape[3] == 13 and noticed(scan, "series-left-out")


def test_the_user_chooses_among_several(tmp_path):
    write_fsl(tmp_path, "s10", bvals=2 * BVALS)
    write_fsl(tmp_path, "s2")
    assert choices(tmp_path) == choices(tmp_path, series=["s3"]) == ("s2.nii.gz", "s10.nii.gz")
    assert load_scan(tmp_path, series=["s10.nii.gz"]).bvals.max() == 1000
    for series in (["s2", "s10"], ["all"], "all", "s2.nii.gz,s10.nii.gz"):
        scan = load_scan(tmp_path, series=series)
        assert has_tensor(scan) and scan.data.shape[3] == 26
    assert scan.source.series == ("s2.nii.gz", "s10.nii.gz")


def test_a_bids_tree_offers_each_subject(tmp_path):
    (tmp_path / "dataset_description.json").write_text("{}")
    write_fsl(tmp_path / "sub-1/dwi", "sub-1_dwi")
    write_fsl(tmp_path / "derivatives/sub-1/dwi", "sub-1_desc-clean_dwi")
    save(tmp_path / "sub-1/func/sub-1_bold.nii.gz", signals())
    assert has_tensor(load_scan(tmp_path))
    write_fsl(tmp_path / "sub-2/dwi", "sub-2_dwi")
    assert choices(tmp_path) == ("sub-1/dwi/sub-1_dwi.nii.gz", "sub-2/dwi/sub-2_dwi.nii.gz")


def test_a_folder_without_gradients_asks_for_them(tmp_path):
    with refused("no diffusion series"):
        load_scan(tmp_path)
    save(tmp_path / "scan/dwi.nii", signals())
    with pytest.raises(MissingGradientsError):
        load_scan(tmp_path / "scan")
    write_fsl(tmp_path)
    assert has_tensor(load_scan(tmp_path / "scan", bval=tmp_path / "dwi.bval", bvec=tmp_path / "dwi.bvec"))


def test_each_image_gets_its_corrected_b(tmp_path):
    write_steam(tmp_path, 1, slices=3)
    scan = load_scan(tmp_path)
    assert has_tensor(scan) and noticed(scan, "b-per-image") and scan.usable.all()
    sheet = tmp_path / "s1.csv"
    sheet.write_text(sheet.read_text().rpartition("\n")[0])
    with refused("s1.csv has 38 rows"):
        load_scan(tmp_path)
    sheet.unlink()
    assert not has_tensor(load_scan(tmp_path))


@pytest.mark.parametrize("files", ["enhanced", "volume by volume", "slice by slice"])
def test_the_exporters_table_for_several_slices(tmp_path, files):
    """It has slice 0 on every row, and counts a series' files as its frames."""
    write_steam(tmp_path, 1, slices=3)
    true = load_scan(tmp_path).bvals
    in_time = true.ravel() if files == "slice by slice" else true.T.ravel()
    rows = [f"{b},{n // 3 if files == 'enhanced' else n},0" for n, b in enumerate(in_time)]
    (tmp_path / "s1.csv").write_text("\n".join(["b_value,frame_dim_idx,slice_dim_idx", *rows]))
    scan = load_scan(tmp_path)
    assert has_tensor(scan) and noticed(scan, "b-slice-order")


def test_non_linear_gradients_are_noticed_with_their_size(tmp_path):
    write_fsl(tmp_path)
    save(tmp_path / "grad_dev.nii.gz", np.broadcast_to(0.04 * np.eye(3, dtype="f4").ravel(), (*SHAPE, 9)))
    (notice,) = load_scan(tmp_path).notices
    assert notice.code == "non-linear-gradients" and f"{1.04**2 - 1:+.1%}" in notice


def test_exchange_series_are_joined_stacked_and_padded(tmp_path):
    top, bottom, middle, again = (write_steam(tmp_path, n, height) for n, height in enumerate([4, 0, 2, 2]))
    scan = load_scan(tmp_path)
    assert has_tensor(scan) and noticed(scan, "series-joined") and noticed(scan, "frames-padded")
    assert scan.usable.sum(axis=1).tolist() == [13, 26, 13]
    assert np.array_equal(scan.data[..., :13], np.concatenate([bottom, middle, top], axis=2))
    assert np.array_equal(scan.data[:, :, 1:2, 13:], again)
    assert np.allclose(scan.affine, shifted((0, 0, 0)) * (1, 1, 2, 1), atol=1e-4)
    assert scan.voxel_size == pytest.approx((2, 2.5, 16))


def test_uneven_slices_are_noticed(tmp_path):
    for number, height in enumerate([0, 1, 4]):
        write_steam(tmp_path, number, height)
    assert noticed(load_scan(tmp_path), "uneven-slices")


def test_a_damaged_series_is_not_dropped(tmp_path):
    write_steam(tmp_path, 1)
    write_steam(tmp_path, 2)
    (tmp_path / "s2.nii.gz").write_bytes(b"")
    with refused("s2.nii.gz is truncated"):
        load_scan(tmp_path)


@pytest.mark.parametrize("difference", [{"ProtocolName": "systole"}, {"EchoTime": 0.09}, {"SeriesNumber": 1}])
def test_only_separate_series_of_one_protocol_join_unasked(tmp_path, difference):
    write_spin_echo(tmp_path, "a", SeriesNumber=1)
    write_spin_echo(tmp_path, "b", SeriesNumber=2)
    assert load_scan(tmp_path).data.shape[3] == 26
    write_spin_echo(tmp_path, "b", **difference)
    assert len(choices(tmp_path)) == 2
    assert noticed(load_scan(tmp_path, series=["all"]), "echo-times") == ("EchoTime" in difference)


def test_several_paths_make_one_scan(tmp_path):
    reference = write_fsl(tmp_path, "b0", BVALS[:1], DIRECTIONS[:1], signals()[..., 0])
    weighted = write_fsl(tmp_path, "b500", BVALS[1:], DIRECTIONS[1:])
    assert np.array_equal(load_scan(reference, weighted).data, signals())
    with refused("neither on one grid"):
        load_scan(weighted, write_fsl(tmp_path, "aside", affine=shifted((1, 0, 0))))


def test_what_looks_like_a_scan(tmp_path):
    mask = save(tmp_path / "masks/mask.nii", np.ones(SHAPE, np.uint8))
    scans = [write_fsl(tmp_path), save(tmp_path / "bare.nii", signals()), tmp_path]
    assert all(map(looks_like_scan, scans))
    assert not any(map(looks_like_scan, [mask, mask.parent, tmp_path / "dwi.bval", tmp_path / "lost.nii"]))


def write_textured(folder, stem, b, gain=1.0, seed=0, shift=(0, 0, 0), edit=None):
    """A bright disc in noise at an SNR of 30, with one reference image."""
    random, bvals = np.random.default_rng(seed), np.sign(BVALS) * b
    disc = np.hypot(*(np.indices((40, 40)) - 20)) < 15
    clean = disc[..., None, None] * signals(bvals, shape=(1, 1, 1)).astype(float)
    if edit:
        edit(clean)
    data = abs(clean + random.normal(0, 33, clean.shape) + 1j * random.normal(0, 33, clean.shape))
    return write_fsl(folder, stem, bvals, data=gain * data, affine=shifted(shift))


def md_error(scan):
    inner = fitted_tensors(scan, 0).reshape(40, 40, 3, 3)[11:30, 11:30]
    return abs(inner.mean(axis=(0, 1)).trace() / TENSOR.trace() - 1)


@pytest.mark.parametrize("gain", [0.5, 0.96, 1.15])
def test_series_of_unequal_gain_are_matched(tmp_path, gain, monkeypatch):
    paths = write_textured(tmp_path, "a", 100), write_textured(tmp_path, "b", 450, gain, seed=1)
    scan = load_scan(*paths)
    assert md_error(scan) < 0.01 and noticed(scan, "gain")
    assert md_error(load_scan(*paths[::-1])) < 0.01
    monkeypatch.setattr("dti_uncertainty.io.scans.assembly.match_gains", lambda *_: [])
    assert md_error(load_scan(*paths)) > 0.04


def lose_signal_in_part(images):
    images[10:18, :, :, 0] *= 0.5


def lose_one_reference(images):
    images[..., 0] *= 0.7


def move(images):
    images[:] = np.roll(images, 3, axis=0)


@pytest.mark.parametrize(
    ("b", "edit"), [(100, None), (100, lose_signal_in_part), (100, move), (450, lose_one_reference)]
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_noise_motion_and_signal_loss_are_no_gain(tmp_path, b, edit, seed):
    scan = load_scan(
        write_textured(tmp_path, "a", 450), write_textured(tmp_path, "b", b, seed=seed, edit=edit)
    )
    assert [notice.code for notice in scan.notices] == ["series-joined"]


def test_breath_holds_that_drift_stay_on_their_slices(tmp_path):
    shifts = [(0, 0, 0), (0.3, -0.2, 0.15), (-0.2, 0, -0.2), (0.1, 0.1, 2.2), (0, 0.4, 1.9)]
    paths = [write_textured(tmp_path, f"s{n}", 450, seed=n, shift=shift) for n, shift in enumerate(shifts)]
    scan = load_scan(*paths)
    assert scan.usable.sum(axis=1).tolist() == [39, 26] and noticed(scan, "series-drift")
    assert md_error(scan) < 0.01
    creeping = [write_textured(tmp_path, f"s{n}", 450, shift=(0, 0, 0.3 * n)) for n in range(5)]
    with refused("drift by 9.6 mm"):
        load_scan(*creeping)


def test_a_reference_image_in_a_series_of_its_own(tmp_path):
    write_fsl(tmp_path, "s2", BVALS[:1], DIRECTIONS[:1])
    write_fsl(tmp_path, "s3", BVALS[1:], DIRECTIONS[1:])
    scan = load_scan(tmp_path)
    assert np.array_equal(scan.data, signals()) and noticed(scan, "gain-unknown")
    (tmp_path / "s2.json").write_text('{"PhaseEncodingDirection": "j-"}')
    assert choices(tmp_path) == ("s2.nii.gz", "s3.nii.gz")
    write_fsl(tmp_path, "s3")
    assert np.array_equal(load_scan(tmp_path).data, signals())


def test_no_notice_names_a_file_or_a_folder(tmp_path):
    folder = tmp_path / "Quillfeather"
    for number in (1, 2):
        write_steam(folder, number)
    write_fsl(folder, "trace", BVALS[:2], np.zeros((2, 3)))
    for path in list(folder.iterdir()):
        path.rename(folder / f"Quillfeather_{path.name.replace('s1.bvec', 's1.eddy_rotated_bvecs')}")
    notices = load_scan(folder).notices
    assert len(notices) >= 4 and "Quillfeather" not in " ".join(notices)
