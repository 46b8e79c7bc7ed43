"""The results of a benchmark run: whether they agree, and the table that shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

PEER_TITLES = {"jax": "JAX", "torch": "PyTorch"}
NOT_JITTED = {"eager"}  # their first calls compile no program, so there is nothing to compare

# Peers add up f32 values in different orders, and approximate functions differently.
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Result:
    """One JSON line; peers/workloads.py defines the fields."""

    workload: str
    peer: str
    first_call_s: float
    best_s: float
    check: float
    norm: float


def agree(a: Result, b: Result) -> bool:
    """False if either holds a NaN. A sum may cancel, so the norm bounds its error too."""
    norm = min(a.norm, b.norm)
    size = max(min(abs(a.check), abs(b.check)), norm)
    return abs(a.norm - b.norm) <= TOLERANCE * norm and abs(a.check - b.check) <= TOLERANCE * size


def disagreements(results: Iterable[Result]) -> list[str]:
    return [
        f"{a.workload}: {a.peer} has sum {a.check:.8g} and norm {a.norm:.8g}, "
        f"but {b.peer} has {b.check:.8g} and {b.norm:.8g}"
        for a, b in combinations(results, 2)
        if a.workload == b.workload and not agree(a, b)
    ]


def duration(seconds: float) -> str:
    for unit, size in ("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def workload_row(name: str, by_peer: dict[str, Result]) -> list[str]:
    ours, jax = by_peer["cotan"], by_peer["jax"]
    peer_times = [by_peer[peer].best_s for peer in PEER_TITLES]
    row = [
        name,
        *map(duration, [ours.best_s, *peer_times]),
        f"{min(peer_times) / ours.best_s:.2f}×",
    ]
    if name not in NOT_JITTED:
        row += map(duration, [ours.first_call_s, jax.first_call_s])
        row.append(f"{jax.first_call_s / ours.first_call_s:.2f}×")
    return row


def table(results: Sequence[Result], cotan_only: dict[str, float]) -> str:
    """A row for each workload, then one for each time in `cotan_only`."""
    rows = [["workload", "cotan", *PEER_TITLES.values(), "ratio", "first call", "JAX's", "ratio"]]
    for name in dict.fromkeys(result.workload for result in results):
        rows.append(workload_row(name, {r.peer: r for r in results if r.workload == name}))
    rows += [[name, duration(seconds)] for name, seconds in cotan_only.items()]

    width = max(len(row[0]) for row in rows)
    lines = [name.ljust(width) + "".join(cell.rjust(12) for cell in rest) for name, *rest in rows]
    return "\n".join([*lines, "", "A ratio is the fastest peer's time, or JAX's, over cotan's."])
