"""The verb `sample`."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.gauges import COUNTS, ENERGY, MAGNETIZATION, ORDER
from ..model import Model, require_model
from ..runtime.progress import progress_bar
from ..runtime.seeds import Seed, generator, recorded
from ..runtime.threads import Workers
from .burn_in import ConvergenceWarning
from .factory import find_tempering
from .observing import Observables, Observer
from .preparation import ChainPreparer, PreparedChains
from .request import Request
from .sampler import Memory, Sampler, select_kept_sweeps
from .samples import Samples
from .starts import given_start
from .walls import walled_in


def sample(
    model: Model,
    draws: int,
    *,
    temperature: float | None = None,
    chains: int | None = None,
    burn_in: int | None = None,
    thin: int | None = None,
    method: str | None = None,
    init: Any = None,
    keep_states: bool = True,
    dtype: DTypeLike | None = None,
    observables: Observables | None = None,
    ladder: Any = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Samples:
    """Draw states from `P(x) ∝ exp(-E(x) / T)` by Markov chain Monte Carlo (Geman and Geman, 1984).

    Args:
        model: Any model.
        draws: How many to keep from each chain. A draw is `thin` sweeps over all the variables.
        temperature: Above 0, possibly infinite; by default 1.
        chains: Independent chains; by default 1, or as many as `init` has.
        burn_in: Sweeps to discard first. By default, until the chains stop drifting.
        thin: By default 1.
        method: "gibbs", "metropolis", "swendsen-wang", "largest-cluster", "wolff", "blocks" or "tempering";
            "gibbs+flips", "blocks+flips" or "tempering+flips", with global flips; or "exact", for independent
            draws from a junction tree. By default "gibbs" if it mixes or if `init` or `burn_in` is given,
            and otherwise the simplest method that mixes.
        init: One state, one per chain, or an earlier result. A result's chains continue with no burn-in,
            and its temperature, method, thin and dtype become the defaults.
        keep_states: False keeps only the measurements and the last states.
        dtype: For the states, to save memory. Integer labels are int32 by default.
        observables: Functions of one state by name, evaluated on every draw.
        ladder: For tempering, the other temperatures. By default a trial run chooses them.
        seed: None, an int, or a NumPy generator or seed sequence. `threads` does not change the draws.
        threads: By default, the cores that this process may use.
        progress: By default, a bar once a run passes a second, on a terminal or in a notebook.

    >>> import loglinear as ll
    >>> result = ll.sample(ll.ising(ll.Grid((8, 8))), 100, temperature=2.5, chains=4, seed=0)
    >>> result.states.shape, result.energy.shape, result.kernel
    ((4, 100, 8, 8), (4, 100), 'lattice-bits')
    """
    lowered = require_model(model).lowered
    earlier = init if isinstance(init, Samples) else None
    options = Request(
        model, earlier, draws, thin, temperature, chains, burn_in, method, ladder, dtype, init is not None
    )
    observer = Observer(lowered, observables)
    record = seed if earlier and seed is None else recorded(seed)
    seed = record if seed is None else seed
    rng = generator(seed) if earlier is None else _continued_generator(earlier, seed)
    start = None if init is None else given_start(lowered, earlier.last if earlier else init, options.chains)
    options.chains = (options.chains or 1) if start is None else len(start)
    options.require_room(keep_states)

    count = options.chains
    size = model.domain.size
    with Workers(threads) as workers, progress_bar(progress, options.draws * options.thin, "sampling") as bar:
        prepared = ChainPreparer(options, rng, workers, bar).prepare_chains(
            start, resumes_streams=seed is None
        )
        del start  # As large as a draw, which may be much of the memory.
        sampler = prepared.sampler
        reducibility_warning = walled_in(lowered, workers) if _uses_single_site_moves(prepared) else None
        states = np.empty((count, options.draws, size), options.dtype) if keep_states else None
        measures = _draw(sampler, options.draws, options.thin, states, observer, workers, bar.tick)
    last = np.empty((count, 1, size), options.dtype)
    sampler.write(sampler.present(), last, 0)
    tempering = find_tempering(sampler)
    samples = Samples(
        states=None if states is None else states.reshape(count, -1, *model.domain.shape),
        energy=measures[ENERGY],
        magnetization=measures[MAGNETIZATION] / size,
        order_parameter=np.abs(measures[ORDER]) / size,
        observables=observer.series(),
        last=last.reshape(count, *model.domain.shape),
        model=model,
        temperature=options.temperature,
        burn_in=prepared.burn_in,
        thin=options.thin,
        method=prepared.config.method,
        kernel=sampler.kernel,
        ladder=None if tempering is None else tempering.ladder,
        swap_rates=None if tempering is None else tempering.swap_rates,
        warning=reducibility_warning or prepared.warning,
        _walled_in=reducibility_warning is not None,
        _memory=sampler.memory() | _describe_run(options, prepared),
        seed=record,
        parameters=options.parameters(),
    )
    has_failed_test = prepared.report is not None and not prepared.report.is_mixed
    if message := samples.warning or (has_failed_test and samples._mixing.failure):
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return samples


def _uses_single_site_moves(prepared: PreparedChains) -> bool:
    return prepared.config.method in ("gibbs", "metropolis", "tempering")


def _describe_run(options: Request, prepared: PreparedChains) -> Memory:
    """What a continuation, and the test of convergence, need to know besides the sampler's state."""
    description: Memory = {
        "is_automatic": options.is_automatic,
        "has_default_start": not options.has_init,
        "sweep_cost": prepared.sampler.work / prepared.sampler.count,
    }
    if prepared.config.blocks is not None:
        description["blocks"] = prepared.config.blocks
    report = prepared.report
    if report is not None and report.is_mixed:
        description["mixing_time"] = report.autocorrelation_time
    elif report is not None and 2 * report.window > options.chains * options.draws * options.thin:
        description["mixing_failure"] = report.describe_failure(options.model.lowered)
    elif options.memory and "mixing_time" in options.memory and options.has_same_target:
        description["mixing_time"] = options.memory["mixing_time"]
    return description


def _draw(
    sampler: Sampler,
    draws: int,
    thin: int,
    states: np.ndarray | None,
    observer: Observer,
    workers: Workers,
    tick: Callable[[int], object],
) -> np.ndarray:
    """Fill `states` if it is given, and return the measures (measure, chain, draw)."""
    sampler.reset_counts()
    measures, done = np.empty((COUNTS, sampler.count, draws)), 0
    for series, history in sampler.run(draws * thin, workers, thin if states is not None or observer else 0):
        kept = series[:, select_kept_sweeps(done, thin), :COUNTS]
        measures[..., done // thin : done // thin + kept.shape[1]] = np.moveaxis(kept, 2, 0)
        if states is not None:
            sampler.write(history, states, done // thin)
        if observer:
            observer.see(sampler.indices(history))
        done += series.shape[1]
        tick(series.shape[1])
    return measures


def _continued_generator(earlier: Samples, seed: Seed) -> np.random.Generator:
    """It depends on the earlier run too, so a seed that is passed again does not replay its numbers."""
    fresh = [] if seed is None else generator(seed).integers(0, 2**63, 4).tolist()
    return np.random.default_rng([*earlier._memory["streams"].flat[:32].tolist(), *fresh])
