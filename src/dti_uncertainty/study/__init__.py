"""Analyses as users run and keep them: the API, the saved folder, the report, and cohorts."""
