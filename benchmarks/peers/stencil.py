"""The sparse Jacobian of a nonlinear 5-point stencil, in CasADi.

The unknowns u are input 1 of workloads.py, in f64 and of shape (100, 100), with zeros
all around. With v running over a point's four neighbours, the residual there is

    exp(u) + sum over v of (1 + u^2 + v^2) (v - u)

The output is the 49,600 non-zero entries of its Jacobian, in any order.
"""

from typing import Any

import casadi

SIDE = 100


def residual(u: Any) -> Any:
    """CasADi reads u by columns. The stencil is the same when transposed, as are the entries."""
    row, column = type(u)(1, SIDE), type(u)(SIDE, 1)  # structural zeros
    neighbours = [
        casadi.vertcat(row, u[:-1, :]),
        casadi.vertcat(u[1:, :], row),
        casadi.horzcat(column, u[:, :-1]),
        casadi.horzcat(u[:, 1:], column),
    ]
    base = 1 + u * u
    return sum(((base + v * v) * (v - u) for v in neighbours), casadi.exp(u))
