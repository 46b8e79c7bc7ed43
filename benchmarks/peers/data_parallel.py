"""Time cnn_step's model under DistributedDataParallel, on single-threaded ranks over Gloo.

Usage: data_parallel.py RANKS

The batch of 64 is shared among the ranks. Prints the best time of a step.
"""

import sys
import tempfile
import time
from typing import Any

import torch
import torch.distributed as dist
from torch import nn


def train(rank: int, ranks: int, folder: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=ranks)
    layers: list[Any] = []
    for channels in (1, 16), (16, 32):
        layers += [nn.Conv2d(*channels, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(1568, 10))
    model = nn.parallel.DistributedDataParallel(
        model.to(memory_format=torch.channels_last), gradient_as_bucket_view=True, static_graph=True
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    images = torch.randn(64 // ranks, 1, 28, 28).to(memory_format=torch.channels_last)
    labels = torch.arange(64 // ranks) % 10

    times = []
    for _ in range(60):
        dist.barrier()
        start = time.perf_counter()
        for _ in range(5):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
        times.append((time.perf_counter() - start) / 5)
    if rank == 0:
        print(min(times))
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(train, (int(sys.argv[1]), scratch), int(sys.argv[1]))
