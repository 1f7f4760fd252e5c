"""Masked conditionals: a distribution at every hidden site given the observed ones."""

from .adapters import conditional
from .completing import complete
from .conditionals import Conditional
from .orderless import OrderlessNADE

__all__ = ["Conditional", "OrderlessNADE", "complete", "conditional"]
