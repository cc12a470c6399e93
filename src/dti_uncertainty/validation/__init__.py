"""The simulation studies, which check the methods against known truth."""
