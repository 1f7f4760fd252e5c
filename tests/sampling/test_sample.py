import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from PIL import Image

import loglinear as ll
from loglinear.features import energy_table, equal, indicator, step
from tests.strategies import random_model, seeds
from tests.truth import all_states

walled = pytest.mark.filterwarnings("ignore:the chain is reducible")


def models(side):
    grid = ll.Grid((side, side + 1), periodic=True)
    couplings = np.random.default_rng(0).normal(size=len(grid.edges))
    return [ll.ising(grid, 0.3, 0.1), ll.ising(grid, couplings), ll.potts(grid, 3, couplings)]


@pytest.mark.parametrize(
    ("model", "method"),
    [
        *((model, "gibbs") for model in models(7)),
        *((models(7)[1], method) for method in ("metropolis", "swendsen-wang", "wolff", "tempering")),
    ],
)
def test_burn_in_thinning_and_continuing_cut_one_chain(model, method):
    whole = ll.sample(model, 10, burn_in=0, chains=3, method=method, seed=0)
    head = ll.sample(model, 4, burn_in=0, chains=3, method=method, seed=0, keep_states=False)
    assert head.states is None and not np.array_equal(whole.states[0], whole.states[1])
    for part, kept in (
        (ll.sample(model, 3, burn_in=7, chains=3, method=method, seed=0), slice(7, None)),
        (
            ll.sample(model, 3, burn_in=1, thin=3, chains=3, method=method, seed=np.random.default_rng(0)),
            slice(3, None, 3),
        ),
        (ll.sample(model, 6, init=head), slice(4, None)),
        (ll.sample(model, 6, init=head), slice(4, None)),
    ):
        np.testing.assert_array_equal(part.states, whole.states[:, kept])
        np.testing.assert_array_equal(part.energy, whole.energy[:, kept])
        np.testing.assert_array_equal(part.last, whole.states[:, -1])


def test_thinning_across_slices():
    model = models(4)[0]
    whole, thinned = (ll.sample(model, 42_000 // thin, thin=thin, burn_in=0, seed=0) for thin in (1, 7))
    np.testing.assert_array_equal(thinned.states, whole.states[:, 6::7])
    np.testing.assert_array_equal(thinned.energy, whole.energy[:, 6::7])


def test_continuing_with_the_same_seed_does_not_replay_it():
    model = models(7)[0]
    first = ll.sample(model, 1, temperature=np.inf, burn_in=0, seed=0)
    second = ll.sample(model, 1, init=first, seed=0)
    third = ll.sample(model, 1, init=second, seed=0)
    assert second.temperature == np.inf and not np.array_equal(second.last, third.last)


@pytest.mark.parametrize(("side", "chains"), [(600, 1), (100, 20)])
def test_threads_change_nothing(side, chains):
    for model, draws in zip(models(side), (60, 20, 2), strict=True):
        one, *others = (
            ll.sample(model, draws, chains=chains, burn_in=0, seed=1, threads=n, dtype="i1")
            for n in (1, 2, 5)
        )
        for other in others:
            np.testing.assert_array_equal(one.states, other.states)
            np.testing.assert_array_equal(one.energy, other.energy)


@pytest.mark.parametrize(("method", "side"), [("swendsen-wang", 60), ("wolff", 30), ("tempering", 130)])
def test_threads_change_nothing_for_other_methods(method, side):
    options = {"ladder": np.geomspace(1, 3, 40)} if method == "tempering" else {}
    one, two = (
        ll.sample(models(side)[1], 20, chains=3, burn_in=0, method=method, seed=1, threads=n, **options)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.states, two.states)


def test_the_default_burn_in_waits_for_order_to_melt():
    result = ll.sample(ll.potts(ll.Grid((128, 128), periodic=True), 3), 1, temperature=1.03, seed=0)
    assert result.order_parameter < 0.25 and result.warning is None


def test_the_default_burn_in_reaches_a_critical_lattice_in_equilibrium():
    model = ll.ising(ll.Grid((300, 300), periodic=True))
    critical = ll.physics.critical_temperature()
    result = ll.sample(model, 1, temperature=critical, chains=16, seed=0)
    exact = ll.physics.kaufman((300, 300), critical)
    spread = np.sqrt(exact.specific_heat * critical**2 / 300**2 / 16)
    assert abs(result.energy.mean() / 300**2 - exact.energy) < 3 * spread and result.kernel == "lattice-bits"


def test_a_burn_in_that_cannot_settle_says_so(monkeypatch):
    monkeypatch.setattr("loglinear.sampling.burn_in._MAX_WORK", 0)
    with pytest.warns(ll.ConvergenceWarning, match="not clearly settled"):
        assert not ll.sample(
            ll.ising(ll.Grid((1000, 1000), periodic=True)), 1, temperature=2.28, seed=0
        ).converged


def test_walls_are_reported_and_open_constraints_are_not():
    copies = ll.from_factors({("a", "b"): np.eye(2), ("b",): [1, 3]})
    with pytest.warns(ll.ConvergenceWarning, match="reducible"):
        result = ll.sample(copies, 1000, method="gibbs", seed=0)
    assert not result.converged and result.rhat == np.inf and result.ess == 1 and "reducible" in repr(result)
    assert not ll.sweep(copies, [1.0], method="gibbs", seed=0).converged.any()
    grid = ll.Grid((12, 12))
    for free in (
        ll.Model(grid, 2, [ll.Feature(grid.edges, indicator(1, 1), np.inf)]),
        ll.Model(grid, 5, [ll.Feature(grid.edges, equal, np.inf)]),
    ):
        assert ll.sample(free, 2000, chains=2, method="gibbs", seed=0).converged


def test_a_wall_is_found_behind_labels_that_move_freely():
    block = [[1, 1, 0], [1, 1, 0], [0, 0, 100]]
    for spectators in 0, 30:  # Few enough states to list, and too many.
        model = ll.from_factors({(0, 1): block} | {(2 + each,): [1, 2] for each in range(spectators)})
        with pytest.warns(ll.ConvergenceWarning, match="reducible"):
            assert not ll.sample(model, 2000, method="gibbs", seed=0).converged


def test_chains_of_opposite_signs_have_not_converged():
    init = np.multiply.outer([1, -1], np.ones((16, 16)))
    assert ll.sample(ll.ising(ll.Grid((16, 16))), 500, temperature=1.5, init=init, seed=0).rhat > 5


def test_wolff_keeps_moving_in_a_field():
    model = ll.ising(ll.Grid((32, 32), periodic=True), field=0.5)
    wolff, gibbs = (
        ll.sample(model, 3000, method=method, seed=0).energy.std() for method in ("wolff", "gibbs")
    )
    assert wolff == pytest.approx(gibbs, rel=0.2)


def test_observables_see_every_draw():
    watch = {"corner": lambda state: state[0, 0], "rows": lambda state: state.sum(axis=1)}
    kept, dropped = (
        ll.sample(models(4)[0], 30, chains=2, observables=watch, keep_states=keep, seed=0)
        for keep in (True, False)
    )
    np.testing.assert_array_equal(dropped.observables["corner"], kept.states[..., 0, 0])
    np.testing.assert_array_equal(dropped.observables["rows"], kept.states.sum(axis=3))


def test_arviz_agrees_with_our_diagnostics():
    arviz = pytest.importorskip("arviz")
    result = ll.sample(ll.ising(ll.Grid((8, 8))), 4000, temperature=2.3, chains=4, seed=0)
    data = result.to_arviz()
    assert data.posterior["state"].shape == (4, 4000, 8, 8)
    theirs = float(arviz.ess(data, var_names="energy", method="mean")["energy"])
    assert ll.analysis.effective_sample_size(result.energy) == pytest.approx(theirs, rel=0.15)
    assert ll.analysis.split_rhat(result.energy) == pytest.approx(
        float(arviz.rhat(data, var_names="energy", method="split")["energy"])
    )
    named = ll.sample(ll.Model(["a", "b"], ["no", "yes"]), 10, chains=2, seed=0)
    np.testing.assert_array_equal(
        named.to_arviz().posterior["state"].sel(variable="b"), named.states[..., 1] == "yes"
    )


def test_a_gif_holds_the_draws(tmp_path):
    result = ll.sample(ll.potts(ll.Grid((6, 8)), 3), 5, temperature=5, seed=0)
    result.animate(tmp_path / "chain.gif")
    with Image.open(tmp_path / "chain.gif") as gif:
        assert gif.n_frames == 5
        gif.seek(4)
        pixels = np.asarray(gif.convert("RGB")).sum(axis=2)[::48, ::48]
    assert len({*zip(pixels.ravel(), result.last.ravel(), strict=True)}) == len(np.unique(pixels)) == 3


def test_dtypes():
    model = models(4)[0]
    expected = ll.sample(model, 3, seed=0).states
    assert expected.dtype == np.int32
    for dtype in np.int8, np.float64, object:
        states = ll.sample(model, 3, seed=0, dtype=dtype).states
        assert states.dtype == dtype and (states == expected).all()
    with pytest.raises(ValueError, match="uint8 cannot hold"):
        ll.sample(model, 3, dtype=np.uint8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be at least 1"),
        ({"draws": 2.5}, "whole number"),
        ({"temperature": 0}, "above 0"),
        ({"temperature": np.nan}, "temperature must be a number"),
        ({"temperature": [1, 2]}, "one number"),
        ({"burn_in": -1}, "burn_in"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"method": "gibs"}, "one of 'gibbs'"),
        ({"init": np.zeros((4, 5))}, "not a label"),
        ({"init": np.ones((5, 4))}, r"\(4, 5\), got \(5, 4\)"),
        ({"init": np.ones((2, 4, 5)), "chains": 3}, r"\(3, 4, 5\), got \(2, 4, 5\)"),
        ({"draws": 10**13}, "GB.*keep_states=False"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        ll.sample(models(4)[0], **{"draws": 1, **options})


def test_init_is_not_written_to_and_evidence_overrides_it():
    init = np.ones((4, 5), np.uint8)
    result = ll.sample(ll.potts(ll.Grid((4, 5)), 2).condition({(0, 0): 0}), 5, init=init, chains=2, seed=0)
    assert init.all() and not result.states[..., 0, 0].any()


def test_cold_lattices_start_without_stripes():
    grid = ll.Grid((48, 48), periodic=True)
    signs = np.random.default_rng(0).choice([-1, 1], grid.shape)
    gauged = np.prod(grid.edges.gather(signs), axis=0)
    as_graph = nx.grid_2d_graph(48, 48, periodic=True)
    for model in (
        ll.ising(grid),
        ll.ising(grid, -1),
        ll.ising(grid, gauged),
        ll.potts(grid, 4),
        ll.ising(as_graph, -1),
    ):
        assert (
            ll.sample(model, 1, temperature=0.2, chains=6, burn_in=5, seed=0).energy == -2 * grid.size
        ).all()
    assert (ll.sample(ll.ising(grid, field=-0.01), 1, temperature=0.2, chains=6, seed=0).last == -1).all()


@walled
@given(seeds)
def test_an_allowed_state_is_found_exactly_when_there_is_one(seed):
    model, _ = random_model(seed, forbid=0.45)
    if model.energy(all_states(model)).min() < np.inf:
        assert np.isfinite(model.energy(ll.sample(model, 5, burn_in=0, chains=8, seed=0).states)).all()
    else:
        with pytest.raises(ValueError, match="no allowed state"):
            ll.sample(model, 1, seed=0)


@walled
def test_an_even_torus_is_three_coloured_at_once():
    grid = ll.Grid((60, 60), periodic=True)
    model = ll.Model(grid, 3, [ll.Feature(grid.edges, equal, np.inf)])
    assert (ll.sample(model, 1, chains=3, burn_in=0, seed=0).energy == 0).all()


@walled
def test_a_sudoku_is_solved_for_a_start():
    cells = np.arange(81).reshape(9, 9)
    units = [*cells, *cells.T, *cells.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)]
    pairs = ll.Scopes.from_positions([(a, b) for unit in units for a in unit for b in unit if a < b])
    model = ll.Model(ll.Grid((9, 9)), range(1, 10), [ll.Feature(pairs, equal, np.inf)])
    result = ll.sample(model.condition({(0, 0): 5, (4, 4): 5, (8, 2): 1}), 1, chains=3, seed=0)
    assert (np.sort(result.last.reshape(3, 81)[:, units]) == np.arange(1, 10)).all()


def test_impossible_models_name_a_variable():
    with pytest.raises(ValueError, match="variable 'b'"):
        ll.sample(ll.Model(["a", "b"], 2, [ll.Feature(["b"], energy_table([np.inf, np.inf]))]), 1)
    with pytest.raises(ValueError, match="variable 'a'"):
        ll.sample(ll.Model(["a"], 2, [ll.Feature(["a"], indicator(1), np.inf)]).condition({"a": 1}), 1)
    triangle = ll.Graph(nx.cycle_graph(3))
    with pytest.raises(ValueError, match="constraints conflict"):
        ll.sample(ll.Model(triangle, 2, [ll.Feature(triangle.edges, equal, np.inf)]), 1, method="gibbs")
    with pytest.raises(ValueError, match="forbids"):
        ll.sample(ll.Model(triangle, 3, [ll.Feature(triangle.edges, equal, np.inf)]), 1, init=[0, 0, 1])


def test_a_path_of_100000_nodes():
    path = ll.Graph(nx.path_graph(100_000))
    energy = ll.sample(ll.ising(path), 10, temperature=2.0, burn_in=20, seed=0).energy
    assert energy.mean() / 99_999 == pytest.approx(-np.tanh(0.5), abs=0.005)
    rigid = ll.Model(path, 3, [ll.Feature(path.edges, step, np.inf)]).condition({99_999: 2})
    assert (ll.sample(rigid, 1, burn_in=0, seed=0).last == 2).all()


def test_results_pickle_and_continue():
    result = ll.sample(models(4)[1], 3, method="tempering", seed=0)
    restored = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(
        ll.sample(restored.model, 5, init=restored).states, ll.sample(result.model, 5, init=result).states
    )
    curve = ll.sweep(models(4)[0], [1.0], sweeps=100, seed=0)
    assert pickle.loads(pickle.dumps(curve)).table() == curve.table()


def test_a_progress_bar_appears_when_asked_for(capsys):
    ll.sample(models(4)[0], 10, seed=0)
    assert not capsys.readouterr().err
    ll.sample(models(4)[0], 10, seed=0, progress=True)
    assert "sampling" in capsys.readouterr().err


def test_a_result_shows_itself():
    result = ll.sample(models(4)[2], 5, chains=2, method="gibbs", seed=0)
    assert repr(result).startswith("Samples(2 x 5 draws at T = 1")
    assert len(result.plot().axes) == 5


def test_continuing_keeps_the_thinning():
    model = ll.ising(ll.Grid((4, 4)), 0.3)
    first = ll.sample(model, 5, thin=3, seed=0)
    assert [ll.sample(model, 5, init=first, thin=thin).thin for thin in (None, 1)] == [3, 1]


def test_exact_draws_are_independent_however_few():
    result = ll.sample(ll.ising(ll.Grid((3, 3))), 3, method="exact", seed=0)
    assert result.ess == 3 and result.converged and "independent" in repr(result)


def test_a_small_critical_lattice_settles_without_compiling_clusters(monkeypatch):
    monkeypatch.setattr("loglinear.sampling.burn_in.cluster_bonds", None)
    model, critical = ll.ising(ll.Grid((32, 32), periodic=True)), ll.physics.critical_temperature()
    energies = [
        ll.sample(model, 1, temperature=critical, seed=seed).energy[0, 0] / 1024 for seed in range(100)
    ]
    assert abs(np.mean(energies) - ll.physics.kaufman((32, 32), critical).energy) < 0.3 * np.std(energies)
