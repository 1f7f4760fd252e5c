"""TRW-S: messages whose constants bound the least energy from below (Kolmogorov, 2006)."""

import math

from .cuts import require_pairwise
from .pair_messages import PairMessages
from .search import Search

_ROUND = 5  # Iterations between looks at the state.
_ROUNDINGS = 32  # Allowed for in the bound, per constant that went into it.


def reweight(
    search: Search, iterations: int, tolerance: float, patience: float | None, share: float = 1
) -> float:
    """Pass messages until the gap between the energy and its bound is within a relative `tolerance`.

    It also ends when a round raises the bound by less than `patience` times the gap, or after this `share` of
    the time that is left. Returns the floor that the tolerance counts from: every feature at its own best.
    """
    reserve = search.watch.seconds_left * (1 - share) if search.watch.seconds_left < math.inf else 0
    facts = require_pairwise(search.lowered, "trws")
    search.begin("trws")
    messages = PairMessages(facts, search.watch, reweighted=True)
    floor, earlier = messages.least_costs + facts.least_pairs, -math.inf
    if floor == math.inf:
        search.start()  # It names the variable that has no label.
    search.progress.expect(iterations)
    for iteration in range(1, iterations + 1):
        constants, magnitude, _ = messages.iterate()
        search.progress.tick(1)
        if not math.isnan(constants):
            rounding = messages.rounding * magnitude * messages.unit + math.ulp(messages.constant)
            search.bound = max(
                search.bound, messages.constant + constants * messages.unit - _ROUNDINGS * rounding
            )
        is_late = search.watch.seconds_left <= reserve
        if iteration % _ROUND and iteration < iterations and not is_late:
            continue
        search.offer(messages.state())
        gap = search.energy - search.bound
        is_closed = gap < math.inf and gap <= tolerance * (search.energy - floor)
        scale = min(gap, max(search.bound - floor, 0))
        if (
            is_late
            or search.is_proved
            or is_closed
            or (patience and search.bound - earlier <= patience * scale)
        ):
            break
        earlier = search.bound
    return floor
