"""Pictures of learning."""

from typing import Any

import numpy as np

from .layout import panels
lazy from ..learning import Fit


def plot_fit(result: Fit) -> Any:
    figure, (descent, weights) = panels(2)
    if result.method == "pcd":
        descent.plot(result.history)
        descent.set(ylabel="expected gain (nats)")
    else:
        descent.plot(result.history[:-1] - result.history[-1])
        descent.set(ylabel="objective above its last value (nats)")
    descent.set(xlabel="iteration", title=result.method + ", not converged" * (not result.converged))
    descent.set_yscale("symlog", linthresh=1e-3)
    weights.axhline(0, color="0.8", linewidth=1)
    weights.plot(np.where(np.isfinite(result.weights), result.weights, np.nan), ".")
    weights.set(xlabel="place in model.weights", ylabel="weight")
    weights.xaxis.get_major_locator().set_params(integer=True)
    return figure
