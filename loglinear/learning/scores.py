"""How well a model predicts data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..analysis.errors import variance_of_sum, with_error
from ..inference import log_partition
from ..runtime.display import Table, Tabular
from ..runtime.threads import Workers
from .examples import Example
from .pseudolikelihood import Pseudolikelihood


@dataclass(frozen=True, repr=False)
class Score(Tabular):
    """A mean over states, in nats; higher is better.

    Attributes:
        error: Its standard error, from the scatter of the states. It is infinite for a single one.
        kind: "log-likelihood" or "log-pseudolikelihood". The two cannot be compared.
    """

    value: float
    error: float
    kind: str

    def __float__(self) -> float:
        return self.value

    def _as_table(self) -> Table:
        return Table.of_one_row(f"Score: {self.kind} per state", {"value": self.value, "error": self.error})

    def __str__(self) -> str:
        return f"{self.kind} {with_error(self.value, self.error)} per state"

    def __repr__(self) -> str:
        return f"Score({self})"


def score(examples: Sequence[Example], is_exact: bool, max_memory: float, threads: int | None) -> Score:
    if is_exact:
        logs = [
            -example.model.lowered.energy(example.states)
            - log_partition(example.model, method="exact", max_memory=max_memory, threads=threads).value
            for example in examples
        ]
    else:
        with Workers(threads) as workers:
            logs = [
                -each[0] for each in Pseudolikelihood(examples, workers).losses(examples[0].model.weights)[0]
            ]
    values = np.concatenate(logs)
    variance = len(values) * values.var(ddof=1) if len(values) > 1 else np.inf
    if len(examples) == 1 and len(values) > (chains := examples[0].chains) > 0:
        variance = max(variance, variance_of_sum((values - values.mean()).reshape(chains, -1))[0])
    kind = "log-likelihood" if is_exact else "log-pseudolikelihood"
    return Score(float(values.mean()), float(variance**0.5 / len(values)), kind)
