"""An `OrderlessNADE` as fields and arrays."""

from numbers import Real
from typing import Any

import numpy as np

from ..domains import Domain, Grid, Names
from ..nade import OrderlessNADE
from ..runtime.archive import Stored
from ..runtime.checks import brief, real_array


def pack(nade: OrderlessNADE) -> Stored:
    architecture, known = nade.architecture, nade.known
    net: dict[str, Any] = {"network": "convolutional", "dilations": architecture.dilations}
    if architecture.is_dense:
        net = {"network": "dense", "depth": len(architecture.dilations) + 1}
    fields = {
        "domain": _described(nade.domain),
        "labels": [known.of(position) for position in range(1 if known.shared else nade.domain.size)],
        "net": net | {"channels": architecture.channels},
        "record": nade.record,
    }
    return Stored(fields, {"weights": nade.parameters.flat, "history": nade.history})


def unpack(stored: Stored, given: Any) -> OrderlessNADE:
    fields, arrays = stored
    described, sets = fields["domain"], fields["labels"]
    domain = Names(map(_as_tuples, described["names"])) if "names" in described else Grid(**described)
    labels = sets[0] if len(sets) == 1 else dict(zip(domain, sets, strict=True))
    nade = OrderlessNADE(domain, labels, **fields["net"], seed=0)
    nade.parameters.flat[:] = real_array("weights", arrays["weights"]).reshape(nade.architecture.size)
    nade.record = dict(fields["record"])
    nade.history = np.reshape(arrays["history"], (-1, 3))
    return nade


def _described(domain: Domain) -> dict[str, Any]:
    """A dense net has no use for a graph's edges."""
    if isinstance(domain, Grid):
        return {"shape": domain.shape, "periodic": domain.periodic, "offsets": domain.offsets}
    for name in domain:
        if not _is_plain(name):
            raise TypeError(
                f"only strings, numbers and tuples of them can be saved as names, got {brief(name)}"
            )
    return {"names": list(domain)}


def _is_plain(name: Any) -> bool:
    return all(map(_is_plain, name)) if isinstance(name, tuple) else isinstance(name, str | Real)


def _as_tuples(name: Any) -> Any:
    return tuple(map(_as_tuples, name)) if isinstance(name, list) else name
