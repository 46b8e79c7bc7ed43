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

from results import PEER_TITLES, Result, disagreements, gpu_verdict, table

HERE = Path(__file__).resolve().parent
Command = list[str | Path]

# In eager PyTorch each call is over 100,000 launches, and timing it would take minutes.
SKIPPED_ON_GPU = {("torch", "scan_grad")}

# The first two slow the peers' BLAS, the third slows our compiler, and ccache would skip g++.
UNFAIR_SETTINGS = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "COTAN_VERIFY"
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in UNFAIR_SETTINGS}
ENVIRONMENT["CCACHE_DISABLE"] = "1"


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)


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


def results_of(command: Command) -> list[Result]:
    return [Result(**json.loads(line)) for line in output_of(*command).splitlines()]


def starts_on_gpu(title: str, command: Command) -> bool:
    done = subprocess.run(
        [*command, "--start-only"], env=ENVIRONMENT, capture_output=True, text=True
    )
    if done.returncode != 0:
        reason = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        say(f"{title} is left out, as it does not start on this GPU: {reason}")
    return done.returncode == 0


def peer_commands(device: str, names: Sequence[str]) -> dict[str, Command]:
    """By title, for each peer that can run on a device such as cpu or cuda:0."""
    kind, _, index = device.partition(":")
    if kind == "opencl":
        say("JAX and PyTorch are left out, as they do not run on OpenCL")
        return {}
    ENVIRONMENT["JAX_PLATFORMS"] = "cpu" if kind == "cpu" else "cuda,cpu"
    commands: dict[str, Command] = {}
    for peer, title in PEER_TITLES.items():
        command: Command = [sys.executable, HERE / "peers" / "workloads.py", peer]
        if kind == "cpu":
            commands[title] = [*command, *names]
        elif kept := [name for name in names if (peer, name) not in SKIPPED_ON_GPU]:
            command += ["--gpu", index, *kept]
            if starts_on_gpu(title, command):
                commands[title] = command
    return commands


def measure(commands: dict[str, Command], rounds: int) -> list[Result]:
    """Each library's best times. They take turns, so that a slow spell does not fall on one."""
    best: dict[tuple[str, str], Result] = {}
    for number in range(1, rounds + 1):
        for title, command in commands.items():
            say(f"round {number} of {rounds}: {title}")
            for result in results_of(command):
                earlier = best.get((result.peer, result.workload), result)
                best[result.peer, result.workload] = replace(
                    result,
                    first_call_s=min(result.first_call_s, earlier.first_call_s),
                    best_s=min(result.best_s, earlier.best_s),
                )
    return list(best.values())


def cpu_references(workloads: Path, results: Sequence[Result]) -> list[Result]:
    """cotan's results on the CPU, for the workloads that no peer has run."""
    checked = {result.workload for result in results if result.peer != "cotan"}
    names = [result.workload for result in results if result.workload not in checked]
    if not names:
        return []
    say("checking results against cotan on the CPU")
    return [replace(r, peer="the CPU") for r in results_of([workloads, "--once", *names])]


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
    parser.add_argument("--device", default="cpu", help="cpu, cuda, opencl, or such as cuda:1")
    parser.add_argument("--json", action="store_true", help="print JSON lines, not a table")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each library (3)")
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads to run; all by default")
    args = parser.parse_intermixed_args()

    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    programs = args.build / "benchmarks"
    workloads = programs / "workloads"
    known = output_of(workloads, "--list").split()
    if unknown := set(args.names) - set(known):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}; try {', '.join(known)}")

    names = list(dict.fromkeys(args.names)) or known
    description = output_of(workloads, "--device", args.device, "--describe").strip()
    device = description.split()[0]
    ours: Command = [workloads, "--device", device, *names]
    results = measure({"cotan": ours, **peer_commands(device, names)}, args.rounds)
    faults = disagreements([*results, *cpu_references(workloads, results)])
    if args.json:
        for result in results:
            print(json.dumps(asdict(result)))
    elif device != "cpu":
        print(description, table(results, {}), gpu_verdict(results), sep="\n\n")
    else:
        print(table(results, small_program_costs(programs)))
        if not args.names:
            print(output_of(programs / "loop_scaling"), end="")
    if faults:
        sys.exit("\n  ".join(["bench: results disagree", *faults]))


if __name__ == "__main__":
    main()
