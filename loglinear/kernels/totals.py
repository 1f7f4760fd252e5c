"""Summing a term with small tables over many states, by counting how often each entry occurs."""

import numpy as np

from .compiling import kernel
from .energy import FlatTerm
from .lanes import count_bits, to_bits
from .vectors import full, load, store

STATES = 64  # In a vector of bytes.


@kernel
def add_total(term: FlatTerm, columns: np.ndarray, entries: np.ndarray, out: np.ndarray) -> None:
    """Add into `out` (slot,). `columns` (variable, state) holds whole vectors, as does the scratch `entries`.

    The tables must be finite, with at most 256 entries.
    """
    runs, states = term.runs, columns.shape[1]
    for run in range(len(runs)):
        for step in range(runs[run, 1]):
            for at in range(0, states, STATES):
                numbers = full(STATES, np.uint8(0))
                for place, stride in enumerate(term.strides):
                    numbers += stride * load(columns, (runs[run, 2 + place] + step) * states + at, STATES)
                store(entries, at, numbers)
            scope, result = runs[run, 0] + step, 0.0
            for entry, value in enumerate(term.bank[term.which[scope if len(term.which) > 1 else 0]]):
                count = 0
                for at in range(0, states if value else 0, STATES):
                    count += count_bits(to_bits(load(entries, at, STATES) == entry))
                result += count * value
            multiplier = term.multiplier[scope if len(term.multiplier) > 1 else 0]
            out[term.slots[scope if len(term.slots) > 1 else 0]] += multiplier * result
