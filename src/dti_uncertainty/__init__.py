"""Error bars for diffusion tensor MRI: bootstraps of FA and MD, and Bayesian maps of ADC bias."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.blocks import Control as Control
    from .core.errors import CancelledError as CancelledError
    from .core.errors import InputError as InputError
    from .core.points import Point as Point
    from .core.scan import Scan as Scan
    from .core.settings import BiasSettings as BiasSettings
    from .core.settings import BootstrapSettings as BootstrapSettings
    from .core.settings import FitSettings as FitSettings
    from .core.settings import HeartSettings as HeartSettings
    from .core.settings import PointSettings as PointSettings
    from .io.arrays import scan_from_arrays as scan_from_arrays
    from .io.load import load_scan as load_scan
    from .io.masks import load_mask as load_mask
    from .study.analysis import Analysis as Analysis
    from .study.api import analyse_heart as analyse_heart
    from .study.api import bootstrap_mask as bootstrap_mask
    from .study.api import bootstrap_points as bootstrap_points
    from .study.api import compare as compare
    from .study.api import fit_tensors as fit_tensors
    from .study.api import inspect_voxel as inspect_voxel
    from .study.api import predict_bias as predict_bias
    from .study.cohort import run_batch as run_batch
    from .study.samples import sample_folder as sample_folder
    from .study.saved import open_analysis as open_analysis
    from .study.saved import rerun as rerun
    from .study.saved import save_analysis as save_analysis

# Names load on first use, so that `--help` and napari's start-up wait for no library.
_MODULES = {
    "core.blocks": "Control",
    "core.errors": "CancelledError InputError",
    "core.points": "Point",
    "core.scan": "Scan",
    "core.settings": "BiasSettings BootstrapSettings FitSettings HeartSettings PointSettings",
    "io.arrays": "scan_from_arrays",
    "io.load": "load_scan",
    "io.masks": "load_mask",
    "study.analysis": "Analysis",
    "study.api": "analyse_heart bootstrap_mask bootstrap_points compare fit_tensors inspect_voxel predict_bias",
    "study.cohort": "run_batch",
    "study.samples": "sample_folder",
    "study.saved": "open_analysis rerun save_analysis",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
