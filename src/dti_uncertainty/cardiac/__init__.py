"""The left ventricle: its wall, segments, fibre angles and tables."""
