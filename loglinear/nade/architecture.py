"""The shape of a net: its stencil, its layers, and where their weights lie in one flat array.

A convolutional net has a row of channels at each site. A dense net is the same thing with a single site,
whose first layer reads every variable and whose last gives the logits of them all.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..domains import Domain, Grid, Labels
from ..kernels.layers import PANEL
from ..runtime.checks import one_of, whole_number
from ..runtime.memory import aligned_zeros

NEVER = -1e38  # The logit of a label that a variable lacks. Adam would make NaN of -inf.

_SMALL_GRID = 64  # Sites. Up to this many, the default net is dense.


class Layer(NamedTuple):
    weights: np.ndarray
    bias: np.ndarray


class Parameters(NamedTuple):
    """Views of `flat`."""

    flat: np.ndarray
    embedding: Layer  # (tap, code, channel) and (site, channel). The last codes: hidden, outside
    layers: list[Layer]  # The last gives the logits.


@dataclass(frozen=True, eq=False)
class Architecture:
    """After the embedding, each layer but the last is `relu(input + convolution(input))`.

    See He, Zhang, Ren and Sun, "Deep residual learning for image recognition" (2016).
    """

    domain: Domain
    labels: int  # The most that a variable has
    channels: int
    is_dense: bool
    dilations: tuple[int, ...]  # Of each layer. At 0 it sees only its own site, as the last does.

    @property
    def sites(self) -> int:
        return 1 if self.is_dense else self.domain.size

    @property
    def outputs(self) -> int:
        """The logits of one site."""
        return self.domain.size // self.sites * self.labels

    @cached_property
    def stencil(self) -> np.ndarray:
        """Shape (tap, axis), symmetric end to end: the bonds, and sums of two that go no further."""
        assert isinstance(self.domain, Grid)
        bonds = np.array([(0,) * self.domain.ndim, *self.domain.offsets])
        steps = np.concatenate([bonds, -bonds])
        taps = np.unique((steps[:, None] + steps).reshape(-1, self.domain.ndim), axis=0)
        return taps[(np.abs(taps) <= np.abs(bonds).max(axis=0)).all(axis=1)]

    def neighbours(self, dilation: int, examples: int) -> np.ndarray:
        """The table of `kernels.layers`, for this many examples."""
        rows = np.arange(1, 1 + examples * self.sites, dtype=np.uint32)
        if not dilation:
            return np.append(np.uint32(0), rows)[:, None]
        grid = self.domain
        assert isinstance(grid, Grid)
        table = np.zeros((1 + len(rows), len(self.stencil)), np.uint32)
        for column, tap in zip(table[1:].T, dilation * self.stencil, strict=True):
            there = [
                place + step for place, step in zip(np.indices(grid.shape, sparse=True), tap, strict=True)
            ]
            found = rows.reshape(-1, *grid.shape)[(..., *map(np.mod, there, grid.shape, strict=True))]
            for place, length, wraps in zip(there, grid.shape, grid.periodic, strict=True):
                found *= wraps | ((place >= 0) & (place < length))
            column[:] = found.ravel()
        return table

    def sources(self, examples: int) -> np.ndarray:
        """As `neighbours`, for the embedding: the variables that each row reads, counted from 1."""
        if not self.is_dense:
            return self.neighbours(1, examples)
        return (
            np.arange(1 - self.domain.size, 1 + examples * self.domain.size)
            .clip(0)
            .astype(np.uint32)
            .reshape(examples + 1, -1)
        )

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of the weights and the bias of each layer in turn."""
        taps, channels = self.domain.size if self.is_dense else len(self.stencil), self.channels
        shapes: list[tuple[int, ...]] = [(taps, self.labels + 2, channels), (self.sites, channels)]
        for dilation, width in [*zip(self.dilations, itertools.repeat(channels)), (0, self.outputs)]:
            panels = -(-width // PANEL)
            shapes += [(panels, taps if dilation else 1, channels, PANEL), (panels * PANEL,)]
        return shapes

    @cached_property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    @cached_property
    def work(self) -> float:
        """Multiplications in a forward pass on one example. An addition from memory counts as four."""
        return self.sites * (4.0 * self.shapes[0][0] * self.channels + sum(map(math.prod, self.shapes[2::2])))

    def parameters(self, flat: np.ndarray | None = None) -> Parameters:
        flat = aligned_zeros((self.size,), np.float32) if flat is None else flat
        parts = np.split(flat, np.cumsum(list(map(math.prod, self.shapes[:-1]))))
        arrays = list(map(np.reshape, parts, self.shapes, strict=True))
        embedding, *layers = map(Layer, arrays[::2], arrays[1::2], strict=True)
        return Parameters(flat, embedding, layers)

    def initial_parameters(self, counts: np.ndarray, rng: np.random.Generator) -> Parameters:
        """Layers begin near the identity, and near labels begin with like embeddings.

        `counts` are those of the variables' labels. Only a dense net lets them differ.
        """
        parameters = self.parameters()
        table = parameters.embedding.weights
        ramp = np.linspace(-1, 1, self.labels)[:, None] * rng.normal(size=(len(table), 1, self.channels))
        table[:] = 0.3 * rng.normal(size=table.shape)
        table[:, : self.labels] += ramp
        table *= (0.3 if self.is_dense else 1) / len(table) ** 0.5
        for weights, _ in parameters.layers:
            weights[:] = rng.normal(size=weights.shape) * 0.3 / (weights.shape[1] * self.channels) ** 0.5
        if self.is_dense:
            is_absent = np.arange(self.labels) >= counts[:, None]
            parameters.layers[-1].bias[: self.outputs] = NEVER * is_absent.ravel()
        return parameters


def _default_dilations(shape: tuple[int, ...]) -> tuple[int, ...]:
    """They double, up to 16 or half the grid; then a few refine. A 0 follows each."""
    doublings = min(5, max(1, math.ceil(math.log2(max(shape) / 2))))
    return tuple(each for dilation in (*(2**n for n in range(doublings)), 1, 2, 1) for each in (dilation, 0))


def choose_architecture(
    known: Labels,
    network: str,
    channels: int | None,
    dilations: Sequence[int] | None,
    depth: int | None,
) -> Architecture:
    domain = known.domain
    is_lattice = isinstance(domain, Grid) and bool(domain.offsets) and known.shared
    if one_of("network", network, ("auto", "convolutional", "dense")) == "auto":
        is_dense = dilations is None and (depth is not None or not is_lattice or domain.size <= _SMALL_GRID)
    else:
        is_dense = network == "dense"
    if (dilations if is_dense else depth) is not None:
        raise ValueError("dilations= is for a convolutional net, and depth= for a dense one")
    if not is_dense and not is_lattice:
        raise ValueError(
            "a convolutional net needs a Grid with offsets, and one set of labels for all its sites"
        )
    channels = whole_number("channels", (512 if is_dense else 32) if channels is None else channels)
    if is_dense:
        dilations = [0] * (whole_number("depth", 1 if depth is None else depth) - 1)
    layers = (
        _default_dilations(domain.shape)
        if dilations is None
        else [whole_number("a dilation", each, 0) for each in dilations]
    )
    return Architecture(domain, known.most, -(-channels // PANEL) * PANEL, is_dense, tuple(layers))
