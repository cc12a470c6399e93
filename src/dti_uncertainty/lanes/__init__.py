"""Sixteen float32 numbers treated as one: all the tricks for speed, in one place.

A kernel written on `Lanes` reads like scalar code and compiles to vector instructions on any
processor. The lanes are 16 voxels in the fit and the bootstraps, and 16 walkers in the sampler.
"""

from .compiler import inline, kernel
from .functions import LOG_2, atan2, exp, exp2, horner, log, maximum, minimum, polynomial_for, rescale
from .memory import allocate, blank, bundle, local, prefetch, unbundle, view, window
from .vector import WIDTH, Lanes, any_lane, as_lanes, lane_sum, sqrt, where

__all__ = [
    "LOG_2", "WIDTH", "Lanes", "allocate", "any_lane", "as_lanes", "atan2", "blank", "bundle", "exp", "exp2",
    "horner", "inline", "kernel", "lane_sum", "local", "log", "maximum", "minimum", "polynomial_for", "prefetch",
    "rescale", "sqrt", "unbundle", "view", "where", "window",
]  # fmt: skip
