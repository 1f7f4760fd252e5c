"""Exact answers: by a junction tree, and by plain enumeration."""

from ..runtime.progress import Progress
from ..runtime.stopping import Watch
from ..structure.lowered import Lowered
from .cases import Cases, split_into_cases
from .enumeration import Enumeration
from .expectations import Expectations
from .junction_tree import JunctionTree
from .plans import MAX_MEMORY, Plan, TooLarge, plan_tree

__all__ = [
    "MAX_MEMORY",
    "Cases",
    "Enumeration",
    "Expectations",
    "JunctionTree",
    "Plan",
    "TooLarge",
    "exact_solver",
    "plan_tree",
    "split_into_cases",
]


def exact_solver(
    method: str, lowered: Lowered, watch: Watch, temperature: float, max_memory: float, progress: Progress
) -> Enumeration | Cases:
    if method == "enumerate":
        return Enumeration(lowered, temperature)
    return Cases(lowered, watch, temperature, max_memory, progress)
