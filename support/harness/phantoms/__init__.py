"""Synthetic hearts that move, taper and lie among other organs."""
