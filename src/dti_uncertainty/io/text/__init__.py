"""Numbers, sheets and tables as text."""
