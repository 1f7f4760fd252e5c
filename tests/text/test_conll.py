import pytest

from loglinear.text import entities, entity_scores, read_conll
from tests.text.sentences import SENTENCES, TAGS, as_conll


def read(tmp_path, text, **options):
    (tmp_path / "data.conll").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_conll(tmp_path / "data.conll", **options)


@pytest.mark.parametrize(
    "text",
    [
        as_conll(),
        as_conll("   ").rstrip(),
        as_conll(" NN "),
        as_conll(" \t").replace("\n", " \t\n"),
        "\ufeff" + as_conll().replace("\n", "\r\n"),
        as_conll().replace("\n\n", "\n\t\n\n"),
        as_conll(" ").replace("B-", "I-"),
        "-DOCSTART- -X- -X- O\n\n" + as_conll().replace("\n\n", "\n-DOCSTART-\tO\n", 1),
        "# newdoc\n" + as_conll(" "),
        as_conll("\t\t"),
        "# from a small book\n" + as_conll(" "),
        "Token\tNER_tag\n" + as_conll(),
        as_conll().replace("\t", "\t\t", 3),
        as_conll().replace("\n\n", "\n\n\ufeff"),
        " " + as_conll(" ").replace("\n", "\n "),
        "\t" + as_conll().replace("\n", "\n\t"),
    ],
)
def test_files_as_they_come(tmp_path, text):
    assert read(tmp_path, text) == (SENTENCES, TAGS)


def test_odd_words_and_other_columns(tmp_path):
    text = '#\tO\n#tag\tO\nNew York\tB-LOC\n\u2028\tO\n"\tO\n'
    assert read(tmp_path, text)[0] == [["#", "#tag", "New York", "\u2028", '"']]
    options = {"word_column": 1, "tag_column": 2, "encoding": "latin-1"}
    assert read(tmp_path, "1 él PRON _\n".encode("latin-1"), **options) == ([["él"]], [["PRON"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a O\nb\nc O\n", "line 2: it has 1 columns"),
        ("a\nb\n", "line 1: expected a word and its tag"),
        ("a B-X\nb O\nc B.X\n", "line 3: .*'B.X' is not"),
        ("1\ta\n2\tb\n", "line 1: expected a word and its tag"),
        ("1\ta\t_\n2\tb\t_\n", "only '_' in column -1"),
        ("1\t\tO\n2\t\tO\n", "line 1: column 1 is empty"),
        ("1 a O\n2 b O\n3 c O\n4 d O\n#REF! e O\n", "line 5: expected a number in column 0"),
        ("a O\n#b\nc O\n", "line 2: it has 1 columns"),
        ("a\tO\nb\t\nc\tO\n", "line 2: it has 1 columns"),
        ("\n\n", "holds no words"),
        ("é O".encode("latin-1"), "save it as UTF-8"),
    ],
)
def test_faults_name_their_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "tags", ["B-A I-A B-A B-C O", "I-A I-A B-A I-C O", "B-A E-A S-A S-C O", "B-A L-A U-A U-C O"]
)
def test_every_scheme_gives_the_same_entities(tags):
    assert entities(tags.split()) == [("A", 0, 2), ("A", 2, 3), ("C", 3, 4)]


def test_scores_count_whole_entities():
    scores = entity_scores([["B-A", "I-A", "B-C"], ["B-A"]], [["B-A", "B-A", "B-C"], ["B-A"]])
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((2 / 4, 2 / 3, 4 / 7))
    assert scores.by_kind["C"].f1 == 1 and str(scores).splitlines()[-1].split() == [
        "all",
        "50.00",
        "66.67",
        "57.14",
        "3",
    ]
    assert entity_scores([["O"]], [["O"]]).f1 == 0
