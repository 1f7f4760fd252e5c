"""The arguments of `sample`: checked, and filled in from an earlier result whose chains go on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.gauges import COUNTS
from ..model import Model
from ..runtime.checks import MAX_COUNT, one_of, one_temperature, positive_temperatures, whole_number
from ..runtime.memory import require_memory
from ..structure.fingerprints import fingerprint
from .factory import SAMPLE_METHODS, SamplerConfig
from .sampler import Memory
from .samples import Samples

_BYTES_PER_CHAIN = 4096  # Random streams, counters and acceptance tables.


@dataclass
class Request:
    model: Model
    earlier: Samples | None
    draws: int
    thin: Any
    temperature: Any
    chains: Any
    burn_in: int | None
    method: Any
    ladder: Any
    dtype: Any
    has_init: bool

    def __post_init__(self) -> None:
        # Whether the library chose the method, here or for the chains that continue.
        self.is_automatic = self.method is None and self.burn_in is None and not self.has_init
        if self.earlier:
            self._inherit(self.earlier)
        self.draws = whole_number("draws", self.draws)
        self.thin = whole_number("thin", 1 if self.thin is None else self.thin, maximum=MAX_COUNT)
        self.burn_in = None if self.burn_in is None else whole_number("burn_in", self.burn_in, 0, MAX_COUNT)
        self.chains = None if self.chains is None else whole_number("chains", self.chains)
        self.temperature = one_temperature(1.0 if self.temperature is None else self.temperature)
        self.method = one_of("method", "gibbs" if self.method is None else self.method, SAMPLE_METHODS)
        if self.ladder is not None:
            if not self.method.startswith("tempering"):
                raise ValueError(f"ladder= is for method='tempering', not {self.method!r}")
            self.ladder = np.union1d(positive_temperatures("ladder", self.ladder), self.temperature)
        self.dtype = self.model.lowered.labels.table_as(self.dtype).dtype

    def _inherit(self, earlier: Samples) -> None:
        self.burn_in = self.burn_in or 0
        if self.thin is None:
            self.thin = earlier.thin
        if self.temperature is None:
            self.temperature = earlier.temperature
        if self.dtype is None and earlier.model.labels == self.model.labels:
            self.dtype = earlier.last.dtype
        if self.method is None:
            self.is_automatic = earlier._memory.get("is_automatic", False)
            # A method that was chosen for another distribution would skip the dynamics of a quench.
            keeps_method = not self.is_automatic or earlier.method == "gibbs" or self.has_same_target
            self.method = earlier.method if keeps_method else "gibbs"

    @cached_property
    def has_same_target(self) -> bool:
        """Whether earlier chains continue on the same model at the same temperature."""
        if self.earlier is None or not np.array_equal(self.earlier.temperature, self.temperature):
            return False
        other = self.earlier.model
        return other is self.model or fingerprint(other.lowered) == fingerprint(self.model.lowered)

    @property
    def config(self) -> SamplerConfig:
        memory = self.memory or {}
        blocks = memory["blocks"] if "blocks" in memory and self.has_same_target else None
        return SamplerConfig(self.method, self.ladder, blocks)

    @property
    def memory(self) -> Memory | None:
        """What the earlier sampler had learnt, such as its ladder, if it still applies."""
        if self.earlier is None or self.earlier.model.labels != self.model.labels:
            return None
        is_same = (self.earlier.method, self.earlier.temperature) == (self.method, self.temperature)
        return self.earlier._memory if is_same else None

    def parameters(self) -> dict[str, Any]:
        names = "burn_in", "method", "ladder", "draws", "temperature", "chains", "thin"
        parameters = {name: getattr(self, name) for name in names}
        return parameters | {"method": None} if self.is_automatic and not self.has_init else parameters

    def require_room(self, keep_states: bool) -> None:
        states = self.model.domain.size * (1 + self.dtype.itemsize * (1 + self.draws * keep_states))
        advice = "use fewer draws with thin=, a smaller dtype=, or keep_states=False"
        if self.chains > 1:
            advice = advice.replace("use", "use fewer chains,")
        require_memory(
            self.chains * (_BYTES_PER_CHAIN + 8 * COUNTS * self.draws + states), "these samples", advice
        )
