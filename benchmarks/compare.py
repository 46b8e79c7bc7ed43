"""Run the workloads in cotan and in its peers, check that they agree, and compare their times."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from results import PEER_TITLES, Result, disagreements, table

HERE = Path(__file__).resolve().parent

# The first two slow the peers' BLAS, the third slows our compiler, and ccache would skip g++.
UNFAIR_SETTINGS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "COTAN_VERIFY"
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in UNFAIR_SETTINGS} | {
    "CCACHE_DISABLE": "1",
    "JAX_PLATFORMS": "cpu",
}


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"bench: `{' '.join(map(str, command))}` failed with status {done.returncode}")
    return done.stdout


def best_wall_time(runs: int, *command: str | Path) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        output_of(*command)
        times.append(time.perf_counter() - start)
    return min(times)


def measure(workloads: Path, names: Sequence[str], rounds: int) -> list[Result]:
    """Each library's best times. They take turns, so that a slow spell does not fall on one."""
    runs: list[tuple[str, list[str | Path]]] = [("cotan", [workloads, *names])]
    for peer, title in PEER_TITLES.items():
        runs.append((title, [sys.executable, HERE / "peers" / "workloads.py", peer, *names]))
    best: dict[tuple[str, str], Result] = {}
    for number in range(1, rounds + 1):
        for title, command in runs:
            print(f"bench: round {number} of {rounds}: {title}", file=sys.stderr)
            for line in output_of(*command).splitlines():
                result = Result(**json.loads(line))
                earlier = best.get((result.peer, result.workload), result)
                best[result.peer, result.workload] = replace(
                    result,
                    first_call_s=min(result.first_call_s, earlier.first_call_s),
                    best_s=min(result.best_s, earlier.best_s),
                )
    return list(best.values())


def small_program_costs(programs: Path) -> dict[str, float]:
    """What a program that only adds two arrays takes to run, and to compile."""
    compiler = (programs / "compiler.txt").read_text()
    flags = "-std=c++20", "-O2", f"-I{HERE.parent / 'include'}", "-c", "-o", os.devnull
    return {
        "a + b: start-up": best_wall_time(20, programs / "add_two_arrays"),
        "a + b: compile": best_wall_time(3, compiler, *flags, HERE / "add_two_arrays.cpp"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--json", action="store_true", help="print JSON lines, not a table")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each library (3)")
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads to run; all by default")
    args = parser.parse_intermixed_args()

    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    programs = args.build / "benchmarks"
    known = output_of(programs / "workloads", "--list").split()
    if unknown := set(args.names) - set(known):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; try {', '.join(known)}")

    results = measure(programs / "workloads", list(dict.fromkeys(args.names)) or known, args.rounds)
    if args.json:
        for result in results:
            print(json.dumps(asdict(result)))
    else:
        print(table(results, small_program_costs(programs)))
        if not args.names:
            print(output_of(programs / "loop_scaling"), end="")
    if faults := disagreements(results):
        sys.exit("\n  ".join(["bench: results disagree", *faults]))


if __name__ == "__main__":
    main()
