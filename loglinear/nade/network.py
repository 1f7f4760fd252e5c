"""Passes through a net, on arrays that are made once."""

import numpy as np

from ..kernels.layers import PANEL, add_embedding_slopes, add_weight_slopes, convolve, embed
from ..runtime.memory import aligned, aligned_zeros, require_memory
from .architecture import Architecture, Layer, Parameters

_NOTHING = np.empty((0, 0), np.float32)


class Network:
    """It has room for `examples` at once. Level 0 of its activations is the embedding's."""

    def __init__(self, architecture: Architecture, examples: int) -> None:
        self.architecture, rows = architecture, 1 + examples * architecture.sites
        (width,), levels = architecture.shapes[-1], len(architecture.dilations) + 1
        size = rows * ((levels + 2) * architecture.channels + 8 * width + 10 * levels)
        require_memory(4 * size, "this net's activations", "use a smaller domain or fewer channels")
        self.dilations = (*architecture.dilations, 0)
        self.tables = {each: architecture.neighbours(each, examples) for each in self.dilations}
        self.sources, self.rows = architecture.sources(examples), np.arange(1, rows, dtype=np.uint32)
        self.codes = np.full(1 + examples * architecture.domain.size, architecture.labels + 1, np.int32)
        self.levels = [*aligned_zeros((levels, rows, architecture.channels), np.float32)]
        self.levels.append(aligned_zeros((rows, width), np.float32))
        self._slopes = aligned_zeros((2, rows, architecture.channels), np.float32)
        self._zeros = np.zeros(architecture.channels, np.float32)

    def read(self, states: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Take in label indices (example, variable), and return the rows that they fill."""
        self.codes[1 : 1 + states.size] = np.where(
            observed, states, np.int32(self.architecture.labels)
        ).ravel()
        return self.rows[: len(states) * self.architecture.sites]

    def compute(
        self, parameters: Parameters, level: int, rows: np.ndarray, channels: range | None = None
    ) -> None:
        """Some rows of one level, from the level below; at least these `channels`, by default all."""
        if not level:
            embed(self.codes, self.sources, *parameters.embedding, 0.0, rows, self.levels[0])
            return
        inputs, table = self.levels[level - 1], self.tables[self.dilations[level - 1]]
        skipped, floor = (inputs, 0.0) if level < len(self.dilations) else (_NOTHING, -np.inf)
        layer, out = parameters.layers[level - 1], self.levels[level]
        first, last = (channels.start, channels.stop) if channels else (0, out.shape[1])
        convolve(inputs.ravel(), table, *layer, skipped, _NOTHING, floor, rows, first, last, out)

    def logits(self, examples: int) -> np.ndarray:
        """A view, shape (example, variable, label)."""
        architecture = self.architecture
        top = self.levels[-1][1 : 1 + examples * architecture.sites, : architecture.outputs]
        return top.reshape(examples, -1, architecture.labels)

    def forward(self, parameters: Parameters, states: np.ndarray, observed: np.ndarray) -> np.ndarray:
        rows = self.read(states, observed)
        for level in range(len(self.levels)):
            self.compute(parameters, level, rows)
        return self.logits(len(states))

    def backward(self, transposes: list[np.ndarray], examples: int, gradient: Parameters) -> None:
        """Add to `gradient`. After `forward`, the logits must have been replaced by their slopes."""
        count, slopes = examples * self.architecture.sites, self.levels[-1]
        slopes[:, self.architecture.outputs :] = 0
        for number in reversed(range(len(self.dilations))):
            inputs = self.levels[number]
            table = self.tables[self.dilations[number]]
            below = self._slopes[number % 2]
            add_weight_slopes(inputs.ravel(), table, slopes, count, *gradient.layers[number])
            skipped = _NOTHING if slopes is self.levels[-1] else slopes
            back = Layer(transposes[number], self._zeros)
            convolve(
                slopes.ravel(),
                table,
                *back,
                skipped,
                inputs,
                -np.inf,
                self.rows[:count],
                0,
                below.shape[1],
                below,
            )
            slopes = below
        add_embedding_slopes(self.codes, self.sources, slopes, count, *gradient.embedding)


def transposed(parameters: Parameters) -> list[np.ndarray]:
    """The weights of each layer's adjoint: inputs and outputs swap, and the stencil turns round."""
    result = []
    for weights, _ in parameters.layers:
        panels, taps, channels, _ = weights.shape
        turned = weights.reshape(panels, taps, -1, PANEL, PANEL)[:, ::-1].transpose(2, 1, 0, 4, 3)
        result.append(aligned(turned).reshape(channels // PANEL, taps, -1, PANEL))
    return result
