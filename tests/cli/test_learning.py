import csv
from pathlib import Path

import numpy as np
import pytest

import loglinear as ll
from loglinear.cli import main
from tests.text.sentences import SENTENCES, TAGS, as_conll

TRUTH = ll.ising(ll.Grid(4), [0.6, 0, -0.6], 0.1)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def spins():
    return ll.sample(TRUTH, 2000, method="exact", seed=0).states[0]


def table(rows, gap=",", end="\n"):
    return "".join(gap.join(map(str, row)) + end for row in rows)


def fitted(text, *options):
    Path("samples.csv").write_bytes(text.encode())
    assert main(["fit", "samples.csv", "-o", "out.csv", *options]) == 0
    with open("out.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_fit_learns_couplings_and_a_graph(spins, capsys):
    rows = fitted(table([["a", "b", "=c", "d"], *spins]), "--valid", "samples.csv")
    truths = {("a", "b"): 0.6, ("'=c", "d"): -0.6}
    for row in rows:
        truth = 0.1 if row["kind"] == "field" else truths.get((row["a"], row["b"]), 0)
        assert abs(float(row["weight"]) - truth) < 3.5 * float(row["error"])
    assert len(rows) == 10 and "Held-out log-likelihood" in capsys.readouterr().out
    graph = fitted(table(spins), "--l1", "200")
    assert [(row["a"], row["b"]) for row in graph if row["kind"] == "coupling"] == [("0", "1"), ("2", "3")]


def test_tables_as_people_save_them(spins):
    spins = spins[:200]
    expected, bits = [row["weight"] for row in fitted(table(spins))], (spins > 0).astype(int)
    for text in (
        "\ufeff" + table([list("abcd"), [], *bits], ";", "\r\n"),
        table(spins * 1.0, "\t"),
        "# spins\n" + table(bits, "  ", " \n"),
        table(spins, ", ", ",\n") + ",,,,\n",
        table([["", 0, 1, 2, 3], *np.c_[np.arange(200), bits]]),
        table([[0, 1, 2, 3], *bits]),
        table([[10, 20, 30, 40], *bits]),
        table([list("abcd"), *np.where(bits, '"yes"', "no")]),
        table(np.where(bits, "True", "False")),
    ):
        assert [row["weight"] for row in fitted(text)] == expected


def test_fit_takes_arrays_of_lattices_and_more_labels(capsys):
    model = ll.potts(ll.Grid((6, 6), periodic=True), 3, 0.7)
    np.save("states.npy", ll.sample(model, 1, chains=300, seed=0).last)
    np.save("chains.npy", np.load("states.npy").reshape(3, 100, 6, 6))
    assert main(["fit", "chains.npy"]) == 1 and "--dimension" in capsys.readouterr().err
    assert main(["fit", "chains.npy", "--periodic", "--dimension", "2"]) == 0
    coupling = Path("fit.csv").read_text().splitlines()[1].split(",")
    assert (
        abs(float(coupling[4]) - 0.7) < 3 * float(coupling[5]) and "3-state Potts" in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0\n1\n0,0\n", "line 2: it has 1 cells"),
        ("a,b\n1,0\n1,\n0,1\n", "line 3: the value in column 2 is missing"),
        ("1,0\n1,O\n0,1\n", "line 2: the value in column 2 is 'O'"),
        ("1,0\n#REF!,1\n0,1\n", "line 2: the value in column 1 is '#REF!'"),
        ("1,1\n1,1\n", "need 2 to 64 different values"),
        ("", "holds no samples"),
    ],
)
def test_fit_names_faults_in_a_table(text, message, capsys):
    Path("samples.csv").write_text(text)
    assert main(["fit", "samples.csv"]) == 1
    assert message in capsys.readouterr().err and not Path("fit.csv").exists()


def test_tag_trains_predicts_and_evaluates(capsys):
    Path("train.conll").write_text("-DOCSTART- O\n\n" + as_conll(" "))
    Path("places.txt").write_text("Lima\nOslo\n\nRome\n")
    assert main(["tag", "train", "train.conll", "--gazetteer", "places.txt", "--valid", "train.conll"]) == 0
    assert "Wrote tagger.npz" in capsys.readouterr().out
    assert main(["tag", "evaluate", "tagger.npz", "train.conll"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:4] == ["all", *["100.00"] * 3]

    assert main(["tag", "predict", "tagger.npz", "train.conll", "-o", "tagged.conll"]) == 0
    assert Path("tagged.conll").read_text().startswith("-DOCSTART- O O\n\nAda B-PER B-PER\n")
    assert ll.text.read_conll("tagged.conll") == (SENTENCES, TAGS)
    Path("plain.txt").write_text(table(SENTENCES, " "))
    assert main(["tag", "predict", "tagger.npz", "--text", "plain.txt"]) == 0
    assert capsys.readouterr().out == as_conll()

    for command, message in (
        ("predict tagger.npz plain.txt", "add --text"),
        ("predict tagger.npz train.conll -o train.conll", "would overwrite an input"),
        ("evaluate train.conll train.conll", "not written by loglinear.save"),
    ):
        assert main(["tag", *command.split()]) == 1
        assert message in capsys.readouterr().err
