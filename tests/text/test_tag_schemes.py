import numpy as np
import pytest

import loglinear as ll
from loglinear.text import ChainCRF, entities, entity_scores, read_conll
from tests.text.sentences import SENTENCES, TAGS

# The markers of a span's first, inner and last word, and of a one-word span.
SCHEMES = {"BIO": "BIIB", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES", "BMEWO": "BMEW"}
NOTATIONS = ["{marker}-{kind}", "{marker}_{kind}", "{kind}-{marker}", "{marker}"]
SPANS = [("PER", 0, 3), ("PER", 3, 4), ("L", 5, 7), ("L", 7, 8)]
WORDS = list("abcdefghi")


def encode_spans(spans, scheme, notation):
    first, inner, last, single = SCHEMES[scheme]
    tags = ["O"] * len(WORDS)
    for kind, start, end in spans:
        markers = single if end - start == 1 else first + inner * (end - start - 2) + last
        tags[start:end] = [notation.format(marker=marker, kind=kind) for marker in markers]
    return tags


def read_tags(directory, tags, **options):
    path = directory / "data.conll"
    path.write_text("".join(f"word {tag}\n" for tag in tags))
    return read_conll(path, **options)[1][0]


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_scheme_is_read_as_bio_and_scored(tmp_path, scheme, notation):
    tags = encode_spans(SPANS, scheme, notation)
    is_typed = "kind" in notation
    expected = encode_spans(SPANS, "BIO", NOTATIONS[0 if is_typed else -1])
    assert entities(tags) == [(kind if is_typed else "", start, end) for kind, start, end in SPANS]
    assert read_tags(tmp_path, tags) == expected
    assert read_tags(tmp_path, tags, valid_spans=False) == tags
    scores = entity_scores([tags], [encode_spans([("PER", 0, 4), *SPANS[2:]], scheme, notation)])
    assert (scores.correct, scores.predicted, scores.actual) == (2, 3, 4)
    for valid_spans in True, False:
        crf = ChainCRF({"word": str}, valid_spans=valid_spans).fit([WORDS], [tags])
        assert crf.predict([WORDS]) == [expected if valid_spans else tags]
        assert crf.score([WORDS], [encode_spans(SPANS[:3], scheme, notation)]) == pytest.approx(6 / 7)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("PER-I PER-I PER-B O LOC-I", "B-PER I-PER B-PER O B-LOC"),
        ("I I O I", "B I O B"),
        ("B M E S B E", "B I I B B I"),
        ("B-LOC M-LOC E-LOC", "B-LOC I-LOC I-LOC"),
        ("S-PER O", "B-PER O"),
        ("b-per i-per o", "B-per I-per O"),
        ("PER_B PER_I - -", "B-PER I-PER O O"),
        ("B-creative-work I-creative-work 0", "B-creative-work I-creative-work O"),
    ],
)
def test_span_tags_are_normalized(tmp_path, tags, expected):
    assert read_tags(tmp_path, tags.split()) == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "S E S B S",
        "O L S E U M",
        "B E S S V",
        "S-SG S-PL E-LOC",
        "N-S V-I N-M V-B",
        "I-ADJ N",
        "O V N-S",
        "0 1 2",
    ],
)
def test_other_tags_are_unchanged_and_scored_by_accuracy(tmp_path, text):
    tags = text.split()
    words = WORDS[: len(tags)]
    assert read_tags(tmp_path, tags) == tags
    crf = ChainCRF({"word": str}).fit([words], [tags])
    assert crf.predict([words]) == [tags]
    assert crf.score([words], [[tags[1], *tags[1:]]]) == pytest.approx(1 - 1 / len(tags))


@pytest.mark.parametrize("tags", ["PER-B PER-I O B-LOC", "B I O O B I O O O O X", "B-A E-A B-A E-A 0 A"])
def test_invalid_tag_among_span_tags_is_rejected(tmp_path, tags):
    with pytest.raises(ValueError, match=r"line \d+: the other tags are like"):
        read_tags(tmp_path, tags.split())


@pytest.mark.parametrize("container", [list, np.array])
def test_integer_tags_survive_training_and_saving(tmp_path, container):
    codes = {"O": 0, "B-PER": 10, "I-PER": 2, "B-LOC": 3, "I-LOC": 4, "B-ORG": -1, "I-ORG": 6}
    expected = [[codes[tag] for tag in row] for row in TAGS]
    ll.save(ChainCRF().fit(SENTENCES, map(container, expected)), tmp_path / "tagger.npz")
    crf = ll.load(tmp_path / "tagger.npz")
    assert crf.classes_ == sorted(codes.values())
    assert crf.predict(SENTENCES) == expected
    assert crf.score(SENTENCES, map(container, expected)) == 1
    assert crf.score(SENTENCES, [list(map(str, row)) for row in expected]) == 1
    assert crf.model(SENTENCES[0]).labels == tuple(crf.classes_)
    assert {weight.label for weight in crf.strongest_features(label=0)} == {0}
