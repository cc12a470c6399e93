import json

import numpy as np
import pytest
from dicom_series import TENSOR_RAS, VOLUMES, position, write_dicom_series
from scan_files import BVALS, fitted_tensors, noticed, refused, write_fsl

from dti_uncertainty.core.errors import SteamRRError
from dti_uncertainty.core.notices import Rank
from dti_uncertainty.io.images.maps import write_scan
from dti_uncertainty.io.scans.load import load_scan, load_scheme

STORAGES = ["volume by volume", "slice by slice", "enhanced"]
RR = np.random.default_rng(1).integers(600, 900, (3, VOLUMES))
COMMENT = "bspoil = 34.5 RR = 1000"


def error(scan):
    """The worst element of any slice's mean tensor, as a share of MD."""
    means = [fitted_tensors(scan, k).mean(axis=0) for k in range(scan.shape[2])]
    return abs(np.array(means) - TENSOR_RAS).max() / (TENSOR_RAS.trace() / 3)


def write_steam(folder, comment=COMMENT, heights=(0,), spoiler_b=34.5, **options):
    def edit(image, volume, k):
        rr = int(RR[k, volume])
        image.update(
            {"EchoTime": 24, "NominalInterval": rr, "RepetitionTime": 2 * rr, "ImageComments": comment}
        )

    factors = RR[: len(heights)] / 1000
    return write_dicom_series(folder, 7, heights, edit, factors, spoiler_b, **options)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("heights", [(0,), (0, 5, 10), (10, 5, 0)])
def test_steam_with_another_rr_in_every_image(tmp_path, heights, storage):
    scan = load_scan(write_steam(tmp_path, heights=heights, storage=storage))
    assert scan.shape[2] == len(heights) and error(scan) < 0.005 and noticed(scan, "steam")


def test_the_nominal_b_is_wrong_and_says_so(tmp_path):
    scan = load_scan(write_steam(tmp_path), steam_rr=0)
    assert error(scan) > 0.2 and noticed(scan, "steam-uncorrected")
    assert scan.digest != load_scan(tmp_path).digest
    assert np.array_equal(load_scheme(tmp_path).bvals, scan.bvals[0])


def test_the_exchange_format_gives_the_same_md(tmp_path):
    scan = load_scan(write_steam(tmp_path / "dicom"))
    write_scan(tmp_path / "exchange", scan)
    np.savetxt(tmp_path / "exchange/dwi.bval", [[0] + [600] * 18])
    bvecs = np.loadtxt(tmp_path / "exchange/dwi.bvec")
    np.savetxt(tmp_path / "exchange/dwi.bvec", bvecs * (np.arange(VOLUMES) > 0))
    rows = [
        f"{b * rr / 1000},{n},0,{rr}"
        for n, (b, rr) in enumerate(zip([34.5] + [600] * 18, RR[0], strict=True))
    ]
    (tmp_path / "exchange/dwi.csv").write_text(
        "\n".join(["b_value,frame_dim_idx,slice_dim_idx,nominal_interval", *rows])
    )
    for one in (scan, load_scan(tmp_path / "exchange")):
        md = fitted_tensors(one, 0).mean(axis=0).trace()
        assert md == pytest.approx(TENSOR_RAS.trace(), rel=0.02) and error(one) < 0.005


@pytest.mark.parametrize(("comment", "spoiler_b"), [("", 30), ("moved 3 times in 12", 30), ("b0 = 50", 50)])
def test_steam_that_does_not_give_its_assumed_rr(tmp_path, comment, spoiler_b):
    write_steam(tmp_path, comment, spoiler_b=spoiler_b)
    with pytest.raises(SteamRRError, match="--steam-rr"):
        load_scan(tmp_path)
    scan = load_scan(tmp_path, steam_rr=1000)
    assert error(scan) < 0.005 and scan.source.steam_rr == 1000
    assert noticed(scan, "steam-spoiler") == (spoiler_b == 30)


@pytest.mark.parametrize("tags", [{"EchoTime": 38}, {"EchoTime": 42}, {"ProtocolName": "cDTI_steam"}])
@pytest.mark.parametrize("is_steam", [True, False])
def test_a_hint_of_steam_asks_and_the_answer_is_believed(tmp_path, tags, is_steam):
    truth = (0.75, 30) if is_steam else (1, 0)
    write_dicom_series(
        tmp_path, 7, (0,), lambda image, *_: image.update({"NominalInterval": 750} | tags), *truth
    )
    with pytest.raises(SteamRRError, match="may be STEAM"):
        load_scan(tmp_path)
    scan = load_scan(tmp_path, steam_rr=1000 if is_steam else 0)
    assert error(scan) < 0.005 and Rank.WARNING not in [notice.rank for notice in scan.notices]


def test_philips_constant_interval_is_no_measurement(tmp_path):
    def as_philips(image, volume, k):
        image.DiffusionBValue, image.DiffusionGradientOrientation = (
            image[0x0019100C].value,
            image[0x0019100E].value,
        )
        image.remove_private_tags()
        image.update({"Manufacturer": "Philips", "EchoTime": 24, "NominalInterval": 750})

    with refused("scanner's log"):
        load_scan(write_dicom_series(tmp_path, 7, (0,), as_philips), steam_rr=1000)


def test_a_reference_that_is_labelled_50(tmp_path):
    def label(image, volume, k):
        image.update({"EchoTime": 24, "NominalInterval": 750, "ImageComments": COMMENT})
        if volume == 0:
            image[0x0019100C].value, image[0x0019100E].value = 50, [3**-0.5] * 3

    scan = load_scan(write_dicom_series(tmp_path, 7, (0,), label, 0.75, 34.5))
    assert scan.bvals[0, 0] == pytest.approx(0.75 * 34.5) and error(scan) < 0.005


def test_an_rr_that_contradicts_the_header_or_is_in_seconds(tmp_path):
    assert noticed(load_scan(write_steam(tmp_path), steam_rr=900), "steam-rr-differs")
    with refused("in ms"):
        load_scan(tmp_path, steam_rr=1)


def test_rr_from_the_time_between_images(tmp_path):
    rr = RR[0].copy()
    rr[0], rr[10] = rr[1], rr[11]
    seconds = np.cumsum(2 * rr / 1000) + 20 * (np.arange(VOLUMES) >= 10)  # a second breath-hold

    def edit(image, volume, k):
        time = f"10{seconds[volume] // 60:02.0f}{seconds[volume] % 60:06.3f}"
        image.update(
            {"EchoTime": 24, "NominalInterval": 0, "ImageComments": COMMENT, "AcquisitionTime": time}
        )

    assert error(load_scan(write_dicom_series(tmp_path, 7, (0,), edit, rr / 1000, 34.5))) < 0.005


def test_steam_without_heartbeats_is_refused(tmp_path):
    write_dicom_series(tmp_path, 7, (0,), lambda image, *_: image.update({"ImageComments": COMMENT}))
    with refused("each image's RR"):
        load_scan(tmp_path)


@pytest.mark.parametrize(
    "tags",
    [
        {"NominalInterval": 750, "ImageComments": "hold 2 at 450 ms"},
        {"EchoTime": 30},
        {"EchoTime": 24, "NominalInterval": 750, "MagneticFieldStrength": 9.4},
    ],
    ids=["gated spin echo", "not gated", "preclinical"],
)
def test_other_scans_keep_their_b(tmp_path, tags):
    scan = load_scan(write_dicom_series(tmp_path, 7, (0,), lambda image, *_: image.update(tags)))
    assert error(scan) < 0.005 and [notice.code for notice in scan.notices] == ["dicom"]


def test_steam_that_was_converted_without_its_heartbeats(tmp_path):
    path = write_fsl(tmp_path)
    with refused("DICOM folder"):
        load_scan(path, steam_rr=1000)
    (tmp_path / "dwi.json").write_text(json.dumps({"EchoTime": 0.024, "ScanOptions": "CT\\PFP"}))
    with refused("--steam-rr 0"):
        load_scan(path)
    assert [notice.rank for notice in load_scan(path, steam_rr=0).notices] == [Rank.ROUTINE]
    assert load_scan(write_fsl(tmp_path, bvals=BVALS * 0.753)).notices == ()


@pytest.mark.parametrize("storage", STORAGES)
def test_a_series_whose_tr_and_trigger_time_vary_stays_whole(tmp_path, storage):
    def edit(image, volume, k):
        image.RepetitionTime, image.TriggerTime = 2000 + 7 * volume * (volume % 5 == 3), 300 + volume

    scan = load_scan(write_dicom_series(tmp_path, 7, (0, 5), edit, storage=storage))
    assert scan.data.shape[2:] == (2, VOLUMES) and error(scan) < 0.005
    assert {notice.code for notice in scan.notices} == {"dicom", "repetition-times"}


def test_phase_images_in_the_series_stay_apart(tmp_path):
    def vary(image, volume, k):
        image.RepetitionTime = 2000 + 7 * volume

    def as_phase(image, volume, k):
        vary(image, volume, k)
        image.ImageType, image.InstanceNumber = ["ORIGINAL", "PRIMARY", "P", "ND"], 100 + volume

    write_dicom_series(tmp_path / "magnitude", 7, (0,), vary)
    write_dicom_series(tmp_path / "phase", 7, (0,), as_phase, b_factors=3)
    scan = load_scan(tmp_path)
    assert scan.data.shape[3] == VOLUMES and error(scan) < 0.005


def test_images_of_two_cardiac_phases_are_noticed(tmp_path):
    def edit(image, volume, k):
        image.TriggerTime = 300 if volume < 10 else 700

    assert noticed(load_scan(write_dicom_series(tmp_path, 7, (0,), edit)), "trigger-times")


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("heights", "deep_breath"), [((0,), 0), ((0,), 4), ((0, 10, 20), 0)])
def test_slice_tracking(tmp_path, heights, deep_breath, storage):
    def track(image, volume, k):
        breath = deep_breath if deep_breath and volume == 5 else 1.2 * np.sin(1.3 * volume)
        image.ImagePositionPatient = position(heights[k] + breath, sideways=breath / 2)

    scan = load_scan(write_dicom_series(tmp_path, 7, heights, track, storage=storage))
    assert scan.data.shape[2:] == (len(heights), VOLUMES) and error(scan) < 0.005
    assert {notice.code for notice in scan.notices} == {"dicom", "slice-tracking"}


def test_a_slice_that_wanders_is_refused(tmp_path):
    def wander(image, volume, k):
        image.ImagePositionPatient = position(volume * 0.9)

    with refused("more than their thickness"):
        load_scan(write_dicom_series(tmp_path, 7, (0,), wander))


@pytest.mark.parametrize("wobble", [1e-6, 3e-4])
def test_an_orientation_that_is_rounded_in_several_ways(tmp_path, wobble):
    def edit(image, volume, k):
        image.ImageOrientationPatient = (
            (np.add(image.ImageOrientationPatient, wobble * np.sin(volume))).round(7).tolist()
        )
        image.update({"EchoTime": 24, "NominalInterval": int(RR[0, volume]), "ImageComments": COMMENT})

    scan = load_scan(write_dicom_series(tmp_path, 7, (0,), edit, RR[0] / 1000, 34.5))
    assert scan.data.shape[3] == VOLUMES and error(scan) < 0.005


@pytest.mark.parametrize("storage", ["volume by volume", "enhanced"])
def test_a_series_of_one_file_keeps_its_b(tmp_path, storage):
    def edit(image, volume, k):
        if volume == 4:
            image.SeriesNumber, image.SeriesInstanceUID = 8, "1.2.3"

    scan = load_scan(write_dicom_series(tmp_path, 7, (0,), edit, storage=storage), series=["all"])
    assert scan.bvals[0, -1] == 600 and error(scan) < 0.005


def test_steam_breath_holds_at_three_heart_rates(tmp_path):
    for number, rr in enumerate((700, 800, 950)):
        tags = {"EchoTime": 24, "NominalInterval": rr, "ImageComments": COMMENT}
        write_dicom_series(
            tmp_path,
            number + 1,
            (0.5 * number,),
            lambda image, *_, tags=tags: image.update(tags),
            rr / 1000,
            34.5,
        )
    scan = load_scan(tmp_path, series=["all"])
    assert scan.data.shape[2:] == (1, 3 * VOLUMES) and error(scan) < 0.005
    assert [notice.code for notice in scan.notices] == ["series-drift", "dicom", "steam", "series-joined"]
