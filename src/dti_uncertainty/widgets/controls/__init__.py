"""Small controls that know nothing of any one analysis."""
