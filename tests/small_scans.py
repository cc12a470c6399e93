"""Small synthetic scans and cohorts, in memory and on disk."""

from dataclasses import replace

import numpy as np

from dti_uncertainty.core.presets import paper_scheme
from dti_uncertainty.io.images.maps import write_map, write_scan
from dti_uncertainty.io.text.sheets import write_points
from dti_uncertainty.phantoms.heart import heart_phantom
from dti_uncertainty.phantoms.signal import add_noise, attenuation, cylinder, scan_of

MUSCLE = cylinder(1.5e-3, 0.3, np.array([0.48, 0.6, 0.64]))


def uniform_scan(shape=(5, 5, 2), tensor=MUSCLE, snr=30, seed=0, scheme=None, affine=None):
    scheme = scheme or paper_scheme()
    clean = np.broadcast_to(100 * attenuation(tensor, scheme), (*shape, len(scheme)))
    return scan_of(add_noise(clean, 100 / snr, np.random.default_rng(seed)), scheme, affine)


def with_samples(scan, *changes):
    """A scan is read-only, so this is a copy. Each change is an index and its new values."""
    data = scan.data.copy(order="F")
    for index, values in changes:
        data[index] = values
    return replace(scan, data=data)


def mirrored(scan, axis):
    """The same scan, stored in the other direction along an axis."""
    flip = np.eye(4)
    flip[axis, axis], flip[axis, 3] = -1, scan.shape[axis] - 1
    return replace(scan, data=np.asfortranarray(np.flip(scan.data, axis)), affine=scan.affine @ flip)


def write_small(folder, seed=0, shape=(6, 5, 2)):
    """dwi.nii.gz, and mask.nii.gz with the labels 1 and 7."""
    scan = uniform_scan(shape, seed=seed)
    labels = np.zeros(shape, np.int32)
    labels[:2], labels[3:] = 1, 7
    path = write_scan(folder, scan)
    write_map(folder / "mask.nii.gz", labels, scan.affine)
    return path


def write_heart(folder, seed=0):
    phantom = heart_phantom((52, 40, 3), seed=seed)
    write_scan(folder, phantom.scan)
    write_map(folder / "mask.nii.gz", phantom.labels, phantom.scan.affine)
    write_points(folder / "landmarks.csv", phantom.landmarks)
    write_points(folder / "points.csv", phantom.points)


def write_cohort(folder, names, write=write_small):
    """The subjects alternate between the groups a and b."""
    lines = ["subject,group,scan,mask,landmarks,points"]
    for n, name in enumerate(names):
        write(folder / f"s{n}", seed=n)
        lines.append(
            f"{name},{'ab'[n % 2]},s{n}/dwi.nii.gz,s{n}/mask.nii.gz,s{n}/landmarks.csv,s{n}/points.csv"
        )
    (folder / "sheet.csv").write_text("\n".join(lines), "utf-8")
    return folder / "sheet.csv"


def contents(folder):
    """Every visible file's bytes."""
    files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {
        name.as_posix(): path.read_bytes()
        for name, path in files.items()
        if not any(part[0] == "." for part in name.parts)
    }
