"""`seed=` as a NumPy SeedSequence."""

import numpy as np
import pytest

import loglinear as ll
from loglinear.runtime.seeds import generator

MODEL = ll.ising(ll.Grid((4, 4), periodic=True))
CALLS = {
    "sample": lambda **options: ll.sample(MODEL, 5, temperature=5, **options),
    "sweep": lambda **options: ll.sweep(MODEL, [5], sweeps=100, method="gibbs", **options),
    "study": lambda **options: ll.physics.study(
        lambda size, rng: MODEL, [4], [5], sweeps=100, method="gibbs", **options
    ),
}


def test_seed_sequence_follows_numpy_and_is_not_mutated():
    seed = np.random.SeedSequence(3)
    rng = generator(seed)
    rng.spawn(2)
    assert rng.random() == np.random.default_rng(3).random()
    assert seed.n_children_spawned == 0


@pytest.mark.parametrize("entropy", [2**100, np.array([1, 2], np.uint32)])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_saved_seed_sequence_repeats_run(call, entropy, tmp_path):
    first_seed, second_seed = np.random.SeedSequence(entropy).spawn(2)
    result = call(seed=first_seed)
    ll.save(result, tmp_path / "result.npz")
    loaded = ll.load(tmp_path / "result.npz")
    np.testing.assert_equal(call(seed=loaded.seed).columns(), result.columns())
    assert not np.array_equal(call(seed=second_seed).columns()["energy"], result.columns()["energy"])
    assert "spawn_key" in loaded.to_pandas().attrs["seed"]


def test_checkpoint_stores_seed_sequence(tmp_path):
    first_seed, second_seed = np.random.SeedSequence(3).spawn(2)
    path = tmp_path / "run.npz"
    expected = CALLS["sweep"](seed=first_seed, checkpoint=path).columns()
    np.testing.assert_equal(CALLS["sweep"](seed=first_seed, checkpoint=path).columns(), expected)
    assert CALLS["sweep"](checkpoint=path).seed.spawn_key == (0,)
    with pytest.raises(ValueError, match="another run, with seed"):
        CALLS["sweep"](seed=second_seed, checkpoint=path)


def test_nade_trained_with_seed_sequence_saves(tmp_path):
    nade = ll.nade.OrderlessNADE(2, 2, seed=np.random.SeedSequence(1))
    nade.fit([[0, 1]], epochs=1, seed=np.random.SeedSequence(2))
    ll.save(nade, tmp_path / "nade.npz")
    assert ll.load(tmp_path / "nade.npz").record["seed"] == nade.record["seed"]
