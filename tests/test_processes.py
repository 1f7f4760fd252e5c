"""Behaviour that shows only in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import loglinear as ll

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, check=True
    ).stdout


def test_writing_a_model_loads_no_heavy_library():
    code = "import sys, loglinear as ll; ll.ising(ll.Grid((4096, 4096))); print(*sys.modules)"
    assert not {"numba", "scipy", "matplotlib", "networkx"} & set(python(code).split())


@posix_only
def test_sampling_after_a_fork():
    code = """
import multiprocessing, loglinear as ll
model = ll.ising(ll.Grid((600, 600)))
def run(seed):
    return ll.sample(model, 200, temperature=3, keep_states=False, seed=seed, threads=2).energy.sum()
first = run(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(run, [0, 1])[0] == first)
"""
    assert python(code) == "True\n"


@posix_only
def test_every_long_verb_after_a_fork_and_on_four_threads_at_once():
    code = """
import multiprocessing, numpy as np, loglinear as ll
from concurrent.futures import ThreadPoolExecutor
model, rng, two = ll.ising(ll.Grid((16, 16)), 0.3, 0.1), np.random.default_rng(0), {"threads": 2}
states, nade = rng.choice([-1, 1], (2000, 16, 16)), ll.nade.OrderlessNADE(model.domain, (-1, 1), seed=0)
def run(_):
    tagger = ll.text.ChainCRF(**two, tolerance=0.1).fit([["a", "b"]] * 3000, [["B-X", "O"]] * 3000)
    return [
        ll.sweep(model, [2, 3], sweeps=500, method="gibbs", seed=0, **two).energy.value,
        ll.physics.study(lambda *_: model, [1], 3, samples=2, sweeps=200, seed=0, **two).columns(),
        ll.minimize(model, **two).energy,
        ll.marginals(model, **two).probabilities,
        ll.fit(model, states, method="pseudolikelihood", **two).weights,
        tagger.history_,
        ll.nade.OrderlessNADE(model.domain, (-1, 1), seed=0).fit(states[:32], False, epochs=1, **two).history,
        ll.nade.complete(nade, states[:17], states[0] < 0, "gibbs", steps=1, seed=0, **two),
    ]
first = run(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    np.testing.assert_equal(pool.map(run, range(2)), [first] * 2)
with ThreadPoolExecutor(4) as pool:
    np.testing.assert_equal(list(pool.map(run, range(4))), [first] * 4)
print("same")
"""
    assert python(code) == "same\n"


def test_four_threads_sample_one_model_at_once():
    model = ll.ising(ll.Grid((600, 600)))

    def run(_):
        return ll.sample(model, 300, burn_in=0, temperature=3, keep_states=False, seed=0, threads=2).energy

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, range(4)))
    np.testing.assert_array_equal(results, [run(0)] * 4)


@posix_only
@pytest.mark.parametrize(
    ("model", "call"),
    [
        ("ll.ising(ll.Grid((1024, 1024)))", "ll.sample(model, n, burn_in=0, keep_states=False)"),
        ("ll.potts(ll.Grid((200, 200)), 900)", "ll.sweep(model, [1, 2], sweeps=n, burn_in=0, threads=1)"),
        (
            "ll.ising(ll.Grid((64, 64)))",
            "ll.physics.study(lambda *_: model, [1], 3, samples=4, sweeps=n, method='gibbs')",
        ),
        ("ll.nade.OrderlessNADE((32, 32), 2)", "model.fit([[[0] * 32] * 32], False, epochs=n)"),
    ],
)
def test_ctrl_c_is_heard(model, call):
    code = f"""
import signal, loglinear as ll
signal.signal(signal.SIGINT, signal.default_int_handler)
model = {model}
try:
    for n in 1, 10**7:
        {call}
        print("running", flush=True)
except KeyboardInterrupt:
    print("heard", flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "running\n"
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=5)[0] == "heard\n"
        finally:
            process.kill()
