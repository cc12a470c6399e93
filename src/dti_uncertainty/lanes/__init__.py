"""Sixteen float32 numbers treated as one: all the tricks for speed, in one place.

A kernel written on `Lanes` reads like scalar code and compiles to vector instructions on any
processor. The lanes are 16 voxels in the fit and the bootstraps, and 16 walkers in the sampler.
"""

from .compiler import inline, kernel
from .functions import atan2, exp, horner, log, maximum, minimum, polynomial_for
from .memory import allocate, bundle, local, unbundle, view, window
from .vector import WIDTH, Lanes, any_lane, as_lanes, lane_sum, sqrt, where

__all__ = [
    "WIDTH", "Lanes", "allocate", "any_lane", "as_lanes", "atan2", "bundle", "exp", "horner", "inline",
    "kernel", "lane_sum", "local", "log", "maximum", "minimum", "polynomial_for", "sqrt", "unbundle",
    "view", "where", "window",
]  # fmt: skip
