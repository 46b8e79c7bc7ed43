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

from chart import chart
from results import (
    PEER_TITLES,
    VARIANTS,
    WORK,
    Result,
    aligned,
    by_peer,
    disagreements,
    gpu_verdict,
    original,
    ratio_to_peers,
    rivals_table,
    table,
)

HERE = Path(__file__).resolve().parent
Command = list[str | Path]

SKIPPED = {
    ("torch", "ode_grad"),  # it has no adaptive solver of its own
    ("torch.compile", "ode_grad"),
    ("torch.compile", "scan_grad"),  # it would unroll 10,000 steps
    *(("torch.compile", name) for name in ("eager", "sort", "embedding_grad")),  # as in eager
}
# In eager PyTorch each call is over 100,000 launches, and timing it would take minutes. A host
# with a GPU need not have Diffrax.
SKIPPED_ON_GPU = {("torch", "scan_grad"), ("jax", "ode_grad")}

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
        skipped = SKIPPED if kind == "cpu" else SKIPPED | SKIPPED_ON_GPU
        kept = [name for name in names if (peer, name) not in skipped]
        command += kept if kind == "cpu" else ["--gpu", index, *kept]
        if kept and (kind == "cpu" or (peer != "torch.compile" and starts_on_gpu(title, command))):
            commands[title] = command
    return commands


def scalar_commands(programs: Path, names: Sequence[str]) -> dict[str, Command]:
    commands: dict[str, Command] = {}
    if names:
        commands["cotan, compiled ahead"] = [programs / "scalar_workloads", *names]
    if own := [name for name in names if name not in VARIANTS]:
        commands["CasADi"] = [sys.executable, "-B", HERE / "peers" / "symbolic.py", *own]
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


def peak_memory(*command: str | Path) -> int:
    process = subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"bench: `{' '.join(map(str, command))}` failed")
    return usage.ru_maxrss * 1024


def memory_table(workloads: Path, names: Sequence[str]) -> str:
    """What a first step adds to the peak of a process that has only compiled `call`."""
    jax: Command = [sys.executable, HERE / "peers" / "workloads.py", "jax"]
    commands: list[Command] = [[workloads, "--once"], [*jax, "--once"]]
    idle = [peak_memory(*command, "call") for command in commands]
    rows = [["peak memory", "cotan", "JAX"]]
    for name in names:
        peaks = (peak_memory(*command, name) - base for command, base in zip(commands, idle))
        rows.append([name, *(f"{peak / 2**20:.1f} MiB" for peak in peaks)])
    return "\n".join(aligned(rows))


def limits_table(limits: Path, results: Sequence[Result], names: Sequence[str]) -> str:
    """How near each workload comes to the limit that bounds it."""
    sizes = [str(WORK[name].bytes) for name in names]
    peak, *bandwidths = map(float, output_of(limits, *sizes).split())
    rows = [["share of a limit", "bound by", "which is", "share"]]
    for name, bandwidth in zip(names, bandwidths):
        least_s, bound, rate = max(
            (WORK[name].multiply_adds / peak, "arithmetic", f"{2 * peak / 1e9:.0f} GFLOP/s"),
            (WORK[name].bytes / bandwidth, "copying", f"{bandwidth / 1e9:.0f} GB/s"),
        )
        rows.append([name, bound, rate, f"{least_s / by_peer(results, name)['cotan'].best_s:.0%}"])
    return "\n".join(aligned(rows))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--device", default="cpu", help="cpu, cuda, opencl, or such as cuda:1")
    parser.add_argument("--json", action="store_true", help="print JSON lines, not a table")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each library (3)")
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads to run; all by default")
    args = parser.parse_intermixed_args()

    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    programs = args.build / "benchmarks"
    workloads = programs / "workloads"
    description = output_of(workloads, "--device", args.device, "--describe").strip()
    device = description.split()[0]
    known = output_of(workloads, "--list").split()
    scalar = output_of(programs / "scalar_workloads", "--list").split() if device == "cpu" else []
    if unknown := set(args.names) - {*known, *scalar}:
        parser.error(
            f"there is no workload {', '.join(sorted(unknown))}; try {', '.join(known + scalar)}"
        )

    chosen = {*args.names, *map(original, args.names)} or {*known, *scalar}
    names, scalar = ([name for name in each if name in chosen] for each in (known, scalar))
    plain = [name for name in names if name not in VARIANTS]
    commands = scalar_commands(programs, scalar)
    if names:
        commands = {
            "cotan": [workloads, "--device", device, *names],
            **peer_commands(device, plain),
            **commands,
        }
    results = measure(commands, args.rounds)
    on_arrays = [result for result in results if result.workload in plain]
    faults = disagreements([*results, *cpu_references(workloads, on_arrays)])

    if args.chart:
        ratios = {name: ratio_to_peers(by_peer(results, name)) for name in plain}
        args.chart.write_text(chart({name: ratio for name, ratio in ratios.items() if ratio}))
    if args.json:
        for result in results:
            print(json.dumps(asdict(result)))
    else:
        tables = (
            [table(on_arrays, small_program_costs(programs) if device == "cpu" else {})]
            if plain
            else []
        )
        if others := [name for name in scalar + names if name not in plain]:
            tables.append(rivals_table(results, others))
        if device == "cpu" and (bounded := [name for name in plain if name in WORK]):
            tables.append(limits_table(programs / "limits", results, bounded))
        if device == "cpu" and (steps := [name for name in plain if name.endswith("_step")]):
            tables.append(memory_table(workloads, steps))
        if device != "cpu":
            tables = [description, *tables, gpu_verdict(results)]
        print(*tables, sep="\n\n")
        if device == "cpu" and not args.names:
            print(
                output_of(programs / "loop_scaling"),
                output_of(programs / "graph_scaling"),
                sep="",
                end="",
            )
    if faults:
        sys.exit("\n  ".join(["bench: results disagree", *faults]))


if __name__ == "__main__":
    main()
