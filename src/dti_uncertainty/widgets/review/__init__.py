"""Going through a study, scan by scan."""
