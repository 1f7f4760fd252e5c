"""Studies over disorder, here and on a real Dask scheduler with two worker processes on loopback."""

import os
import signal
import time

import numpy as np
import pytest

import loglinear as ll
from loglinear.cli import main
from tests.physics.test_resuming import glass, torus
from tests.truth import exact_observables


def test_a_study_averages_over_disorder():
    models = []

    def build(side, rng):
        models.append(glass(side, rng))
        return models[-1]

    study = ll.physics.study(build, [3], [1.5, 3.0], samples=12, sweeps=3000, method="gibbs", seed=0)
    truths = np.array(
        [[exact_observables(model, heat)["energy"] for heat in (1.5, 3.0)] for model in models[1:]]
    )
    each = study.by_sample["energy"]
    assert (np.abs(each.value[0] - truths) < 4 * each.error[0]).all()
    np.testing.assert_allclose(study["energy"].error[0], truths.std(axis=0, ddof=1) / 12**0.5, rtol=0.05)
    assert len(study.plot().axes) == 4 and "12 samples" in repr(study)


def test_a_study_of_one_sample_has_its_monte_carlo_error():
    study = ll.physics.study(lambda side, rng: torus(side), [6, 4], [2.0, 3.0], sweeps=4000, seed=0)
    truths = [ll.physics.kaufman((side, side), np.array([2.0, 3.0])).energy for side in study.sizes]
    assert (np.abs(study["energy"].value - truths) < 4 * study["energy"].error).all()
    with pytest.raises(KeyError, match="no 'overlap'"):
        study["overlap"]


def test_what_cannot_fit_is_refused_before_anything_runs(tmp_path):
    for call in (
        lambda **more: ll.physics.study(
            lambda side, rng: torus(side), [4, 40_000], np.arange(1, 5000), **more
        ),
        lambda **more: ll.physics.study(glass, [4], [1], samples=10**12, **more),
        lambda **more: ll.physics.finite_size_scaling(torus, [4, 40_000], np.arange(1, 5000), **more),
    ):
        with pytest.raises(MemoryError, match=r"would need .* GB.*; use fewer"):
            call(checkpoint=tmp_path / "run.npz")
    with pytest.raises(TypeError, match="executor must be"):
        ll.sweep(torus(4), 2, executor="tcp://127.0.0.1:8786")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_dask_gives_the_local_result_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    asked = {
        "sizes": [4, 8],
        "temperatures": [1.5, 3.0],
        "samples": 8,
        "sweeps": 20_000,
        "method": "gibbs",
        "seed": 0,
    }
    command = (
        f"sweep --size 4 -T 2 --model spin-glass --samples 2 --method gibbs --seed 0 -o {tmp_path}".split()
    )
    local = ll.physics.study(glass, **asked)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(**settings, local_directory=tmp_path / "dask") as cluster,
        distributed.Client(cluster) as client,
    ):
        address, victim = next(iter(client.run(os.getpid).items()))
        built = []

        def build_and_kill(side, rng):
            built.append(side)
            if len(built) == 17:  # The last task: by now the others are on the workers.
                assert any(time.sleep(0.01) or client.processing()[address] for _ in range(500))
                os.kill(victim, signal.SIGKILL)
            return glass(side, rng)

        remote = ll.physics.study(build_and_kill, **asked, executor=client.get_executor())
        assert victim not in client.run(os.getpid).values()
        assert main([*command, "--scheduler", cluster.scheduler_address]) == main(command) == 0
    np.testing.assert_equal(remote.columns(), local.columns())
    assert (tmp_path / "sweep.csv").read_text() == (tmp_path / "sweep-2.csv").read_text()
