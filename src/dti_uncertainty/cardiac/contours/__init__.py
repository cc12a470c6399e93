"""The left ventricle's wall as contours: found from one click, edited by their handles, and filled in."""

ENDO, EPI = CONTOURS = ("endo", "epi")
