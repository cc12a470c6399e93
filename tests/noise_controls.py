"""Ways to switch off one part of the noise model, for the control that must fail."""

from dti_uncertainty.noise import model, sources
from dti_uncertainty.noise.model import noise_of


def floor_of(scan):
    return noise_of(scan).floor


def without_source(monkeypatch, name):
    kept = [source for source in sources.SOURCES if source.errors.__name__ != f"_{name}"]
    assert len(kept) == len(sources.SOURCES) - 1
    monkeypatch.setattr(sources, "SOURCES", kept)


def with_floor(monkeypatch, floor):
    """Also for scans whose floor was measured already."""
    monkeypatch.setattr(model.NoiseModel, "floor", property(lambda noise: floor))
