"""Checkpoints: a run that stops anywhere and resumes ends with the same bits as one that never stopped."""

import errno
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.cli import main
from loglinear.features import product
from loglinear.physics import measuring
from loglinear.runtime import archive, checkpoints, tasks
from loglinear.sampling import chains, exact_draws


def torus(side):
    return ll.ising(ll.Grid((side, side), periodic=True))


def glass(side, rng):
    grid = ll.Grid((side, side), periodic=True)
    return ll.ising(grid, rng.normal(size=len(grid.edges)))


@pytest.fixture
def interrupted(monkeypatch, tmp_path):
    """Runs `call(checkpoint=...)` again and again, with Ctrl-C after every few offers, until it ends."""
    monkeypatch.setattr(checkpoints, "LEAST_GAP", 0)
    monkeypatch.setattr(checkpoints, "COST", np.inf)
    monkeypatch.setattr(checkpoints.os, "fsync", lambda file: None)
    monkeypatch.setattr(chains, "_SLICE_BYTES", 2**15)
    monkeypatch.setattr(exact_draws, "_SLICE", 2**13)
    offer, offers = checkpoints.Checkpoint.offer, itertools.count(1)

    def run(call, every=3):
        def offer_then_stop(self, take_snapshot):
            if next(offers) % every == 0:
                offer(self, take_snapshot)
                raise KeyboardInterrupt

        monkeypatch.setattr(checkpoints.Checkpoint, "offer", offer_then_stop)
        for stops in range(200):
            try:
                result = call(checkpoint=tmp_path / "run.npz")
            except KeyboardInterrupt:
                continue
            assert stops > 1
            monkeypatch.setattr(checkpoints.Checkpoint, "offer", offer)
            return result
        raise AssertionError("it makes no progress")

    return run


GRAPH = ll.ising(nx.petersen_graph(), np.random.default_rng(0).normal(size=15))
TRIPLES = ll.Model(range(4), (-1, 1), [ll.Feature(ll.Scopes([(0, 1, 2), (1, 2, 3)]), product)])


@pytest.mark.parametrize(
    ("model", "options", "kernel"),
    [
        (
            torus(6),
            {"method": "gibbs", "observables": {"row": lambda x: x[0], "corner": lambda x: x[0, 0]}},
            "lattice-bits",
        ),
        (torus(6), {"method": "metropolis", "target_error": 0.04, "sweeps": 1000}, "lattice-bits"),
        (torus(6), {"method": "wolff", "target_error": 0.04, "sweeps": 1000}, "single-cluster"),
        (torus(6), {"method": "swendsen-wang"}, None),
        (torus(3), {"method": "exact"}, "junction-tree"),
        (
            glass(4, np.random.default_rng(0)),
            {"method": "tempering", "chains": 2, "sweeps": 1100, "burn_in": 100},
            None,
        ),
        (GRAPH, {"method": "gibbs", "chains": 1}, "graph-flips"),
        (GRAPH, {"method": "gibbs", "sweeps": 1100}, "graph-spins"),
        (ll.potts(ll.Grid((3, 3)), 3), {"method": "gibbs", "chains": 1}, None),
        (ll.potts(ll.Grid((3, 3)), 20), {"method": "gibbs", "chains": 1, "sweeps": 600}, None),
        (TRIPLES, {"method": "gibbs", "chains": 1}, None),
    ],
)
def test_a_sweep_resumes_on_every_kernel(model, options, kernel, interrupted):
    def call(**more):
        return ll.sweep(model, [1.9, 2.4, 6], **({"sweeps": 3001, "burn_in": 1500} | options), seed=0, **more)

    whole, resumed = call(), interrupted(call)
    np.testing.assert_equal(resumed.columns(), whole.columns())
    for name in "_traces", "_last", "swap_rates":
        np.testing.assert_equal(getattr(resumed, name), getattr(whole, name))
    assert kernel in (None, whole.kernel)


def test_tasks_resume_and_give_the_same_bits_on_threads_and_executors(interrupted, monkeypatch):
    monkeypatch.setattr(measuring, "TASK_UPDATES", 1e5)

    def call(**more):
        rng = np.random.default_rng(5)
        return ll.sweep(
            torus(6), [1.9, 2.2, 2.4, 3, 6], sweeps=2000, seed=rng, **more
        ).columns(), rng.random()

    whole = call(threads=1)
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(call(executor=pool), whole)
    np.testing.assert_equal(interrupted(lambda **more: call(threads=2, **more)), whole)
    assert (np.diff(whole[0]["energy"]) > 0).all()


def test_scaling_and_studies_resume(interrupted, tmp_path):
    def scaling(**more):
        found = ll.physics.finite_size_scaling(
            torus, [4, 8], np.linspace(1.5, 3.5, 5), sweeps=1000, target_error=0.02, seed=0, **more
        )
        return found.columns(), found.critical_temperature.value

    np.testing.assert_equal(interrupted(scaling, every=12), scaling())
    (tmp_path / "run.npz").unlink()

    def study(**more):
        return ll.physics.study(
            glass, [3, 4], [1, 2], samples=2, sweeps=500, method="gibbs", seed=0, **more
        ).columns()

    np.testing.assert_equal(interrupted(study), study(threads=1))


@pytest.mark.parametrize("network", ["dense", "convolutional"])
def test_training_resumes(network, interrupted):
    states = np.random.default_rng(0).integers(2, size=(60, 6))

    def call(**more):
        nade = ll.nade.OrderlessNADE(ll.Grid(6), 2, network=network, channels=32, seed=0)
        nade.fit(states, epochs=60, batch_size=8, seed=(rng := np.random.default_rng(1)), **more)
        return nade.parameters.flat, nade.history, rng.random()

    resumed = interrupted(call, every=37)
    np.testing.assert_equal(resumed, call())


def test_without_a_seed_the_checkpoint_supplies_one(interrupted):
    curve = interrupted(lambda **more: ll.sweep(torus(4), 2.0, sweeps=9000, method="gibbs", **more))
    again = ll.sweep(
        curve.model,
        **{name: each for name, each in curve.parameters.items() if each is not None},
        seed=curve.seed,
    )
    assert curve.energy.value == again.energy.value and curve.version == ll.__version__


def test_the_checkpoint_of_another_run_is_refused_and_left_alone(tmp_path):
    path, asked = tmp_path / "run.npz", {"model": torus(4), "temperatures": [2.0], "sweeps": 100, "seed": 0}
    ll.sweep(**asked, checkpoint=path)
    before = path.read_bytes()
    changes = {
        "model": torus(4).with_weights([1, 1e-9]),
        "temperatures": [2.1],
        "sweeps": 101,
        "seed": 1,
        "chains": 2,
    }
    for name, value in changes.items():
        with pytest.raises(ValueError, match=f"another run, with {name}"):
            ll.sweep(**(asked | {name: value}), checkpoint=path)
    with pytest.raises(ValueError, match="another run"):
        ll.nade.OrderlessNADE(2, 2).fit([[0, 1]], epochs=1, checkpoint=path)
    with pytest.raises(ValueError, match="is a checkpoint"):
        ll.load(path)
    ll.sweep(**asked, checkpoint=path, threads=1)
    assert path.read_bytes() == before

    ll.save(torus(4), tmp_path / "model.npz")
    (tmp_path / "notes.txt").write_text("mine")
    for name, message in (
        ("model.npz", "holds a Model"),
        ("notes.txt", "damaged"),
        ("no/run.npz", "no folder"),
    ):
        with pytest.raises((ValueError, OSError), match=message):
            ll.sweep(**asked, checkpoint=tmp_path / name)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_checkpoint_rejects_edited_observable(tmp_path):
    path = tmp_path / "run.npz"

    def run_sweep(scale):
        observables = {"corner": lambda state: scale * state[0, 0]}
        return ll.sweep(torus(4), [2.0], sweeps=100, observables=observables, checkpoint=path, seed=0)

    expected = run_sweep(1).columns()
    content = path.read_bytes()
    with pytest.raises(ValueError, match="observable 'corner'"):
        run_sweep(2)
    assert path.read_bytes() == content
    np.testing.assert_equal(run_sweep(1).columns(), expected)


def test_checkpoint_rejects_edited_masks(tmp_path):
    def train(probability):
        masks = partial(ll.masks.bernoulli, p_observed=probability)
        ll.nade.OrderlessNADE(2, 2, seed=0).fit(
            [[0, 1]], masks=masks, epochs=1, checkpoint=tmp_path / "run.npz"
        )

    train(0.5)
    train(0.5)
    with pytest.raises(ValueError, match="masks"):
        train(0.500001)


def test_checkpoint_accepts_observable_that_updates_its_own_state(interrupted):
    calls = []

    def count_call(state):
        calls.append(None)
        return state[0, 0]

    def run_sweep(**options):
        observables = {"corner": count_call}
        return ll.sweep(
            torus(6), [2.0], sweeps=9000, method="gibbs", observables=observables, seed=0, **options
        )

    np.testing.assert_equal(interrupted(run_sweep).columns(), run_sweep().columns())


def test_other_cpu_type_keeps_finished_tasks_and_restarts_unfinished_tasks(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_GAP", 0)
    monkeypatch.setattr(checkpoints, "COST", np.inf)
    started_tasks = []

    def run_task(name, context):
        started_tasks.append((name, context.checkpoint.snapshot()))
        context.checkpoint.offer(lambda: "snapshot")
        if name == "unfinished":
            raise KeyboardInterrupt
        return name

    def run_tasks(cpu_name):
        started_tasks.clear()
        monkeypatch.setattr(tasks, "describe_cpu", lambda: ("triple", cpu_name, "features"))
        with (
            pytest.raises(KeyboardInterrupt),
            checkpoints.checkpointing(tmp_path / "run.npz", dict, 0, {}) as (checkpoint, _),
            tasks.running("test", checkpoint, None, 1, False) as context,
        ):
            context.run([partial(run_task, "finished"), partial(run_task, "unfinished")], 2)
        return started_tasks

    assert run_tasks("first") == [("finished", None), ("unfinished", None)]
    assert run_tasks("first") == [("unfinished", "snapshot")]
    with pytest.warns(UserWarning, match="another CPU type"):
        assert run_tasks("second") == [("unfinished", None)]
    assert run_tasks("second") == [("unfinished", "snapshot")]


def test_checkpoint_of_other_release_is_rejected_before_decoding(tmp_path):
    path = tmp_path / "run.npz"
    fields = {"value": [{"version of loglinear": "0.0.9"}, {}], "objects": [["Point", {"removed_field": 1}]]}
    archive.write_archive(path, "Checkpoint", archive.Stored(fields, {}))
    with pytest.raises(ValueError, match=r"checkpoint of loglinear 0\.0\.9.*finish the run"):
        ll.sweep(torus(4), [2.0], checkpoint=path)
    assert archive.read_archive(path)[1].fields == fields


def test_a_study_compares_every_sample_and_a_failed_call_leaves_nothing(tmp_path):
    def study(chance, **options):
        def build(side, rng):
            return ll.ising(ll.Grid(side), 1 + (rng.random() < chance))

        ll.physics.study(
            build, [3], 2, samples=20, sweeps=10, seed=0, checkpoint=tmp_path / "run.npz", **options
        )

    with pytest.raises(MemoryError):
        study(0.1, chains=10**9)
    with pytest.raises(ValueError, match="needs an Ising model"):
        ll.sweep(TRIPLES, 1, method="wolff", checkpoint=tmp_path / "run.npz")
    study(0.1, method="gibbs")
    with pytest.raises(ValueError, match="another run, with models"):
        study(0.4, method="gibbs")


def test_a_full_disk_leaves_the_last_checkpoint_and_the_run_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_GAP", 0)
    monkeypatch.setattr(checkpoints, "COST", np.inf)
    write, writes = np.savez, itertools.count()

    def fill_up(file, **arrays):
        if next(writes) >= 2:
            file.write(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, **arrays)

    def call(**more):
        return ll.sweep(torus(4), [2.0], sweeps=500, method="gibbs", seed=0, **more).columns()

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="No space left"):
        patch.setattr(np, "savez", fill_up)
        np.testing.assert_equal(call(checkpoint=tmp_path / "run.npz"), call())
    assert [path.name for path in tmp_path.iterdir()] == ["run.npz"]
    np.testing.assert_equal(call(checkpoint=tmp_path / "run.npz"), call())


@pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
def test_twenty_kills_at_random_moments(tmp_path):
    # It forks, to load the kernels once, and saves as often as it can, so that some kills fall in a write.
    code = """
import os, random, sys, time, numpy as np, loglinear as ll
from loglinear.runtime import checkpoints
checkpoints.LEAST_GAP, checkpoints.COST = 0, 1
ll.sampling.chains._SLICE_WORK = 5e6
model = ll.ising(ll.Grid((32, 32), periodic=True))
def run(**more):
    return ll.sweep(model, [2.0, 2.3, 3.0], sweeps=1e6, method="gibbs", seed=0, threads=1,
    **more).columns()
whole, start = run(), time.perf_counter()
run(checkpoint=sys.argv[1])
length, saves = time.perf_counter() - start, set()
os.remove(sys.argv[1])
random.seed(0)
for _ in range(20):
    if not (child := os.fork()):
        run(checkpoint=sys.argv[1])
        os._exit(1)
    time.sleep(random.uniform(0, 0.12) * length)
    os.kill(child, 9)
    os.waitpid(child, 0)
    saves.add(os.path.exists(sys.argv[1]) and os.stat(sys.argv[1]).st_mtime_ns)
np.testing.assert_equal(run(checkpoint=sys.argv[1]), whole)
assert len(saves) > 3
"""
    subprocess.run([sys.executable, "-c", code, tmp_path / "run.npz"], check=True, timeout=200)
    assert [path.name for path in tmp_path.iterdir()] == ["run.npz"]


@pytest.mark.parametrize("more", ["", "--model spin-glass --samples 2"])
def test_the_command_resumes(more, interrupted, tmp_path, capsys):
    def call(checkpoint=None):
        command = (
            f"sweep --size 4 -T 2 3 --sweeps 3000 --method gibbs --seed 1 -o {tmp_path}/out {more}".split()
        )
        if main(command + ([] if checkpoint is None else ["--checkpoint", str(checkpoint)])) == 130:
            raise KeyboardInterrupt
        return (tmp_path / "out.csv").read_text()

    assert interrupted(call) == call()
    assert main(f"sweep --size 5 -o {tmp_path}/out --checkpoint {tmp_path}/run.npz {more}".split()) == 1
    assert "checkpoint of another run" in capsys.readouterr().err
