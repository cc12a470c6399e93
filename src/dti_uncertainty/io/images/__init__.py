"""Image files, format by format."""
