"""The most probable state, marginals and the partition function."""

from .minimizing import minimize
from .minimum import Minimum
from .results import LogPartition, Marginals
from .summing import log_partition, marginals

__all__ = ["LogPartition", "Marginals", "Minimum", "log_partition", "marginals", "minimize"]
