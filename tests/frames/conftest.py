import pytest
from harness.phantoms.motion import moving_heart
from harness.truths.motion import BOTH


@pytest.fixture(scope="session")
def breathing():
    """Two moving slices with dropouts, bright blood and a still chest wall. No test may write to them."""
    heart = moving_heart((64, 56, 2), seed=3, **BOTH)
    heart.scan.data.flags.writeable = heart.scan.usable.flags.writeable = False
    assert heart.corrupted.any(axis=1).all()
    return heart
