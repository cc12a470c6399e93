"""DICOM series, and what their headers say."""
