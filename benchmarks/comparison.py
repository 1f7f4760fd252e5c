"""Rows that compare our rate with those of peers."""

from collections.abc import Callable

from .needs import describe_unusable_peer
from .report import NOT_TIMED, row


def versus(work: str, ours: float, peers: dict[str, Callable[[], float]]) -> None:
    """A row of rates, with our ratio to the fastest peer. A peer's name starts with its module's."""
    rates = []
    cells = []
    for name, measure_rate in peers.items():
        if reason := describe_unusable_peer(name.split()[0].split("-")[0]):
            cells.append(f"{NOT_TIMED}: {reason}")
        else:
            rates.append(measure_rate())
            cells.append(f"{name} {rates[-1]:.3g}")
    row(work, ours, ", ".join(cells), f"{ours / max(rates):.1f}x" if rates else "")
