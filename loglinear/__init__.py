"""Log-linear Markov random fields: features build a model, and a few verbs work on every model.

>>> import loglinear as ll
>>> model = ll.ising(ll.Grid((16, 16), periodic=True))
>>> ll.sample(model, 10, temperature=2.0, seed=0).states.shape
(1, 10, 16, 16)
"""

from . import features
from .constructors import from_factors, ising, metric_mrf, potts
from .domains import Graph, Grid, Scopes
from .features import Feature, classify_distance
from .model import Model

# These need Numba or matplotlib, which take longer to import than all the rest.
lazy from . import analysis, io, masks, nade, physics, plot, text, vision
lazy from .inference import LogPartition, Marginals, Minimum, log_partition, marginals, minimize
lazy from .io import load, save
lazy from .learning import Fit, Score, fit
lazy from .physics import Curve, sweep
lazy from .sampling import ConvergenceWarning, Samples, sample

__version__ = "0.2.0"

__all__ = [
    "ConvergenceWarning",
    "Curve",
    "Feature",
    "Fit",
    "Graph",
    "Grid",
    "LogPartition",
    "Marginals",
    "Minimum",
    "Model",
    "Samples",
    "Scopes",
    "Score",
    "analysis",
    "classify_distance",
    "features",
    "fit",
    "from_factors",
    "io",
    "ising",
    "load",
    "log_partition",
    "marginals",
    "masks",
    "metric_mrf",
    "minimize",
    "nade",
    "physics",
    "plot",
    "potts",
    "sample",
    "save",
    "sweep",
    "text",
    "vision",
]
