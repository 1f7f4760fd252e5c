"""Each layout is read with default options, and again after `tag predict` has added a column."""

import pytest

import loglinear as ll
from loglinear.cli import main
from loglinear.text import ChainCRF, read_conll
from tests.text.sentences import SENTENCES, TAGS

CONLLU = """\
# sent_id = 1
# text = Vamos al #
1 Vamos ir VERB v _ 0 root _ _
2-3 al _ _ _ _ _ _ _ _
2 a a ADP s _ 4 case _ _
3 el el DET d _ 4 det _ _
3.1 voy ir VERB v _ _ _ 1:conj _
4 # # SYM f _ 1 obl _ SpaceAfter=No

# sent_id = 2
1 2-1 2-1 NUM z _ 0 root _ _
"""
CONLLU_WORDS = "Vamos|a|el|#/2-1"
# By name: the file, and its words and tags, with | between tokens and / between sentences.
LAYOUTS = {
    "conllu_spaces": (CONLLU, CONLLU_WORDS, "VERB|ADP|DET|SYM/NUM"),
    "conllu": (
        "".join(line if line[0] == "#" else line.replace(" ", "\t") for line in CONLLU.splitlines(True)),
        CONLLU_WORDS,
        "VERB|ADP|DET|SYM/NUM",
    ),
    "conllu_one_token": ("1\tNew York\t_\tPROPN\t_\t_\t0\troot\t_\t_\n", "New York", "PROPN"),
    "conllx_without_coarse_tags": ("1 a _ _ DT _ 2 det _ _\n2 b _ _ NN _ 0 root _ _\n", "a|b", "DT|NN"),
    "conllu_with_entities": ("1 a _ X _ _ 2 det _ B-A\n2 b _ X _ _ 0 root _ O\n", "a|b", "B-A|O"),
    "conll2003": ("-DOCSTART- -X- -X- O\n\nAda NNP I-NP I-PER\n# # I-NP O\n", "Ada|#", "B-PER|O"),
    "short_document_start": ("-DOCSTART-\nAda\tNNP\tB-PER\nran\tVBD\tO\n", "Ada|ran", "B-PER|O"),
    "conll2000": ("# # B-NP\n1 CD I-NP\n", "#|1", "B-NP|I-NP"),
    "numbered_from_zero": ("0 Ada B-PER\n1 ran O\n\n0 7 O\n", "Ada|ran/7", "B-PER|O/O"),
    "numbered_throughout": ("1 a X\n2 b Y\n\n3 c X\n4 d Y\n", "a|b/c|d", "X|Y/X|Y"),
    "numbered_with_floats": ("1.0\ta\tX\n2.0\tb\tY\n", "a|b", "X|Y"),
    "quoted": ('"id" "word" "tag"\n"1" "a" "X"\n"2" "\\"" "Y"\n', 'a|"', "X|Y"),
    "numbered_sentences": ("1 1 a X\n1 2 b Y\n\n2 1 c X\n", "a|b/c", "X|Y/X"),
    "token_numbers_without_empty_lines": ("1 a X\n2 b Y\n3 c X\n1 d Y\n", "a|b|c/d", "X|Y|X/Y"),
    "sentence_numbers_without_empty_lines": ("1 a X\n1 b Y\n2 c X\n2 d Y\n", "a|b/c|d", "X|Y/X|Y"),
    "named_sentences": ("s1 a X\ns1 b Y\ns1 c X\n\ns2 d X\ns2 e Y\n", "a|b|c/d|e", "X|Y|X/X|Y"),
    "conll2012": (
        "#begin document (x); part 000\n"
        + "".join(f"bc/x 0 {index} {word} NN X\n" for index, word in enumerate("abcd"))
        + "\n#end document\n",
        "a|b|c|d",
        "X|X|X|X",
    ),
    "numbered_with_comment": ("#\tsource\t[2009]\n1\ta\tX\n2\tb\tY\n", "a|b", "X|Y"),
    "numbered_with_header": ("id\tword\ttag\n1\ta\tX\n2\tb\tY\n", "a|b", "X|Y"),
    "column_name_as_word": ("text POS\nword NEG\nfine POS\n", "text|word|fine", "POS|NEG|POS"),
    "numbers_as_words": ("1 0\n2 1\n7 0\n", "1|2|7", "0|1|0"),
    "ranges_as_words": (
        "".join(f"{word} {'f ' * 8}O\n" for word in ["1", "2-1", "3.5"]),
        "1|2-1|3.5",
        "O|O|O",
    ),
    "hash_with_tabs": ("# newdoc\n#\tsym\n5\tnum\n", "#|5", "sym|num"),
    "hash_with_spaces": ("# #\n5 CD\n\n# SYM\n\n#tag noun\n", "#|5/#/#tag", "#|CD/SYM/noun"),
    "hash_with_known_tag": ("# sym\n$ sym\n", "#|$", "sym|sym"),
    "comment_as_wide_as_tokens": ("# sent_id = 1\na x y 1\nb x y 0\n", "a|b", "1|0"),
    "comment_as_wide_as_output": ("#from a book\na X\nb Y\n", "a|b", "X|Y"),
    "comment_inside_sentence": ("a X\n# checked twice\nb Y\n", "a|b", "X|Y"),
    "comment_between_tab_lines": ("a\tX\n# checked\nb\tY\n", "a|b", "X|Y"),
    "blank_with_tabs": (" \tX\n\tY\n\xa0\tX\n\t\nb\tY\n", " ||\xa0/b", "X|Y|X/Y"),
    "blank_with_spaces": ("a X\n  Z\n\u3000 Y\n", "a| |\u3000", "X|Z|Y"),
    "blank_numbered": ("1\ta\tX\n2\t \tY\n", "a| ", "X|Y"),
}


def split_sentences(text):
    return [sentence.split("|") for sentence in text.split("/")]


@pytest.fixture(scope="module", params=["spans", "lowercase", "integers"])
def tagger_path(request, tmp_path_factory):
    convert = {"spans": str, "lowercase": lambda tag: f"x{tag.lower()}", "integers": len}[request.param]
    path = tmp_path_factory.mktemp("tagger") / "tagger.npz"
    ll.save(ChainCRF().fit(SENTENCES, [list(map(convert, row)) for row in TAGS]), path)
    return path


def predict_file(tagger_path, text, output_name, *options):
    input_path = tagger_path.with_name("input.conll")
    input_path.write_text(text, "utf-8")
    output_path = tagger_path.with_name(output_name)
    assert main(["tag", "predict", str(tagger_path), str(input_path), "-o", str(output_path), *options]) == 0
    return output_path


def predict_strings(tagger_path, sentences):
    return sentences, [list(map(str, row)) for row in ll.load(tagger_path).predict(sentences)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_is_read_by_default(tmp_path, layout):
    text, words, tags = LAYOUTS[layout]
    (tmp_path / "data").write_text(text, "utf-8")
    assert read_conll(tmp_path / "data") == (split_sentences(words), split_sentences(tags))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_predict_output_reads_back(tagger_path, layout):
    text, words, _ = LAYOUTS[layout]
    output_path = predict_file(tagger_path, text, "output.conll")
    assert read_conll(output_path) == predict_strings(tagger_path, split_sentences(words))
    lines = [line for line in output_path.read_text("utf-8").split("\n") if line[:1] not in "# \t"]
    assert len({len(line.split("\t" if "\t" in line else " ")) for line in lines}) == 1


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("# newdoc\n#\nAda\n\n2-1\n", []),
        ("1\t#\n2\tAda\n\n1\t2-1\n", []),
        ("# Ada\n2-1\n", ["--text"]),
    ],
)
def test_predict_tags_untagged_input(tagger_path, capsys, text, options):
    output_path = predict_file(tagger_path, text, "output.conll.gz", *options)
    assert read_conll(output_path) == predict_strings(tagger_path, [["#", "Ada"], ["2-1"]])
    assert main(["tag", "evaluate", str(tagger_path), str(output_path)]) == 0
    assert capsys.readouterr().err == ""


def test_consecutive_numbers_with_only_tags_are_words(tmp_path):
    (tmp_path / "data").write_text("1 0\n2 1\n3 0\n")
    assert read_conll(tmp_path / "data") == ([["1", "2", "3"]], [["0", "1", "0"]])


def test_evaluate_keeps_parts_of_speech_that_resemble_span_tags(tmp_path, capsys):
    sentences = [["casa", "va"], ["qui", "di"]]
    crf = ChainCRF().fit(sentences, [["S", "V"], ["B", "E"]])
    ll.save(crf, tmp_path / "tagger.npz")
    (tmp_path / "data").write_text("qui B\ndi E\n")
    assert main(["tag", "evaluate", str(tmp_path / "tagger.npz"), str(tmp_path / "data")]) == 0
    assert capsys.readouterr().out.startswith("100.00%")


def test_explicit_columns_override_defaults(tmp_path):
    (tmp_path / "data").write_text(CONLLU)
    assert read_conll(tmp_path / "data", word_column=2, tag_column=7) == (
        split_sentences("ir|a|el|#/2-1"),
        split_sentences("root|case|det|obl/root"),
    )
