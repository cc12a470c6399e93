"""Standard errors and intervals by resampling."""
