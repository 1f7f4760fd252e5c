"""Learning weights from data."""

from .fitting import fit
from .results import Fit
from .scores import Score

__all__ = ["Fit", "Score", "fit"]
