#!/usr/bin/env python3
"""Run cotan's GPU tests and benchmarks. It needs no network and no compiler.

  ./run                          all three of these
  ./run test [SUITE...]          the tests in tests/gpu_suites.txt
  ./run limits                   kernels against the copy bandwidth, and against cuBLAS
  ./run bench [WORKLOAD...]      workloads against JAX and PyTorch, if this Python has them

The status is 1 if a test fails, a result is wrong or the device is absent. A missed target for
speed is only reported.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
SUITE_LIST = Path("tests/gpu_suites.txt")
DEVICE_IS_ABSENT = 77
GTEST_MARK = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)")


@dataclass(frozen=True)
class Suite:
    name: str
    filter: str

    @property
    def program(self) -> Path:
        return Path("tests") / f"{self.name}_tests"


@dataclass(frozen=True)
class Outcome:
    passed: bool
    remark: str


def read_suites(root: Path) -> list[Suite]:
    lines = [
        line.partition("#")[0].split() for line in (root / SUITE_LIST).read_text().splitlines()
    ]
    return [Suite(*words) for words in lines if words]


def describe(status: int) -> str:
    if status == DEVICE_IS_ABSENT:
        return "the device is absent"
    return f"killed by signal {-status}" if status < 0 else f"status {status}"


def run_shard(suite: Suite, device: str, shard_count: int, shard: int) -> tuple[Counter[str], str]:
    """How many tests ended each way, and what else went wrong. Only failures' output is shown."""
    environment = os.environ | {
        "COTAN_TEST_DEVICE": device,
        "COTAN_VERIFY": "1",
        "COTAN_SOURCE_DIR": str(BUNDLE),
        "GTEST_TOTAL_SHARDS": str(shard_count),
        "GTEST_SHARD_INDEX": str(shard),
    }
    endings: Counter[str] = Counter()
    running, output = "", ""
    with subprocess.Popen(
        [BUNDLE / suite.program, f"--gtest_filter={suite.filter}", "--gtest_color=no"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            output += line
            mark = GTEST_MARK.search(line)
            if mark and mark[1] == "RUN":
                running, output = mark[2], line
            elif mark and mark[2] == running:
                endings[mark[1]] += 1
                if mark[1] == "FAILED":
                    print(output, end="", flush=True)
                running = output = ""
    if not running and process.returncode == (1 if endings["FAILED"] else 0):
        return endings, ""
    print(output, end="", flush=True)
    return endings, describe(process.returncode) + (f" in {running}" if running else "")


def run_suite(suite: Suite, device: str, jobs: int) -> Outcome:
    with ThreadPoolExecutor(jobs) as pool:
        shards = list(pool.map(partial(run_shard, suite, device, jobs), range(jobs)))
    endings = sum((counts for counts, _ in shards), Counter[str]())
    faults = dict.fromkeys(fault for _, fault in shards if fault)
    tally = f"{endings['OK']} passed, {endings['FAILED']} failed, {endings['SKIPPED']} skipped"
    remark = "; ".join([tally, *faults])
    print(remark)
    # A filter that matches nothing must not look like a success.
    return Outcome(endings["OK"] > 0 and not endings["FAILED"] and not faults, remark)


def run_benchmark(*command: str | Path) -> Outcome:
    """Both benchmarks end with a line that says how they stand against their targets."""
    last = ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for last in process.stdout or ():
            print(last, end="", flush=True)
    if process.returncode != 0:
        return Outcome(False, describe(process.returncode))
    return Outcome(True, last.strip())


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments(suites: Sequence[Suite]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("part", nargs="?", choices=["test", "limits", "bench"])
    add("names", nargs="*", metavar="NAME", help="suites or workloads; all by default")
    add("--device", default="cuda", help="cuda, opencl, or such as cuda:1 (cuda)")
    add("--jobs", type=positive, default=1, help="test: processes that share each suite (1)")
    add("--mib", type=positive, default=1024, help="limits: size of each large array (1024)")
    add("--rounds", type=positive, default=2, help="bench: runs of each library (2)")
    args = parser.parse_intermixed_args()

    known = list(dict.fromkeys(suite.name for suite in suites))
    if args.part == "test" and (unknown := set(args.names) - set(known)):
        parser.error(f"there is no suite {', '.join(sorted(unknown))}; try {', '.join(known)}")
    if args.part == "limits" and args.names:
        parser.error("limits takes no names")
    if args.device == "cpu":
        parser.error("this folder is for GPUs: without LLVM, the CPU only interprets")
    return args


def plan(
    args: argparse.Namespace, suites: Sequence[Suite]
) -> list[tuple[str, Callable[[], Outcome]]]:
    steps: list[tuple[str, Callable[[], Outcome]]] = []
    programs, on_device = BUNDLE / "benchmarks", ["--device", args.device]
    if args.part in (None, "test"):
        for suite in suites:
            if not args.names or suite.name in args.names:
                steps.append(
                    (f"test {suite.name}", partial(run_suite, suite, args.device, args.jobs))
                )
    if args.part in (None, "limits"):
        limits = [programs / "gpu_limits", *on_device, "--mib", str(args.mib)]
        steps.append(("limits", partial(run_benchmark, *limits)))
    if args.part in (None, "bench"):
        bench = [sys.executable, "-B", programs / "compare.py", "--build", BUNDLE, *on_device]
        steps.append(
            ("bench", partial(run_benchmark, *bench, f"--rounds={args.rounds}", *args.names))
        )
    return steps


def main() -> None:
    suites = read_suites(BUNDLE)
    args = parse_arguments(suites)
    summary, all_passed = [], True
    for title, step in plan(args, suites):
        print(f"\n== {title}", flush=True)
        start = time.monotonic()
        outcome = step()
        verdict, seconds = "ok" if outcome.passed else "FAILED", time.monotonic() - start
        summary.append(f"{title:<18}{verdict:<7}{seconds:5.0f} s  {outcome.remark}")
        all_passed &= outcome.passed
    print(f"\n== summary, on {args.device}", *summary, sep="\n")
    sys.exit(0 if all_passed else 1)


if __name__ == "__main__":
    main()
