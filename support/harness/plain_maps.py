"""The fit's maps of a scan as it is, with no preparation and no table."""

from dti_uncertainty.regions.maps import fit_maps
from dti_uncertainty.regions.voxels import fitted_voxels


def plain_maps(scan, labels, settings, control):
    return fit_maps(fitted_voxels(scan, labels > 0, settings.fit, control), control)
