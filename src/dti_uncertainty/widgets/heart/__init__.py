"""The heart's panel: its wall, its contours and its frames."""
