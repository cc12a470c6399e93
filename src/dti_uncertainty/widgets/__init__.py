"""The three dock widgets and their parts: the only code that imports Qt."""
