"""Marginals as averages over Markov chains, with errors from how far independent chains disagree."""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..kernels.series import count_labels
from ..runtime.memory import require_memory
from ..runtime.progress import Progress
from ..runtime.threads import Workers
from ..sampling.block_gibbs import find_blocks
from ..sampling.burn_in import settle
from ..sampling.choosing import CLUSTER_METHODS, cluster_bonds
from ..sampling.factory import SamplerConfig, create_sampler
from ..sampling.mixing import MIN_WINDOW, MixingReport, MixingTest
from ..sampling.sampler import Sampler
from ..sampling.starts import default_start, varied_start
from ..sampling.tempering import suits_tempering
from ..sampling.walls import walled_in
from ..structure.lowered import Lowered
from ..structure.modes import find_lattice_defects, is_weakly_coupled, needs_mixing_test
from ..structure.softening import softened
from ..structure.symmetry import LabelGroup, find_label_symmetry
from ..structure.terms import Matches
from .answers import Answer

_AIM = 0.002  # For the typical error of a probability.
TRUSTED = 0.03  # The largest error. Chains that are stuck in different places give more.
# Of one chain's frequency. Among many chains, a trapped one barely shows in the errors.
_MAX_CHAIN_DEVIATION = 0.5
_MAX_SURVEY_WINDOW = 2048
_WORK = 6e9
_TURN_WORK = 3e6  # Turns are short, since one method may leave the chains stuck where they are.
_LEAST_SWEEPS = 2000
_RARE = 12  # Minus the log of a chance.
_FIRST_DRAWS = 32
_COUNTING_WORK = 2.0  # Per variable and draw.


@dataclass(frozen=True)
class Effort:
    """What the user chose for a method that samples. None leaves it to the method."""

    sweeps: int | None
    chains: int | None
    rng: np.random.Generator
    workers: Workers
    progress: Progress


def average_by_best_method(lowered: Lowered, temperature: float, effort: Effort) -> Answer:
    """Clusters wherever they help, since only they cross between phases; tempering if chains disagree."""
    bonds = None if lowered.is_frustrated else cluster_bonds(lowered, temperature)
    is_symmetric = not find_label_symmetry(lowered).is_trivial and not is_weakly_coupled(lowered, temperature)
    local_method = "gibbs+flips" if is_symmetric else "gibbs"
    methods = [local_method] if bonds is None else ["swendsen-wang", *["gibbs"] * bonds.has_costs]
    answer = average(lowered, temperature, methods, effort)
    for method, is_applicable in (
        ("tempering", suits_tempering),
        ("blocks", partial(find_blocks, temperature=temperature)),
    ):
        if not answer.converged and is_applicable(lowered):
            other = average(lowered, temperature, [method], effort)
            answer = other if other.converged or other.error < answer.error else answer
    return answer


def survey_modes(
    lowered: Lowered, temperature: float, symmetry: LabelGroup, effort: Effort, needs_verdict: bool = False
) -> MixingReport | None:
    """Gibbs chains from overdispersed starts; None if the model is known to have no hidden modes.

    With `needs_verdict`, they run long enough to show that Gibbs sampling mixes.
    """
    if not needs_mixing_test(lowered, temperature):
        return None
    test = MixingTest(lowered, temperature, symmetry, effort.rng, effort.workers, effort.progress)
    # Only on a regular lattice can a longer run show that a phase is metastable.
    is_long = needs_verdict or find_lattice_defects(lowered) is not None
    max_window = _MAX_SURVEY_WINDOW if is_long else MIN_WINDOW
    return test.run(SamplerConfig("gibbs"), test.draw_starts(), max_window, _WORK / 10)


def average(lowered: Lowered, temperature: float, methods: list[str], effort: Effort) -> Answer:
    """The methods take turns, until the errors are small or the work is done."""
    rng, workers, size, most = effort.rng, effort.workers, lowered.domain.size, lowered.labels.most
    chains = effort.chains or (16 if size * most <= 2**16 else 8)
    require_memory(
        (4 * chains + 32) * size * most, "counting every label", "use fewer chains, or method='bp'"
    )
    is_walled = methods != ["blocks"] and walled_in(lowered, workers) is not None
    model, heat = (softened(lowered, temperature), 1.0) if is_walled else (lowered, temperature)

    def make(method: str, states: np.ndarray) -> Sampler:
        return create_sampler(model, SamplerConfig(method), states, np.array([heat]), rng, workers)

    sampler = make(methods[0], _select_initial_states(lowered, model, heat, methods[0], chains, effort))
    sampler, _, warning, _ = settle(sampler, methods[0], heat, make, workers, effort.progress)
    counts = np.zeros((chains, size, most), np.uint32)
    draws, done, work, next_look = _FIRST_DRAWS, 0, 0.0, 0.0
    for method in itertools.cycle(methods):
        sampler = make(method, sampler.states()) if len(methods) > 1 else sampler
        counting = _COUNTING_WORK * chains * size
        thin = 1 if effort.sweeps else max(1, round(counting / sampler.work))
        sweeps = min(draws * thin, effort.sweeps - done) if effort.sweeps else draws * thin
        _count(lowered if is_walled else None, sampler, sweeps, thin, counts, effort)
        done, spent = done + sweeps, sweeps * (sampler.work + counting / thin)
        work, draws = work + spent, draws * 2 if spent < _TURN_WORK else draws
        if effort.sweeps:
            if done == effort.sweeps:
                break
        elif method == methods[-1] and work > min(next_look, _WORK):
            if work > _WORK or (done >= _LEAST_SWEEPS and _is_precise(pooled(counts)[1])):
                break
            next_look = 1.3 * work
    probabilities, errors = pooled(counts)
    if not counts.any():  # No chain ever kept all the constraints.
        probabilities = lowered.labels.certain(default_start(lowered, 1, rng)[0])
    do_chains_agree = errors.max() < TRUSTED and not _has_outlying_chain(counts, probabilities)
    converged = bool(warning is None and do_chains_agree and not hidden_reward(lowered, temperature))
    return Answer("+".join(methods), converged, probabilities, errors, error=errors.max())


def _select_initial_states(
    lowered: Lowered, model: Lowered, temperature: float, method: str, chain_count: int, effort: Effort
) -> np.ndarray:
    """`model` is `lowered`, or has its hard constraints as penalties."""
    draw_states = default_start if method in CLUSTER_METHODS else varied_start
    feasible_states = draw_states(lowered, chain_count, effort.rng)  # It raises if none is feasible.
    is_symmetrizing = method in CLUSTER_METHODS or SamplerConfig(method).has_flips
    symmetry = find_label_symmetry(model) if is_symmetrizing else LabelGroup(lowered.labels.most)
    report = survey_modes(model, temperature, symmetry, effort)
    return feasible_states if report is None else report.select_states(chain_count)


def _has_outlying_chain(counts: np.ndarray, probabilities: np.ndarray) -> bool:
    draw_counts = counts[:, 0].sum(axis=1)
    return any(
        np.abs(chain_counts - draw_count * probabilities).max() > _MAX_CHAIN_DEVIATION * draw_count
        for chain_counts, draw_count in zip(counts, draw_counts, strict=True)
    )


def hidden_reward(lowered: Lowered, temperature: float) -> float:
    """The most that log Z could owe to indicators whose patterns are too rare for a chain to come across."""
    rare = [
        each
        for each in lowered.potentials
        if isinstance(each.values, Matches) and each.scopes.arity * math.log(lowered.labels.most) > _RARE
    ]
    rewards = [-np.broadcast_to(each.multiplier, len(each.scopes)).clip(max=0) / temperature for each in rare]
    return float(sum(each[each > _RARE / 2].sum() for each in rewards))


def _is_precise(errors: np.ndarray) -> bool:
    return bool(np.mean(errors.max(axis=1) ** 2) <= _AIM**2 and errors.max() <= 4 * _AIM)


def _count(
    judge: Lowered | None, sampler: Sampler, sweeps: int, thin: int, counts: np.ndarray, effort: Effort
) -> None:
    """Draws that `judge` forbids are passed over."""
    effort.progress.expect(sweeps)
    for series, history in sampler.run(sweeps, effort.workers, thin):
        draws = np.ascontiguousarray(sampler.indices(history))
        is_counted = np.ones(draws.shape[:2], bool)
        if judge is not None:
            is_counted = judge.energy(draws.reshape(-1, draws.shape[2])).reshape(draws.shape[:2]) < np.inf
        count_labels(draws, is_counted, counts)
        effort.progress.tick(series.shape[1])


def pooled(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pooled frequencies and their errors. A chain weighs as much as it has draws."""
    draws = counts[:, 0].sum(axis=1, dtype=np.float64)
    probabilities = counts.sum(axis=0, dtype=np.float64) / max(draws.sum(), 1)
    squares = np.zeros(counts.shape[1:])
    if (chains := np.count_nonzero(draws)) < 2 or draws.max() > 0.75 * draws.sum():
        return probabilities, np.full_like(probabilities, np.inf)
    for own, number in zip(counts, draws, strict=True):
        squares += (own - number * probabilities) ** 2
    return probabilities, np.sqrt(squares * chains / (chains - 1)) / draws.sum()
