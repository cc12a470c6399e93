"""Registering one frame of the hard phantom: time on one core, and the error left in the wall.

The peers get a head start: their target is the mean of the weighted frames as they are without motion.
It needs itk-elastix and threadpoolctl, which the product does not use.
"""

import argparse
import time
from dataclasses import replace

import itk
import numpy as np
from dipy.align import VerbosityLevels
from dipy.align.imwarp import SymmetricDiffeomorphicRegistration
from dipy.align.metrics import CCMetric
from harness.phantoms.in_vivo import in_vivo_heart
from harness.truths.motion import displacement_error, prepare, wall_moves
from scipy import ndimage
from skimage.registration import optical_flow_ilk, optical_flow_tvl1
from threadpoolctl import threadpool_limits

from dti_uncertainty.preparation.frames.shifting import moved_back

STAGES = ("rigid", "affine", "bspline")
# With 2 levels and a coarse grid, elastix suits these small images better than with its defaults.
SUITED = {
    "NumberOfResolutions": ["2"],
    "GridSpacingSchedule": ["2", "1"],
    "FinalGridSpacingInPhysicalUnits": ["16"],
}
RECIPES = {
    "its defaults": {},
    "2 levels, coarse grid": SUITED,
    "the same, 64 iterations": SUITED | {"MaximumNumberOfIterations": ["64"]},
    "the same, 24 iterations": SUITED | {"MaximumNumberOfIterations": ["24"]},
}


def elastix(changes, near):
    """From a target and a frame to the displacement (2, X, Y)."""
    parameters = itk.ParameterObject.New()
    for stage in STAGES:
        parameters.AddParameterMap(parameters.GetDefaultParameterMap(stage))
    for name, values in changes.items():
        parameters.SetParameter(name, values)
    mask = itk.image_from_array(near.astype(np.uint8))

    def register(target, frame):
        target, frame = (itk.image_from_array(np.ascontiguousarray(image)) for image in (target, frame))
        transform = itk.elastix_registration_method(
            target, frame, parameter_object=parameters, fixed_mask=mask, number_of_threads=1
        )[1]

        def displacement():
            grid = np.indices(near.shape, np.float32)
            return (
                np.array([itk.transformix_filter(itk.image_from_array(along), transform) for along in grid])
                - grid
            )

        return displacement

    return register


def dipy_syn(target, frame):
    method = SymmetricDiffeomorphicRegistration(CCMetric(2, sigma_diff=6), level_iters=[30, 30])
    method.verbosity = VerbosityLevels.NONE
    mapping = method.optimize(target, frame)
    grid = np.indices(target.shape, np.float32)
    return lambda: np.array([mapping.transform(along) for along in grid]) - grid


def optical_flow(method, **options):
    def register(target, frame):
        flow = method(target / target.max(), frame / target.max(), **options)
        return lambda: flow

    return register


def main(frames):
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    heart = in_vivo_heart((64, 64, 1), dropout_rate=0, seed=1000)
    wall, weighted = heart.wall[:, :, 0], np.flatnonzero(heart.scan.bvals[0])
    chosen, target = weighted[:frames], heart.still.data[:, :, 0, weighted].mean(axis=-1)
    prepare(replace(heart.scan), heart.wall)  # imports
    start = time.process_time()
    prepared = prepare(heart.scan, heart.wall)
    ours = (time.process_time() - start) / heart.scan.data.shape[3]

    def report(name, seconds, moves):
        error = displacement_error({n: moves[n] for n in chosen}, heart)
        print(f"{name:42}{1000 * seconds:9.1f} ms {seconds / ours:6.0f}× {error:6.2f} voxels", flush=True)

    def measure(name, register, shifts):
        images = moved_back(heart.scan.data[:, :, 0].transpose(2, 0, 1), shifts)
        start = time.process_time()
        found = {n: register(target, images[n]) for n in chosen}
        seconds = (time.process_time() - start) / frames
        report(name, seconds, {n: found[n]()[:, wall] + shifts[n, :, None] for n in chosen})

    report("ours, with resampling and rejection", ours, wall_moves(prepared, heart))
    shifts = heart.shifts[0]
    report("the true shift alone", 0, shifts[..., None] + np.zeros(wall.sum()))
    measure("dipy SyN, after the true shift", dipy_syn, shifts)
    measure("scikit-image iLK, after the true shift", optical_flow(optical_flow_ilk, radius=10), shifts)
    measure("scikit-image TV-L1, after the true shift", optical_flow(optical_flow_tvl1), shifts)
    near = ndimage.binary_dilation(ndimage.binary_fill_holes(wall), iterations=5)
    elastix(RECIPES["the same, 64 iterations"], near)(target, target)  # loads its libraries
    for name, changes in RECIPES.items():
        measure(f"elastix, {name}", elastix(changes, near), 0 * shifts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=6)
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
