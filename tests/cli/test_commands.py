import csv

import numpy as np
import pytest
from PIL import Image

from loglinear.cli import main, options
from loglinear.sampling import choosing

QUICK = ["sweep", "--size", "8", "--sweeps", "2e3", "--seed", "0"]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_sweep_writes_a_table_a_csv_and_a_figure_and_overwrites_nothing(tmp_path, capsys):
    assert main(QUICK) == 0
    assert "specific heat" in capsys.readouterr().out
    assert Image.open(tmp_path / "sweep.png").size[0] > 1000
    assert (
        main([*QUICK, "-T", "3", "1:2:3", "--dimension", "3", "--coupling", "-1", "--field", "0.1", "--open"])
        == 0
    )
    assert "staggered" in capsys.readouterr().out
    assert len(rows(tmp_path / "sweep.csv")) == 32
    assert [float(row["temperature"]) for row in rows(tmp_path / "sweep-2.csv")] == [3, 1, 1.5, 2]


def test_output_names_both_files(tmp_path):
    assert main([*QUICK, "--dimension", "1", "-T", "2", "-o", "run.1.csv"]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run.1.csv", "run.1.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--size", "0"], "--size"),
        (["--size", "100000"], "at most"),
        (["--size", "1e30"], "--size"),
        (["--size", "9", "--dimension", "12"], "--size 9 with --dimension 12"),
        (["--labels", "1e9"], "--labels"),
        (["--sweeps", "1e30"], "--sweeps"),
        (["--burn-in", "1e30"], "--burn-in"),
        (["--threads", "1e9"], "--threads"),
        (["--samples", "1e12"], "--samples"),
        (["-T", "-1"], "above 0"),
        (["-T", "2,5"], "such as"),
        (["--model", "ising", "--labels", "3"], "goes with"),
        (["-o", "run.pdf"], ".csv or .png"),
        (["--field", "nan"], "field"),
        (["-o", "missing/run"], "no folder"),
    ],
)
def test_errors_are_one_line(arguments, cause, capsys, tmp_path):
    try:
        status = main([*QUICK, *arguments])
    except SystemExit as stopped:
        status = stopped.code
    (line,) = capsys.readouterr().err.splitlines()
    assert status and cause in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--model", "potts", "--labels", "4", "--field", "0.1"], "4-state Potts"),
        (["--lattice", "triangular", "--coupling", "-1e0"], "(1, 1)"),
        (["--model", "spin-glass", "--size", "4", "6"], "No Tc"),
        (["--size", "6", "12", "-T", "3:4:4"], "No Tc"),
    ],
)
def test_other_models(arguments, expected, capsys, tmp_path):
    assert main([*QUICK, "-T", "1", "2", "3", *arguments]) == 0
    assert expected in capsys.readouterr().out and (tmp_path / "sweep.png").exists()


def test_several_sizes_print_tc(capsys, tmp_path):
    assert main([*QUICK, "--size", "16", "8", "--target-error", "3e-3"]) == 0
    value = float(capsys.readouterr().out.split("Tc = ")[1].split()[0])
    assert value == pytest.approx(2.269, abs=0.03) and {
        row["size"] for row in rows(tmp_path / "sweep.csv")
    } == {"8", "16"}


def test_sample_writes_snapshots_animations_and_arrays(tmp_path):
    quick = ["sample", "--size", "12", "--draws", "7", "--seed", "0"]
    assert main(quick) == main([*quick, "--labels", "3", "--quench", "-T", "0.5", "-o", "states.npy"]) == 0
    with Image.open(tmp_path / "sample.gif") as gif, Image.open(tmp_path / "sample.png") as png:
        assert gif.n_frames == 7 and gif.size == png.size == (384, 384)
    states = np.load(tmp_path / "states.npy")
    assert states.shape == (7, 12, 12) and set(states.ravel()) == {0, 1, 2}


def test_the_commands_offer_every_method():
    assert options.METHODS == choosing.METHODS
