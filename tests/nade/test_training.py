import itertools
import pickle
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import loglinear as ll
from loglinear.nade import OrderlessNADE
from tests.truth import all_states, probabilities

RAMPS = np.array([np.roll([0, 0, 1, 1, 2, 2, 3, 3], shift) for shift in range(8)] * 20)


@pytest.mark.parametrize("network", ["dense", "convolutional"])
@pytest.mark.parametrize("orderings", [1, 3, [5, 0, 3, 1, 4, 2]])
def test_probabilities_sum_to_one(network, orderings):
    grid = ll.Grid((2, 3), (False, True))
    nade = OrderlessNADE(grid, 3, network=network, seed=0)
    nade.parameters.flat[:] *= 2
    chances = np.exp(nade.log_likelihood(all_states(ll.potts(grid, 3)), orderings))
    assert chances.sum() == pytest.approx(1, abs=1e-6) and chances.max() > 1.5 * chances.min()


def test_the_score_is_the_mean_over_all_orderings():
    nade, state = OrderlessNADE(4, 3, channels=32, seed=0), [2, 0, 1, 1]
    nade.parameters.flat[:] *= 12
    logs = [nade.log_likelihood(state, order) for order in itertools.permutations(range(4))]
    score = nade.score([state] * 4000, repeats=3)
    assert abs(score.value - np.mean(logs)) < 3 * score.error < np.std(logs) / 4


def test_a_convolutional_net_learns_the_entropy_of_a_critical_lattice():
    grid, heat = ll.Grid((6, 6), periodic=True), ll.physics.critical_temperature()
    states = ll.sample(ll.ising(grid), 7000, temperature=heat, method="exact", seed=0).states[0]
    truth = -ll.ising(grid).energy(states[:1000]) / heat - ll.physics.kaufman((6, 6), heat).log_partition
    nade = OrderlessNADE(grid, (-1, 1), dilations=[1, 2, 1], seed=0).fit(
        states[1000:], False, epochs=4, batch_size=32
    )
    assert nade.log_likelihood(states[:1000]).mean() == pytest.approx(truth.mean(), rel=0.02)


def test_a_dense_net_learns_a_table_whose_variables_have_their_own_labels():
    tables = {("a", "b"): [[9, 1, 1], [1, 5, 9]], ("b", "c"): [[1, 6], [3, 1], [1, 1]]}
    model = ll.from_factors(tables, {"a": ["x", "y"], "b": [5, 6, 7], "c": ["u", "v"]})
    nade = OrderlessNADE(model.domain, model.labels, channels=32, seed=0)
    nade.fit(ll.sample(model, 6000, method="exact", seed=0), False, epochs=10)
    chances = np.exp(nade.log_likelihood(all_states(model), 4))
    np.testing.assert_allclose(chances, probabilities(model, 1), atol=0.02)
    assert chances.sum() == pytest.approx(1) and nade.log_probs([None] * 3, False)[0, 2] == -np.inf
    assert set(ll.nade.complete(nade, [None] * 3, np.zeros((99, 3), bool), temperature=np.inf)[:, 0]) == {
        "x",
        "y",
    }


@pytest.mark.parametrize(
    ("masks", "loss"),
    [
        ("bernoulli", "squared-emd"),
        ("rectangle", "absolute-emd"),
        (partial(ll.masks.contiguous, window=2, p_observed=0.8), "cross-entropy"),
    ],
)
def test_every_family_of_masks_and_loss_trains(masks, loss):
    grid = ll.Grid(8, periodic=True)
    nade = OrderlessNADE(grid, 4, dilations=[2], seed=0).fit(RAMPS, False, masks=masks, loss=loss, epochs=30)
    observed = np.arange(8) >= (4 if masks == "rectangle" else 2)
    assert (nade.log_probs(RAMPS[:8], observed).argmax(axis=2) == RAMPS[:8]).mean() > 0.95


def test_masks_that_hide_nothing_do_no_harm():
    nade = OrderlessNADE(8, 4, channels=32, seed=0)
    nade.fit(RAMPS, masks=partial(ll.masks.bernoulli, p_observed=1), epochs=2)
    assert np.isfinite(nade.parameters.flat).all() and not nade.history[:, 1:].any()


def test_it_stops_early_and_keeps_the_best_weights():
    noise = np.random.default_rng(0).integers(2, size=(330, 12))
    nade = OrderlessNADE(12, 2, channels=64, seed=0).fit(noise[:30], noise[30:], shrinkage=0, batch_size=256)
    losses = nade.history[:, 2]
    assert nade.history[-1, 0] * 30 / 256 < 1000 and losses[-1] > losses.min() + 1
    assert -nade.score(noise[30:]).value == pytest.approx(losses.min(), abs=0.3)


def test_threads_change_no_bit_and_a_time_limit_ends_training():
    grid = ll.Grid((40, 40))
    states = np.random.default_rng(0).integers(2, size=(9, 40, 40))
    one, three = (OrderlessNADE(grid, 2).fit(states, epochs=2, seed=0, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.parameters.flat, three.parameters.flat)
    assert 0 < one.fit(states, time_limit=0.1).history[-1, 0] < 1000


def test_data_frames_are_matched_by_name():
    frame = pytest.importorskip("pandas").DataFrame({"b": [0, 0, 1], "a": [1, 2, 0], "note": 7})
    nade, rows = OrderlessNADE(["a", "b"], {"a": 3, "b": 2}, seed=0), [[1, 0], [2, 0], [0, 1]]
    np.testing.assert_array_equal(nade.log_likelihood(frame), nade.log_likelihood(rows))
    np.testing.assert_array_equal(nade.log_probs(frame, frame > 0), nade.log_probs(rows, np.greater(rows, 0)))


def test_ctrl_c_keeps_the_best_weights_so_far():
    calls = itertools.count()

    def masks(domain, count, seed):
        if next(calls) == 30:
            raise KeyboardInterrupt
        return ll.masks.orderless(domain, count, seed=seed)

    nade = OrderlessNADE(8, 4, channels=32, seed=0)
    with pytest.raises(KeyboardInterrupt):
        nade.fit(RAMPS, masks=masks, shrinkage=0)
    assert len(nade.history) and nade.score(RAMPS).value > -8


def test_the_recorded_seed_repeats_training():
    first = OrderlessNADE(8, 4, channels=32).fit(RAMPS, epochs=2)
    second = OrderlessNADE(8, 4, channels=32).fit(RAMPS, epochs=2, seed=first.record["seed"])
    np.testing.assert_array_equal(first.parameters.flat, second.parameters.flat)


def test_the_default_net_suits_the_domain():
    domains = (9, 9), ll.Grid(100), ll.Grid((8, 8)), nx.path_graph(100), 100
    assert [OrderlessNADE(each, 2).architecture.is_dense for each in domains] == [
        False,
        False,
        True,
        True,
        True,
    ]


@pytest.mark.parametrize(
    "nade",
    [
        OrderlessNADE(ll.Grid((3, 4), (True, False), [(1, 0), (1, 1)]), (0.5, 2), dilations=[2, 0]),
        OrderlessNADE([("a", 1), "b"], {("a", 1): 2, "b": ["x", "y", "z"]}, depth=2, channels=32),
    ],
)
def test_a_net_comes_back_whole(nade, tmp_path):
    ll.save(nade, tmp_path / "net.npz")
    x = np.zeros(nade.domain.shape)
    for copy in ll.load(tmp_path / "net.npz"), pickle.loads(pickle.dumps(nade)):
        assert (copy.domain, copy.labels, repr(copy)) == (nade.domain, nade.labels, repr(nade))
        np.testing.assert_array_equal(copy.log_probs(x, False), nade.log_probs(x, False))


def test_a_net_of_format_1_still_opens():
    nade = ll.load(Path(__file__).parent / "ramps-1.npz")
    assert (nade.log_probs(RAMPS[:8], np.arange(8) >= 2).argmax(axis=2) == RAMPS[:8]).all()
    assert nade.record["steps"] == 600 and nade.record["masks"] == "orderless"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda nade: nade.fit([[0, 9]]), "9 is not a label"),
        (lambda nade: nade.fit(np.empty((0, 2))), "no states"),
        (lambda nade: nade.fit([[0, 1]]), "too few"),
        (lambda nade: nade.fit([[0, 1]], False, masks="rectangle"), "needs a Grid"),
        (
            lambda nade: nade.fit([[0, 1]], False, masks=lambda *_, seed: np.ones(3)),
            "masks must give booleans",
        ),
        (lambda nade: nade.fit([[0, 1]], loss="squared-emd"), "labels in order"),
        (lambda nade: nade.fit([[0, 1]], batch_size=0), "batch_size must be"),
        (lambda nade: OrderlessNADE(5, 2, dilations=[1]), "needs a Grid"),
        (lambda nade: OrderlessNADE(ll.Grid(5), 2, network="dense", dilations=[1]), "dilations= is for"),
        (lambda nade: OrderlessNADE(10**5, 256, channels=10**5), "would need"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call(OrderlessNADE(2, (0, 2, 1), channels=32))
