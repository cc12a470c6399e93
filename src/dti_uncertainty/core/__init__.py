"""The data, the settings, and the one loop that gives threads, progress and cancel."""
