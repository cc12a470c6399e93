"""What an analysis tells its user beside the numbers."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

MOST_LISTED = 6  # names in a sentence


class Rank(IntEnum):
    """How much a notice matters. Notices are shown in this order.

    A WARNING may change a conclusion, a NOTE says what was assumed or left out, and ROUTINE records what was done.

    Examples
    --------
    >>> dti.Rank.WARNING < dti.Rank.ROUTINE
    True
    """

    WARNING = 0
    NOTE = 1
    ROUTINE = 2


class Notice(str):
    """A message with a code and a rank. It prints and compares as its text.

    Parameters
    ----------
    code
        A short name for the cause, such as "motion". Programs test this, and never the text.
    rank
        How much it matters.
    text
        Whole sentences for the user.

    Examples
    --------
    >>> notice = dti.Notice("clipped", dti.Rank.WARNING, "Some samples are clipped.")
    >>> notice.code, notice == "Some samples are clipped."
    ('clipped', True)
    """

    code: str
    rank: Rank

    def __new__(cls, code: str, rank: Rank, text: str) -> "Notice":
        notice = super().__new__(cls, text)
        notice.code, notice.rank = code, rank
        return notice

    def __getnewargs__(self) -> tuple[str, Rank, str]:  # type: ignore[override]
        return self.code, self.rank, str(self)


def ranked(notices: Iterable[str]) -> tuple[Notice, ...]:
    """Each notice once, with those that matter most first. Plain text counts as a note."""
    whole = [text if isinstance(text, Notice) else Notice("note", Rank.NOTE, text) for text in notices]
    return tuple(sorted(dict.fromkeys(whole), key=lambda notice: notice.rank))


def counted(number: int, noun: str) -> str:
    """As in '1 voxel' and '2,400 voxels'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object], separator: str = ", ") -> str:
    """As in 'a, b and c', or 'a, b, c, d, e and 12 more'."""
    words = list(map(str, names))
    if len(words) > MOST_LISTED:
        words[MOST_LISTED - 1 :] = [f"{len(words) - MOST_LISTED + 1:,} more"]
    *others, last = words
    return f"{separator.join(others)} and {last}" if others else last


def listed_labels(labels: Sequence[int]) -> str:
    """As in 'label 3' and 'labels 3, 4 and 7'."""
    return f"{'label' if len(labels) == 1 else 'labels'} {listed(labels)}"
