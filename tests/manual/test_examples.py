"""The examples of the manual that are not doctests: commands and whole scripts.

They run as they are printed, but on tiny inputs, with short budgets, and with this machine for a cluster.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from PIL import Image

import loglinear as ll
from loglinear.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "notebooks" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    (f"{page.parent.name}/{page.stem}-{number}", language, text)
    for page in PAGES
    for number, (language, text) in enumerate(
        re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    )
    if not text.startswith(">>>")
]
BUDGETS = {  # By a part of the command, the options that are added to it.
    "sweep": "--sweeps 300",
    "--size 16 32 64": "--size 8 16 --target-error 0.02",
    "--size 64 128 256": "--size 8 16 --target-error 0.02",
    "--samples": "--samples 2 --size 3",
    "loglinear sample": "--size 32",
    "nade train": "--epochs 0.002 --levels 4",
    "--crop 64": "--crop 32",
}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
SMALLER = {"samples=200": "samples=2, sweeps=100", "cores=32, processes=32": "cores=1", "jobs=8": "jobs=1"}


def blocks(language, start=""):
    chosen = [block for block in BLOCKS if block[1] == language and block[2].startswith(start)]
    return [
        pytest.param(text, id=name, marks=[pytest.mark.torch] * ("import torch" in text))
        for name, _, text in chosen
    ]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    model = ll.ising(ll.Grid((4, 4), periodic=True), 0.2)
    states = ll.sample(model, 200, method="exact", seed=0).states[0]
    np.save(folder / "states.npy", states)
    np.save(folder / "digits.npy", rng.integers(2, size=(600, 9, 9)))
    for name in "samples.csv", "more.csv":
        np.savetxt(folder / name, states.reshape(200, 16), "%d", ",")
    for name in "model.uai", "model.uai.gz":
        ll.io.write_uai(model, folder / name)
    texts = {
        f"{name}.conll": "Ada B-PER\nsaw O\nLima B-LOC\n\n" * 5 for name in ("train", "dev", "test", "new")
    }
    texts |= {"model.uai.evid": "1 0 1", "places.txt": "Lima\n", "sentences.txt": "Bo saw Lima\n"}
    for name, text in texts.items():
        (folder / name).write_text(text)
    photo = rng.normal(np.kron([[60, 180], [120, 60]], np.ones((24, 40))), 10).astype(np.uint8)
    scribbles = np.zeros_like(photo)
    scribbles[5, 5:30], scribbles[5, 45:70] = 100, 255
    pictures = dict.fromkeys(["photo.jpg", "photo.png", "scan.tif", "left.png", "photos/one.png"], photo)
    pictures |= {"right.png": np.roll(photo, -2, 1), "mask.png": photo < 190, "scribbles.png": scribbles}
    (folder / "photos").mkdir()
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(folder / name)
    return folder


def run_command(line):
    added = " ".join(options for part, options in BUDGETS.items() if part in line)
    assert main(shlex.split(line, comments=True)[1:] + added.split()) == 0, line


def test_every_block_is_run_by_something():
    """Blocks that install are `.ci/run` itself, and those of the benchmarks are tested beside them."""
    ci = (ROOT / ".ci" / "run").read_text()
    for name, language, text in BLOCKS:
        by_a_test = language == "python" or text.startswith(
            ("loglinear ", "dask ", "jupyter ", "python -m bench")
        )
        assert by_a_test or all(line in ci for line in text.splitlines()), name


@pytest.mark.filterwarnings("ignore::loglinear.ConvergenceWarning")
@pytest.mark.parametrize("text", blocks("sh", "loglinear "))
def test_commands(text, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    for line in text.splitlines():
        run_command(line)
    promised = re.findall(r"(?:-o|--checkpoint) (\S+)", text)
    promised += re.findall(r"[\w-]+\.(?:png|npy)", " ".join(re.findall("#.*", text)))
    assert not [name for name in promised if not Path(name).stat().st_size]


@pytest.mark.parametrize("text", blocks("sh", "dask "))
def test_a_cluster_started_by_hand(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    scheduler, worker, job = text.replace("head", "127.0.0.1").replace("8786", str(port)).splitlines()
    with ExitStack() as stack:
        for line, more in (scheduler, ["--port", str(port)]), (worker, ["--nworkers", "1", "--no-nanny"]):
            quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", *shlex.split(line, comments=True), *more, *quiet]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        with Client(f"127.0.0.1:{port}", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)  # Without one, the job would wait for ever.
        run_command(job)
    assert len(Path("sweep.csv").read_text().splitlines()) > 10


@pytest.mark.notebooks
@pytest.mark.parametrize("text", blocks("sh", "jupyter "))
def test_handouts_have_no_solutions(text, tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    subprocess.run(f"{shlex.quote(sys.executable)} -m {text}", shell=True, cwd=tmp_path, check=True)
    handouts = [path.read_text("utf-8") for path in (tmp_path / "handouts").iterdir()]
    assert len(handouts) == 7 and all(
        "## Exercises" in each and "## Solutions" not in each for each in handouts
    )


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for SLURM is a shell script")
@pytest.mark.parametrize("text", blocks("python"))
def test_scripts(text, tmp_path):
    if "import torch" in text and not find_spec("torch"):
        pytest.skip("needs PyTorch")
    for large, small in SMALLER.items():
        text = text.replace(large, small)
    (tmp_path / "example.py").write_text(text)
    stand_ins = {"sbatch": 'bash <<< "$(cat "$1")" >/dev/null 2>&1 & echo $!', "scancel": "true"}
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": str(LOOPBACK),
        "DASK_JOBQUEUE__SLURM__DEATH_TIMEOUT": "10",
    }
    options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 120}
    printed = subprocess.check_output([sys.executable, "example.py"], **options)
    assert printed.startswith(("Study(sizes [4, 6], 2 samples", "(4, 8, 8)"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_reference_is_current():
    printed = subprocess.check_output([sys.executable, "-X", "utf8", ROOT / "docs" / "reference.py"])
    assert printed.decode().splitlines() == (ROOT / "docs" / "reference.md").read_text("utf-8").splitlines()
