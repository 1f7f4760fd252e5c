"""Telling whether two models have the same energy, without storing either."""

from ..domains.scopes import Listed
from ..runtime.checkpoints import digest
from .lowered import Lowered
from .terms import Targets


def fingerprint(lowered: Lowered) -> str:
    parts: list[object] = [lowered.domain.shape, repr(lowered.labels.sets), lowered.clamped]
    parts.append(None if lowered.labels.shared else lowered.labels.which)
    for potential in lowered.potentials:
        scopes, values = potential.scopes, dict(vars(potential.values))
        if isinstance(potential.values, Targets):
            values["distance"] = potential.values.distance.power, potential.values.distance.cap
        lattice = getattr(scopes, "offsets", None), getattr(scopes.domain, "periodic", None)
        parts.append(
            [scopes.positions if isinstance(scopes, Listed) else lattice, values, potential.multiplier]
        )
    return digest(parts)
