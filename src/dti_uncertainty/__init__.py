"""Error bars for diffusion tensor MRI: bootstraps of FA and MD, and Bayesian maps of ADC bias."""

import lazy_loader

__version__ = "0.2.0"
PRODUCT = "napari-dti-uncertainty"

# The public names are listed in __init__.pyi. They load on first use, so that nothing waits for a library that it
# does not need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
