"""From the series' stored values to one array of magnitudes."""

from collections.abc import Sequence

import numpy as np

from ...core.errors import InputError
from ...core.notices import Notice, Rank
from ..images.image import Image
from .layout import Layout

WRAP = 2**16  # what an unsigned 16-bit sample loses when it is read as a signed one


def _extremes(volume: np.ndarray) -> tuple[float, float]:
    """Of the finite samples."""
    least, greatest = float(volume.min()), float(volume.max())
    if np.isfinite(least) and np.isfinite(greatest):
        return least, greatest
    finite = np.isfinite(volume)
    return float(volume.min(where=finite, initial=0)), float(volume.max(where=finite, initial=0))


def _step(image: Image, volume: np.ndarray) -> float:
    """What one stored unit is worth, if the samples may be signed 16-bit integers, and otherwise 0."""
    if image.scaling:
        slope, intercept = image.scaling
        return slope if intercept == 0 else 0.0
    return float(volume.dtype.kind == "i" and volume.dtype.itemsize == 2)


def _unwrap(parts: Sequence[np.ndarray], step: float) -> bool:
    """Mend unsigned samples that were labelled signed, and say whether there were any.

    They appear far below 0, with hardly any just below it. Phase, and the ringing of interpolation, pass
    smoothly through 0. The very least value alone is padding, and −1 is a saturated sample.
    """
    far = near = 0
    for part in parts:
        stored = (part[part < 0] / step).round()
        far += int(((stored > -WRAP / 2) & (stored < -WRAP / 16)).sum())
        near += int(((stored >= -WRAP / 16) & (stored < -1)).sum())
    if near >= far / 20:
        return False
    for part in parts:
        part[part < 0] += WRAP * step
    return True


def _is_padded(parts: Sequence[np.ndarray], least: float) -> bool:
    """Whether the only negative value is the one that marks the outside of the field of view."""
    return all(np.allclose(part[part < 0], least) for part in parts)


def _check_magnitude(name: str, least: float, greatest: float) -> None:
    if greatest <= 0:
        raise InputError(f"{name} holds no positive values. Choose the magnitude image, or export it again.")
    # Interpolation and denoising leave small negative values; only phase makes them as large as the signal.
    if least < -0.8 * greatest:
        raise InputError(
            f"{name} runs from {least:.3g} to {greatest:.3g}, like a phase image, one part of a complex one, or "
            "integers that overflowed. Choose the magnitude image, or export it again."
        )


def read_samples(images: Sequence[Image], layout: Layout) -> tuple[np.ndarray, list[Notice]]:
    """One volume at a time, so that the scan is in memory only once."""
    data, notices = np.zeros(layout.shape, np.float32, order="F"), []
    for image, (slices, frames) in zip(images, layout.places, strict=True):
        least = greatest = step = 0.0
        for n, volume in enumerate(image.volumes()):
            if np.iscomplexobj(volume):
                volume = abs(volume)
                notices.append(
                    Notice("magnitude", Rank.ROUTINE, "The image is complex; its magnitude was taken.")
                )
            data.T[frames[:, n], slices[:, 0]] = volume.T
            low, high = _extremes(volume)
            least, greatest, step = min(least, low), max(greatest, high), _step(image, volume)
        parts = [data[:, :, k, own[0] : own[-1] + 1] for k, own in zip(slices[:, 0], frames, strict=True)]
        if step > 0 and -WRAP / 2 <= round(least / step) < -WRAP / 16 and _unwrap(parts, step):
            text = "The samples are unsigned but labelled signed, so the brightest had overflowed. They were restored."
            notices.append(Notice("overflow", Rank.NOTE, text))
        elif not (step and round(least / step) == -WRAP / 2 and _is_padded(parts, least)):
            _check_magnitude(image.name, least, greatest)
    return data, notices
