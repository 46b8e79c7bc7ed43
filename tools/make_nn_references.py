"""Records PyTorch's layers, losses and optimisers in tests/nn/references.safetensors.

A case has its layer's `state_dict`, its inputs, its output, and the gradients of the output's sum
with uneven weights. Run this with a Python that has torch and safetensors.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn

OUTPUT = Path(__file__).resolve().parent.parent / "tests" / "nn" / "references.safetensors"
arrays: dict[str, Any] = {}


def noise(*shape: int) -> Any:
    return torch.randn(shape)


def joined(*parts: Any) -> Any:
    return torch.cat([part.ravel() for part in parts])


def record(case: str, layer: Any, *inputs: Any, call: Callable[..., Any] | None = None) -> None:
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    arrays.update({f"{case}/state.{name}": x.clone() for name, x in layer.state_dict().items()})
    arrays.update({f"{case}/input.{i}": x.clone() for i, x in enumerate(inputs)})
    floats = {str(i): x.requires_grad_() for i, x in enumerate(inputs) if x.is_floating_point()}
    output = call(layer, *inputs) if call else layer(*inputs)
    (output.ravel() * torch.arange(output.numel()).cos()).sum().backward()
    arrays[f"{case}/output"] = output.detach()
    for kind, named in ("state", dict(layer.named_parameters())), ("input", floats):
        arrays.update({f"{case}/slope.{kind}.{name}": x.grad for name, x in named.items()})


def record_function(case: str, f: Callable[..., Any], *inputs: Any) -> None:
    record(case, nn.Identity(), *inputs, call=lambda _, *x: f(*x))


def record_simple_layers() -> None:
    record("linear", nn.Linear(3, 4), noise(2, 5, 3))
    record("linear_no_bias", nn.Linear(3, 4, bias=False), noise(3))
    tokens = torch.tensor([[1, 0, 4, 4], [2, 2, 2, 2], [3, 2, 1, 0]])
    record("embedding", nn.Embedding(5, 3, padding_idx=2), tokens)
    record("bag_mean", nn.EmbeddingBag(5, 3, padding_idx=2), tokens)
    offsets = torch.tensor([0, 3, 3, 7])
    record("bag_max", nn.EmbeddingBag(5, 3, mode="max"), tokens.ravel(), offsets)
    record("bag_sum", nn.EmbeddingBag(5, 3, mode="sum"), tokens.ravel(), offsets, noise(12))

    record("layer_norm", nn.LayerNorm(5), noise(2, 3, 5))
    record("rms_norm", nn.RMSNorm(5), noise(2, 5))
    record("group_norm", nn.GroupNorm(2, 6), noise(2, 6, 3, 2))
    norm = nn.BatchNorm2d(3)
    norm(2 * noise(4, 3, 2, 2) + 1)
    record("batch_norm", norm.eval(), noise(2, 3, 2, 2))
    record(
        "batch_norm_train",
        nn.BatchNorm1d(3, momentum=0.3),
        noise(4, 3, 5),
        call=lambda m, x: joined(m(x), m.running_mean, m.running_var, m.num_batches_tracked),
    )


def record_convolutions() -> None:
    record("conv1d", nn.Conv1d(2, 3, 3, 2, 1, 2), noise(2, 2, 9))
    record("conv2d", nn.Conv2d(4, 6, (3, 2), (1, 2), (1, 0), groups=2), noise(2, 4, 5, 6))
    record("conv3d", nn.Conv3d(1, 2, 2, bias=False), noise(1, 1, 3, 4, 3))
    record("conv_transpose1d", nn.ConvTranspose1d(2, 3, 3, 2, 1, 1), noise(2, 2, 4))
    transposed = nn.ConvTranspose2d(4, 2, (2, 3), (3, 1), (0, 1), groups=2, dilation=(2, 1))
    record("conv_transpose2d", transposed, noise(1, 4, 3, 3))
    record("max_pool", nn.MaxPool2d(3, 2, 1), noise(1, 2, 6, 5))
    record("avg_pool", nn.AvgPool1d(3, 2, 1, count_include_pad=False), noise(2, 2, 7))
    record("adaptive_pool", nn.AdaptiveAvgPool3d((3, 1, 2)), noise(1, 2, 7, 2, 3))
    stack = nn.Conv2d(1, 2, 3), nn.GELU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 3)
    record("sequential", nn.Sequential(*stack), noise(2, 1, 6, 6))


def grouped_rotary_attention(weights: Any, x: Any) -> Any:
    """Four query heads and two key heads of four features, turned as complex numbers."""
    heads = weights["in"](x).unflatten(-1, (8, 4)).transpose(1, 2)
    turns = torch.outer(torch.arange(x.shape[1]), 100.0 ** -(torch.arange(2) / 2))
    turned = torch.complex(*heads.chunk(2, -1)) * torch.exp(1j * turns)
    q, k, _ = torch.cat([turned.real, turned.imag], -1).split([4, 2, 2], 1)
    mixed = F.scaled_dot_product_attention(q, k, heads[:, 6:], is_causal=True, enable_gqa=True)
    return weights["out_proj"](mixed.transpose(1, 2).flatten(2))


def record_sequence_layers() -> None:
    gru = nn.GRU(3, 4, batch_first=True)
    record("gru", gru, noise(2, 5, 3), noise(1, 2, 4), call=lambda m, *x: joined(*m(*x)))
    lstm = nn.LSTM(3, 2, num_layers=2, batch_first=True, bidirectional=True)
    record("lstm", lstm, noise(2, 4, 3), call=lambda m, x: joined((y := m(x))[0], *y[1]))

    mask = torch.tensor([[True, False, True], [True, True, False]]).reshape(2, 1, 1, 3)
    record(
        "cross_attention",
        nn.MultiheadAttention(6, 2, batch_first=True),
        *(noise(2, 4, 6), noise(2, 3, 6), mask, noise(4, 3)),
        call=lambda m, x, y, seen, bias: m(x, y, y, seen.log()[:, 0, 0], attn_mask=bias)[0],
    )
    parts = nn.ModuleDict({"in": nn.Linear(16, 32), "out_proj": nn.Linear(16, 16)})
    record("grouped_attention", parts, noise(2, 5, 16), call=grouped_rotary_attention)
    for name in [name for name in arrays if "state.in." in name]:
        arrays[name.replace("in.", "in_proj_")] = arrays.pop(name)

    causal = nn.Transformer.generate_square_subsequent_mask(4)
    encoder = nn.TransformerEncoderLayer(6, 2, 5, 0, "gelu", batch_first=True, norm_first=True)
    record("encoder", encoder, noise(2, 4, 6), call=lambda m, x: m(x, causal))
    record(
        "decoder",
        nn.TransformerDecoderLayer(6, 2, 5, 0, batch_first=True, bias=False),
        *(noise(2, 4, 6), noise(2, 3, 6), mask),
        call=lambda m, x, y, seen: m(x, y, causal, memory_key_padding_mask=seen.log()[:, 0, 0]),
    )


def record_losses() -> None:
    weight = torch.tensor([1.0, 2.0, 0.5])
    record_function(
        "label_losses",
        lambda x, y: joined(
            F.cross_entropy(x, y.clamp(0)),
            F.cross_entropy(x, y, weight, ignore_index=-100, label_smoothing=0.2),
            F.nll_loss(x, y, ignore_index=-100, reduction="none"),
        ),
        *(noise(5, 3), torch.tensor([2, 0, -100, 1, 1])),
    )
    record_function(
        "other_losses",
        lambda x, p: joined(
            F.cross_entropy(x, p, weight, label_smoothing=0.1),
            F.binary_cross_entropy_with_logits(x, p),
            F.mse_loss(x, p, reduction="sum"),
            F.l1_loss(x, p),
            F.huber_loss(x, p, delta=0.7),
            F.kl_div(x, p, reduction="batchmean"),
        ),
        *(noise(4, 3), noise(4, 3).softmax(-1)),
    )
    activations = [F.leaky_relu, F.elu, F.selu, F.relu6, F.hardtanh, F.hardsigmoid, F.hardswish]
    activations += [F.mish, F.softsign, F.glu]
    points = torch.tensor([-30, -4, -2.5, -1, -0.3, 0, 0.4, 1, 2, 5, 6, 40])
    record_function("activations", lambda x: joined(*(f(x) for f in activations)), points)


def record_optimizers() -> None:
    """Six steps from cos(0, 1, ..., 4), where the gradient at step t is sin((t + 1) x)."""
    optimizers: dict[str, Callable[[Any], Any]] = {
        "sgd": lambda x: torch.optim.SGD(x, 0.1),
        "momentum": lambda x: torch.optim.SGD(x, 0.1, 0.9, weight_decay=0.05),
        "nesterov": lambda x: torch.optim.SGD(x, 0.1, 0.9, nesterov=True),
        "rmsprop": lambda x: torch.optim.RMSprop(x),
        "rmsprop_momentum": lambda x: torch.optim.RMSprop(x, 0.02, 0.9, 1e-3, 0.05, 0.5),
        "adam": lambda x: torch.optim.Adam(x, 0.1, (0.8, 0.95), 1e-3, 0.05),
        "adamw": lambda x: torch.optim.AdamW(x),
    }
    for name, make in optimizers.items():
        x = torch.arange(5).cos().requires_grad_()
        optimizer = make([x])
        for step in range(6):
            x.grad = ((step + 1) * x.detach()).sin()
            optimizer.step()
        arrays[f"optimizer/{name}"] = x.detach()


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    record_simple_layers()
    record_convolutions()
    record_sequence_layers()
    record_losses()
    record_optimizers()
    source = {"source": f"tools/{Path(__file__).name}, with PyTorch {torch.__version__}"}
    save_file({name: x.contiguous().clone() for name, x in arrays.items()}, OUTPUT, source)


if __name__ == "__main__":
    main()
