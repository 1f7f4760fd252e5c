"""Write fixtures of format 1, and the values that they must give. Run it with release 0.1.0 installed."""

from pathlib import Path

import numpy as np

import loglinear as ll

DIRECTORY = Path(__file__).parent
SAMPLING_METHODS = ("tempering", "wolff", "exact")
NADE_STATES = np.random.default_rng(0).integers(3, size=(64, 5))
NADE_MASK = np.array([True, False, True, False, False])


def write_fixtures():
    assert ll.__version__ == "0.1.0"
    expected = {}
    model = ll.ising(ll.Grid((3, 4), periodic=True), np.linspace(0.5, 1.5, 24), 0.1)
    for method in SAMPLING_METHODS:
        samples = ll.sample(model, 20, temperature=2.0, chains=2, method=method, seed=0)
        ll.save(samples, DIRECTORY / f"samples-{method}-1.npz")
        expected[f"{method}_states"] = samples.states
    nade = ll.nade.OrderlessNADE(list("abcde"), 3, channels=32, depth=2, seed=0)
    nade.fit(NADE_STATES, False, epochs=5, seed=0)
    ll.save(nade, DIRECTORY / "nade-dense-1.npz")
    expected["dense_log_probs"] = nade.log_probs(NADE_STATES[:4], NADE_MASK)
    convolutional = ll.load(DIRECTORY.parent / "nade" / "ramps-1.npz")
    state = np.zeros(convolutional.domain.shape, int)
    expected["convolutional_log_probs"] = convolutional.log_probs(state, False)
    np.savez_compressed(DIRECTORY / "expected-1.npz", **expected)


if __name__ == "__main__":
    write_fixtures()
