"""Clean-up of a scan's frames: shifts and deformations are undone, and corrupted frames left out."""

from .notice import motion_notice
from .prepare import PreparedFrames, prepare_frames

__all__ = ["PreparedFrames", "motion_notice", "prepare_frames"]
