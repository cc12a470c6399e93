"""Scans and analyses in a viewer, for scripts and notebooks."""

from napari.components import ViewerModel
from napari.layers import Layer

from ..core.scan import Scan
from ..study.analysis import Analysis
from .session import Session
from .tags import Role, find_layer


def show_scan(viewer: ViewerModel, scan: Scan) -> list[Layer]:
    """Put a scan in a napari viewer, as if its file had been opened there.

    Parameters
    ----------
    viewer
        A `napari.Viewer`. It holds one scan at a time, so an earlier scan's layers are replaced.
    scan
        From `load_scan` or `scan_from_arrays`.

    Returns
    -------
    list of napari.layers.Layer
        The diffusion images and their mean. Their axes are (volume,) k, j, i, scaled to mm.

    Examples
    --------
    >>> from napari.components import ViewerModel  # a viewer with no window
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> [layer.name for layer in dti.show_scan(ViewerModel(), scan)]
    ['DWI', 'mean DWI']
    """
    Session.of(viewer).open_scan(scan)
    return [layer for role in (Role.DWI, Role.MEAN) if (layer := find_layer(viewer, role)) is not None]


def show_analysis(viewer: ViewerModel, analysis: Analysis) -> list[Layer]:
    """Put an analysis in a napari viewer, with its scan, mask and points. Its widget shows the tables.

    Parameters
    ----------
    viewer
        A `napari.Viewer`.
    analysis
        From any analysis of a scan, or from `open_analysis`.

    Returns
    -------
    list of napari.layers.Layer
        The analysis's own layers, from the top down. The widget adds other maps on request.

    Examples
    --------
    >>> from napari.components import ViewerModel  # a viewer with no window
    >>> scan = dti.load_scan(dti.sample_folder("body") / "dwi.nii.gz")
    >>> errors = dti.bootstrap_mask(scan, dti.sample_folder("body") / "mask.nii.gz")
    >>> [layer.name for layer in dti.show_analysis(ViewerModel(), errors)]
    ['FA SE', 'MD SE']
    """
    session = Session.of(viewer)
    session.open_analysis(analysis)
    session.add_layers(analysis)
    return session.result_layers.owned_by(analysis.kind)[::-1]
