"""The same in each voxel, from its posterior."""
