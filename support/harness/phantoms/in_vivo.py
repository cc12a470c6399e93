"""The hard phantom: a synthetic heart as a scanner sees a living one."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dti_uncertainty.core.points import Point
from dti_uncertainty.core.scheme import Scheme
from dti_uncertainty.phantoms.heart import S0
from dti_uncertainty.phantoms.signal import add_noise, centred_affine, scan_of, spiral_scheme

from .anatomy import INSERTIONS, MUSCLE, Anatomy
from .motion import MovingHeart, breaths, dropouts, signal_kept

FINE = 3  # places along a voxel's side at which the tissues are drawn
MARGIN = 8  # voxels drawn beyond the image, from where motion brings them in
BLUR = 0.45  # voxels: the SD of the scanner's point spread
COIL_REACH = 90.0  # mm over which the coil's sensitivity falls by a factor of e
WAVES, WAVE_NUMBER = 6, 0.025  # of a frame's deformation; the latter is an SD in radians per mm
LESION_ANGLE = 330.0  # on the bull's-eye: the middle of segment 11
LEVELS = -34.0, -10.0  # mm above the widest level, of the first and the last slice


@dataclass(frozen=True, eq=False)
class InVivoHeart(MovingHeart):
    """A moving heart with more of the truth.

    Attributes
    ----------
    displacement
        (Z, N, 2, X, Y): how far the tissue that each voxel of a frame shows lies from its place at rest.
    truth
        Maps of `md`, `depth` and `helix_angle`, which hold in the wall.
    landmarks
        The two RV insertions on each slice.
    click
        A voxel in the middle slice's cavity, off its centre.
    """

    displacement: np.ndarray
    truth: dict[str, np.ndarray]
    landmarks: tuple[Point, ...]
    click: Point


def in_vivo_heart(
    shape: tuple[int, int, int] = (64, 64, 3),
    scheme: Scheme | None = None,
    *,
    voxel: float = 2.2,
    snr: float = 20.0,
    shift: float = 1.5,
    deformation: float = 0.4,
    distortion: float = 0.0,
    breath_holds: float = 0.0,
    blood: float = 1.5,
    dropout_rate: float = 0.04,
    lesion: float = 1.0,
    seed: int = 0,
    person: int | None = None,
) -> InVivoHeart:
    """A tapering wall that is not round, with papillary muscles, blood, fat, a right ventricle and a liver.

    The apex is first. Healthy muscle has MD 1.5e-3, FA 0.36, helix angles from 60° to −60° and |E2A| 35°.

    Parameters
    ----------
    scheme
        By default 75 frames: five repeats of b = 0 and 14 directions at b = 500.
    voxel
        Its width in mm.
    snr
        Of muscle at b = 0, at the heart's centre. The coil makes one side twice as bright as the other.
    shift, deformation
        The SD in voxels of the breathing along its main direction, and of a smooth warp along each axis.
    distortion
        The SD in voxels of a warp that belongs to the gradient's direction, and is alike in every repeat. It grows
        with the gradient's strength, and this is its size at the highest b.
    breath_holds
        The SD in mm by which each slice lies off the others, along each axis.
    blood
        Its brightness at b = 0, relative to muscle.
    lesion
        Multiplies the diffusivity in the middle slice's inferolateral segment.
    seed, person
        The seed of noise and motion, and that of the anatomy, which by default is the same.
    """
    scheme = scheme or spiral_scheme(14, 500, repeats=5)
    anatomy = Anatomy.random(np.random.default_rng([seed if person is None else person, 0]))
    rng, slices = np.random.default_rng([seed, 1]), shape[2]
    levels = np.linspace(*LEVELS, slices) if slices > 1 else np.array([np.mean(LEVELS)])
    middle, grid = (np.array(shape[:2]) - 1) / 2 + (0.3, -0.2), np.indices(shape[:2], float)
    u, v = (grid - middle[:, None, None]) * voxel
    shifts = breaths(rng, (slices, len(scheme)), shift)
    losses = dropouts(rng, scheme, slices, dropout_rate)
    displacement = shifts[..., None, None] + deformation * _warps(rng, (slices, len(scheme)), u, v)
    if distortion:
        directions, direction_of = np.unique(scheme.bvecs, axis=0, return_inverse=True)
        warps = _warps(np.random.default_rng([seed, 100]), (slices, len(directions)), u, v)[:, direction_of]
        displacement += distortion * np.sqrt(scheme.bvals / scheme.bvals.max())[:, None, None, None] * warps
    held = np.random.default_rng([seed, 101]).normal(0, breath_holds, (slices, 2))  # in mm
    us, vs = u - held[:, :1, None], v - held[:, 1:, None]
    depth = np.dstack([anatomy.depth(*place) for place in zip(us, vs, levels, strict=True)])
    wall = (depth >= 0) & (depth <= 1)
    for k in range(slices):  # the heart is at rest at its wall's median position
        shifts[k] = displacement[k][..., wall[:, :, k]].mean(axis=-1)
    rest = np.median(shifts, axis=1, keepdims=True)
    shifts, displacement = shifts - rest, displacement - rest[..., None, None]
    towards_coil = anatomy.place(150, 1.0)
    coil = S0 * np.exp((u * towards_coil[0] + v * towards_coil[1]) / COIL_REACH)[..., None]

    def diffusivity(u: np.ndarray, v: np.ndarray, k: int) -> np.ndarray:
        return np.where((abs(anatomy.angle(u, v) - LESION_ANGLE) < 30) & (k == slices // 2), lesion, 1.0)

    # Tissues are drawn finely, once for each encoding, and each frame then looks at them where they lie.
    encodings, encoding_of = np.unique(
        np.column_stack([scheme.bvals, scheme.bvecs]), axis=0, return_inverse=True
    )
    fine_grid = np.indices(FINE * (np.array(shape[:2]) + 2 * MARGIN)) / FINE - MARGIN
    fine_u, fine_v = (fine_grid - middle[:, None, None]) * voxel
    distinct = Scheme(encodings[:, 0], encodings[:, 1:])
    moving, still = np.empty((2, *shape, len(scheme)), np.float32)
    for k, w in enumerate(levels):
        held_u, held_v = fine_u - held[k, 0], fine_v - held[k, 1]
        fine = anatomy.signal(held_u, held_v, w, distinct, blood, diffusivity(held_u, held_v, k))
        fine = ndimage.gaussian_filter(fine.transpose(2, 0, 1).astype(np.float32), FINE * BLUR, axes=(1, 2))
        splines = [ndimage.spline_filter(image, 2) for image in fine]
        at_rest = fine[:, *(FINE * (grid.astype(int) + MARGIN))][encoding_of].transpose(1, 2, 0)
        breathing = at_rest.copy()
        for n, moved in enumerate(displacement[k]):
            if moved.any():
                places = FINE * (grid - moved + MARGIN)
                breathing[..., n] = ndimage.map_coordinates(
                    splines[encoding_of[n]], places, order=2, mode="nearest", prefilter=False
                )
            if losses[k, n, 0]:
                angle = anatomy.angle(us[k] - voxel * moved[0], vs[k] - voxel * moved[1])
                breathing[..., n] *= signal_kept(angle, *losses[k, n])
        for data, signal in ((moving, breathing), (still, at_rest)):
            data[:, :, k] = add_noise(coil * signal, S0 / snr, np.random.default_rng([seed, 2 + k]))

    def point(name: str, angle: float, radius: float, k: int) -> Point:
        i, j = middle + (anatomy.place(angle, radius) + held[k]) / voxel
        return Point(name, float(i), float(j), k)

    affine = centred_affine(anatomy.axes, shape, (voxel, voxel, np.ptp(LEVELS) / max(slices - 1, 1)))
    return InVivoHeart(
        scan=scan_of(moving, scheme, affine),
        still=scan_of(still, scheme, affine),
        wall=wall,
        angle=np.dstack(anatomy.angle(us, vs)),
        shifts=shifts,
        corrupted=losses[..., 0] > 0,
        displacement=displacement,
        truth={
            "md": np.mean(MUSCLE) * np.dstack([diffusivity(us[k], vs[k], k) for k in range(slices)]),
            "depth": depth,
            "helix_angle": np.dstack([anatomy.helix_angle(us[k], vs[k], w) for k, w in enumerate(levels)]),
        },
        landmarks=tuple(
            point(name, angle, float(anatomy.radii(angle, w)[1]), k)
            for k, w in enumerate(levels)
            for name, angle in INSERTIONS.items()
        ),
        click=Point("cavity", *point("", rng.uniform(0, 360), rng.uniform(2, 7), slices // 2).voxel),
    )


def _warps(rng: np.random.Generator, frames: tuple[int, int], u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Smooth random fields (Z, N, 2, X, Y) of SD 1, whose mean over a slice's frames is zero."""
    along_u, along_v = rng.normal(0, WAVE_NUMBER, (2, *frames, 2, WAVES, 1))
    phases = rng.uniform(0, 2 * np.pi, along_u.shape)
    rows, columns = np.exp(1j * (along_u * u[:, 0] + phases)), np.exp(1j * along_v * v[0])
    fields = np.sqrt(2 / WAVES) * (rows.swapaxes(-1, -2) @ columns).real
    return fields - fields.mean(axis=1, keepdims=True)
