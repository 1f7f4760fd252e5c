import bz2
import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loglinear as ll
from loglinear.cli import main
from loglinear.features import energy_table

from ..strategies import random_model, seeds
from ..truth import all_states

TEXT = """MARKOV
4
2 3 1 2
3
2 1 0
1 2
0

6
1 2 3 4 0 1e-05

1
0.5

1
4
"""
DATA = Path(os.environ.get("LOGLINEAR_DATA", Path(__file__).parents[3] / "shared/data")) / "uai"


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def write(content, name="model.uai"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def potentials(model):
    return np.exp(-model.energy(all_states(model)))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (TEXT, "plain.uai"),
        ("\ufeff" + TEXT.replace("\n", "\r\n").replace(" ", "\t"), "windows.uai"),
        (TEXT.replace("\n", " ").replace("MARKOV", "# A comment\nbayes"), "one-line.uai"),
        (gzip.compress(TEXT.encode(), mtime=0), "packed.uai.gz"),
        (bz2.compress(TEXT.encode()), "compressed.uai.bz2"),
        (lzma.compress(TEXT.encode()), "compressed.uai.XZ"),
        ("c\nc 2 variables\n" + TEXT.replace("\n\n", "\n  c table\n% 1\n// 2\n") + "c end", "comments.uai"),
        (TEXT, "not.LG.uai"),
    ],
    ids=lambda value: value if isinstance(value, str) and "uai" in value else "",
)
def test_the_last_variable_of_a_scope_varies_fastest(write, content, name):
    expected = 2 * np.array([[1, 3, 0], [2, 4, 1e-5]])
    np.testing.assert_allclose(potentials(ll.io.read_uai(write(content, name))), expected.repeat(2))


@pytest.mark.parametrize("evidence", ["1 1 2", "1\n1 1 2\n", "2 1 2 1 2", {1: 2}])
def test_evidence(write, evidence):
    given = write(evidence, "evidence") if isinstance(evidence, str) else evidence
    assert ll.io.read_uai(write(TEXT), given).evidence == {1: 2}


@pytest.mark.parametrize("evidence", ["", "0", "1\n0\n"])
def test_no_evidence(write, evidence):
    assert ll.io.read_uai(write(TEXT), write(evidence, "evidence")).evidence == {}


@pytest.mark.parametrize(
    ("name", "compress"),
    [("a.LG", bytes), ("a.uai.lg", bytes), ("a.LG.gz", gzip.compress), ("a.LG.xz", lzma.compress)],
)
def test_lg_entries_are_natural_logarithms(write, name, compress):
    model = ll.io.read_uai(write(compress(b"MARKOV 1 4 2 1 0 0 4 0 -2.5 1e6 -inf 1 -1"), name))
    assert model.energy([[0], [1], [2], [3]]).tolist() == [1, 3.5, 1 - 1e6, np.inf]


@pytest.mark.parametrize("entry", ["inf", "nan", "1e400", "x"])
def test_lg_rejects_invalid_entries(write, entry):
    with pytest.raises(ValueError, match=r"a\.LG, line 3: expected a finite number or -inf"):
        ll.io.read_uai(write(f"c comment\nMARKOV 1 2 1 1 0 2\n0 {entry}", "a.LG"))


def test_lg_stores_energies_beyond_the_range_of_potentials(write):
    model = ll.Model(range(1), 2, [ll.Feature((0,), energy_table([-1e9, 0.1]))])
    with pytest.raises(OverflowError, match=r"\.LG"):
        ll.io.write_uai(model, write(""))
    path = write("", "large.LG.bz2")
    ll.io.write_uai(model, path)
    assert bz2.decompress(path.read_bytes()).split()[-2:] == [b"1000000000.0", b"-0.1"]


def test_evidence_may_be_compressed_and_commented(write):
    evidence = write(lzma.compress(b"c observed\n1\n1 2 # last\n"), "model.evid.xz")
    assert ll.io.read_uai(write(TEXT), evidence).evidence == {1: 2}


@pytest.mark.parametrize(
    "text",
    [
        "MARKOV 1e308 2",
        "MARKOV 1 2 1e308 1 0",
        "MARKOV 3 65536 65536 65536 1 3 0 1 2 281474976710656 1",
        f"MARKOV 1000 2 {'65536 ' * 999} 0",
    ],
    ids=["variables", "factors", "entries", "labels"],
)
def test_excessive_counts_are_rejected_with_the_file_name(write, text):
    with pytest.raises(ValueError, match=r"model\.uai, line 1"):
        ll.io.read_uai(write(text))


@given(
    seeds,
    st.sampled_from(["out.uai", "out.uai.gz", "out.uai.bz2", "out.LG", "out.LG.xz"]),
    st.sampled_from([1, 1000]),
)
def test_what_is_written_reads_back(write, seed, name, factor):
    model, _ = random_model(seed, 0.1)
    model, path = model.with_weights(model.weights * factor), write("", name)
    ll.io.write_uai(model, path)
    back = ll.io.read_uai(path)
    np.testing.assert_allclose(back.energy(all_states(back)), model.energy(all_states(model)), atol=1e-9)


def test_scopes_keep_their_order_and_tables_never_underflow(write):
    path = write("")
    ll.io.write_uai(
        ll.Model(range(2), {0: 1, 1: 2}, [ll.Feature((1, 0), energy_table([[1000], [1001]]))]), path
    )
    assert "\n2 1 0\n" in path.read_text()
    assert min(map(float, path.read_text().split()[-2:])) > 0
    tiny = ll.io.read_uai(write("MARKOV 1 2 1 1 0 2 1e-400 3E+999"))
    np.testing.assert_allclose(tiny.energy([[0], [1]]), [400 * np.log(10), -999 * np.log(10) - np.log(3)])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MARKOV", "MRF", "line 1: expected MARKOV or BAYES"),
        ("4\n2 3", "4000000000000\n2 3", "line 2: the number of variables is 4,000,000,000,000, but only"),
        ("2 3 1 2", "2 0 1 2", "line 3: the number of labels of variable 1"),
        ("2 3 1 2", "2 1e9 1 2", "from 1 to 65,536"),
        ("2 1 0", "2 1 4", "line 5: a variable of factor 0 must be a whole number from 0 to 3, got 4"),
        ("2 1 0", "2 1 1", "line 5: factor 0 has a variable twice"),
        ("6\n", "5\n", r"line 9: the size of table 0 is 5, but its variables \[1, 0\] need 6"),
        ("0.5", "0,5", "line 13: expected a finite number of at least 0, got '0,5'"),
        ("0.5", "-0.5", r"line 13: .* end the file's name in \.LG"),
        ("0.5", "nan", "line 13"),
        ("\n1\n4\n", "", "line 13: the file ends where the size of table 2 should be"),
        ("\n1\n4\n", "\n1\n4\n7", "line 17: 1 more numbers follow"),
    ],
)
def test_a_broken_file_gets_a_message_with_the_place(write, old, new, message):
    with pytest.raises(ValueError, match=message):
        ll.io.read_uai(write(TEXT.replace(old, new)))


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ("1 9 0", "from 0 to 3"),
        ("1 0 2", "label of variable 0"),
        ("2 0 0 0 1", "both 0 and 1"),
        ("2 1 0 0 1 1 1", "one sample"),
        ("1e308 0 0", "one sample"),
    ],
)
def test_broken_evidence(write, evidence, message):
    with pytest.raises(ValueError, match=message):
        ll.io.read_uai(write(TEXT), write(evidence, "evidence"))


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_invalid_compressed_file_is_named(write, suffix, module):
    compressed = module.compress(TEXT.encode())
    for content in compressed[:-9], TEXT, compressed[:20] + bytes(20) + compressed[40:]:
        with pytest.raises(ValueError, match=f"cannot decompress .*invalid{suffix}"):
            ll.io.read_uai(write(content, f"invalid{suffix}"))
    with pytest.raises(ValueError, match="if it is compressed"):
        ll.io.read_uai(write(compressed))
    with pytest.raises(FileNotFoundError):
        ll.io.read_uai(write("").with_name(f"missing{suffix}"))


JUNK = st.sampled_from(
    [
        "",
        "0",
        "1",
        "2",
        "7",
        "-1",
        "0.5",
        "1e400",
        "1e-400",
        "1e99999999999999999999",
        "inf",
        "9" * 400,
        "1_0e400",
        "x",
        "#",
    ]
)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 23), JUNK | st.text(max_size=3)), max_size=3), st.integers(0, 200))
def test_a_mangled_file_is_read_or_refused(write, edits, length):
    words = TEXT.split()
    for place, word in edits:
        words[place] = word
    try:
        model = ll.io.read_uai(write("\n".join(words)[: length or None]))
    except ValueError as error:
        assert "model.uai, line" in str(error)
    else:
        assert not np.isnan(model.energy(np.zeros(model.domain.size)))


def test_the_command_prints_the_competition_formats(write, capsys):
    model, evidence = str(write(TEXT)), str(write("1 0 1", "evidence"))
    answers = {}
    for task in "pr", "mar", "map":
        assert main(["solve", model, "--task", task, "--evidence", evidence]) == 0
        heading, *words = capsys.readouterr().out.split()
        answers[heading] = list(map(float, words))
    assert answers["PR"] == pytest.approx([np.log10(4 * 6.00001)])
    assert answers["MAR"] == pytest.approx(
        [4, 2, 0, 1, 3, *np.array([2, 4, 1e-5]) / 6.00001, 1, 1, 2, 0.5, 0.5]
    )
    assert answers["MAP"][:4] == [4, 1, 1, 0]


def test_solve_accepts_mpe_and_compresses_output(write):
    output = write("", "answer.MPE.gz")
    assert main(["solve", str(write(TEXT)), "--task", "MPE", "--time-limit", "60", "-o", str(output)]) == 0
    assert gzip.decompress(output.read_bytes()).startswith(b"MPE\n4 1 1 0 ")


def test_the_command_says_what_is_approximate_and_spares_its_input(write, capsys):
    model, answer = str(write(TEXT)), write("", "answer.PR")
    assert main(["solve", model, "--task", "pr", "--method", "bp", "-o", str(answer)]) == 0
    assert "approximate" in capsys.readouterr().err
    assert answer.read_text().startswith("PR\n1.60")
    assert main(["solve", model, "-o", model]) == 1
    assert Path(model).read_text() == TEXT


@pytest.mark.skipif(not DATA.is_dir(), reason="the UAI competition's models are not here")
@pytest.mark.parametrize(
    "name", ["Alchemy_11", "CSP_12", "Grids_12", "Pedigree_11", "Promedus_11", "Segmentation_11"]
)
def test_published_answers(name):
    model = ll.io.read_uai(DATA / f"{name}.uai", DATA / f"{name}.uai.evid")
    published = {
        task: np.array((DATA / f"{name}.uai.{task}").read_text().split()[1:], float)
        for task in ("PR", "MAR", "MAP")
    }
    assert float(f"{ll.log_partition(model).value / np.log(10):.6g}") == published["PR"][0]
    found = ll.marginals(model)
    rows = [np.r_[len(found[variable]), found[variable]] for variable in model.domain]
    np.testing.assert_allclose(np.concatenate(rows), published["MAR"][1:], atol=6e-7)
    assert ll.minimize(model).energy <= model.energy(published["MAP"][1:]) + 1e-9
