"""The heart's figures."""
