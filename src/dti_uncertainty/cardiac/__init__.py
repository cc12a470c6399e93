"""The left ventricle: its segments, wall depth and fibre angles, and the clean-up of its frames."""
