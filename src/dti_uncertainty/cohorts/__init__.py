"""Many subjects: running them, and summarising them by group."""
