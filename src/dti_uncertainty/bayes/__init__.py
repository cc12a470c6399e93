"""Each voxel's posterior, sampled with emcee."""
