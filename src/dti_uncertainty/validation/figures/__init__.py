"""The figures of the simulation studies."""
