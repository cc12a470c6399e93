"""Small positive definite systems. Matrices are packed: the lower triangle, row by row."""

from .compiler import inline
from .vector import Lanes, sqrt


@inline
def at(row: int, column: int) -> int:
    """Where an element with column ≤ row is packed."""
    return row * (row + 1) // 2 + column


@inline
def factorise(matrix: Lanes, factor: Lanes, size: int) -> None:
    """Find L with L Lᵀ = matrix. The diagonal of `factor` holds the reciprocals of L's."""
    # Column by column, since the rows of a column do not wait for each other.
    for column in range(size):
        for row in range(size):  # loops of constant length are unrolled
            if row >= column:
                rest = matrix[at(row, column)]
                for inner in range(size):
                    if inner < column:
                        rest -= factor[at(row, inner)] * factor[at(column, inner)]
                factor[at(row, column)] = (
                    1.0 / sqrt(rest) if row == column else rest * factor[at(column, column)]
                )


@inline
def solve_lower(factor: Lanes, vector: Lanes, size: int) -> None:
    """Replace v by L⁻¹ v."""
    for row in range(size):
        rest = vector[row]
        for column in range(row):
            rest -= factor[at(row, column)] * vector[column]
        vector[row] = rest * factor[at(row, row)]


@inline
def solve_upper(factor: Lanes, vector: Lanes, size: int) -> None:
    """Replace v by L⁻ᵀ v."""
    for step in range(size):
        column = size - 1 - step
        rest = vector[column]
        for row in range(column + 1, size):
            rest -= factor[at(row, column)] * vector[row]
        vector[column] = rest * factor[at(column, column)]


@inline
def solve(factor: Lanes, vector: Lanes, size: int) -> None:
    """Replace v by (L Lᵀ)⁻¹ v."""
    solve_lower(factor, vector, size)
    solve_upper(factor, vector, size)
