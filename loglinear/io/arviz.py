"""Handing samples to ArviZ."""

from typing import Any

from ..domains import Grid
from ..sampling import Samples


def to_arviz(samples: Samples) -> Any:
    try:
        import arviz
    except ImportError as error:
        raise ImportError("to_arviz needs ArviZ: pip install 'loglinear[arviz]'") from error
    posterior = {name: getattr(samples, name) for name in ("energy", "magnetization", "order_parameter")}
    domain, labels, layout = samples.model.domain, samples.model.lowered.labels, {}
    if samples.states is not None:
        # ArviZ needs numbers, so other labels go as their places among the variable's labels.
        flat = samples.states.reshape(-1, domain.size)
        posterior["state"] = (
            samples.states if labels.numeric else labels.encode(flat).reshape(samples.states.shape)
        )
        if not isinstance(domain, Grid):
            layout = {"dims": {"state": ["variable"]}, "coords": {"variable": list(map(str, domain))}}
    posterior |= {
        f"observable_{name}" if name in posterior else name: each
        for name, each in samples.observables.items()
    }
    return arviz.from_dict({"posterior": posterior}, **layout)
