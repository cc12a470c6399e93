from .analyses.bias import inspect_voxel as inspect_voxel
from .analyses.bias import predict_bias as predict_bias
from .analyses.bootstrap import bootstrap_mask as bootstrap_mask
from .analyses.change import ChangeSettings as ChangeSettings
from .analyses.change import measure_change as measure_change
from .analyses.fit import fit_tensors as fit_tensors
from .analyses.heart import HeartSettings as HeartSettings
from .analyses.heart import analyse_heart as analyse_heart
from .analyses.plan import PlanSettings as PlanSettings
from .analyses.plan import plan_scans as plan_scans
from .analyses.points import PointSettings as PointSettings
from .analyses.points import bootstrap_points as bootstrap_points
from .analyses.wall import WallSettings as WallSettings
from .analyses.wall import find_wall as find_wall
from .bayes.settings import BiasSettings as BiasSettings
from .bootstrap.methods import BootstrapSettings as BootstrapSettings
from .cohorts.batch import run_batch as run_batch
from .core.blocks import Control as Control
from .core.errors import CancelledError as CancelledError
from .core.errors import InputError as InputError
from .core.notices import Notice as Notice
from .core.notices import Rank as Rank
from .core.points import Point as Point
from .core.scan import Scan as Scan
from .io.arrays import scan_from_arrays as scan_from_arrays
from .io.load import load_scan as load_scan
from .io.masks import load_mask as load_mask
from .samples import sample_folder as sample_folder
from .saving.analyses import open_analysis as open_analysis
from .saving.analyses import open_tables as open_tables
from .saving.analyses import rerun as rerun
from .saving.analyses import save_analysis as save_analysis
from .study.analysis import Analysis as Analysis
from .study.comparison import compare as compare
from .tensor.estimators import FitSettings as FitSettings

__version__: str
PRODUCT: str
