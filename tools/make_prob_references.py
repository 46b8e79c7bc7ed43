"""Write tests/prob/references.json: densities from SciPy, and diagnostics from ArviZ.

Usage: make_prob_references.py [STAN_CSV...]

Given the files of tests/prob/draws_v1, it also records what ArviZ reads from them.
"""

import json
import sys
from pathlib import Path
from typing import Any

import arviz
import cmdstanpy
import numpy as np
from arviz_stats.base import array_stats
from scipy import special, stats

TARGET = Path(__file__).resolve().parent.parent / "tests" / "prob" / "references.json"
LINE = [-30, -2.5, -0.2, 0.5, 1.1, 4, 45]
POSITIVE = [-1, 0, 1e-5, 0.3, 1, 2.5, 60]
UNIT = [-0.5, 0, 1e-6, 0.2, 0.9, 1, 1.5]
COUNTS = [-1, 0, 1, 2, 2.5, 3, 7, 12, 13, 80]
COVARIANCE = [[2, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 0.5]]
MATRIX = [[3, 1, 0.5], [1, 2, -0.4], [0.5, -0.4, 1.5]]


def scalar(distribution: Any, points: list[float]) -> dict[str, Any]:
    density = getattr(distribution, "logpdf", None) or distribution.logpmf
    whole = np.floor(points) if hasattr(distribution, "logpmf") else points
    return {
        "x": points,
        "log_prob": density(points),
        "cdf": distribution.cdf(whole),
        "survival": distribution.sf(whole),
        "quantiles": distribution.ppf([0.01, 0.3, 0.95]),
    }


def table(p: Any) -> Any:
    return stats.rv_discrete(values=(np.arange(len(p)), p))


def mixture(weights: list[float], parts: list[Any]) -> dict[str, Any]:
    def total(method: str) -> Any:
        return sum(w * getattr(part, method)(LINE) for w, part in zip(weights, parts, strict=True))

    logs = [np.log(w) + part.logpdf(LINE) for w, part in zip(weights, parts, strict=True)]
    log_prob = special.logsumexp(logs, 0)
    return {"x": LINE, "log_prob": log_prob, "cdf": total("cdf"), "survival": total("sf")}


def lkj_of_three(eta: float) -> dict[str, Any]:
    """The correlation matrix's density from Lewandowski et al., times the factor's Jacobian."""
    scale = np.sqrt(np.diag(MATRIX))
    correlation = MATRIX / np.outer(scale, scale)
    factor = np.linalg.cholesky(correlation)
    halves = [(3 - k, eta + (2 - k) / 2) for k in (1, 2)]
    constant = sum(n * ((2 * b - 1) * np.log(2) + special.betaln(b, b)) for n, b in halves)
    density = (eta - 1) * np.log(np.linalg.det(correlation)) - constant
    return {"x": factor, "log_prob": density + np.log(factor[1, 1])}


def densities() -> dict[str, Any]:
    cuts = special.expit(np.array([-1, 0.5, 2]) - 0.3)
    head = stats.poisson(3.5).pmf(np.arange(8)) * (np.arange(8) >= 2)
    vectors, counts, shares = [[0, 1, -1], [2.5, 0, 0.3]], [[2, 0, 5], [7, 0, 0]], [0.2, 0.5, 0.3]
    return {
        "Normal": scalar(stats.norm(0.5, 2), LINE),
        "StudentT": scalar(stats.t(3.5, 0.5, 2), LINE),
        "Cauchy": scalar(stats.cauchy(0.5, 2), LINE),
        "Laplace": scalar(stats.laplace(0.5, 2), LINE),
        "Logistic": scalar(stats.logistic(0.5, 2), LINE),
        "HalfNormal": scalar(stats.halfnorm(scale=2), POSITIVE),
        "HalfCauchy": scalar(stats.halfcauchy(scale=2), POSITIVE),
        "LogNormal": scalar(stats.lognorm(0.7, scale=np.exp(0.5)), POSITIVE),
        "Exponential": scalar(stats.expon(scale=1 / 1.5), POSITIVE),
        "Gamma": scalar(stats.gamma(2.5, scale=1 / 1.5), POSITIVE),
        "InverseGamma": scalar(stats.invgamma(2.5, scale=1.5), POSITIVE),
        "Weibull": scalar(stats.weibull_min(1.5, scale=2), POSITIVE),
        "Pareto": scalar(stats.pareto(2.5, scale=0.3), POSITIVE),
        "Uniform": scalar(stats.uniform(0, 0.9), UNIT),
        "Beta": scalar(stats.beta(2.5, 1.5), UNIT),
        "Bernoulli": scalar(stats.bernoulli(0.25), COUNTS),
        "Binomial": scalar(stats.binom(12, 0.25), COUNTS),
        "BetaBinomial": scalar(stats.betabinom(12, 2.5, 1.5), COUNTS),
        "Poisson": scalar(stats.poisson(3.5), COUNTS),
        "NegativeBinomial": scalar(stats.nbinom(2.5, 0.5 / 1.5), COUNTS),
        "Categorical": scalar(table(shares), COUNTS),
        "OrderedLogistic": scalar(table(np.diff([0, *cuts, 1])), COUNTS),
        "TruncatedNormal": scalar(stats.truncnorm(-0.5, 1.75, 0.5, 2), LINE),
        "FarTruncatedNormal": scalar(stats.truncnorm(40, np.inf), [39, 40, 40.01, 40.3]),
        "TruncatedPoisson": scalar(table(head / head.sum()), COUNTS),
        "NormalMixture": mixture([0.3, 0.7], [stats.norm(-2, 1), stats.norm(1, 0.5)]),
        "MixedMixture": mixture([0.3, 0.7], [stats.expon(scale=2), stats.cauchy(1, 0.5)]),
        "Multinomial": {"x": counts, "log_prob": stats.multinomial(7, shares).logpmf(counts)},
        "Dirichlet": {"x": shares, "log_prob": stats.dirichlet([0.5, 2, 3]).logpdf(shares)},
        "MultivariateNormal": {
            "x": vectors,
            "log_prob": stats.multivariate_normal([1, 0, -1], COVARIANCE).logpdf(vectors),
        },
        "Wishart": {"x": MATRIX, "log_prob": stats.wishart(4.5, COVARIANCE).logpdf(MATRIX)},
        "LKJCholesky": lkj_of_three(2.5),
    }


def noise(chains: int, draws: int) -> Any:
    """Uniform on (0, 1), from Park and Miller's generator, which the test has too."""
    state, values = 12345, []
    for _ in range(chains * draws):
        state = state * 48271 % 2147483647
        values.append(state / 2147483647)
    return np.reshape(values, (chains, draws))


def series(memory: float, drift: float, draws: int) -> Any:
    x = special.logit(noise(4, draws))
    for i in range(1, draws):
        x[:, i] += memory * x[:, i - 1]
    return x + drift * np.arange(4)[:, None]


def diagnostics() -> dict[str, Any]:
    cases = {
        "independent": series(0, 0, 500),
        "sticky": series(0.995, 0, 2000),
        "antithetic": series(-0.6, 0, 501),
        "unmixed": series(0.5, 1.5, 300),
        "tied": np.floor(series(0.5, 0, 300)),
    }
    return {
        name: [
            float(figure)
            for figure in (
                arviz.rhat(x),
                arviz.ess(x, method="bulk"),
                arviz.ess(x, method="tail", prob=0.05),
                arviz.mcse(x, method="mean"),
                arviz.mcse(x, method="sd"),
            )
        ]
        for name, x in cases.items()
    }


def leave_one_out() -> dict[str, Any]:
    means = 0.25 * series(0.3, 0, 500)[..., None]
    logs = stats.norm(means).logpdf([0.1, -1, 1.5, 4])
    weights, k = array_stats.psislw(logs, r_eff=0.8, axis=(0, 1))
    return {"pointwise": special.logsumexp(weights + np.moveaxis(logs, -1, 0), (1, 2)), "k": k}


def read_by_arviz(files: list[str]) -> dict[str, Any]:
    tree = arviz.from_cmdstanpy(cmdstanpy.from_csv(files))
    found = {name: tree.posterior[name].values for name in tree.posterior.data_vars}
    return found | {"diverging": tree.sample_stats["diverging"].values}


def main() -> None:
    groups = {"densities": densities(), "diagnostics": diagnostics(), "loo": leave_one_out()}
    if sys.argv[1:]:
        groups["read_by_arviz"] = read_by_arviz(sys.argv[1:])
    lines = (
        f'"{title}": {{\n'
        + ",\n".join(
            f'"{name}": {json.dumps(value, default=lambda x: x.tolist())}'
            for name, value in group.items()
        )
        + "\n}"
        for title, group in groups.items()
    )
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
