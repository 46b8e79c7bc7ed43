"""Time reference workloads in JAX (jitted) or PyTorch. symbolic.py times CasADi.

Usage: workloads.py {jax,torch,torch.compile} [--gpu INDEX] [--start-only] [--once] [NAME...]

Prints one JSON line per workload. `first_call_s` includes tracing and compiling,
`best_s` is the best steady-state time per call, and `check` is the sum of all output
elements. `norm`, their Euclidean norm, tells results apart where the sum cannot
(softmax rows sum to 1; many gradients sum to 0). Both are accumulated in f64.
On a GPU each call is waited for, and f32 products keep every bit: TF32 is off.

Inputs are numbered from 1 in the order listed. Element k (row-major, from 0) of input
j is scale * sin(0.37 * k + j), computed in f64 and then cast. Unless stated, scale is
1 and the type is f32. Every call starts from the same inputs. Shared definitions:

    gelu(x)     = 0.5 x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3)))
    LN(x, g, b) = g (x - mean) / sqrt(var + 1e-5) + b on the last axis, biased variance
    xent(z)     = mean over rows i of -log_softmax(z[i])[i mod 10]
    SGD step    = outputs the loss and every p - 0.1 dloss/dp
"""

import argparse
import ctypes
import faulthandler
import json
import math
import os
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from jax import lax

Array: TypeAlias = Any  # an array or symbol of whichever peer is running
Call: TypeAlias = Callable[[], Sequence[Array]]
Spec: TypeAlias = tuple[tuple[int, ...], float]  # shape, scale
Workload: TypeAlias = Callable[[str], Call]

FIRST_CALL_LIMIT_S = 120
MEASURE_S = 1.5
BATCH_S = 0.005
LEARNING_RATE = 0.1
NAMESPACE: dict[str, Any] = {"jax": jnp, "torch": torch}

# Under torch.compile, each workload is PyTorch's own, with its derivative and update in one graph.
compiles_torch = False


def spec(*shape: int, scale: float = 1.0) -> Spec:
    return shape, scale


def inputs(peer: str, *specs: Spec, dtype: type = np.float32) -> list[Array]:
    arrays = []
    for j, (shape, scale) in enumerate(specs, start=1):
        values = scale * np.sin(0.37 * np.arange(math.prod(shape)) + j)
        arrays.append(NAMESPACE[peer].asarray(values.astype(dtype).reshape(shape)))
    return arrays


def bind(peer: str, f: Callable[..., Sequence[Array]], *args: Any) -> Call:
    if compiles_torch:
        torch.compiler.reset()  # workloads share functions, and each is to have fixed shapes
        return partial(torch.compile(f, dynamic=False), *args)
    return partial(jax.jit(f) if peer == "jax" else f, *args)


def value_and_grad(peer: str, f: Callable[..., Array]) -> Callable[..., Any]:
    """Differentiate f(params, *data) in the list `params`."""
    if peer == "jax":
        return jax.value_and_grad(f)
    if compiles_torch:
        return lambda *args: torch.func.grad_and_value(f)(*args)[::-1]

    def run(params: list[Array], *data: Array) -> tuple[Array, Sequence[Array]]:
        leaves = [p.detach().requires_grad_() for p in params]
        value = f(leaves, *data)
        return value.detach(), torch.autograd.grad(value, leaves)

    return run


def gradient(peer: str, f: Callable[..., Array], *args: Any) -> Call:
    differentiate = value_and_grad(peer, f)
    return bind(peer, lambda *a: differentiate(*a)[1], *args)


def sgd_step(peer: str, loss: Callable[..., Array], *args: Any) -> Call:
    differentiate = value_and_grad(peer, loss)

    def step(params: list[Array], *data: Array) -> list[Array]:
        value, grads = differentiate(params, *data)
        if peer == "torch":
            return [value, *(p.sub(g, alpha=LEARNING_RATE) for p, g in zip(params, grads))]
        return [value, *(p - LEARNING_RATE * g for p, g in zip(params, grads))]

    return bind(peer, step, *args)


def dense(peer: str, x: Array, w: Array, b: Array) -> Array:
    return torch.addmm(b, x, w) if peer == "torch" else x @ w + b


def tanh_gelu(peer: str, x: Array) -> Array:
    return F.gelu(x, approximate="tanh") if peer == "torch" else jax.nn.gelu(x)


def layernorm(peer: str, x: Array, gain: Array, bias: Array) -> Array:
    if peer == "torch":
        return F.layer_norm(x, gain.shape, gain, bias)
    centred = x - x.mean(-1, keepdims=True)
    return gain * centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) + bias


def xent(peer: str, logits: Array, labels: Array) -> Array:
    if peer == "torch":
        return F.cross_entropy(logits, labels)
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def call(peer: str) -> Call:
    """a * x + b on 0-d inputs a, x, b, jitted (in PyTorch, the same as `eager`)."""
    return bind(peer, lambda a, x, b: (a * x + b,), *inputs(peer, *[spec()] * 3))


def eager(peer: str) -> Call:
    """a * x + b on 0-d inputs a, x, b, one operation at a time."""
    return partial(lambda a, x, b: (a * x + b,), *inputs(peer, *[spec()] * 3))


def gelu(peer: str) -> Call:
    """gelu(x) for x[4194304] of scale 3."""
    return bind(peer, lambda x: (tanh_gelu(peer, x),), *inputs(peer, spec(2**22, scale=3)))


def softmax(peer: str) -> Call:
    """Softmax of each row of x[2048, 1024] of scale 3."""
    f = torch.softmax if peer == "torch" else jax.nn.softmax
    return bind(peer, lambda x: (f(x, -1),), *inputs(peer, spec(2048, 1024, scale=3)))


def layernorm_grad(peer: str) -> Call:
    """Gradient of sum(LN(x, g, b)^3) in x[2048, 768], g[768] and b[768]."""
    params = inputs(peer, spec(2048, 768), spec(768), spec(768))
    return gradient(peer, lambda p: (layernorm(peer, *p) ** 3).sum(), params)


def sort(peer: str) -> Call:
    """The values of x[1000000] in order. PyTorch has no way to leave out their positions."""
    (x,) = inputs(peer, spec(10**6))
    if peer == "torch":
        return lambda: (torch.sort(x).values,)
    return bind(peer, lambda x: (jnp.sort(x, stable=False),), x)


def cumsum(peer: str) -> Call:
    """The running sum of y[1000000], which is made beforehand as |x|."""
    (x,) = inputs(peer, spec(10**6))
    return bind(peer, lambda y: (y.cumsum(0),), abs(x))


def embedding_grad(peer: str) -> Call:
    """The cotangent c[15625, 64] of table[ids], pulled back to table[15625, 64].

    Inputs: table, c. ids[i] = i^2 mod 15619, so about half of the rows are read twice.
    """
    table, cotangent = inputs(peer, spec(15625, 64), spec(15625, 64))
    ids = NAMESPACE[peer].arange(15625) ** 2 % 15619
    if peer == "jax":
        return bind(peer, lambda t, i, c: jax.vjp(lambda t: t[i], t)[1](c), table, ids, cotangent)
    rows = F.embedding(ids, table.requires_grad_())  # only the backward pass is timed
    return partial(torch.autograd.grad, rows, table, cotangent, retain_graph=True)


def matmul(peer: str, n: int) -> Call:
    """a[n, n] @ b[n, n]."""
    return bind(peer, lambda a, b: (a @ b,), *inputs(peer, spec(n, n), spec(n, n)))


def mlp_step(peer: str) -> Call:
    """SGD step on xent(relu(relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3).

    Inputs: x[128, 784], then the parameters, of scale 0.1: w1[784, 256], b1[256],
    w2[256, 128], b2[128], w3[128, 10], b3[10].
    """
    shapes = (784, 256), (256,), (256, 128), (128,), (128, 10), (10,)
    x, *params = inputs(peer, spec(128, 784), *(spec(*s, scale=0.1) for s in shapes))
    relu = torch.relu if peer == "torch" else jax.nn.relu

    def loss(p: list[Array], x: Array, labels: Array) -> Array:
        hidden = relu(dense(peer, relu(dense(peer, x, *p[0:2])), *p[2:4]))
        return xent(peer, dense(peer, hidden, *p[4:6]), labels)

    return sgd_step(peer, loss, params, x, NAMESPACE[peer].arange(128) % 10)


def mlp_tiny_step(peer: str) -> Call:
    """SGD step on mean((tanh(tanh(x @ w1 + b1) @ w2 + b2) @ w3 + b3 - y)^2).

    Inputs: x[32, 2], y[32, 1], then the parameters, of scale 0.5: w1[2, 16], b1[16],
    w2[16, 16], b2[16], w3[16, 1], b3[1].
    """
    shapes = (2, 16), (16,), (16, 16), (16,), (16, 1), (1,)
    x, y, *params = inputs(peer, spec(32, 2), spec(32, 1), *(spec(*s, scale=0.5) for s in shapes))
    tanh = NAMESPACE[peer].tanh

    def loss(p: list[Array], x: Array, y: Array) -> Array:
        hidden = tanh(dense(peer, tanh(dense(peer, x, *p[0:2])), *p[2:4]))
        out = dense(peer, hidden, *p[4:6])
        return F.mse_loss(out, y) if peer == "torch" else ((out - y) ** 2).mean()

    return sgd_step(peer, loss, params, x, y)


def cnn_step(peer: str) -> Call:
    """SGD step on xent(flatten(block(block(x, k1, b1), k2, b2)) @ w + b3).

    block is a zero-padded 3x3 cross-correlation, plus bias, relu, then 2x2 max pooling.
    Images are NHWC, also when flattened; kernels are HWIO. Inputs: x[64, 28, 28, 1], then
    the parameters, of scale 0.1: k1[3, 3, 1, 16], b1[16], k2[3, 3, 16, 32], b2[32],
    w[1568, 10], b3[10].
    """
    shapes = (3, 3, 1, 16), (16,), (3, 3, 16, 32), (32,), (1568, 10), (10,)
    x, *params = inputs(peer, spec(64, 28, 28, 1), *(spec(*s, scale=0.1) for s in shapes))

    def block(x: Array, k: Array, b: Array) -> Array:
        if peer == "torch":  # the permutations are views: the data stays channels-last
            y = F.conv2d(x.permute(0, 3, 1, 2), k.permute(3, 2, 0, 1), b, padding=1)
            return F.max_pool2d(y.relu_(), 2).permute(0, 2, 3, 1)
        layout = "NHWC", "HWIO", "NHWC"
        y = lax.conv_general_dilated(x, k, (1, 1), "SAME", dimension_numbers=layout)
        n, h, w, c = y.shape
        return jax.nn.relu(y + b).reshape(n, h // 2, 2, w // 2, 2, c).max((2, 4))

    def loss(p: list[Array], x: Array, labels: Array) -> Array:
        features = block(block(x, *p[0:2]), *p[2:4]).reshape(64, -1)
        return xent(peer, dense(peer, features, *p[4:6]), labels)

    return sgd_step(peer, loss, params, x, NAMESPACE[peer].arange(64) % 10)


def transformer_step(peer: str) -> Call:
    """Gradient of mean(out^2) in the eight weights of one causal pre-LN block.

        q, k, v = LN(x, g1, b1) @ wqkv, the last axis read as [3, 4 heads, 64]
        h       = x + concat_heads(softmax(q k^T / 8, key <= query) v) @ wo
        out     = h + gelu(LN(h, g2, b2) @ w1) @ w2

    Inputs: x[8, 128, 256]; g1, b1, g2, b2, each [256]; then, of scale 0.05,
    wqkv[256, 768], wo[256, 256], w1[256, 1024], w2[1024, 256].
    """
    matrices = (spec(*s, scale=0.05) for s in [(256, 768), (256, 256), (256, 1024), (1024, 256)])
    x, *params = inputs(peer, spec(8, 128, 256), *[spec(256)] * 4, *matrices)

    def attention(qkv: Array) -> Array:
        if peer == "torch":
            q, k, v = qkv.permute(2, 0, 3, 1, 4)
            return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2)
        return jax.nn.dot_product_attention(*jnp.unstack(qkv, axis=2), is_causal=True)

    def loss(p: list[Array], x: Array) -> Array:
        g1, b1, g2, b2, wqkv, wo, w1, w2 = p
        qkv = (layernorm(peer, x, g1, b1) @ wqkv).reshape(8, 128, 3, 4, 64)
        h = x + attention(qkv).reshape(x.shape) @ wo
        return ((h + tanh_gelu(peer, layernorm(peer, h, g2, b2) @ w1) @ w2) ** 2).mean()

    return gradient(peer, loss, params, x.reshape(8 * 128, 256))


def attention_grad(peer: str) -> Call:
    """Gradient in q, k and v of the sum of squares of causal attention, with a scale of 1 / 8.

    Inputs: q, k, v, each [1, 2048 positions, 4 heads, 64].
    """

    def loss(p: list[Array]) -> Array:
        if peer == "torch":
            heads_first = (x.transpose(1, 2) for x in p)
            return F.scaled_dot_product_attention(*heads_first, is_causal=True).square().sum()
        return (jax.nn.dot_product_attention(*p, is_causal=True) ** 2).sum()

    return gradient(peer, loss, inputs(peer, *[spec(1, 2048, 4, 64)] * 3))


def scan_grad(peer: str) -> Call:
    """f64 gradient of a damped pendulum's final energy in the 0-d inputs q0, k, c.

    From (q, w) = (q0, 0), repeat (q, w) = (q + dt w, w - dt (k sin q + c w)) 10,000
    times with dt = 0.001. The energy is w^2 / 2 + k (1 - cos q).
    """
    xp, steps, dt = NAMESPACE[peer], 10_000, 0.001

    def energy(p: list[Array]) -> Array:
        q0, k, c = p

        def step(q: Array, w: Array) -> tuple[Array, Array]:
            return q + dt * w, w - dt * (k * xp.sin(q) + c * w)

        q, w = q0, xp.zeros_like(q0)
        if peer == "jax":
            (q, w), _ = lax.scan(lambda s, _: (step(*s), None), (q, w), length=steps)
        else:
            for _ in range(steps):
                q, w = step(q, w)
        return w**2 / 2 + k * (1 - xp.cos(q))

    return gradient(peer, energy, inputs(peer, *[spec()] * 3, dtype=np.float64))


def hessian(peer: str) -> Call:
    """f64 dense Hessian of sum(100 (x[i+1] - x[i]^2)^2 + (1 - x[i])^2), i < 99, at x[100]."""
    transform = torch.func.hessian if peer == "torch" else jax.hessian
    f = transform(lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum())
    return bind(peer, lambda x: (f(x),), *inputs(peer, spec(100), dtype=np.float64))


def per_example_grads(peer: str) -> Call:
    """For each row i, the gradient in w of softplus(z) - y[i] z, where z = x[i] . w.

    Inputs: w[256] of scale 0.01, x[1024, 256]. y[i] = i mod 2. Output: [1024, 256].
    """
    w, x = inputs(peer, spec(256, scale=0.01), spec(1024, 256))
    y = NAMESPACE[peer].arange(1024, dtype=x.dtype) % 2
    transforms, softplus = (torch.func, F.softplus) if peer == "torch" else (jax, jax.nn.softplus)

    def loss(w: Array, x: Array, y: Array) -> Array:
        z = x @ w
        return softplus(z) - y * z

    f = transforms.vmap(transforms.grad(loss), (None, 0, 0))
    return bind(peer, lambda *a: (f(*a),), w, x, y)


def gp_grad(peer: str) -> Call:
    """f64 gradient in h of -|L^-1 y|^2 / 2 - sum(log diag L), where L = cholesky(K).

    K[i, j] = exp(h[0] - exp(h[1]) (x[i] - x[j])^2 / 2) + (i == j) exp(h[2]).
    Inputs: h[3] of scale 0.5, x[512] of scale 3, y[512].
    """
    xp = NAMESPACE[peer]
    h, x, y = inputs(peer, spec(3, scale=0.5), spec(512, scale=3), spec(512), dtype=np.float64)

    def log_likelihood(p: list[Array], x: Array, y: Array) -> Array:
        (h,) = p
        kernel = xp.exp(h[0] - xp.exp(h[1]) / 2 * (x[:, None] - x) ** 2)
        eye = xp.eye(512, dtype=x.dtype, device=x.device if peer == "torch" else None)
        factor = xp.linalg.cholesky(kernel + xp.exp(h[2]) * eye)
        if peer == "torch":
            z = torch.linalg.solve_triangular(factor, y[:, None], upper=False)
        else:
            z = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
        return -(z**2).sum() / 2 - xp.log(factor.diagonal()).sum()

    return gradient(peer, log_likelihood, [h], x, y)


def small_solves(peer: str) -> Call:
    """x[k] = solve(a[k] + 4 J, b[k]), where J is the identity with its rows reversed.

    Inputs: a[10000, 6, 6] of scale 0.5, b[10000, 6].
    """
    xp = NAMESPACE[peer]
    a, b = inputs(peer, spec(10_000, 6, 6, scale=0.5), spec(10_000, 6))
    shift = xp.asarray(4 * np.eye(6, dtype=np.float32)[::-1])
    return bind(peer, lambda a, b: (xp.linalg.solve(a + shift, b[..., None])[..., 0],), a, b)


def ode_grad(peer: str) -> Call:
    """f64 gradient in r and y0 of the sum of squares of 1,000 paths at t = 0, 1, ..., 10.

    Path k starts at exp(y0[k]) and follows u' = (a - b v) u, v' = (d u - c) v, where
    (a, b, c, d) = exp(r[k]). The method is Dormand and Prince's, with both tolerances 1e-8.
    Inputs, of scale 0.5: r[1000, 4], y0[1000, 2]. Only JAX runs it, through Diffrax.
    """
    import diffrax

    def change(t: Array, y: Array, r: Array) -> Array:
        return (r[0] - r[1] * y[1]) * y[0], (r[3] * y[0] - r[2]) * y[1]

    def path(rates: Array, initial: Array) -> Array:
        # The gradient is fastest with a checkpoint for every step, and no more room than that.
        steps = 160
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(change),
            diffrax.Dopri5(),
            t0=0,
            t1=10,
            dt0=None,
            y0=tuple(initial),
            args=rates,
            saveat=diffrax.SaveAt(ts=np.linspace(0, 10, 11)),
            stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
            adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=steps),
            max_steps=steps,
        )
        return jnp.stack(solution.ys)

    def loss(p: list[Array]) -> Array:
        return (jax.vmap(path)(*map(jnp.exp, p)) ** 2).sum()

    params = inputs(peer, spec(1000, 4, scale=0.5), spec(1000, 2, scale=0.5), dtype=np.float64)
    return gradient(peer, loss, params)


def scalar_expression(xp: Any, x: Array, operations: int) -> Array:
    v = [x[i] for i in range(16)]
    for i in range(16, 16 + operations // 4):
        h = (31 * i * i + 7 * i) % 10007
        a, b, c = v[i - 1], v[h % i], v[h // 3 % 16]
        v.append(xp.sin(a * b + c) if h % 3 else xp.tanh(a + b) * c)
    return sum(v[17:], v[16])


def scalar(peer: str, operations: int) -> Call:
    """f64 gradient in x[16] of an unrolled, irregular scalar expression.

    v[0..15] = x. For the next operations / 4 indices i = 16, 17, ..., in integers,
    h = (31 i^2 + 7 i) mod 10007; a = v[i - 1], b = v[h mod i], c = v[(h div 3) mod 16];
    v[i] = tanh(a + b) c if 3 divides h, else sin(a b + c). The expression is sum(v[16..]).
    """
    (x,) = inputs(peer, spec(16), dtype=np.float64)
    return gradient(peer, lambda p: scalar_expression(NAMESPACE[peer], p[0], operations), [x])


WORKLOADS: dict[str, Workload] = {
    **{f.__name__: f for f in (call, eager, gelu, softmax, layernorm_grad)},
    **{f.__name__: f for f in (sort, cumsum, embedding_grad)},
    "matmul_1024": partial(matmul, n=1024),
    "matmul_64": partial(matmul, n=64),
    **{f.__name__: f for f in (mlp_step, mlp_tiny_step, cnn_step, transformer_step)},
    **{f.__name__: f for f in (scan_grad, hessian, per_example_grads, gp_grad, small_solves)},
    **{f.__name__: f for f in (attention_grad, ode_grad)},
    "scalar_1k": partial(scalar, operations=1_000),
    "scalar_10k": partial(scalar, operations=10_000),
}


def best_time(run: Callable[[], object], measure_s: float = MEASURE_S) -> float:
    """Best time per call over at least three batches of about BATCH_S each."""
    batch = max(1, int(BATCH_S / min(timeit.repeat(run, number=1, repeat=2))))
    times: list[float] = []
    while len(times) < 3 or sum(times) < measure_s:
        times.append(timeit.timeit(run, number=batch))
    return min(times) / batch


def start_back_end(peer: str, gpu: int | None) -> None:
    """Keep start-up out of the timings. Raises if the peer lacks the GPU."""
    if peer == "jax":
        jax.config.update("jax_enable_x64", True)
        if gpu is not None:
            jax.config.update("jax_default_device", jax.devices("cuda")[gpu])
            jax.config.update("jax_default_matmul_precision", "highest")
            jax.jit(jnp.matmul)(*jnp.ones((2, 256, 256), np.float32)).block_until_ready()
        jax.jit(jnp.cos)(1.0).block_until_ready()
    elif gpu is not None:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.matmul(*torch.ones(2, 256, 256, device=f"cuda:{gpu}"))
        torch.cuda.set_device(gpu)


def set_up(peer: str, name: str, gpu: int | None) -> Call:
    """A workload's call, with its inputs on the device."""
    if peer != "torch" or gpu is None:
        return WORKLOADS[name](peer)
    # A default device slows every PyTorch op, so it must not outlast the inputs' making.
    with torch.device("cuda", gpu):
        run = WORKLOADS[name](peer)
    torch.cuda.synchronize()

    def run_and_wait() -> Sequence[Array]:
        outputs = run()
        torch.cuda.synchronize()
        return outputs

    return run_and_wait


def measure(peer: str, name: str, gpu: int | None) -> dict[str, str | float]:
    faulthandler.dump_traceback_later(FIRST_CALL_LIMIT_S, exit=True)
    run = set_up(peer, name, gpu)
    start = time.perf_counter()
    outputs = jax.block_until_ready(run()) if peer == "jax" else run()
    first_call_s = time.perf_counter() - start
    faulthandler.cancel_dump_traceback_later()

    on_host = [np.asarray(o.cpu() if peer == "torch" else o) for o in outputs]
    flat = np.concatenate([o.ravel() for o in on_host], dtype=np.float64)
    best_s = best_time((lambda: run()[-1].block_until_ready()) if peer == "jax" else run)
    return {
        "workload": name,
        "peer": "torch.compile" if compiles_torch else peer,
        "first_call_s": first_call_s,
        "best_s": best_s,
        "check": float(flat.sum()),
        "norm": math.sqrt(np.square(flat).sum()),
    }


def require_vector_code() -> None:
    """Where its test of vector code fails, torch.compile quietly writes scalar loops."""
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    sleef = Path(sys.prefix) / "lib" / "libsleef.so"  # conda-forge's PyTorch does not link it
    if sleef.exists():
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        os.environ["LD_PRELOAD"] = str(sleef)
    if not pick_vec_isa():
        sys.exit("torch.compile cannot build vector code here, so its times would be unfair")


def main() -> None:
    global compiles_torch
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer", choices=[*NAMESPACE, "torch.compile"])
    parser.add_argument("--gpu", type=int, metavar="INDEX", help="run on this CUDA device")
    parser.add_argument("--start-only", action="store_true", help="only see that the peer starts")
    parser.add_argument("--once", action="store_true", help="make one call, and print nothing")
    parser.add_argument("names", nargs="*", metavar="NAME")
    args = parser.parse_intermixed_args()
    known = [name for name in WORKLOADS if args.peer == "jax" or name != "ode_grad"]
    if unknown := set(args.names) - set(known):
        parser.error(f"{args.peer} has no {', '.join(sorted(unknown))}; try {', '.join(known)}")

    compiles_torch = args.peer == "torch.compile"
    if compiles_torch and args.gpu is None:
        require_vector_code()
    peer = args.peer.partition(".")[0]
    start_back_end(peer, args.gpu)
    if args.start_only:
        return
    for name in args.names or known:
        if args.once:
            jax.block_until_ready(set_up(peer, name, args.gpu)())
        else:
            print(json.dumps(measure(peer, name, args.gpu)), flush=True)


if __name__ == "__main__":
    main()
