"""Sample eight posteriors of posteriordb in cotan, CmdStan and NumPyro, each on one core."""

import argparse
import json
import logging
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import arviz
import cmdstanpy
import numpy as np
from compare import HERE, best_wall_time, output_of, say
from results import duration

# The variables that are compared, and where chains start if a random start may find a minor mode.
POSTERIORS: dict[str, tuple[str, dict[str, list[float]]]] = {
    "eight_schools-eight_schools_noncentered": ("mu tau theta", {}),
    "sblrc-blr": ("beta sigma", {}),
    "gp_pois_regr-gp_pois_regr": ("rho alpha f", {}),
    "kidiq-kidscore_interaction": ("beta sigma", {}),
    "garch-garch11": ("mu alpha0 alpha1 beta1", {}),
    "hmm_example-hmm_example": ("theta1 theta2 mu", {}),
    "hudson_lynx_hare-lotka_volterra": (
        "theta z_init sigma",
        {"theta": [1, 0.05, 1, 0.05], "z_init": [30.0, 4.0], "sigma": [0.5, 0.5]},
    ),
    "low_dim_gauss_mix-low_dim_gauss_mix": (
        "mu sigma theta",
        {"mu": [-1.0, 1.0], "sigma": [1.0, 1.0]},
    ),
}


@dataclass
class Fit:
    draws: Any  # chain, draw, element
    leapfrogs: float
    warmup_s: float
    sampling_s: float

    def ess_rate(self) -> float:
        least = min(float(arviz.ess(each)) for each in np.moveaxis(self.draws, -1, 0))
        return least / (self.warmup_s + self.sampling_s)


@dataclass
class Task:
    args: argparse.Namespace
    name: str
    scratch: Path

    @property
    def model(self) -> str:
        return self.name.split("-")[1]

    @property
    def data(self) -> Path:
        return self.args.folder / self.name / "data.json"

    def fit(self, variables: Any, leapfrogs: Any, times: dict[str, float]) -> Fit:
        arrays = [np.asarray(variables[name]) for name in POSTERIORS[self.name][0].split()]
        draws = np.concatenate([x.reshape(*x.shape[:2], -1) for x in arrays], -1)
        return Fit(draws, float(np.sum(leapfrogs)), **times)

    def fit_of_stan_csv(self, chains: Any, times: dict[str, float]) -> Fit:
        tree = arviz.from_cmdstanpy(chains)
        return self.fit(tree.posterior, tree.sample_stats["n_steps"], times)

    @property
    def cotan(self) -> list[str | Path]:
        return [self.args.build / "benchmarks" / "posteriors", self.args.folder, self.name]

    def in_cotan(self) -> Iterator[Fit]:
        for seed in range(1, self.args.rounds + 1):
            times = json.loads(output_of(*self.cotan, self.scratch / "cotan.csv", str(seed)))
            yield self.fit_of_stan_csv(cmdstanpy.from_csv(f"{self.scratch}/cotan_*.csv"), times)

    def in_stan(self) -> Iterator[Fit]:
        source, kept = HERE / "peers" / "stan" / f"{self.model}.stan", self.args.build / "stan"
        kept.mkdir(exist_ok=True)
        model = cmdstanpy.CmdStanModel(
            stan_file=shutil.copy2(source, kept),
            stanc_options={"O1": True},
            cpp_options={"STAN_NO_RANGE_CHECKS": True},
        )
        for seed in range(1, self.args.rounds + 1):
            chains = model.sample(
                self.data,
                inits=POSTERIORS[self.name][1] or None,
                seed=seed,
                parallel_chains=1,
                show_progress=False,
            )
            phases = "warmup", "sampling"
            times = {f"{phase}_s": sum(each[phase] for each in chains.time) for phase in phases}
            yield self.fit_of_stan_csv(chains, times)

    def in_numpyro(self) -> Iterator[Fit]:
        script, output = HERE / "peers" / "posteriors.py", f"{self.scratch}/numpyro{{}}.npz"
        starts, seeds = json.dumps(POSTERIORS[self.name][1]), range(1, self.args.rounds + 1)
        lines = output_of(
            sys.executable, "-B", script, self.data, self.model, starts, output, *map(str, seeds)
        )
        for seed, line in zip(seeds, lines.splitlines(), strict=True):
            draws = np.load(output.format(seed))
            yield self.fit(draws, draws["leapfrogs"], json.loads(line))


def require_agreement(name: str, fits: dict[str, list[Fit]]) -> None:
    ours = fits["cotan"][0].draws
    for peer, theirs in fits.items():
        middles = [np.median(draws, (0, 1)) for draws in (ours, theirs[0].draws)]
        if np.any(np.abs(middles[0] - middles[1]) > 0.3 * ours.std((0, 1))):
            sys.exit(f"bench: cotan and {peer} disagree on {name}: {middles}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-posteriors", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="CMake's build folder")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("folder", type=Path, help="holds NAME/data.json for each posterior")
    args = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    logging.disable(logging.WARNING)

    print("| posterior | a gradient | CmdStan | NumPyro | ratio to CmdStan ", end="")
    print("| ESS a second | CmdStan | NumPyro | ratio | first draw |\n|---|" + "--:|" * 9)
    ratios = []
    for name in POSTERIORS:
        say(name)
        with tempfile.TemporaryDirectory() as scratch:
            task = Task(args, name, Path(scratch))
            samplers = {"cotan": task.in_cotan, "CmdStan": task.in_stan, "NumPyro": task.in_numpyro}
            fits = {title: list(sampler()) for title, sampler in samplers.items()}
            first_draw = best_wall_time(args.rounds, *task.cotan)
        require_agreement(name, fits)
        steps = [min(fit.sampling_s / fit.leapfrogs for fit in each) for each in fits.values()]
        rates = [statistics.median(fit.ess_rate() for fit in each) for each in fits.values()]
        ratios.append((steps[1] / steps[0], rates[0] / max(rates[1:])))
        cells = [f"`{task.model}`", *map(duration, steps), f"{ratios[-1][0]:.1f}×"]
        cells += [f"{rate:,.0f}" for rate in rates] + [f"{ratios[-1][1]:.1f}×"]
        print("|", " | ".join([*cells, duration(first_draw)]), "|", flush=True)
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print(f"| geometric mean | | | | {means[0]:.1f}× | | | | {means[1]:.1f}× | |")


if __name__ == "__main__":
    main()
