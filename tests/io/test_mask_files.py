import nibabel as nib
import nrrd
import numpy as np
import pytest
from scan_files import AFFINE, SHAPE, refused, save, shifted, signals, write_fsl
from scipy import ndimage
from scipy.spatial.transform import Rotation

from dti_uncertainty.core.errors import MaskHeaderError
from dti_uncertainty.core.notices import Rank
from dti_uncertainty.io.images.volumes import is_label_map, read_volume
from dti_uncertainty.io.masks.labels import read_label_map
from dti_uncertainty.io.masks.matching import load_mask, place_labels, read_mask
from dti_uncertainty.io.masks.resampling import resample_labels
from dti_uncertainty.io.scans.load import load_scan
from dti_uncertainty.phantoms.signal import scan_of, spiral_scheme

LABELS = np.zeros(SHAPE, np.int16)
LABELS[1, 1, 0], LABELS[3, 1:3, 1] = 13, 255


def codes(notices):
    return {notice.code for notice in notices}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return load_scan(write_fsl(tmp_path_factory.mktemp("scan")))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mask.nii.gz"


@pytest.mark.parametrize("stored", [LABELS, LABELS[..., None], np.where(LABELS, LABELS + 1e-5, np.nan)])
def test_labels_keep_their_numbers(scan, path, stored):
    labels, notices = load_mask(save(path, stored), scan)
    assert np.array_equal(labels, LABELS) and labels.dtype == np.int32 and notices == ()


@pytest.mark.parametrize("axes", [[[0, -1], [1, 1], [2, 1]], [[2, 1], [0, -1], [1, -1]]])
def test_masks_are_matched_by_position(scan, path, axes):
    nib.save(nib.Nifti1Image(LABELS, AFFINE).as_reoriented(np.array(axes)), path)
    labels, (notice,) = load_mask(path, scan)
    assert np.array_equal(labels, LABELS) and notice.code == "mask-reordered"


def test_slicers_cropped_segmentation(scan, tmp_path):
    lps = np.diag([-1, -1, 1]) @ shifted((1, 1, 0))[:3]
    header = {"space": "left-posterior-superior", "space directions": lps[:, :3].T, "space origin": lps[:, 3]}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), LABELS[1:4, 1:3, :2], header)
    assert np.array_equal(load_mask(tmp_path / "a.seg.nrrd", scan)[0], LABELS)


def test_one_slice_takes_a_flat_mask_or_its_part_of_a_stack(tmp_path, path):
    scan = load_scan(write_fsl(tmp_path, data=signals()[:, :, :1]))
    labels, _ = load_mask(save(path, LABELS[..., 0], AFFINE * (1, 1, 1 / 8, 1)), scan)
    assert np.array_equal(labels, LABELS[..., :1])
    labels, notices = load_mask(save(path, LABELS), scan)
    assert np.array_equal(labels, LABELS[..., :1]) and {"mask-outside", "labels-lost"} <= codes(notices)


@pytest.mark.parametrize("affine", [np.eye(4), shifted((0, 0, 1)), shifted((0.5, 0, 0))])
def test_a_stand_in_header_needs_the_option(scan, path, affine):
    with pytest.raises(MaskHeaderError, match="--mask-by-index"):
        load_mask(save(path, LABELS, affine), scan)
    labels, (notice,) = load_mask(path, scan, by_index=True)
    assert np.array_equal(labels, LABELS) and notice.code == "mask-by-index"


@pytest.mark.parametrize(
    ("stored", "affine", "cause"),
    [
        (LABELS.repeat(2, axis=0), AFFINE * (0.5, 1, 1, 1), "another grid"),
        (LABELS[1::2], AFFINE * (2, 1, 1, 1), "another grid"),
        (0 * LABELS, AFFINE, "empty"),
        (LABELS / 255, AFFINE, "probabilities"),
        (-LABELS, AFFINE, "whole numbers"),
        (np.where(LABELS, np.inf, 0), AFFINE, "whole numbers"),
        (np.stack([LABELS, LABELS[::-1]], axis=-1), AFFINE, "2 volumes"),
    ],
)
def test_masks_that_are_refused(scan, path, stored, affine, cause):
    with refused(f"mask.nii.gz.*{cause}"):
        load_mask(save(path, stored, affine), scan, by_index=True)


@pytest.mark.parametrize("greatest", [2, 3, 26, 100])
def test_labels_that_a_writer_spread_over_its_integers(scan, path, greatest):
    labels = np.linspace(0, greatest, 60).round().reshape(SHAPE)
    nib.save(nib.Nifti1Image(labels, AFFINE, dtype=np.uint8), path)
    assert nib.load(path).dataobj.slope != 1
    assert np.array_equal(load_mask(path, scan)[0], labels)


def test_labels_under_the_scans_own_scale_factor(scan, path):
    image = nib.Nifti1Image(LABELS, AFFINE)
    image.header.set_slope_inter(1.37, 0)
    nib.save(image, path)
    assert np.array_equal(load_mask(path, scan)[0], LABELS)
    image.header.set_slope_inter(1 / 255, 0)
    nib.save(image, path)
    with refused("probabilities"):
        load_mask(path, scan)


@pytest.mark.parametrize("volumes", [[0], [7], slice(None)])
def test_a_mask_painted_over_a_series(scan, path, volumes):
    painted = np.zeros((*SHAPE, 13), np.int16)
    painted[..., volumes] = LABELS[..., None]
    assert np.array_equal(load_mask(save(path, painted), scan)[0], LABELS)


def test_a_mask_on_a_finer_grid(scan, path):
    finer = nib.affines.from_matvec(np.diag([1 / 3, 1 / 2, 1 / 4]), (-1 / 3, -1 / 4, -3 / 8))
    fine = np.kron(LABELS, np.ones((3, 2, 4), np.int16))
    labels, notices = load_mask(save(path, fine, AFFINE @ finer), scan)
    assert np.array_equal(labels, LABELS) and codes(notices) == {"mask-resampled"}
    fine[1, 0, 1] = 5
    labels, notices = load_mask(save(path, fine, AFFINE @ finer), scan)
    assert np.array_equal(labels, LABELS) and "labels-lost" in codes(notices)


@pytest.mark.parametrize("seed", range(3))
def test_a_ball_keeps_its_place_and_volume_on_a_tilted_grid(seed):
    def distances(shape, affine):
        places = nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
        return np.linalg.norm(places - (3, -2, 1), axis=-1)

    def centred(axes, shape):
        return nib.affines.from_matvec(axes, -axes @ shape / 2)

    fine = centred(Rotation.random(random_state=seed).as_matrix(), (50, 50, 50))
    coarse = centred(Rotation.random(random_state=seed + 9).as_matrix() * (-2, 2, 4), (24, 24, 12))
    ball = resample_labels(distances((50, 50, 50), fine) < 15, fine, (24, 24, 12), coarse)
    radii = distances((24, 24, 12), coarse)
    assert ball[radii < 14.3].all() and not ball[radii > 15.7].any()
    assert ball.sum() * 16 == pytest.approx(4 / 3 * np.pi * 15**3, rel=0.03)


@pytest.mark.parametrize(
    ("affine", "cause"), [(np.eye(4), "no position"), (shifted((40, 0, 0)), "outside the scan")]
)
def test_a_mask_from_elsewhere_is_not_resampled(scan, path, affine, cause):
    with refused(cause):
        load_mask(save(path, np.ones((9, 9, 9), np.uint8), affine), scan)


def write_segmentation(path, layers, segments):
    """As 3D Slicer does: layers first, and names in UTF-8, which pynrrd cannot write."""
    header = {"space": "RAS", "space origin": AFFINE[:3, 3]}
    header["space directions"] = np.vstack([np.full(3, np.nan), AFFINE[:3, :3].T])
    for n, segment in enumerate(segments):
        header |= {f"Segment{n}_{key}": value for key, value in segment.items()}
    nrrd.write(str(path), np.array(layers, np.uint8), header)
    path.write_bytes(path.read_bytes().replace(b"Laesion", "Läsion".encode()))
    return path


def test_slicers_layers_are_merged_and_keep_their_names(scan, tmp_path):
    path, layers = tmp_path / "a.seg.nrrd", [LABELS == 13, LABELS == 255]
    old = [{"Name": "Liver"}, {"Name": "Laesion"}]
    new = [segment | {"Layer": n, "LabelValue": 1} for n, segment in enumerate(old)]
    for segments in (old, new):
        mask = read_mask(write_segmentation(path, layers, segments), scan)
        assert mask.names == {1: "Liver", 2: "Läsion"}
        assert np.array_equal(mask.labels, layers[0] + 2 * layers[1])
    with refused("'Liver' and 'Läsion' overlap"):
        read_mask(write_segmentation(path, [LABELS > 0, LABELS == 255], new), scan)


@pytest.mark.parametrize(
    ("ending", "text", "names"),
    [
        (".tsv", "index\tname\tcolor\n0\tair\t#000\n13\tSoleus\t#f00\n14\tAbsent\t#0f0\n", {13: "Soleus"}),
        (
            ".txt",
            '# IDX -R- LABEL\n  0 0 0 0 0 0 0 "Clear Label"\n 13 255 0 0 0.5 1 1 "Soleus"\n',
            {13: "Soleus"},
        ),
        (".csv", "Name;Label\nSoleus;13\n", {13: "Soleus"}),
        (
            ".txt",
            "#No. Label Name: R G B A\n\n0 Unknown 0 0 0 0\n13  Left-Soleus  70 130 180 0\n",
            {13: "Left-Soleus"},
        ),
        (".nii.txt", "13 Soleus_L 2001\r\n255 Soleus_R 2002\r\n", {13: "Soleus_L", 255: "Soleus_R"}),
        (".txt", "13\tLesion 1\n255\tLesion 2\n", {13: "Lesion 1", 255: "Lesion 2"}),
        (".csv", "name,i,j,k\na,1,1,1\n", {}),
        (".txt", "The name of each label is in the paper.", {}),
    ],
)
def test_names_come_from_a_table_beside_the_mask(scan, path, ending, text, names):
    path.with_name(f"mask{ending}").write_text(text)
    assert read_mask(save(path, LABELS), scan).names == names


def test_freesurfers_labels_with_names_from_the_top_of_a_bids_data_set(scan, tmp_path):
    (path := tmp_path / "sub-1/anat/sub-1_desc-legs_dseg.mgz").parent.mkdir(parents=True)
    nib.save(nib.MGHImage(LABELS.astype("i4"), AFFINE), path)
    (tmp_path / "dseg.tsv").write_text("index\tname\n13\tSoleus\n")
    (tmp_path / "desc-arms_dseg.tsv").write_text("index\tname\n13\tBiceps\n")
    mask = read_mask(path, scan)
    assert np.array_equal(mask.labels, LABELS) and mask.names == {13: "Soleus"}
    assert np.array_equal(read_mask(path, scan, structures="soleus").labels, LABELS * (LABELS == 13))


@pytest.mark.parametrize("width", [2, 4, 15])
def test_a_tract_map_in_per_cent_is_no_label_map(path, width):
    radii = np.linalg.norm(np.indices((60, 60, 9)).T - (30, 28.3, 4), axis=-1)
    per_cent = (100 * np.exp(-((radii / width) ** 2) / 2)).round().astype(np.uint8)
    with refused("Threshold it"):
        read_label_map(save(path, per_cent))
    assert read_label_map(path, is_known=True).labels.max() == per_cent.max()
    path.with_name("mask.txt").write_text("".join(f"{n} shell_{n}\n" for n in range(1, 101)))
    assert read_label_map(path).names[7] == "shell_7"


@pytest.mark.parametrize("order", [0, 1, 3])
def test_an_enlarged_image_is_no_label_map_but_an_enlarged_atlas_is(order):
    random, places = np.random.default_rng(0), np.indices((20, 20, 4)).T
    image = random.normal(80 + 60 * (np.linalg.norm(places - (10, 10, 2), axis=-1) < 6), 6)
    assert not is_label_map(ndimage.zoom(image, (1, 4, 4), order=order).round())
    seeds = random.uniform(0, (20, 20, 4), (40, 3))
    half = 1 + np.linalg.norm(places[..., None, :] - seeds, axis=-1).argmin(axis=-1)
    both_sides = np.concatenate([half, 0 * half, half[::-1]])
    assert is_label_map(ndimage.zoom(both_sides, order + 1, order=0))


def test_the_limit_is_five_thousand_labels(path):
    labels = np.arange(1, 5002, dtype=np.int16).reshape(-1, 1, 1).repeat(2, axis=2)
    assert read_label_map(save(path, labels[:-1])).labels.max() == 5000
    with refused("5,001 labels, and the limit is 5,000"):
        read_label_map(save(path, labels))


@pytest.mark.parametrize("brightest", [200, 4000])
def test_whole_intensities_are_not_labels(path, brightest):
    smooth = np.linspace(0.1, 1, 30)[:, None, None] * np.ones((30, 30, 8)) * brightest
    image = np.random.default_rng(0).normal(smooth, brightest / 50).round().astype(np.int16)
    values, affine = read_volume(save(path, image))
    assert np.array_equal(values, image) and np.allclose(affine, AFFINE, atol=1e-5)
    assert not is_label_map(values) and is_label_map(smooth.round())
    with refused("intensities"):
        read_label_map(path)


def test_a_small_label_that_is_half_outside_is_named_in_a_warning():
    scan = scan_of(np.ones((20, 20, 1, 13)), spiral_scheme(12, 500))
    labels = np.ones((21, 20, 1), int)
    labels[20], labels[19:, :2] = 0, 2
    (notice,) = (
        one for one in place_labels(labels, scan.affine, scan, {2: "Lesion"})[1] if one.code == "mask-outside"
    )
    assert notice.rank is Rank.WARNING and "50% of Lesion" in notice and "label 1" not in notice
