"""Parsing span tags, and distinguishing them from other tags such as parts of speech.

A span tag has a marker for the token's position in its span, and usually a kind: `B-PER`, `PER-B` or `B`.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

type Tag = str | int

# The markers of BIO, BIOES, BILOU, BMES and BMEWO, each with its equivalent in BIOES.
_BIOES_MARKERS = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S", "W": "S"}
_MARKER = f"(?P<marker>[{''.join(_BIOES_MARKERS)}])"
_NOTATIONS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"(?=[BI]$|..){_MARKER}(?:[-_](?P<kind>.+))?",  # B-PER, or a bare B or I
        rf"(?P<kind>[^=]+)[-_]{_MARKER}",  # PER-B, but not an attribute such as Gloss=go-I
        rf"{_MARKER}(?P<kind>)",  # B
    )
]
_BIO_TAG = re.compile(r"O|[BI](-.+)?")
_OUTSIDE_PLACEHOLDERS = frozenset("0_-*")
_MAX_INVALID_TYPED_FRACTION = 0.5
_MAX_ERROR_FRACTION = 0.1


class SpanTag(NamedTuple):
    marker: str  # B, I, O, E or S
    kind: str  # Empty for O and for untyped tags

    def continues(self, previous: SpanTag) -> bool:
        return self.marker in "IE" and previous.marker in "BI" and self.kind == previous.kind


OUTSIDE = SpanTag("O", "")


def parse_span_tags(tags: Collection[Tag]) -> dict[Tag, SpanTag]:
    """Parse the distinct `tags` in the notation that matches most of them, omitting the others."""
    strings = [tag for tag in tags if isinstance(tag, str)]
    parsed = max((_parse_notation(notation, strings) for notation in _NOTATIONS), key=len)
    remaining = {tag for tag in strings if tag not in parsed}
    if parsed and len(remaining) == 1 and remaining <= _OUTSIDE_PLACEHOLDERS:
        return parsed | dict.fromkeys(remaining, OUTSIDE)
    return parsed | dict.fromkeys(remaining & {"O", "o"}, OUTSIDE)


def find_invalid_span_tags(tags: Sequence[Sequence[Tag]]) -> list[Tag] | None:
    """Return the distinct tags that are not span tags, or None if `tags` (sentence, word) do not mark spans.

    Spelling alone is ambiguous: B, E, S and N-S are also parts of speech. So unless the spelling is
    conclusive, the order of the markers decides.
    """
    counts = Counter(chain.from_iterable(tags))
    if has_conclusive_span_spelling(counts):
        return []
    parsed = parse_span_tags(counts)
    invalid_tags = [tag for tag in counts if tag not in parsed]
    typed_markers = {tag.marker for tag in parsed.values() if tag.kind}
    max_fraction = _MAX_INVALID_TYPED_FRACTION if typed_markers else _MAX_ERROR_FRACTION
    if sum(counts[tag] for tag in invalid_tags) > max_fraction * counts.total():
        return None
    has_typed_bio_tags = OUTSIDE in parsed.values() and not typed_markers.isdisjoint("BI")
    return invalid_tags if has_typed_bio_tags or _has_span_order(tags, parsed) else None


def has_conclusive_span_spelling(tags: Collection[Tag]) -> bool:
    """Return whether the distinct `tags` are all BIO, or are all span tags with both typed tags and O."""
    parsed = parse_span_tags(tags)
    if len(parsed) < len(tags):
        return False
    is_typed = any(tag.kind for tag in parsed.values())
    return (is_typed and OUTSIDE in parsed.values()) or all(_BIO_TAG.fullmatch(str(tag)) for tag in tags)


def _parse_notation(notation: re.Pattern[str], tags: list[str]) -> dict[Tag, SpanTag]:
    return {
        tag: SpanTag(_BIOES_MARKERS[match["marker"].upper()], match["kind"] or "")
        for tag in tags
        if (match := notation.fullmatch(tag))
    }


def _has_span_order(tags: Sequence[Sequence[Tag]], parsed: dict[Tag, SpanTag]) -> bool:
    """Return whether some spans have several words, and nearly all of those are well formed."""
    has_end_markers = any(tag.marker == "E" for tag in parsed.values())
    transitions = Counter(pairwise(chain(["O"], *([*row, "O"] for row in tags))))
    valid_count = 0
    invalid_count = 0
    for pair, count in transitions.items():
        previous, current = (parsed.get(tag, OUTSIDE) for tag in pair)
        if current.continues(previous):
            valid_count += count
        elif current.marker in "IE" or (has_end_markers and previous.marker in "BI"):
            invalid_count += count
    return valid_count > 0 and invalid_count <= _MAX_ERROR_FRACTION * (valid_count + invalid_count)
