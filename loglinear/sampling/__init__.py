"""Drawing states from a model."""

from .burn_in import ConvergenceWarning
from .drawing import sample
from .samples import Samples

__all__ = ["ConvergenceWarning", "Samples", "sample"]
