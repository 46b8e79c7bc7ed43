"""Time single ops over awkward sizes, layouts and types, in JAX (jitted) or PyTorch (eager).

Usage: sweep.py {jax,torch} < CASES

A case is a line: an op, a dtype, the shapes of two inputs, and an axis. Inputs are those of
workloads.py, of scale 50 for integers. For each case, prints the best time and the result's norm.
"""

import sys
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import torch
from workloads import NAMESPACE, Array, best_time, inputs, spec, start_back_end

MEASURE_S = 0.05


def ops(peer: str) -> dict[str, Callable[..., Array]]:
    xp, is_jax = NAMESPACE[peer], peer == "jax"
    softmax = jax.nn.softmax if is_jax else torch.softmax

    def swap(x: Array, y: Array, axis: int) -> Array:
        swapped = xp.swapaxes(x, axis, axis + 1)
        return swapped if is_jax else swapped.contiguous()

    return {
        "add": lambda x, y, axis: x + y,
        "divide": lambda x, y, axis: x / (y + 200),
        "remainder": lambda x, y, axis: x % 7,
        "where": lambda x, y, axis: xp.where(x > y, x, 2 * y),
        "exp": lambda x, y, axis: xp.exp(x),
        "log": lambda x, y, axis: xp.log(x + 2),
        "tanh": lambda x, y, axis: xp.tanh(x),
        "sin": lambda x, y, axis: xp.sin(x),
        "power": lambda x, y, axis: (x + 2) ** y,
        "sum": lambda x, y, axis: x.sum(axis),
        "max": lambda x, y, axis: xp.amax(x, axis),
        "argmax": lambda x, y, axis: x.argmax(axis),
        "var": lambda x, y, axis: xp.var(x, axis, correction=0),
        "softmax": lambda x, y, axis: softmax(x, axis),
        "cumsum": lambda x, y, axis: x.cumsum(axis),
        "swap": swap,
        "concatenate": lambda x, y, axis: xp.concatenate([x, y], axis),
        "matmul": lambda x, y, axis: x @ y,
        "matmul_tn": lambda x, y, axis: x.mT @ y,
        "matmul_nt": lambda x, y, axis: x @ y.mT,
    }


def measure(peer: str, op: str, dtype: str, first: str, second: str, axis: str) -> str:
    scale = 1 if dtype.startswith("float") else 50
    specs = (spec(*map(int, shape.split("x")), scale=scale) for shape in (first, second))
    f = partial(ops(peer)[op], axis=int(axis))
    arrays = inputs(peer, *specs, dtype=np.dtype(dtype).type)
    run = partial(jax.jit(f) if peer == "jax" else f, *arrays)
    norm = np.sqrt(np.square(np.asarray(run(), np.float64)).sum())
    waited = (lambda: run().block_until_ready()) if peer == "jax" else run
    return f"{best_time(waited, MEASURE_S)} {norm}"


if __name__ == "__main__":
    start_back_end(sys.argv[1], None)
    for line in sys.stdin:
        print(measure(sys.argv[1], *line.split()))
