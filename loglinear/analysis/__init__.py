"""Error bars and convergence checks for the correlated draws of Markov chains."""

from .diagnostics import autocorrelation, autocorrelation_time, effective_sample_size, estimate, split_rhat
from .errors import Estimate

__all__ = [
    "Estimate",
    "autocorrelation",
    "autocorrelation_time",
    "effective_sample_size",
    "estimate",
    "split_rhat",
]
