"""Time two single-threaded ranks against one, bare MPI, PyTorch and the model of a step."""

import argparse
import math
import sys
from pathlib import Path

from compare import ENVIRONMENT, HERE, output_of
from results import aligned, duration


def sum_time(size: float, ranks: int, latency: float, bandwidth: float) -> float:
    """Of `size` bytes. docs/distributed.md has the model."""
    return latency * math.log2(ranks) + 2 * (ranks - 1) / ranks * size / bandwidth


def figures(*command: str | Path) -> dict[str, float]:
    return {name: float(x) for name, x in map(str.split, output_of(*command).splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-distributed", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("launcher", nargs="*", help="what starts two ranks, for `mpirun -n 2`")
    args = parser.parse_args()
    ENVIRONMENT.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    program = args.build / "benchmarks" / "distributed"
    one, two = figures(program), figures(*(args.launcher or ["mpirun", "-n", "2"]), program)

    latency, bandwidth = two["small_sum"], two["large_sum_bytes"] / two["large_sum"]
    print(f"latency {duration(latency)}, bare {duration(two['small_sum_bare'])}")
    print(f"bandwidth {bandwidth / 1e9:.3g} GB/s, ", end="")
    print(f"{two['large_sum_bare'] / two['large_sum']:.0%} of a bare MPI_Allreduce")
    rows = [["step", "one rank", "computing", "predicted", "one bucket", "buckets", "speed-up"]]
    for name in "cnn", "wide":
        computing = two[f"{name}_alone"]
        predicted = computing + sum_time(two[f"{name}_bytes"], 2, latency, bandwidth)
        times = one[name], computing, predicted, two[f"{name}_one_bucket"], two[name]
        rows.append([name, *map(duration, times), f"{one[name] / two[name]:.2f}×"])
    print(*aligned(rows), sep="\n")
    if not args.launcher:
        script = HERE / "peers" / "data_parallel.py"
        ddp = float(output_of(sys.executable, "-B", script, "2").split()[-1])
        print(f"cnn in DistributedDataParallel {duration(ddp)}, {ddp / two['cnn']:.2f}× ours")


if __name__ == "__main__":
    main()
