"""The negative log of each variable's conditional probability in the data, and its gradient, for any model.

Labels go along the lanes of a vector. *Parameters* are the weights, then a 1, then tables.
"""

from typing import NamedTuple

import numpy as np

from .compiling import inline, kernel
from .elementary import LOG2_E, boltzmann, minimum
from .energy import times
from .factors import Factors, add_factor
from .lanes import from_bits, least, total
from .vectors import WORDS, full, load_line, store, where


class Rows(NamedTuple):
    """A link gives its variable energies of `scale * weight * parameters[offset + step * x[other] :]`."""

    starts: np.ndarray  # (variable + 1,)
    others: np.ndarray  # (link,), as are the rest
    offsets: np.ndarray
    steps: np.ndarray
    scales: np.ndarray
    slots: (
        np.ndarray
    )  # The weight's place among the parameters. That of the 1 means that the table is learnt.


class Conditionals(NamedTuple):
    rows: Rows
    factors: Factors  # Whatever has no rows, with its scale for a weight
    slots: np.ndarray  # (factor,)
    one: int  # Where the 1 is
    columns: np.ndarray  # (variable, state): the data


@inline
def _weighted(weight: float, values: np.ndarray, at: int) -> np.ndarray:
    row = load_line(values, at)
    return where((row == 0) | (row == np.inf), row, weight * row)


@inline
def _add_row(weight: float, values: np.ndarray, row: int, sums: np.ndarray, at: int, width: int) -> None:
    for lane in range(0, width, WORDS):
        store(sums, at + lane, load_line(sums, at + lane) + _weighted(weight, values, row + lane))


@inline
def _products(values: np.ndarray, row: int, residuals: np.ndarray, at: int, width: int) -> np.ndarray:
    sums = full(WORDS, 0.0)
    for lane in range(0, width, WORDS):
        residual = load_line(residuals, at + lane)
        sums += where(residual != 0, residual * load_line(values, row + lane), 0.0)
    return sums


@inline
def _factor_row(factors: Factors, factor: int, variable: int, state: np.ndarray, row: np.ndarray) -> None:
    for lane in range(0, factors.counts[variable], WORDS):
        store(row, lane, full(WORDS, 0.0))
    add_factor(factors, factor, variable, state, row)


@inline
def _to_residuals(energies: np.ndarray, at: int, count: int, label: int) -> float:
    """Turn energies into `[label] - probability`, and return `-log probability[label]`."""
    last = at + (count - 1) // WORDS * WORDS
    real = from_bits(np.uint64(2 ** (at + count - last) - 1), WORDS)
    store(energies, last, where(real, load_line(energies, last), np.inf))
    lows, sums = full(WORDS, np.inf), full(WORDS, 0.0)
    for lane in range(at, last + 1, WORDS):
        lows = minimum(lows, load_line(energies, lane))
    lowest, own = least(lows), energies[at + label]
    for lane in range(at, last + 1, WORDS):
        chances = boltzmann((load_line(energies, lane) - lowest) * LOG2_E)
        store(energies, lane, chances)
        sums += chances
    for lane in range(at, last + 1, WORDS):
        store(energies, lane, load_line(energies, lane) * (-1 / total(sums)))
    energies[at + label] += 1
    return own - lowest + np.log(total(sums))


@kernel
def add_conditionals(
    model: Conditionals,
    parameters: np.ndarray,
    first: int,
    last: int,
    losses: np.ndarray,
    gradient: np.ndarray,
    energies: np.ndarray,
    spare: np.ndarray,
) -> None:
    """For the variables from `first` to `last`. `losses` has shape (those variables or 1, state).

    `gradient` has room for the weights, the 1 and the learnt tables. The states go in blocks, as many as
    `energies` has room for.
    """
    rows, factors, columns = model.rows, model.factors, model.columns
    for variable in range(first, last):
        if factors.clamped[variable] >= 0:
            continue
        count = np.int64(factors.counts[variable])
        width = -(-count // WORDS) * WORDS
        links = range(rows.starts[variable], rows.starts[variable + 1])
        other_links = range(factors.link_starts[variable], factors.link_starts[variable + 1])
        for begin in range(0, columns.shape[1], len(energies) // width):
            block = min(len(energies) // width, columns.shape[1] - begin)
            for lane in range(0, block * width, WORDS):
                store(energies, lane, full(WORDS, 0.0))
            for link in links:
                weight = times(parameters[rows.slots[link]], rows.scales[link])
                offset = rows.offsets[link]
                step = rows.steps[link]
                labels = columns[rows.others[link], begin:]
                for state in range(block):
                    _add_row(
                        weight, parameters, offset + step * labels[state], energies, state * width, width
                    )
            for link in other_links:
                factor = factors.links[link]
                for state in range(block):
                    _factor_row(factors, factor, variable, columns[:, begin + state], spare)
                    _add_row(parameters[model.slots[factor]], spare, 0, energies, state * width, width)

            for state in range(block):
                loss = _to_residuals(energies, state * width, count, columns[variable, begin + state])
                losses[min(variable - first, len(losses) - 1), begin + state] += loss

            for link in links:
                offset = rows.offsets[link]
                step = rows.steps[link]
                labels = columns[rows.others[link], begin:]
                if rows.slots[link] == model.one:
                    for state in range(block):
                        row = offset + step * labels[state]
                        _add_row(rows.scales[link], energies, state * width, gradient, row, width)
                else:
                    sums = full(WORDS, 0.0)
                    for state in range(block):
                        sums += _products(
                            parameters, offset + step * labels[state], energies, state * width, width
                        )
                    gradient[rows.slots[link]] += rows.scales[link] * total(sums)
            for link in other_links:
                factor, sums = factors.links[link], full(WORDS, 0.0)
                for state in range(block):
                    _factor_row(factors, factor, variable, columns[:, begin + state], spare)
                    sums += _products(spare, 0, energies, state * width, width)
                gradient[model.slots[factor]] += total(sums)
