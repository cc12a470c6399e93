"""The tabs on protocols."""
