"""Clean-up of a beating heart's frames: breathing shifts are undone, and corrupted frames left out."""

from .notice import motion_notice
from .prepare import Prepared, prepare_frames

__all__ = ["Prepared", "motion_notice", "prepare_frames"]
