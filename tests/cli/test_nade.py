from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import loglinear as ll
from loglinear.cli import main, nade_command
from loglinear.nade import completing, losses


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return main(["nade", *command.split()])


def test_the_choices_are_the_librarys():
    assert (completing.STRATEGIES, tuple(losses.LOSSES)) == (nade_command.STRATEGIES, nade_command.LOSSES)


def test_arrays(capsys):
    rows = np.repeat([[-1] * 5, [1] * 5], 100, axis=0)
    np.save("rows.npy", rows)
    np.save("first.npy", np.arange(5) < 1)
    assert run("train rows.npy --channels 32 --epochs 150 --seed 0") == 0
    assert run("sample nade.npz --count 40 -T 0.3 --seed 0") == 0
    assert set(np.load("nade-samples.npy").sum(axis=1)) == {-5, 5}
    assert run("inpaint nade.npz rows.npy --mask first.npy --strategy gibbs -T 0.1 -o filled.npy") == 0
    np.testing.assert_array_equal(np.load("filled.npy"), rows)
    for command, message in (
        ("sample nade.npz -o new.png", "pictures need a net on a grid of two axes"),
        ("sample nade.npz --count 1000000000000", "(see --count)"),
        ("inpaint nade.npz rows.npy --hole 6", "does not fit"),
        ("inpaint nade.npz rows.npy --hole 2 -o rows.npy", "would overwrite an input"),
        ("train first.npy", "must hold finite numbers of shape (sample, ...)"),
        ("train rows.npy --checkpoint new.npz -o new.npz", "would overwrite the checkpoint"),
        ("train .", "holds no pictures"),
    ):
        assert run(command) == 1 and message in capsys.readouterr().err


def test_pictures(capsys):
    Path("photos/more").mkdir(parents=True)
    Path("photos/notes.txt").write_text("not a picture")
    for number, grey in enumerate([0, 250, 5, 255, 3]):
        Image.new("RGB", (9 + number, 12), (grey,) * 3).save(f"photos/{'more/' * (number % 2)}{number}.png")
    assert run("train photos --epochs 1") == 1 and "choose a size with --crop" in capsys.readouterr().err
    assert run("train photos --crop 6 --levels 4 --masks contiguous --channels 32 --epochs 0.6 --seed 0") == 0
    assert ll.load("nade.npz").labels == (0, 85, 170, 255)
    assert run("sample nade.npz --count 3") == 0 and Image.open("nade-samples.png").size == (16, 16)

    holed = np.full((12, 10), 250, np.uint8)
    holed[5:7, 4:6] = 0
    Image.fromarray(holed).save("holed.png")
    assert run("inpaint nade.npz holed.png --hole 2 --strategy greedy -T 0.1") == 0
    np.testing.assert_array_equal(Image.open("holed-inpainted.png"), np.where(holed, 250, 255))
    assert run("inpaint nade.npz holed.png --hole 8") == 1 and "the hole must fit" in capsys.readouterr().err


def test_train_reads_table_with_categories_per_column(capsys):
    lines = [f"{index};{'Dry;0' if index % 2 else 'wet;1,5'};x{index % 3}" for index in range(200)]
    Path("log.csv").write_text("\n".join(["Weather log", "id;ground;rain;gauge", *lines]))
    assert run("train log.csv --valid log.csv --columns ground,rain --channels 32 --epochs 150 --seed 0") == 0
    assert list(ll.load("nade.npz").domain) == ["ground", "rain"]
    assert run("sample nade.npz --count 40 -T 0.3 --seed 0") == 0
    assert set(map(tuple, np.load("nade-samples.npy"))) == {("Dry", "0"), ("wet", "1.5")}
    Path("log.csv").write_text(Path("log.csv").read_text().replace("wet", "wte", 1))
    assert run("train log.csv") == 1
    assert "line 3: the value in column 2 is 'wte'" in capsys.readouterr().err
