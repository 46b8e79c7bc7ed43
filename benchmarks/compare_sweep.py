"""Look for cliffs: single ops on odd sizes, layouts and types, against JAX and PyTorch."""

import argparse
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from compare import ENVIRONMENT, HERE, say
from results import duration

LEAST_RATIO = 0.8
TOLERANCE = 1e-3  # of a norm; the peers' long f32 sums are no better

# What holds each library to AVX2 on a host that has more.
AS_AVX2 = {
    "COTAN_ISA": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def case(op: str, dtype: str, first: str, second: str = "1", axis: int = 0) -> str:
    return f"{op} {dtype} {first} {second} {axis}"


def elementwise_cases() -> Iterator[str]:
    # Work is cut for threads from about 16,000 additions, or 3,000 maths functions.
    for size in "9", "10", "1001", "30011", "35011", "1000003":
        yield case("add", "float32", size, size)
    for size in "65", "5003", "7001", "1000003":
        yield case("exp", "float32", size)
    for op in "divide", "where", "log", "tanh", "sin", "power":
        yield from (case(op, dtype, "100003", "100003") for dtype in ("float32", "float64"))
    for op in "add", "where", "remainder":
        yield from (case(op, dtype, "300007", "300007") for dtype in ("int8", "int32", "int64"))
    for rows, columns in (100003, 2), (100003, 3), (50001, 5), (20001, 17), (3, 100003):
        for other in f"{columns}", f"{rows}x1":
            yield case("add", "float32", f"{rows}x{columns}", other)


def axis_cases() -> Iterator[str]:
    for shape in "100003x2", "100003x3", "30011x10", "20001x17", "1001x1003", "3x100003":
        for op in "sum", "max", "argmax", "softmax", "cumsum":
            yield from (case(op, "float32", shape, axis=axis) for axis in (0, 1))
        yield case("swap", "float32", shape)
        yield case("concatenate", "float32", shape, shape, 1)
    for axis in range(3):
        for dtype in "float32", "float64", "int8", "int32":
            yield from (case(op, dtype, "67x65x129", axis=axis) for op in ("sum", "max"))
        yield from (case(op, "float64", "67x65x129", axis=axis) for op in ("var", "softmax"))
    for shape in "2047x64", "2049x64":  # a longer f32 sum runs in f64
        yield case("sum", "float32", shape)
    for dtype in "float32", "float64", "int8":
        yield from (case("swap", dtype, "1024x1024"), case("swap", dtype, "67x65x129", axis=1))
    yield from (case(op, "float32", "1000003") for op in ("sum", "max", "argmax", "var"))


def product_cases() -> Iterator[str]:
    squares = [(n, n, n) for n in (16, 17, 33, 63, 65, 127, 257, 513)]
    thin = [(1, 1001, 1003), (1001, 1003, 1), (2, 1001, 1003), (1001, 1003, 2), (8, 1024, 1024)]
    thin += [(1001, 4, 1003), (1001, 5, 1003), (10007, 3, 3), (3, 100003, 3), (10, 10007, 10)]
    thin += [(4099, 64, 10), (64, 4099, 64)]
    for m, k, n in squares + thin:
        yield case("matmul", "float32", f"{m}x{k}", f"{k}x{n}")
        yield case("matmul", "float64", f"{m}x{k}", f"{k}x{n}")
        yield case("matmul_tn", "float32", f"{k}x{m}", f"{k}x{n}")
        yield case("matmul_nt", "float32", f"{m}x{k}", f"{n}x{k}")
    for shape in "10007x3x3", "5003x4x4", "2003x8x8", "501x17x17", "31x65x65":
        yield from (case(op, "float32", shape, shape) for op in ("matmul", "matmul_nt"))
    yield case("matmul", "int32", "257x257", "257x257")


def run(
    command: list[str | Path], cases: list[str], settings: dict[str, str]
) -> list[tuple[float, ...]]:
    output = subprocess.check_output(
        command, input="\n".join(cases), env=ENVIRONMENT | settings, text=True
    )
    return [tuple(map(float, line.split())) for line in output.splitlines()]


def best_times(
    args: argparse.Namespace, cases: list[str], settings: dict[str, str]
) -> list[list[float]]:
    """For each case, the times of cotan, JAX and PyTorch."""
    script = HERE / "peers" / "sweep.py"
    commands = [[args.build / "benchmarks" / "sweep"]]
    commands += [[sys.executable, "-B", script, peer] for peer in ("jax", "torch")]
    times = []
    for name, *each in zip(cases, *(run(c, cases, settings) for c in commands), strict=True):
        if not all(math.isclose(each[0][1], norm, rel_tol=TOLERANCE) for _, norm in each):
            sys.exit(f"bench: the norms of {name} disagree: {[norm for _, norm in each]}")
        times.append([seconds for seconds, _ in each])
    return times


def ratio(times: list[float]) -> float:
    return min(times[1:]) / times[0]


def sweep(args: argparse.Namespace, title: str, settings: dict[str, str]) -> None:
    say(title)
    cases = [*elementwise_cases(), *axis_cases(), *product_cases()]
    cases = [name for name in cases if name.startswith(tuple(args.ops) or "")]
    times = dict(zip(cases, best_times(args, cases, settings), strict=True))
    # Each timing is short, so all three libraries get two more tries wherever it is close.
    for _ in range(2):
        close = [name for name in cases if ratio(times[name]) < 1]
        for name, again in zip(close, best_times(args, close, settings), strict=True):
            times[name] = list(map(min, times[name], again))

    ratios = {name: ratio(each) for name, each in times.items()}
    low = sorted((name for name in cases if ratios[name] < args.below), key=ratios.__getitem__)
    mean = statistics.geometric_mean(ratios.values())
    print(f"{title}: {len(cases)} cases, geometric mean {mean:.2f}×, ", end="")
    print(f"least {min(ratios.values()):.2f}×, {len(low)} below {args.below}×")
    for name in low:
        cells = [*map(duration, times[name]), f"{ratios[name]:.2f}×"]
        print(f"  {name:48}" + "".join(cell.rjust(10) for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-sweep", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--below", type=float, default=LEAST_RATIO, help="list ratios below this")
    parser.add_argument("ops", nargs="*", metavar="OP", help="ops to time; all by default")
    args = parser.parse_intermixed_args()
    print("A listed case has the times of cotan, JAX and PyTorch, and the ratio.")
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    widths = {"AVX-512": {}, "AVX2": AS_AVX2} if has_avx512 else {"the host's vectors": {}}
    cores = sorted(os.sched_getaffinity(0))
    for count in sorted({len(cores), 1}, reverse=True):
        os.sched_setaffinity(0, cores[:count])
        for width, settings in widths.items():
            sweep(args, f"{width}, {count} of {len(cores)} cores", settings)


if __name__ == "__main__":
    main()
