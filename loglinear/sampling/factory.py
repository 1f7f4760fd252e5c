"""From a method's name to a sampler."""

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.threads import Workers
from ..structure.lowered import Lowered
from ..structure.symmetry import find_label_symmetry
from .block_gibbs import BlockMove, find_blocks
from .choosing import METHODS, make_chains
from .composite import CompositeSampler, Move
from .exact_draws import ExactDraws
from .global_flips import GlobalFlipMove, SymmetrizedSampler
from .sampler import Memory, Sampler
from .tempering import Tempering

FLIPS_SUFFIX = "+flips"
SAMPLE_METHODS = (*METHODS, *(base + FLIPS_SUFFIX for base in ("gibbs", "blocks", "tempering")))


@dataclass(frozen=True)
class SamplerConfig:
    """A method with its tuning. None leaves the tuning to the method."""

    method: str
    ladder: np.ndarray | None = None  # The temperatures of tempering.
    blocks: list[np.ndarray] | None = None  # The positions of each block of block Gibbs sampling.

    @property
    def base_method(self) -> str:
        return self.method.removesuffix(FLIPS_SUFFIX)

    @property
    def has_flips(self) -> bool:
        return self.method.endswith(FLIPS_SUFFIX)

    def add_flips(self) -> SamplerConfig:
        return replace(self, method=self.base_method + FLIPS_SUFFIX)


def create_sampler(
    lowered: Lowered,
    config: SamplerConfig,
    start: np.ndarray,
    temperatures: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
    memory: Memory | None = None,
) -> Sampler:
    """Create chains ordered (temperature × chain), one for each row of label indices in `start`.

    `memory` is that of an earlier sampler whose last states are `start`.
    """
    symmetry = find_label_symmetry(lowered) if config.has_flips else None
    if symmetry is not None and not symmetry.is_trivial:
        if memory and len(memory.get("flip_elements", ())) == len(start):
            elements = symmetry.invert_elements(memory["flip_elements"] % symmetry.element_count)
            start = symmetry.relabel_states(start, elements)
        base_config = replace(config, method=config.base_method)
        sampler = create_sampler(lowered, base_config, start, temperatures, rng, workers, memory)
        return SymmetrizedSampler(sampler, symmetry, rng)
    chain_temperatures = np.repeat(temperatures, len(start) // len(temperatures))
    if config.method == "exact":
        return ExactDraws(lowered, chain_temperatures, rng, workers)
    if config.base_method == "tempering":
        return Tempering(lowered, start, temperatures, config.ladder, rng, workers, memory)
    kernel_method = "gibbs" if config.base_method == "blocks" else config.base_method
    chains = make_chains(lowered, kernel_method, start, chain_temperatures, rng, workers, memory)
    moves: list[Move] = []
    if config.base_method == "blocks":
        blocks = find_blocks(lowered, temperatures.min()) if config.blocks is None else config.blocks
        moves += [BlockMove(lowered, block, chain_temperatures, workers) for block in blocks]
    if config.has_flips:
        moves.append(GlobalFlipMove(lowered, chain_temperatures))
    return CompositeSampler(chains, moves, rng) if moves else chains


def find_tempering(sampler: Sampler) -> Tempering | None:
    inner = sampler.inner if isinstance(sampler, SymmetrizedSampler) else sampler
    return inner if isinstance(inner, Tempering) else None
