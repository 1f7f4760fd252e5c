"""The arguments that the verbs of inference share."""

from typing import Any

from ..runtime.checks import number_in, whole_number


def checked_iteration(
    iterations: Any, tolerance: Any, damping: Any
) -> tuple[int | None, float | None, float | None]:
    return (
        None if iterations is None else whole_number("iterations", iterations),
        None if tolerance is None else number_in("tolerance", tolerance, "[0, inf)"),
        None if damping is None else number_in("damping", damping, "[0, 1)"),
    )


def checked_sampling(sweeps: Any, chains: Any) -> tuple[int | None, int | None]:
    return (
        None if sweeps is None else whole_number("sweeps", sweeps),
        None if chains is None else whole_number("chains", chains, minimum=2),
    )
