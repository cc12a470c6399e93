"""Results as folders: saved, opened and repeated."""
