"""Round numbers for the colour bars and axes that are drawn without matplotlib's own."""

from matplotlib.ticker import MaxNLocator


def ticks_between(low: float, high: float) -> list[tuple[float, str]]:
    """Each tick's share of the way from `low` to `high`, and its label."""
    return [
        (float((tick - low) / (high - low)), f"{round(tick, 9):g}".replace("-", "−"))
        for tick in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
        if low <= tick <= high and low < high
    ]
