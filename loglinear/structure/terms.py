"""Features as *terms*: a family of scopes with its function in array form.

Throughout, a per-scope array has either one entry per scope or a single entry that all of them share.
"""

from dataclasses import dataclass, field

import numpy as np

from ..domains import Labels, Scopes
from ..features.distances import Distance

SHARED = np.zeros(1, np.int64)
ONE = np.ones(1)


@dataclass(frozen=True)
class Tables:
    """Scope `s` has the table `bank[which[s]]`. Entries past a variable's labels mean nothing."""

    bank: np.ndarray
    which: np.ndarray = field(default_factory=lambda: SHARED)


@dataclass(frozen=True)
class Matches:
    """1 where the label indices of scope `s` are `pattern[s]`, and otherwise 0."""

    pattern: np.ndarray


@dataclass(frozen=True)
class Targets:
    """The distance from a variable's label to `target[s]`."""

    target: np.ndarray
    distance: Distance
    labels: np.ndarray


@dataclass(frozen=True)
class Term:
    scopes: Scopes
    values: Tables | Matches | Targets
    multiplier: np.ndarray  # per scope
    slots: np.ndarray  # per scope: which of the model's weights it has

    @property
    def may_forbid(self) -> bool:
        infinite_entry = isinstance(self.values, Tables) and self.values.bank.max() == np.inf
        return bool(infinite_entry or np.isinf(self.multiplier).any())

    @property
    def is_potts(self) -> bool:
        """Whether each of its tables has one value for two equal labels and one for all other pairs."""
        if not isinstance(self.values, Tables) or self.scopes.arity != 2 or self.values.bank.shape[2] < 2:
            return False
        bank = self.values.bank
        same = np.arange(bank.shape[1])[:, None] == np.arange(bank.shape[2])
        return bool((bank == np.where(same, bank[:, :1, :1], bank[:, :1, 1:2])).all())

    def tables(self, labels: Labels) -> Tables:
        """The values as tables, however they are stored."""
        if isinstance(self.values, Tables):
            return self.values
        if isinstance(self.values, Targets):
            bank = self.values.distance.of(self.values.labels - self.values.target[:, None])
        else:
            pattern = self.values.pattern
            bank = np.zeros((len(pattern), *widest(self.scopes, labels)))
            bank[(np.arange(len(pattern)), *pattern.T)] = 1
        return Tables(bank, np.arange(len(bank)))


def widest(scopes: Scopes, labels: Labels) -> tuple[int, ...]:
    """The most labels that any scope has at each place."""
    if labels.shared:
        return (labels.most,) * scopes.arity
    return tuple(labels.counts[scopes.positions].max(axis=0).tolist())
