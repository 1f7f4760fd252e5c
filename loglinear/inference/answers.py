"""What a method finds out about a distribution, before a verb wraps it for the user."""

import math
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Answer:
    method: str
    converged: bool
    probabilities: np.ndarray = field(default_factory=lambda: np.empty(0))  # (variable, label)
    errors: np.ndarray | None = None  # Their standard errors, if they were sampled
    log_partition: float = math.nan
    error: float = (
        math.inf
    )  # Its standard error, or the largest of `errors`; infinite if the method cannot tell
    reason: str = ""  # Why it has not converged, if the method can tell
