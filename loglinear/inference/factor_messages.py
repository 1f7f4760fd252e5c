"""Laying out the messages of belief propagation for a model with higher-order factors or hard constraints."""

import math

import numpy as np

from ..kernels.factor_messages import Mail, pass_tables
from ..runtime.stopping import Watch
from ..structure.colouring import owners
from ..structure.lowered import Lowered
from ..structure.nested_tables import merge_nested_tables
from ..structure.scales import energy_scales
from ..structure.table_graph import table_graph
from .uniqueness import is_forest

_NUDGE = 1e-7  # Of a typical energy: it breaks ties, so that each variable's best label fits the others'.
_MIN_BIAS = 10.0  # Of a message that starts in favor of one label, in units of the temperature.
_MAX_BIAS = 1e6  # Beliefs are updated incrementally, so they keep the rounding error of the largest message.
_MAX_BRIEF_ENTRIES = 10**4  # Up to this many per iteration, handing it to another thread would take longer.


class FactorMessages:
    """As `PairMessages`, for any model."""

    rounding = float(np.finfo(float).eps)

    def __init__(self, lowered: Lowered, watch: Watch, temperature: float | None) -> None:
        self._watch = watch
        self._free = lowered.free
        label_count = lowered.labels.most
        unit = energy_scales(lowered).typical if temperature is None else temperature
        self._graph = graph = merge_nested_tables(table_graph(lowered.potentials, lowered.free, unit))
        rows = np.r_[0, np.cumsum(graph.counts[graph.members])]
        beliefs = np.where(np.arange(label_count) < graph.counts[:, None], 0.0, np.inf)
        if temperature is None:
            beliefs += _NUDGE * np.random.default_rng(0).random(beliefs.shape)
        self._max_energy = math.prod(
            float(np.abs(values).max(where=np.isfinite(values), initial=0))
            for values in (graph.entries, graph.weights)
        )
        ceiling = 750 + 4.0 * len(graph.offsets) * self._max_energy
        max_arity = int(np.diff(graph.starts).max(initial=1))
        work = np.empty((3, max_arity, label_count))
        state = np.zeros(len(beliefs), np.int64)
        self._mail = Mail(rows, np.zeros(rows[-1]), beliefs, temperature is not None, ceiling, state, work)
        self._backwards = False
        self._is_brief = len(graph.members) * label_count**max_arity <= _MAX_BRIEF_ENTRIES

    def iterate(self, damping: float) -> tuple[float, float, float]:
        change, free_energy = self._watch.run(
            pass_tables, self._graph, self._mail, self._backwards, damping, is_brief=self._is_brief
        )
        self._backwards = not self._backwards
        return free_energy, 0.0, change

    def restart_from(self, state: np.ndarray) -> None:
        """Make every message strongly favor the receiver's label in `state`."""
        mail = self._mail
        slots = owners(mail.rows)
        variables = self._graph.members[slots]
        labels = np.arange(len(slots)) - mail.rows[slots]
        bias = min(_MIN_BIAS + 4 * self._max_energy, _MAX_BIAS)
        arities = np.diff(self._graph.starts)
        is_biased = np.repeat(arities > 1, arities)[slots] & (
            labels != state[self._free.positions][variables]
        )
        mail.messages[:] = np.where(is_biased, bias, 0)
        mail.beliefs[mail.beliefs < np.inf] = 0
        np.add.at(mail.beliefs, (variables, labels), mail.messages)

    def state(self) -> np.ndarray:
        return self._free.whole_states(self._mail.beliefs.argmin(axis=1)[None])[0]

    def beliefs(self) -> np.ndarray:
        """A copy, shape (free variable, label)."""
        return self._mail.beliefs.copy()

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self._graph.members, minlength=len(self._graph.counts))

    def has_cycle(self) -> bool:
        graph = self._graph
        edges = np.column_stack([graph.members, len(graph.counts) + owners(graph.starts)])
        return not is_forest(edges, len(graph.counts) + len(graph.offsets))
