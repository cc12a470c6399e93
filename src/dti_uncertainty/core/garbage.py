"""For processes of our own that only compute: the command, and a cohort's workers. Never for a host such as napari."""

import gc


def collect_seldom() -> None:
    """Imports and figures make many small objects that stay, and searching them for garbage takes a fifth of their time."""
    gc.set_threshold(100_000, 20, 100)
