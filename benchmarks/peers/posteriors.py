"""Sample a posterior in NumPyro: four chains, one after another, in f64.

Usage: posteriors.py DATA.json MODEL STARTS_AS_JSON OUTPUT.npz SEED...

Warm-up and sampling are each one compiled loop over NUTS's kernel, so no Python runs between draws,
and compiling is not timed. It prints a line of JSON for each seed, and saves the draws.
"""

import json
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.experimental.ode import odeint
from numpyro import deterministic, factor, sample
from numpyro.distributions import constraints
from numpyro.infer import init_to_value
from numpyro.infer.hmc import hmc
from numpyro.infer.util import initialize_model

Data = dict[str, Any]
STEPS = 1000


def flat(name: str, support: Any, batch: tuple[int, ...] = (), event: tuple[int, ...] = ()) -> Any:
    return sample(name, dist.ImproperUniform(support, batch, event))


def eight_schools_noncentered(d: Data) -> None:
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    theta = deterministic("theta", mu + tau * sample("eta", dist.Normal().expand(d["y"].shape)))
    sample("y", dist.Normal(theta, d["sigma"]), obs=d["y"])


def blr(d: Data) -> None:
    beta = sample("beta", dist.Normal(0, 10).expand(d["X"].shape[1:]))
    sample("y", dist.Normal(d["X"] @ beta, sample("sigma", dist.HalfNormal(10))), obs=d["y"])


def gp_pois_regr(d: Data) -> None:
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    eta = sample("eta", dist.Normal().expand(d["x"].shape))
    distances = (d["x"][:, None] - d["x"]) ** 2
    covariance = alpha**2 * jnp.exp(distances * (-0.5 / rho**2)) + 1e-10 * np.eye(len(eta))
    f = deterministic("f", jnp.linalg.cholesky(covariance) @ eta)
    factor("k", jnp.sum(d["k"] * f - jnp.exp(f)))


def kidscore_interaction(d: Data) -> None:
    beta, sigma = flat("beta", constraints.real, (4,)), sample("sigma", dist.HalfCauchy(2.5))
    school, iq = d["mom_hs"], d["mom_iq"]
    x = np.column_stack([np.ones_like(iq), school, iq, school * iq])
    sample("score", dist.Normal(x @ beta, sigma), obs=d["kid_score"])


def garch11(d: Data) -> None:
    mu, alpha0 = flat("mu", constraints.real), flat("alpha0", constraints.positive)
    alpha1 = flat("alpha1", constraints.unit_interval)
    beta1 = deterministic("beta1", (1 - alpha1) * flat("share", constraints.unit_interval))
    factor("jacobian", jnp.log1p(-alpha1))
    shocks = alpha0 + alpha1 * (d["y"] - mu) ** 2
    _, variances = jax.lax.scan(lambda v, shock: (shock + beta1 * v, v), d["sigma1"] ** 2, shocks)
    sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=d["y"])


def hmm_example(d: Data) -> None:
    logs = jnp.log(jnp.stack([sample(f"theta{i}", dist.Dirichlet(jnp.ones(2))) for i in (1, 2)]))
    mu = flat("mu", constraints.positive_ordered_vector, event=(2,))
    factor("prior", dist.Normal(jnp.array([3.0, 10.0]), 1).log_prob(mu).sum())
    emissions = dist.Normal(mu, 1).log_prob(d["y"][:, None])

    def forward(before: Any, emission: Any) -> tuple[Any, None]:
        return jax.nn.logsumexp(before[:, None] + logs, 0) + emission, None

    factor("y", jax.nn.logsumexp(jax.lax.scan(forward, emissions[0], emissions[1:])[0]))


def lotka_volterra(d: Data) -> None:
    means, sds = jnp.array([1, 0.05, 1, 0.05]), jnp.array([0.5, 0.05, 0.5, 0.05])
    theta = sample("theta", dist.TruncatedNormal(means, sds, low=0))
    start = sample("z_init", dist.LogNormal(np.log(10), 1).expand([2]))
    sigma = sample("sigma", dist.LogNormal(-1, 1).expand([2]))

    def growth(z: Any, _: Any, rates: Any) -> Any:
        return jnp.stack([rates[0] - rates[1] * z[1], rates[3] * z[0] - rates[2]]) * z

    z = odeint(growth, start, np.append(0.0, d["ts"]), theta, rtol=1e-5, atol=1e-3, mxstep=500)
    sample("y", dist.LogNormal(jnp.log(z), sigma), obs=np.vstack([d["y_init"], d["y"]]))


def low_dim_gauss_mix(d: Data) -> None:
    mu = flat("mu", constraints.ordered_vector, event=(2,))
    factor("prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = sample("theta", dist.Beta(5, 5))
    first, second = (dist.Normal(mu[k], sigma[k]).log_prob(d["y"]) for k in (0, 1))
    factor("y", jnp.logaddexp(jnp.log(theta) + first, jnp.log1p(-theta) + second).sum())


def main() -> None:
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    data_file, model, starts, output, *seeds = sys.argv[1:]
    with open(data_file) as file:
        data = {name: np.asarray(value, float) for name, value in json.load(file).items()}
    strategy = init_to_value(values={k: np.array(v) for k, v in json.loads(starts).items()})

    def begin(key: Any) -> Any:
        return initialize_model(key, globals()[model], init_strategy=strategy, model_args=(data,))

    _, potential, constrain, _ = begin(jax.random.PRNGKey(0))
    start, step = hmc(potential, algo="NUTS")

    def phase_from(state: Any) -> Any:
        def advance(now: Any, _: None) -> Any:
            after = step(now)
            return after, constrain(after.z) | {"leapfrogs": after.num_steps}

        return jax.lax.scan(advance, state, length=STEPS)

    run = jax.jit(phase_from)
    for seed in seeds:
        times = {"warmup_s": 0.0, "sampling_s": 0.0}
        chains: list[Any] = []
        for key in jax.random.split(jax.random.PRNGKey(int(seed)), 4):
            state = start(begin(key).param_info, num_warmup=STEPS, rng_key=key)
            state = jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), state)
            if not chains and seed == seeds[0]:
                jax.block_until_ready(run(run(state)[0]))
            for phase in times:
                before = time.perf_counter()
                state, draws = jax.block_until_ready(run(state))
                times[phase] += time.perf_counter() - before
            chains.append(draws)
        np.savez(output.format(seed), **jax.tree.map(lambda *each: np.stack(each), *chains))
        print(json.dumps(times))


if __name__ == "__main__":
    main()
