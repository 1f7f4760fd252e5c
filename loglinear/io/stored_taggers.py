"""A `ChainCRF` as fields and arrays."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..runtime.archive import Stored
from ..runtime.checks import real_array
from ..text.attributes import Vocabulary
from ..text.crf import MOST_LABELS, ChainCRF
from ..text.tagger import Tagger
from ..text.word_features import BUILT_IN, Gazetteer, WordFeature, among, as_features, at
from .saving import Unavailable

_SETTINGS = ("l1", "l2", "valid_spans", "iterations", "tolerance")


def pack(crf: ChainCRF) -> Stored:
    tagger = crf.tagger_
    features, weights = tagger.vocabulary.features, tagger.weights
    fields = {
        "settings": {name: getattr(crf, name) for name in _SETTINGS},
        "features": None if features is None else {name: _described(features[name]) for name in features},
        "attributes": tagger.vocabulary.attributes,
        "labels": tagger.labels,
        "spans_only": tagger.spans_only,
        "converged": crf.converged_,
    }
    arrays = {"weights": weights.data, "weight_labels": weights.indices, "weight_starts": weights.indptr}
    return Stored(fields, arrays | {"transitions": tagger.transitions, "history": crf.history_})


def unpack(stored: Stored, given: Any) -> ChainCRF:
    fields, arrays = stored
    labels = [label if isinstance(label, int) else str(label) for label in fields["labels"]]
    attributes = [(name, value) for name, value in fields["attributes"]]
    parts = real_array("weights", arrays["weights"]).copy(), arrays["weight_labels"], arrays["weight_starts"]
    weights = csr_array(parts, (len(attributes), len(labels)))
    weights.check_format()
    weights.sum_duplicates()
    if not 0 < len(labels) <= MOST_LABELS:
        raise ValueError(f"it has {len(labels):,} labels")
    transitions = real_array("transitions", arrays["transitions"]).reshape(len(labels), len(labels))
    features = fields["features"] and _features(fields["features"], given)
    crf = ChainCRF(features, **fields["settings"])
    crf.tagger_ = Tagger(
        labels, bool(fields["spans_only"]), Vocabulary(features, attributes), weights, transitions
    )
    crf.history_, crf.converged_ = np.array(arrays["history"]), bool(fields["converged"])
    return crf


def _described(feature: WordFeature) -> dict[str, Any]:
    places = {"offsets": feature.offsets, "together": feature.together}
    if isinstance(source := feature.source, Gazetteer):
        return places | {"names": sorted(source.names), "ignore_case": source.ignore_case}
    return places | {"function": next((name for name, each in BUILT_IN.items() if each == source), None)}


def _features(descriptions: dict[str, Any], given: Any) -> dict[str, WordFeature]:
    try:
        own = {} if given is None else as_features(given)
    except TypeError as error:
        raise Unavailable(error) from None
    features = {}
    for name, each in descriptions.items():
        source: Any
        if "names" in each:
            source = Gazetteer(each["names"], each["ignore_case"])
        elif each["function"] is not None:
            source = BUILT_IN[each["function"]]
        elif name in own:
            source = own[name].source
        else:
            raise Unavailable(
                f"its feature {name!r} is a function of your own, and files hold no code; "
                f"give it again, as in load(path, features={{{name!r}: ...}})"
            )
        features[name] = (at if each["together"] else among)(each["offsets"], source)
    return features
