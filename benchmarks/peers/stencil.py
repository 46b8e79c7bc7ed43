"""The sparse Jacobian of a nonlinear 5-point stencil, in CasADi.

The unknowns u are input 1 of workloads.py, in f64 and of shape (100, 100), with zeros
all around. With v running over a point's four neighbours, the residual there is

    exp(u) + sum over v of (1 + u^2 + v^2) (v - u)

The output is the 49,600 non-zero entries of its Jacobian, in any order.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

SIDE = 100


def stencil(symbols: str = "SX") -> Callable[[], Sequence[Any]]:
    """Build the Jacobian from SX or MX symbols, and give a call that evaluates it in place.

    SX evaluates about twice as fast, and MX builds about ten times as fast.
    """
    import casadi

    kind = getattr(casadi, symbols)
    u = kind.sym("u", SIDE, SIDE)
    row, column = kind(1, SIDE), kind(SIDE, 1)  # structural zeros
    neighbours = [
        casadi.vertcat(row, u[:-1, :]),
        casadi.vertcat(u[1:, :], row),
        casadi.horzcat(column, u[:, :-1]),
        casadi.horzcat(u[:, 1:], column),
    ]
    base = 1 + u * u
    residual = casadi.exp(u)
    for v in neighbours:
        residual += (base + v * v) * (v - u)
    function = casadi.Function("jacobian", [u], [casadi.jacobian(residual, u)])

    # CasADi reads this by columns. The stencil is the same when transposed, and so are the entries.
    values = np.sin(0.37 * np.arange(SIDE * SIDE) + 1)
    entries = np.empty(function.nnz_out(0))
    buffer, evaluate = function.buffer()
    buffer.set_arg(0, memoryview(values))
    buffer.set_res(0, memoryview(entries))

    def run(_alive: object = (buffer, values)) -> Sequence[Any]:
        evaluate()
        return [entries]

    return run
