"""The settings of training, checked, and with their defaults filled in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import masks as mask_families
from ..runtime.checkpoints import digest
from ..runtime.checks import number_in, one_of, whole_number
from .architecture import Architecture
from .losses import LOSSES, Loss
from .schedule import ENDLESS

_MOST_WORK = 6.3e13  # Multiplications in the forward passes.
_UPDATE_WORK = 300  # What a step costs for each weight, in the same units.
_MOST_STEPS = 64_000
_SITES_PER_BATCH = 2**14


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    family: Callable[..., np.ndarray]  # Of masks
    loss: Loss
    batch_size: int
    learning_rate: float
    shrinkage: float | None  # None to search for it
    steps: int
    seconds: float

    def masks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Shape (count, variable)."""
        domain = self.architecture.domain
        observed, shape = np.asarray(self.family(domain, count, seed=rng)), (count, *domain.shape)
        if observed.dtype != bool or observed.shape != shape:
            raise ValueError(
                f"masks must give booleans of shape {shape}, got {observed.dtype} {observed.shape}"
            )
        return observed.reshape(count, domain.size)

    def describe(self) -> dict[str, Any]:
        """For a checkpoint to compare. Masks are known by what they give from one seed."""
        net = self.architecture
        masks = digest(self.masks(64, np.random.default_rng(0)))
        return {"net": [repr(net.domain), net.shapes, net.dilations], "masks": masks, **self.numbers()}

    def numbers(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("batch_size", "learning_rate", "shrinkage", "steps", "seconds")
        }


def checked_recipe(
    architecture: Architecture,
    examples: int,
    masks: str | Callable[..., np.ndarray],
    loss: str,
    epochs: float | None,
    time_limit: float | None,
    batch_size: int | None,
    learning_rate: float,
    shrinkage: float | None,
) -> Recipe:
    if not callable(masks):
        masks = getattr(mask_families, one_of("masks", masks, mask_families.__all__))
    assert callable(masks)
    if batch_size is None:
        batch_size = 64 if architecture.is_dense else min(max(_SITES_PER_BATCH // architecture.sites, 4), 16)
    batch_size = whole_number("batch_size", batch_size)
    if shrinkage is not None or not architecture.is_dense:
        shrinkage = number_in("shrinkage", shrinkage or 0, "[0, inf)")
    steps = min(_MOST_STEPS, _MOST_WORK / (batch_size * architecture.work + _UPDATE_WORK * architecture.size))
    if epochs is not None:
        steps = number_in("epochs", epochs, "(0, inf)") * examples / batch_size
    elif time_limit is not None:
        steps = ENDLESS
    return Recipe(
        architecture=architecture,
        family=masks,
        loss=LOSSES[one_of("loss", loss, LOSSES)],
        batch_size=batch_size,
        learning_rate=number_in("learning_rate", learning_rate, "(0, inf)"),
        shrinkage=shrinkage,
        steps=math.ceil(steps),
        seconds=math.inf if time_limit is None else number_in("time_limit", time_limit, "(0, inf)"),
    )
