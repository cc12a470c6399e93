"""The tabs that compare places and scans, and plan a study."""
