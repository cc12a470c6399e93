"""Synthetic scans with known truth."""
