"""The report and the figures of a saved analysis."""
