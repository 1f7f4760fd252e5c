"""Lattice studies: temperature sweeps, their analysis, and exact solutions to hold them against."""

from ..analysis.errors import Estimate
from .correlations import Correlation, correlation
from .crossings import Scaling, binder_crossing
from .curve import Curve
from .exact import (
    Torus,
    critical_temperature,
    kaufman,
    onsager_energy,
    onsager_magnetization,
    onsager_specific_heat,
)
from .loops import Loop, hysteresis
from .overlaps import Overlap, overlap
from .reweighting import Smooth
from .scaling import finite_size_scaling
from .studies import Study, study
from .sweeping import sweep

__all__ = [
    "Correlation",
    "Curve",
    "Estimate",
    "Loop",
    "Overlap",
    "Scaling",
    "Smooth",
    "Study",
    "Torus",
    "binder_crossing",
    "correlation",
    "critical_temperature",
    "finite_size_scaling",
    "hysteresis",
    "kaufman",
    "onsager_energy",
    "onsager_magnetization",
    "onsager_specific_heat",
    "overlap",
    "study",
    "sweep",
]
