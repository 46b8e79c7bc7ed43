"""The results of a benchmark run: whether they agree, and the table that shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

PEER_TITLES = {"jax": "JAX", "torch": "PyTorch", "torch.compile": "compiled"}
NOT_JITTED = {"eager"}  # their first calls compile no program, so there is nothing to compare

# These are another workload, run in another way. Each is held against this peer's run of that one.
VARIANTS = {"call_by_run": ("call", "jax"), "mlp_step_named": ("mlp_step", "cotan")}
RIVAL_TITLES = {
    "jax": "JAX",
    "cotan": "a fixed size",
    "casadi": "CasADi",
    "casadi_mx": "CasADi, MX",
    "casadi_c": "CasADi's C",
}

# On a GPU, this workload is to be level with JAX: within the noise of a timing.
GPU_TARGET, LEVEL = "mlp_step", 0.95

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


@dataclass(frozen=True)
class Work:
    """The least that a workload must do."""

    bytes: int  # of its arguments and results
    multiply_adds: int = 0  # in its products; one in f64 counts as two


# No limit of the machine applies to the rest, which are chains of small dependent steps.
WORK = {
    "gelu": Work(8 * 2**22),
    "softmax": Work(8 * 2048 * 1024),
    "layernorm_grad": Work(8 * 2048 * 768),
    "matmul_1024": Work(12 * 1024**2, 1024**3),
    "matmul_64": Work(12 * 64**2, 64**3),
    "mlp_step": Work(2_282_576, 128 * (2 * 784 * 256 + 3 * 256 * 128 + 3 * 128 * 10)),
    "cnn_step": Work(364_624, 64 * (2 * 784 * 9 * 16 + 3 * 196 * 144 * 32 + 3 * 15680)),
    "transformer_step": Work(7_348_224, 3 * 1024 * 256 * 3072 + 32 * 6 * 128**2 * 64 // 2),
    "attention_grad": Work(24 * 2048 * 256, 4 * 6 * 2048**2 * 64 // 2),
    "cumsum": Work(8 * 10**6),
    "embedding_grad": Work(8 * 10**6),
    "hessian": Work(8 * 100**2),
    "per_example_grads": Work(8 * 1024 * 256),
    "gp_grad": Work(16 * 512, 512**3),
}


def original(workload: str) -> str:
    return VARIANTS[workload][0] if workload in VARIANTS else workload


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
        if original(a.workload) == original(b.workload) and not agree(a, b)
    ]


def duration(seconds: float) -> str:
    for unit, size in ("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def by_peer(results: Iterable[Result], workload: str) -> dict[str, Result]:
    return {result.peer: result for result in results if result.workload == workload}


def ratio_to_peers(runs: dict[str, Result]) -> float | None:
    times = [runs[peer].best_s for peer in PEER_TITLES if peer in runs]
    return min(times) / runs["cotan"].best_s if times else None


def workload_row(name: str, runs: dict[str, Result], peers: Sequence[str]) -> list[str]:
    ours = runs["cotan"]
    row = [name, duration(ours.best_s)]
    if peers:
        row += [duration(runs[peer].best_s) if peer in runs else "skipped" for peer in peers]
        row.append(f"{ratio:.2f}×" if (ratio := ratio_to_peers(runs)) else "")
    if name not in NOT_JITTED:
        row.append(duration(ours.first_call_s))
        if jax := runs.get("jax"):
            row += [duration(jax.first_call_s), f"{jax.first_call_s / ours.first_call_s:.2f}×"]
    return row


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    width = max(len(row[0]) for row in rows)
    return [name.ljust(width) + "".join(cell.rjust(13) for cell in rest) for name, *rest in rows]


def table(results: Sequence[Result], cotan_only: dict[str, float]) -> str:
    """A row for each workload, then one for each time in `cotan_only`."""
    peers = [peer for peer in PEER_TITLES if any(result.peer == peer for result in results)]
    heading = ["workload", "cotan"]
    heading += [*(PEER_TITLES[peer] for peer in peers), "ratio"] if peers else []
    heading += ["first call", "JAX's", "ratio"] if "jax" in peers else ["first call"]
    rows = [heading]
    for name in dict.fromkeys(result.workload for result in results):
        rows.append(workload_row(name, by_peer(results, name), peers))
    rows += [[name, duration(seconds)] for name, seconds in cotan_only.items()]

    lines = aligned(rows)
    if peers:
        lines += ["", "A ratio is the fastest peer's time, or JAX's, over cotan's."]
    return "\n".join(lines)


def rivals_table(results: Sequence[Result], names: Iterable[str]) -> str:
    """A row for each of these workloads and each thing that it is held against."""
    rows = [["workload", "against", "cotan", "theirs", "ratio", "first call", "theirs", "ratio"]]
    for name in names:
        ours, others = by_peer(results, name)["cotan"], by_peer(results, original(name))
        peers = [VARIANTS[name][1]] if name in VARIANTS else [p for p in others if p != "cotan"]
        for peer in peers:
            row, other = [name, RIVAL_TITLES[peer]], others[peer]
            for a, b in (ours.best_s, other.best_s), (ours.first_call_s, other.first_call_s):
                row += [duration(a), duration(b), f"{b / a:.2f}×"]
            rows.append(row)
    return "\n".join(aligned(rows))


def gpu_verdict(results: Iterable[Result]) -> str:
    runs = by_peer(results, GPU_TARGET)
    target = f"target, {GPU_TARGET} level with JAX ({LEVEL:.2f}× or more)"
    if "jax" not in runs:
        return f"{target}: not measured"
    ratio = runs["jax"].best_s / runs["cotan"].best_s
    return f"{target}: {ratio:.2f}×, {'met' if ratio >= LEVEL else 'MISSED'}"
