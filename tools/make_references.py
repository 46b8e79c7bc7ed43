"""Records JAX's results for the op table, so that the tests need no Python.

Usage: make_references.py [NAME...]

Each `jax(expression, calls, dtypes)` in tests/ops/NAME_rows.cpp becomes a section of
tests/ops/references/NAME.txt; tests/ops/table.hpp describes the arguments. Run this with a Python
that has JAX, such as the one that `./dev bench` installs.
"""

import ast
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "ops"
ROW = re.compile(r'\bjax\(((?:\s*"[^"]*",?)+)\)')
LONGEST_IN_FULL = 6  # a longer result is recorded as its digest

FLOATS = ["f32", "f64"]
INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
DTYPE_SETS = {"floats": FLOATS, "numbers": FLOATS + INTEGERS, "all": FLOATS + INTEGERS + ["bool"]}
NAMES = {
    "np": np,
    "jnp": jax.numpy,
    "nn": jax.nn,
    "lax": jax.lax,
    "jax": jax,
    "jsp": jax.scipy,
    "random": jax.random,
    "key": jax.random.key,
    "key_data": jax.random.key_data,
}


# The next three functions mirror those of tests/ops/jax_cases.cpp.
def scattered(count: int, stream: int) -> Any:
    return (np.arange(count) * (1543 + 202 * stream) + 977 * stream + 611) % 4093


def make_operand(text: str, position: int, dtype: str) -> Any:
    sizes, _, bound = text.partition("<")
    shape = [] if sizes == "()" else [int(size) for size in sizes.split("x")]
    n = scattered(math.prod(shape), position).reshape(shape)
    if bound:
        return (n % (2 * int(bound)) - int(bound)).astype(np.int32)
    if dtype == "bool":
        return n % 3 == 0
    kind, width = dtype[0], int(dtype[1:])
    values = (n - 2046.25) / 1024 if kind == "f" else n % 251 - (125 if kind == "i" else 0)
    return values.astype(f"{kind}{width // 8}")


def digest(values: Any) -> list[float]:
    weights = [1 + scattered(values.size, stream) % 61 for stream in (5, 6)]
    if values.dtype.kind == "f":
        return [math.fsum(values * (w + 30) / 64) for w in weights]
    return [int(np.sum(values.astype(np.int64) * w)) for w in weights]


def joined(*results: Any) -> Any:
    """The elements of each result and then its sizes, as in tests/ops/numpy_rows.cpp."""
    parts = [(x.ravel(), jax.numpy.array(x.shape, x.dtype)) for x in results]
    return jax.numpy.concatenate([part for pair in parts for part in pair])


def evaluate(expression: str, call: str, dtype: str) -> Any:
    with jax.enable_x64(dtype.endswith("64")):
        operands = {
            "abc"[position]: jax.numpy.asarray(make_operand(text, position, dtype))
            for position, text in enumerate(call.split())
        }
        return np.asarray(eval(expression, NAMES | operands | {"joined": joined}))


def dtype_name(dtype: Any) -> str:
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def describe(result: Any) -> str:
    """The shape and the values, as `2x3|1 2 3 4 5 6`."""
    flat = result.ravel()
    in_full = flat.size <= LONGEST_IN_FULL
    numbers = flat.tolist() if in_full else digest(flat)
    words = [f"{x:.14g}" if isinstance(x, float) else str(int(x)) for x in numbers]
    shape = "x".join(map(str, result.shape)) or "()"
    return f"{shape}|{'' if in_full else 'digest '}{' '.join(words)}"


def record_call(expression: str, call: str, dtypes: list[str]) -> Iterator[str]:
    """A line for each distinct result."""
    results = {dtype: evaluate(expression, call, dtype) for dtype in dtypes}
    groups: dict[str, list[str]] = {}
    for dtype, result in results.items():
        gives = dtype_name(result.dtype)
        # The operands are the same in both float types, so f64 has the better value for f32 too.
        best = results.get("f64", result) if dtype == gives == "f32" else result
        groups.setdefault(describe(best), []).append(
            dtype if gives == dtype else f"{dtype}>{gives}"
        )
    for text, names in groups.items():
        yield f"  {call}|{' '.join(names)}|{text}"


def record_row(expression: str, calls: str, dtype_set: str = "all") -> Iterator[str]:
    yield f"{expression} | {calls} | {dtype_set}"
    dtypes = DTYPE_SETS.get(dtype_set, [dtype_set])
    first, *others = calls.split("; ")
    yield from record_call(expression, first, dtypes)
    for call in others:
        yield from record_call(expression, call, [dtype for dtype in dtypes if dtype in FLOATS])


def main() -> None:
    heading = f"# Written by tools/make_references.py with JAX {jax.__version__}. Do not edit."
    for source in sorted(FOLDER.glob("*_rows.cpp")):
        name = source.stem.removesuffix("_rows")
        rows = dict.fromkeys(ROW.findall(source.read_text()))
        if rows and name in (sys.argv[1:] or [name]):
            lines = [line for row in rows for line in record_row(*ast.literal_eval(f"({row})"))]
            (FOLDER / "references" / f"{name}.txt").write_text("\n".join([heading, *lines]) + "\n")


if __name__ == "__main__":
    main()
