"""`OrderlessNADE` beside the same net in PyTorch, on one thread."""

import argparse
from functools import partial
from typing import Any

import numpy as np

import loglinear as ll
from loglinear.nade import OrderlessNADE, complete

from .harness import one_core, seconds
from .needs import require
from .report import header, row

STEPS = 20


def twin(nade: OrderlessNADE) -> Any:
    import torch
    from torch import nn

    shape = nade.architecture
    labels, channels = shape.labels, shape.channels

    class Twin(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first = nn.Conv2d(labels + 1, channels, 3, padding=1, bias=False)
            self.places = nn.Parameter(torch.zeros(*shape.domain.shape, channels))
            self.layers = nn.ModuleList(
                nn.Conv2d(channels, channels, 3 if each else 1, padding=each, dilation=each or 1)
                for each in shape.dilations
            )
            self.last = nn.Conv2d(channels, labels, 1)

        def forward(self, x: Any, observed: Any) -> Any:
            one_hot = nn.functional.one_hot(torch.where(observed, x, labels), labels + 1).float()
            active = (self.first(one_hot.movedim(-1, 1)) + self.places.movedim(-1, 0)).relu_()
            for layer in self.layers:
                active = layer(active).add_(active).relu_()
            return self.last(active).movedim(1, -1)

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return Twin().to(memory_format=torch.channels_last)


def train_twin(net: Any, states: np.ndarray, grid: ll.Grid) -> None:
    import torch

    optimiser = torch.optim.Adam(net.parameters(), 1e-3, fused=True)
    for batch in torch.tensor(states).reshape(STEPS, -1, *grid.shape):
        observed = torch.tensor(ll.masks.orderless(grid, len(batch)))
        losses = torch.nn.functional.cross_entropy(
            net(batch, observed).movedim(-1, 1), batch, reduction="none"
        )
        optimiser.zero_grad()
        ((losses * ~observed).sum((1, 2)) / (~observed).sum((1, 2))).mean().backward()
        optimiser.step()


def run(options: argparse.Namespace) -> None:
    require("torch")
    header("work", "loglinear", "PyTorch", "ratio")
    for side, labels, batch in (28, 2, 16), (64, 16, 4):
        grid, name = ll.Grid((side, side)), f"{side}², {labels} labels"
        nade, rng = OrderlessNADE(grid, labels, seed=0), np.random.default_rng(0)
        net, states = twin(nade), rng.integers(labels, size=(STEPS * batch, side, side))
        with one_core():
            jobs = (
                partial(nade.fit, states, False, epochs=1, threads=1),
                partial(train_twin, net, states, grid),
            )
            ours, theirs = (len(states) / seconds(job) for job in jobs)
            row(f"{name}: training, images per second", ours, theirs, f"{ours / theirs:.1f}x")
            # Each of PyTorch's steps costs the same, so it draws only a few sites.
            few = np.arange(grid.size).reshape(grid.shape) >= 24
            for strategy, count in ("orderless", 1), ("orderless", 10), ("greedy", 1):
                mine = partial(complete, nade, states[:count], False, strategy, threads=1)
                peer = partial(
                    complete, ll.nade.conditional(net, grid, labels), states[:count], few, strategy
                )
                ours, theirs = count * grid.size / seconds(mine, repeats=1), count * 24 / seconds(peer)
                row(
                    f"{name}: {strategy}, batch of {count}, sites per second",
                    round(ours),
                    round(theirs),
                    f"{ours / theirs:.1f}x",
                )
