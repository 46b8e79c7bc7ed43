"""Time the scalar workloads in CasADi, and print a JSON line for each, as workloads.py does.

The peer `casadi` is its interpreter of scalar (SX) graphs, on the caller's buffers, and `casadi_mx`
that of matrix graphs. `casadi_c` is the C that it generates, compiled by gcc -O2 and called from C.
A first call includes all the building.
"""

import argparse
import ctypes
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import casadi
import numpy as np
from arm import JOINTS, effort
from stencil import SIDE, residual
from workloads import best_time, scalar_expression

BUFFERS: list[Any] = []  # a call does not keep its own alive

# A call from Python would take a good part of the generated code's time.
CALLS_FROM_C = 1000
DRIVER = """
void repeat(int calls, const double* x, double* y) {
  static double work[f_SZ_W + 1];
  for (int i = 0; i < calls; ++i) f(&x, &y, 0, work, 0);
}
"""


def gradient(f: Callable[[Any], Any], size: int, **options: bool) -> Any:
    x = casadi.SX.sym("x", size)
    return casadi.Function("f", [x], [casadi.gradient(f(x), x)], options)


def stencil_jacobian(symbols: Any) -> Any:
    u = symbols.sym("u", SIDE, SIDE)
    return casadi.Function("f", [u], [casadi.jacobian(residual(u), u)])


def interpreted(function: Any, x: Any, y: Any) -> Callable[[], object]:
    buffer, evaluate = function.buffer()
    buffer.set_arg(0, memoryview(x))
    buffer.set_res(0, memoryview(y))
    BUFFERS.append(buffer)
    return evaluate


def compiled(function: Any, x: Any, y: Any) -> Callable[[], object]:
    generator = casadi.CodeGenerator("f")
    generator.add(function)
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "f.c"), Path(folder, "f.so")
        source.write_text(f"{generator.dump()}#define f_SZ_W {function.sz_w()}{DRIVER}")
        subprocess.run(["gcc", "-O2", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
        repeat = ctypes.CDLL(str(library)).repeat
    return partial(repeat, CALLS_FROM_C, *(a.ctypes.data_as(ctypes.c_void_p) for a in (x, y)))


def scalar(operations: int) -> Any:
    return gradient(lambda x: scalar_expression(casadi, x, operations), 16)


arm = partial(gradient, effort, 3 * JOINTS, cse=True)

# For each workload, how each peer builds it.
WAYS: dict[str, dict[str, Callable[[], Any]]] = {
    "scalar_1k": {"casadi": partial(scalar, 1_000)},
    "scalar_10k": {"casadi": partial(scalar, 10_000)},
    "arm": {"casadi": arm, "casadi_c": arm},
    "stencil": {
        "casadi": partial(stencil_jacobian, casadi.SX),
        "casadi_mx": partial(stencil_jacobian, casadi.MX),
    },
}


def measure(name: str, peer: str, build: Callable[[], Any]) -> dict[str, str | float]:
    start = time.perf_counter()
    function = build()
    x, y = np.sin(0.37 * np.arange(function.nnz_in(0)) + 1), np.zeros(function.nnz_out(0))
    bind, calls = (compiled, CALLS_FROM_C) if peer == "casadi_c" else (interpreted, 1)
    run = bind(function, x, y)
    run()
    first_call_s = time.perf_counter() - start
    return {
        "workload": name,
        "peer": peer,
        "first_call_s": first_call_s,
        "best_s": best_time(run) / calls,
        "check": float(y.sum()),
        "norm": math.sqrt(np.square(y).sum()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="+", choices=list(WAYS))
    names = parser.parse_args().names
    gradient(casadi.cos, 1)(1.0)  # keeps start-up out of the first call
    for name in names:
        for peer, build in WAYS[name].items():
            print(json.dumps(measure(name, peer, build)), flush=True)


if __name__ == "__main__":
    main()
