"""Named sets of encoding directions."""

DIAGONALS = {
    "diagonal-1": (1, 1, 1),
    "diagonal-2": (-1, 1, 1),
    "diagonal-3": (1, -1, 1),
    "diagonal-4": (1, 1, -1),
}
DIRECTIONS = {
    "orthogonal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "tetrahedral": list(DIAGONALS.values()),
    "six": [(0, -1, 1), (0, -1, -1), (-1, 0, 1), (-1, 0, -1), (1, -1, 0), (-1, -1, 0)],
    **{name: [vector] for name, vector in DIAGONALS.items()},
    "x": [(1, 0, 0)],
    "y": [(0, 1, 0)],
    "z": [(0, 0, 1)],
}
