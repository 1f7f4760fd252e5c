"""The schemas of results. A key is part of the file format and never changes; its attribute may."""

from typing import Any

from ..analysis import Estimate
from ..physics import Curve, Scaling, Smooth, Study
from ..runtime import packing
from ..runtime.archive import Stored
from ..runtime.packing import Form, build_attribute_form
from ..sampling import Samples
from .stored_models import FORMS

_RECORD = {"seed": "seed", "parameters": "parameters", "version": "version"}
_THERMODYNAMICS = {
    "temperatures": "temperatures",
    "energy": "energy",
    "abs_magnetization": "abs_magnetization",
    "order_parameter": "order_parameter",
    "specific_heat": "specific_heat",
    "susceptibility": "susceptibility",
    "binder": "binder",
}

# The state from which samples continue: each key in a file, and its key in the sampler's dictionary.
_SAMPLER_STATE = {
    # All chains.
    "streams": "streams",
    "totals": "totals",
    # Wolff, exact draws, global flips and block updates.
    "clusters": "clusters",
    "exact": "exact",
    "flip_rng": "flip_rng",
    "flip_elements": "flip_elements",
    "move_rng": "move_rng",
    "blocks": "blocks",
    # Tempering.
    "ladder": "ladder",
    "holders": "holders",
    "sweeps": "sweeps",
    "rng": "rng",
    "replicas": "replicas",
    "last": "last",
    # The choice of method and the mixing test.
    "is_automatic": "is_automatic",
    "has_default_start": "has_default_start",
    "sweep_cost": "sweep_cost",
    "mixing_time": "mixing_time",
    "mixing_failure": "mixing_failure",
}
_SAMPLER_STATE_KEYS = {name: key for key, name in _SAMPLER_STATE.items()}

_SAMPLES_FIELDS = build_attribute_form(
    Samples,
    **_RECORD,
    states="states",
    energy="energy",
    magnetization="magnetization",
    order_parameter="order_parameter",
    observables="observables",
    last="last",
    model="model",
    temperature="temperature",
    burn_in="burn_in",
    thin="thin",
    method="method",
    kernel="kernel",
    ladder="ladder",
    swap_rates="swap_rates",
    warning="warning",
    _walled_in="_walled_in",
    _memory="_memory",
)


def _get_samples_parts(samples: Samples) -> dict[str, Any]:
    parts = _SAMPLES_FIELDS.to_dict(samples)
    parts["_memory"] = {_SAMPLER_STATE_KEYS[name]: value for name, value in parts["_memory"].items()}
    return parts


def _build_samples(**parts: Any) -> Samples:
    parts["_memory"] = {_SAMPLER_STATE[key]: value for key, value in parts["_memory"].items()}
    return _SAMPLES_FIELDS.from_dict(**parts)


RESULT_FORMS = {
    "Estimate": build_attribute_form(Estimate, value="value", error="error", name="name"),
    "Samples": Form(Samples, _get_samples_parts, _build_samples),
    "Curve": build_attribute_form(
        Curve,
        **_RECORD,
        **_THERMODYNAMICS,
        magnetization="magnetization",
        overlap="overlap",
        overlap_binder="overlap_binder",
        observables="observables",
        order="order",
        ess="ess",
        converged="converged",
        model="model",
        sweeps="sweeps",
        burn_in="burn_in",
        chains="chains",
        methods="methods",
        kernels="kernels",
        swap_rates="swap_rates",
        _traces="_traces",
        _last="_last",
    ),
    "Smooth": build_attribute_form(
        Smooth, **_THERMODYNAMICS, reliable="reliable", _binder_replicates="_binder_replicates"
    ),
    "Scaling": build_attribute_form(
        Scaling,
        **_RECORD,
        sizes="sizes",
        critical_temperature="critical_temperature",
        crossings="crossings",
        nu="nu",
        curves="curves",
        smooth="smooth",
        converged="converged",
    ),
    "Study": build_attribute_form(
        Study,
        **_RECORD,
        sizes="sizes",
        temperatures="temperatures",
        by_sample="by_sample",
        converged="converged",
    ),
}


def pack(result: Any) -> Stored:
    return packing.pack(result, FORMS | RESULT_FORMS)


def unpack(stored: Stored, given: Any) -> Any:
    return packing.unpack(stored, FORMS | RESULT_FORMS)
