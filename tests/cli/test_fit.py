"""`loglinear fit` on the output of `loglinear sample`, and on columns with their own categories."""

import csv
from pathlib import Path

import numpy as np
import pytest

import loglinear as ll
from loglinear.cli import main


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_fit(arguments):
    assert main(["fit", *arguments.split(), "-o", "fit.csv"]) == 0
    with open("fit.csv", newline="") as file:
        return list(csv.DictReader(file))


def run_sample(arguments):
    assert main(["sample", *arguments.split(), "--seed", "0", "-o", "states.npy"]) == 0


def get_column(rows, name):
    return np.array([float(row[name]) for row in rows])


def write_counts(counts):
    """Write each line as often as `counts` says, in random order."""
    lines = np.random.default_rng(0).permutation(np.repeat(list(counts), list(counts.values())))
    Path("table.csv").write_text("\n".join(["left,right", *lines]))


@pytest.mark.parametrize(
    ("arguments", "lattice", "boundary", "expected"),
    [
        ("--size 8 -T 2.5", "square", "periodic", [0.4, 0]),
        ("--size 8 -T 2.5 --open --field 0.25", "square", "open", [0.4, 0.1]),
        ("--size 8 -T 2.5 --coupling -1", "square", "periodic", [-0.4, 0]),
        ("--size 8 -T 5 --lattice triangular", "triangular", "periodic", [0.2, 0]),
        ("--size 8 -T 5 --lattice triangular --open", "triangular", "open", [0.2, 0]),
        ("--size 6 -T 5 --lattice cubic", "cubic", "periodic", [0.2, 0]),
        ("--size 6 -T 1.25 --labels 3 --field 0.25", "square", "periodic", [0.8, -0.2, -0.2]),
    ],
)
def test_fit_recovers_parameters_of_sample(capsys, arguments, lattice, boundary, expected):
    run_sample(f"{arguments} --draws 1000 --method gibbs")
    rows = run_fit("states.npy")
    output = capsys.readouterr().out
    assert f"Lattice: {lattice}" in output
    assert f"Boundary: {boundary} (inferred)" in output
    assert (np.abs(get_column(rows, "weight") - expected) < 3.5 * get_column(rows, "error")).all()
    assert float(rows[0]["error"]) < 0.015


def test_options_override_inferred_lattice(capsys):
    states = ll.sample(ll.ising(ll.Grid((6, 6), periodic=[True, False]), 0.3), 500, seed=0).states[0]
    np.save("states.npy", states)
    run_fit("states.npy")
    assert "Boundary: periodic x open (inferred)" in capsys.readouterr().out
    rows = run_fit("states.npy --open --lattice square")
    expected = ll.fit(ll.ising(ll.Grid((6, 6))), states).weights
    np.testing.assert_allclose(get_column(rows, "weight"), expected, atol=1e-5)


def test_undetermined_boundary_is_reported(capsys):
    np.save("states.npy", np.random.default_rng(0).integers(2, size=(100, 6, 6)))
    run_fit("states.npy")
    assert "Boundary: open (uncertain" in capsys.readouterr().out


def test_chain_needs_lattice_option(capsys):
    run_sample("--dimension 1 --size 2002 -T 2 --method gibbs")
    assert main(["fit", "states.npy"]) == 1
    assert "--lattice chain" in capsys.readouterr().err
    coupling = run_fit("states.npy --lattice chain")[0]
    assert float(coupling["weight"]) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("periodic", [False, True])
def test_fit_recovers_couplings_of_spin_glass(periodic):
    grid = ll.Grid((6, 6), periodic)
    couplings = np.random.default_rng(0).choice([-0.4, 0.4], len(grid.edges))
    np.save("states.npy", ll.sample(ll.ising(grid, couplings), 2000, method="gibbs", seed=0).states[0])
    np.testing.assert_allclose(get_column(run_fit("states.npy")[:-1], "weight"), couplings, atol=0.12)


def test_frozen_spin_glass_is_rejected(capsys):
    run_sample("--model spin-glass --size 8 -T 0.2 --burn-in 100")
    assert "Method gibbs: " in capsys.readouterr().out
    assert main(["fit", "states.npy"]) == 1
    assert "never change" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(3, 3), (4,)])
def test_repeating_samples_does_not_shrink_errors(shape):
    states = ll.sample(ll.ising(ll.Grid(shape), 0.3), 1000, method="exact", seed=0).states[0]
    np.save("once.npy", states)
    np.save("repeated.npy", np.repeat(states, 9, axis=0))
    expected = get_column(run_fit("once.npy --independent"), "error")
    np.testing.assert_allclose(get_column(run_fit("repeated.npy"), "error"), expected, rtol=0.35)
    np.testing.assert_allclose(
        get_column(run_fit("repeated.npy --independent"), "error"), expected / 3, rtol=0.01
    )


def test_unrelated_categories_give_log_odds_ratios():
    write_counts({"a,x": 40, "a,y": 20, "b,x": 10, "b,y": 30, "c,x": 25, "c,y": 25})
    rows = run_fit("table.csv --valid table.csv")
    assert [row["label"] for row in rows] == ["b & y", "c & y", "b", "y", "c"]
    np.testing.assert_allclose(np.exp(get_column(rows, "weight")), [6, 2, 1 / 4, 1 / 2, 5 / 8], rtol=1e-3)


def test_potts_model_omits_label_that_column_lacks():
    write_counts({"a,a": 60, "a,b": 20, "b,a": 20, "b,b": 60, "c,a": 10, "c,b": 10})
    rows = run_fit("table.csv")
    assert [(row["a"], row["label"]) for row in rows] == [
        ("left", ""),
        ("left", "b"),
        ("right", "b"),
        ("left", "c"),
    ]
    np.testing.assert_allclose(np.exp(get_column(rows, "weight")), [3, 1, 1, 1 / 2], rtol=1e-3)


def test_array_columns_are_selected_and_validated(capsys):
    states = np.random.default_rng(0).integers(2, size=(50, 3))
    np.save("train.npy", states)
    assert len(run_fit("train.npy --columns 1,3 --valid train.npy")) == 3
    states[7, 2] = 5
    np.save("valid.npy", states)
    assert main(["fit", "train.npy", "--valid", "valid.npy"]) == 1
    assert "valid.npy holds 5 at index (7, 2)" in capsys.readouterr().err
