"""log Z by annealed importance sampling, there and back.

Chains cool from infinite temperature, where Z is a count, and each earns a weight whose mean is Z: Neal,
"Annealed importance sampling" (2001). The logarithms of these weights are too low on average. Heating the
chains again gives logarithms that are too high, so the two bracket log Z: Grosse, Ghahramani and Adams,
"Sandwiching the marginal likelihood using bidirectional Monte Carlo" (2015). Where they overlap, they are
best combined as in Bennett, "Efficient estimation of free energy differences from Monte Carlo data" (1976).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax

from ..kernels.gauges import ENERGY
from ..sampling.chains import Chains
from ..sampling.choosing import cluster_bonds, make_chains
from ..sampling.mixing import MixingReport
from ..sampling.overdispersed import Origin
from ..sampling.starts import default_start
from ..sampling.walls import walled_in
from ..structure.lowered import Lowered
from ..structure.modes import find_lattice_defects
from ..structure.pairwise import site_costs
from ..structure.softening import softened
from ..structure.symmetry import find_label_symmetry
from .answers import Answer
from .averaging import Effort, hidden_reward, survey_modes

_WORK = 6e9
_STAGE_WORK = 2e5  # What changing the temperature costs.
_TRIAL_STAGES = 64
_NARROW = 0.1  # A bracket so narrow needs no longer run.
_NEGLIGIBLE_ERROR = 0.003
_MIN_ANCESTOR_FRACTION = 0.2  # The effective sample size of the forward weights, per chain.
_MIN_ANCESTOR_COUNT = 4
_MAX_LOG_WEIGHT_DEVIATION = 1.5
_MODE_WIDTH = 3  # In standard deviations of the energy.
_OVERLAP = 3  # Chains whose weights lie among those of the other direction, for Bennett's error to hold.


@dataclass(frozen=True)
class _Trip:
    method: str
    coldness: np.ndarray  # 1 / T at each stage, from 0
    spreads: np.ndarray  # The standard deviation of the energy there
    lows: np.ndarray  # Per chain: an estimate of log (Z / the count) from the way down
    highs: np.ndarray  # And from the way back
    cold_states: np.ndarray
    forward_energies: np.ndarray  # Per chain, at the end of the way down
    sweep_work: float
    has_missed: bool  # Whether the way back began in a phase that no chain had found, and so is only a bound

    @property
    def bracket(self) -> float:
        return float(self.highs.mean() - self.lows.mean())


def anneal_for_log_partition(lowered: Lowered, temperature: float, effort: Effort) -> Answer:
    size = lowered.domain.size
    is_large = size * lowered.labels.most > 2**18
    start = default_start(
        lowered, effort.chains or (64 if size <= 1024 else 8 if is_large else 16), effort.rng
    )
    if not lowered.is_entangled:
        return _estimate(lowered, temperature, start, effort)[0]
    # Nobody knows the count of states that keep the constraints, so they are brought in as penalties.
    for strictness in 1, 3, 9:
        model = softened(lowered, temperature, strictness)
        answer, states = _estimate(model, 1.0, start, effort)
        shares = _allowed_shares(
            lowered,
            make_chains(model, "gibbs", states, np.ones(len(start)), effort.rng, effort.workers),
            effort,
        )
        if shares.mean() > 0.2:
            break
    if not shares.any():
        return Answer("ais", False, log_partition=answer.log_partition)
    error = math.hypot(answer.error, shares.std(ddof=1) / shares.mean() / len(shares) ** 0.5)
    value = answer.log_partition + math.log(shares.mean())
    # Behind walls, both directions can freeze in the same wrong place. Only a narrow result rules that out.
    is_doubtful = error > _NARROW and walled_in(lowered, effort.workers) is not None
    return Answer("ais", answer.converged and not is_doubtful, log_partition=value, error=error)


def _estimate(
    lowered: Lowered, temperature: float, start: np.ndarray, effort: Effort
) -> tuple[Answer, np.ndarray]:
    """Short trips choose the method and the temperatures, and longer ones follow until one is enough."""
    temperature = min(temperature, 1e300)
    has_clusters = not lowered.is_frustrated and cluster_bonds(lowered, temperature) is not None
    trips = [
        _travel(lowered, method, np.array([0, 1 / temperature]), 1, start, effort)
        for method in ("gibbs", "swendsen-wang")[: 1 + has_clusters]
    ]
    # Steps are even up to where a variable's energies begin to tell, and grow in proportion from there.
    reach = max(trips[0].spreads[0] / lowered.domain.size**0.5 / temperature, 1e-3)
    first = np.sinh(np.linspace(0, np.arcsinh(reach), _TRIAL_STAGES + 1)) / reach / temperature
    stage_work = max(_STAGE_WORK, *(trip.sweep_work for trip in trips))
    trips = [
        _travel(lowered, trip.method, first, max(1, int(stage_work / trip.sweep_work)), start, effort)
        for trip in trips
    ]
    trip, stages = min(trips, key=lambda trip: trip.bracket), _TRIAL_STAGES
    thin = max(1, int(_STAGE_WORK / trip.sweep_work))
    most = max(4 * _TRIAL_STAGES, _WORK / 2 / (_STAGE_WORK + thin * trip.sweep_work))
    if effort.sweeps:
        thin = min(thin, -(-effort.sweeps // _TRIAL_STAGES))
        most = max(1, effort.sweeps // thin)
    while True:  # Always once more: a trip that was chosen for its narrow bracket would flatter itself.
        stages = int(most if 16 * stages > most else 4 * stages)
        shorter, trip = trip, _travel(lowered, trip.method, _even_steps(trip, stages), thin, start, effort)
        if stages == int(most) or (trip.bracket < _NARROW and not effort.sweeps):
            break
    (value, error, converged), earlier = (_combine(each) for each in (trip, shorter))
    if abs(value - earlier[0]) > 4 * math.hypot(error, earlier[1]):  # The longer the trip, the more it finds.
        error, converged = max(error, abs(value - earlier[0])), False
    if hidden := hidden_reward(lowered, temperature):
        error, converged = max(error, hidden / 3), False
    value += _log_count(lowered)
    undetected_error = _bound_undetected_error(lowered, temperature, trip, value, effort)
    if undetected_error > max(error / 3, _NEGLIGIBLE_ERROR):
        error = max(error, undetected_error)
        converged = False
    return Answer("ais", converged, log_partition=value, error=error), trip.cold_states


def _bound_undetected_error(
    lowered: Lowered, temperature: float, trip: _Trip, log_partition: float, effort: Effort
) -> float:
    """The error that the overlap of the two directions cannot show, because they share their modes."""
    needs_mixing = _has_degenerate_weights(trip.lows) and (trip.method == "gibbs" or lowered.is_rugged)
    report = survey_modes(lowered, temperature, find_label_symmetry(lowered), effort, needs_mixing)
    if report is None:
        return 0.0
    error = _bound_missed_modes(lowered, temperature, report, trip.forward_energies, log_partition) / 3
    if needs_mixing and not report.is_mixed:
        # The reverse chains are copies of a few forward chains, and stay in the modes of those.
        return max(error, float(trip.lows.std()) / 2)
    return error


def _has_degenerate_weights(log_weights: np.ndarray) -> bool:
    weights = softmax(log_weights)
    min_effective_count = max(_MIN_ANCESTOR_FRACTION * len(weights), _MIN_ANCESTOR_COUNT)
    return bool(
        log_weights.std() > _MAX_LOG_WEIGHT_DEVIATION and 1 / (weights @ weights) < min_effective_count
    )


def _bound_missed_modes(
    lowered: Lowered,
    temperature: float,
    report: MixingReport,
    forward_energies: np.ndarray,
    log_partition: float,
) -> float:
    """How much `log_partition` may be too low, through modes that overdispersed chains have and AIS lacks."""
    distances = np.abs(report.energy_means[:, None] - forward_energies).min(axis=1)
    rounding = 1e-12 * np.abs(report.energy_means)
    is_missed = distances > _MODE_WIDTH * report.energy_deviations + temperature / 2 + rounding
    if find_lattice_defects(lowered) is None:
        # A quench of a disordered model ends above the energies that annealing reaches, in no real phase.
        is_missed &= (report.origins == Origin.REQUIRED) | (report.energy_means < forward_energies.min())
    log_weight = -report.free_energy_bounds.min(where=is_missed, initial=np.inf) / temperature
    return float(np.logaddexp(0, log_weight - log_partition))


def _travel(
    lowered: Lowered, method: str, coldness: np.ndarray, thin: int, start: np.ndarray, effort: Effort
) -> _Trip:
    """Down through the stages and back, with `thin` sweeps at each."""
    rng, count, steps = effort.rng, len(start), np.diff(coldness)

    def energies(states: np.ndarray, stages: np.ndarray, thin: int) -> tuple[np.ndarray, Chains]:
        chains = make_chains(lowered, method, states, np.full(count, 1 / coldness[-1]), rng, effort.workers)
        effort.progress.expect(len(stages) * thin)
        return np.array([_relax(chains, stage, thin, effort) for stage in stages.tolist()]), chains

    down, chains = energies(start, coldness, thin)
    lows, rest = -steps @ down[:-1], thin * max(1, len(steps) // 8)
    (cooled,), chains = energies(
        chains.states()[rng.choice(count, count, p=softmax(lows))], coldness[-1:], rest
    )
    # Cooling can miss a phase of lower energy, and would then find nothing amiss on its way back.
    (ordered,), others = energies(start, coldness[-1:], rest)
    has_missed = bool(
        min(cooled.min(), down[-1].min()) - ordered.mean() > ordered.std() + 1e-9 * np.abs(ordered).max()
    )
    chains = others if has_missed else chains
    cold_states = chains.states()
    up = energies(cold_states, coldness[::-1], thin)[0][::-1]
    spreads = np.sqrt((down.var(axis=1, ddof=1) + up.var(axis=1, ddof=1)) / 2)
    spreads = np.maximum(spreads, np.abs(down.mean(axis=1) - up.mean(axis=1)) / 2)
    return _Trip(
        method, coldness, spreads, lows, -steps @ up[1:], cold_states, down[-1], chains.work, has_missed
    )


def _relax(chains: Chains, coldness: float, sweeps: int, effort: Effort) -> np.ndarray:
    """The energies after some sweeps."""
    chains.set_temperatures(np.full(chains.count, 1 / coldness if coldness else np.inf))
    for series, _ in chains.run(sweeps, effort.workers):
        effort.progress.tick(series.shape[1])
    return series[:, -1, ENERGY]


def _even_steps(trip: _Trip, stages: int) -> np.ndarray:
    """Stages between which the weights spread equally, going by an earlier trip."""
    lengths = np.diff(trip.coldness) * (trip.spreads[:-1] + trip.spreads[1:])
    along = np.r_[0, np.cumsum(lengths + (0.1 * lengths.mean() or 1))]
    return np.interp(np.linspace(0, along[-1], stages + 1), along, trip.coldness)


def _combine(trip: _Trip) -> tuple[float, float, bool]:
    """The estimate, its error, and whether the two directions overlap."""
    lows, highs = trip.lows, trip.highs

    def imbalance(value: float) -> float:
        return float(expit(lows - value).sum() - expit(value - highs).sum())

    both, count = np.r_[lows, highs], len(lows)
    value = brentq(imbalance, both.min() - 1, both.max() + 1, xtol=1e-13)
    overlap = (expit(both - value) * expit(value - both)).sum()
    noise = math.sqrt((lows.var(ddof=1) + highs.var(ddof=1)) / (4 * count))
    if overlap >= min(_OVERLAP, count / 4) / 2 and not trip.has_missed:
        return value, max(math.sqrt(max(1 / overlap - 2 / count, 0)), noise), True
    return float(both.mean()), math.hypot(noise, (highs.mean() - lows.mean()) / 5), False


def _log_count(lowered: Lowered) -> float:
    """Of the allowed states, when only single labels are forbidden."""
    bans = [each for each in lowered.potentials if each.may_forbid]
    allowed = (site_costs(bans, lowered.labels, lowered.clamped) < np.inf).sum(axis=1)
    return float(np.log(allowed).mean() * lowered.domain.size)


def _allowed_shares(lowered: Lowered, chains: Chains, effort: Effort) -> np.ndarray:
    """How much of its time each chain spends in states that `lowered` allows."""
    draws = int(np.clip(_WORK / 20 / chains.work, 20, 1000))
    parts = (chains.indices(history) for _, history in chains.run(draws, effort.workers, 1))
    allowed = [
        lowered.energy(part.reshape(-1, part.shape[2])).reshape(part.shape[:2]) < np.inf for part in parts
    ]
    return np.concatenate(allowed, axis=1).mean(axis=1)
