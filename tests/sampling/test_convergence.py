"""No result is `converged` on the evidence of one mode, and the defaults find a method that mixes."""

import networkx as nx
import numpy as np
import pytest
from PIL import Image, ImageSequence

import loglinear as ll
from loglinear.features import energy_table, equal, indicator, product, step
from loglinear.structure.symmetry import LabelGroup
from tests.multimodal import build_blume_capel, build_cold_model, compute_frequencies, hide_junction_trees
from tests.truth import SIGNIFICANCE, exact_log_partition, exact_marginals, exact_observables, p_value

pytestmark = pytest.mark.filterwarnings("ignore::loglinear.ConvergenceWarning")

MAX_MARGINAL_ERROR = 0.12


def build_torus(side, coupling=1.0, field=0.0):
    return ll.ising(ll.Grid((side, side), periodic=True), coupling, field)


def run_sample(model, method, seed):
    samples = ll.sample(model, 2000, method=method, seed=seed)
    error = np.abs(compute_frequencies(samples) - exact_marginals(model)).max()
    return samples.converged, error < MAX_MARGINAL_ERROR


def run_sweep(model, method, seed):
    curve = ll.sweep(model, [1.0], sweeps=2000, method=method or "auto", seed=seed)
    expected = exact_observables(model, 1.0)["energy"]
    return curve.converged[0], abs(curve.energy.value[0] - expected) < 5 * curve.energy.error[0] + 0.005


def run_marginals(model, method, seed):
    result = ll.marginals(model, method=method or "auto", max_memory=1, sweeps=1000, seed=seed)
    return result.converged, np.abs(result.probabilities - exact_marginals(model)).max() < MAX_MARGINAL_ERROR


def run_log_partition(model, method, seed):
    result = ll.log_partition(model, method=method or "auto", sweeps=64, seed=seed)
    return result.converged, abs(result.value - exact_log_partition(model)) < 4 * result.error + 0.02


@pytest.mark.parametrize(
    ("run", "method", "model_count", "has_trees"),
    [
        (run_sample, None, 40, True),
        (run_sample, None, 10, False),
        (run_sample, "gibbs", 24, True),
        (run_sample, "gibbs", 24, False),
        (run_sample, "tempering", 8, True),
        (run_sweep, None, 20, True),
        (run_sweep, "gibbs", 20, True),
        (run_marginals, None, 10, False),
        (run_marginals, "gibbs", 20, True),
        (run_log_partition, "ais", 8, True),
    ],
)
def test_no_wrong_result_is_converged_on_cold_models(run, method, model_count, has_trees, monkeypatch):
    if not has_trees:
        hide_junction_trees(monkeypatch)
    outcomes = np.array([run(build_cold_model(seed), method, seed) for seed in range(100, 100 + model_count)])
    is_converged, is_correct = outcomes.T
    assert is_correct[is_converged].all()
    if method is None:
        assert is_converged.mean() >= 0.9
    elif method == "gibbs":
        assert is_converged.mean() < 0.5  # The models do trap single-site updates.


@pytest.mark.parametrize(
    ("model", "temperature", "expected_method"),
    [
        (build_torus(16), 4.0, "gibbs"),
        (build_torus(16, field=0.3), 1.5, "gibbs"),
        (build_torus(16), 1.5, "gibbs+flips"),
        (build_torus(16, field=0.002), 1.5, "swendsen-wang"),
        (build_torus(20, np.random.default_rng(0).normal(size=800)), 3.0, "gibbs"),
        (build_torus(4, np.random.default_rng(0).normal(size=32)), 0.3, "exact"),
    ],
)
def test_default_method_is_the_simplest_that_mixes(model, temperature, expected_method):
    samples = ll.sample(model, 1000, temperature=temperature, seed=0)
    assert samples.method == expected_method
    assert samples.converged
    assert ll.sample(model, 1, temperature=temperature, burn_in=5, seed=0).method == "gibbs"
    assert ll.sample(model, 1, temperature=temperature, init=samples.last, seed=0).method == "gibbs"


def test_weak_field_weighs_both_phases():
    samples = ll.sample(build_torus(32, field=0.0005), 4000, temperature=1.0, keep_states=False, seed=0)
    assert samples.magnetization.mean() == pytest.approx(np.tanh(0.512), abs=0.05)


@pytest.mark.parametrize("coupling", [1.0, -1.0])
def test_gibbs_in_one_ordered_phase_is_not_converged(coupling):
    samples = ll.sample(build_torus(16, coupling), 1000, temperature=1.5, method="gibbs", seed=0)
    assert samples.rhat < 1.05
    assert not samples.converged
    assert "overdispersed" in repr(samples)


def test_metastable_initial_state_is_not_converged():
    model = build_torus(16, field=0.1)
    stable, metastable = (ll.sample(model, 500, init=np.full((16, 16), sign), seed=0) for sign in (1, -1))
    assert stable.converged
    assert not metastable.converged


SMALL_GRID = ll.Grid((2, 3))
FLIP_MODELS = {
    "lattice": ll.ising(SMALL_GRID, -2.0),
    "graph": ll.ising(nx.complete_graph(5)),
    "potts": ll.potts(SMALL_GRID, 3, 3.0),
    "ordinal": ll.Model(SMALL_GRID, 3, [ll.Feature(SMALL_GRID.edges, lambda a, b: abs(a - b), 2.0)]),
    "lattice in a field": ll.ising(SMALL_GRID, 2.0, 0.1),
    "graph in a field": ll.ising(nx.complete_graph(5), 1.0, 0.1),
    "potts with evidence": ll.potts(SMALL_GRID, 3, 1.5).condition({(0, 0): 1}),
}


@pytest.mark.parametrize("chains", [3, 20])
@pytest.mark.parametrize("name", FLIP_MODELS)
def test_global_flips_match_enumeration(name, chains):
    model = FLIP_MODELS[name]
    samples = ll.sample(model, 600 // chains, thin=8, chains=chains, method="gibbs+flips", burn_in=20, seed=0)
    assert p_value(model, samples.states, 1.0) > SIGNIFICANCE
    np.testing.assert_allclose(samples.energy, model.energy(samples.states), atol=1e-9)
    np.testing.assert_allclose(
        samples.magnetization, samples.states.reshape(chains, -1, model.domain.size).mean(axis=2), atol=1e-12
    )
    np.testing.assert_array_equal(samples.last, samples.states[:, -1])


@pytest.mark.parametrize("seed", [1, 2, 6])
def test_block_updates_match_enumeration(seed):
    model = build_cold_model(seed, 5)
    pendant = ll.Feature([0, 5], energy_table(np.random.default_rng(seed).random((len(model.labels),) * 2)))
    model = ll.Model(range(6), model.labels, [*model.features, pendant])
    samples = ll.sample(model, 300, thin=3, chains=2, method="blocks", burn_in=10, seed=0)
    assert p_value(model, samples.states, 1.0) > SIGNIFICANCE


@pytest.mark.parametrize("weight", [np.inf, 200.0])
def test_default_crosses_local_barriers_in_a_wide_lattice(weight):
    grid = ll.Grid((40, 40))
    pairs = ll.Scopes([((3, 3), (3, 4)), ((30, 30), (20, 9))])
    features = [ll.Feature(grid.edges, product, 0.1), ll.Feature(pairs, step, weight)]
    model = ll.Model(grid, (-1, 1), [*features, ll.Feature(grid.along((1, 1)), product, 0.1)])
    samples = ll.sample(model, 400, seed=0)
    first, second = samples.states[0, :, 3, 3], samples.states[0, :, 30, 30]
    assert samples.method == "blocks"
    assert samples.converged
    assert np.abs([first.mean(), second.mean(), (first * second).mean()]).max() < 0.2
    assert not ll.sample(model, 400, method="gibbs", seed=0).converged


def test_irreducibility_check_watches_every_constrained_variable():
    model = ll.Model(ll.Grid((200, 200)), 2, [ll.Feature([(0, 10), (0, 11)], step, np.inf)])
    with pytest.warns(ll.ConvergenceWarning, match=r"reducible.*\(0, 1[01]\)"):
        ll.sample(model, 1, burn_in=0, seed=0)


@pytest.mark.parametrize("method", ["gibbs+flips", "blocks+flips", "tempering+flips"])
@pytest.mark.parametrize("model", [ll.potts(SMALL_GRID, 3, 6.0), ll.ising(SMALL_GRID, 3.0, 0.1)])
def test_continuing_gives_the_draws_of_an_unbroken_run(model, method):
    options = {"chains": 2, "method": method, "burn_in": 0, "seed": 0}
    unbroken = ll.sample(model, 20, **options)
    tail = ll.sample(model, 13, init=ll.sample(model, 7, **options))
    np.testing.assert_array_equal(tail.states, unbroken.states[:, 7:])


def test_chosen_method_continues_only_on_the_same_distribution():
    model = build_torus(16)
    first = ll.sample(model, 5, temperature=1.0, seed=0)
    assert ll.sample(build_torus(16), 5, init=first).method == first.method == "gibbs+flips"
    assert ll.sample(model, 5, init=first, temperature=1.1).method == "gibbs"
    assert ll.sample(build_torus(16, field=0.1), 5, init=first).method == "gibbs"
    repeated = ll.sample(model, seed=first.seed, **first.parameters)
    np.testing.assert_array_equal(repeated.states, first.states)


def test_animation_hides_global_flips(tmp_path):
    samples = ll.sample(build_torus(8), 20, temperature=1.8, seed=0)
    samples.animate(tmp_path / "chain.gif")
    with Image.open(tmp_path / "chain.gif") as gif:
        brightness = [np.asarray(frame.convert("L")).mean() for frame in ImageSequence.Iterator(gif)]
    assert np.ptp(samples.magnetization) > 1.5
    assert np.ptp(brightness) < 80


def test_default_finds_the_stable_phase_of_a_first_order_transition():
    model = ll.potts(ll.Grid((20, 20), periodic=True), 50)
    transition = 1 / np.log(1 + 50**0.5)
    for factor, expected_energy in (1.04, -0.31), (0.9, -1.97):
        samples = ll.sample(model, 300, temperature=factor * transition, keep_states=False, seed=0)
        assert samples.energy.mean() / 400 == pytest.approx(expected_energy, abs=0.04)


@pytest.mark.parametrize("chains", [None, 1])
def test_sweep_starts_from_the_blume_capel_vacancy_phase(chains):
    curve = ll.sweep(build_blume_capel(20, 1.998), [0.46], sweeps=2000, chains=chains, seed=0)
    assert not curve.converged[0] or curve.abs_magnetization.value[0] < 0.1


@pytest.mark.parametrize(("crystal_field", "expected"), [(1.8, 1.0), (2.2, 0.0)])
def test_sweep_ignores_a_phase_of_negligible_weight(crystal_field, expected):
    curve = ll.sweep(build_blume_capel(20, crystal_field), [0.35], sweeps=2000, seed=0)
    assert curve.converged[0]
    assert curve.abs_magnetization.value[0] == pytest.approx(expected, abs=0.02)


def test_single_chain_sweep_detects_a_bottleneck():
    dumbbell = ll.ising(nx.barbell_graph(8, 0))
    assert not ll.sweep(dumbbell, [1.0], method="gibbs", seed=0).converged[0]
    curve = ll.sweep(dumbbell, [1.0], seed=0)
    assert curve.converged[0]
    assert curve.order_parameter.value[0] == pytest.approx(1 / (1 + np.exp(-2)), abs=0.02)


def test_sweep_observables_average_over_symmetric_phases():
    observables = {"corner": lambda state: state[0, 0]}
    corner = ll.sweep(build_torus(16), [1.0], observables=observables, seed=0).observables["corner"]
    assert abs(corner.value[0]) < 0.02


def test_constant_series_meets_no_target_error():
    options = {"max_sweeps": 20_000, "seed": 0}
    for target in 0.02, {"energy": 0.1}:
        curve = ll.sweep(build_torus(8), [0.2], target_error=target, **options)
        assert curve.sweeps[0] == 20_000
        assert not curve.converged[0]
    assert ll.sweep(build_torus(8), [np.inf], target_error=0.1, **options).converged[0]


@pytest.mark.parametrize("offsets", [[(1, 1), (1, -1)], [(0, 2)]], ids=["J1-J2", "ANNNI"])
def test_table_flags_an_order_parameter_that_misses_stripes(offsets):
    grid = ll.Grid((16, 16), periodic=True)
    competing = [ll.Feature(grid.along(offset), product, 1.0) for offset in offsets]
    model = ll.Model(grid, (-1, 1), [ll.Feature(grid.edges, product, -1.0), *competing])
    curve = ll.sweep(model, [1.2], sweeps=1000, seed=0)
    assert "order parameter misses" in curve.order_warning
    assert curve.order_warning in curve.table()
    assert ll.sweep(build_torus(8, -1.0), [1.2], sweeps=100, seed=0).order_warning is None


def test_annealing_detects_a_phase_that_cooling_cannot_find():
    table = np.zeros((2,) * 16)
    table[(1, 0) * 8] = -14
    model = ll.Model(range(16), 2, [ll.Feature(range(16), energy_table(table))])
    result = ll.log_partition(model, method="ais", sweeps=64, chains=8, seed=0)
    assert not result.converged or abs(result.value - np.logaddexp(16 * np.log(2), 14)) < 4 * result.error


def test_default_warns_when_no_method_mixes(monkeypatch):
    hide_junction_trees(monkeypatch)
    monkeypatch.setattr("loglinear.sampling.selection.find_blocks", lambda *arguments: [])
    graph = ll.Graph(nx.cycle_graph(6))
    features = [ll.Feature(graph.edges, equal, np.inf), ll.Feature([0], indicator(0), 0.3)]
    monkeypatch.setattr(
        "loglinear.sampling.selection.find_interaction_symmetry", lambda lowered: LabelGroup(2)
    )
    with pytest.warns(ll.ConvergenceWarning):
        assert not ll.sample(ll.Model(graph, 2, features), 100, seed=0).converged


def build_weakly_joined_lattice(kind):
    """A cold ferromagnet, and the mask of a part that reverses independently of the rest."""
    if kind == "layers":
        grid = ll.Grid((2, 32, 32))
        is_inside = np.indices(grid.shape)[0] == 0
    else:
        grid = ll.Grid((48, 48))
        is_inside = np.zeros(grid.shape, bool)
        is_inside[np.s_[:, :24] if kind == "seam" else np.s_[20:30, 20:30]] = True
    first, second = grid.edges.gather(is_inside)
    return ll.ising(grid, np.where(first == second, 1.0, 1e-6)), is_inside


@pytest.mark.parametrize("kind", ["seam", "island", "layers"])
def test_weakly_joined_parts_of_a_lattice_reverse_independently(kind):
    model, is_inside = build_weakly_joined_lattice(kind)
    samples = ll.sample(model, 500, temperature=1.5, seed=0)
    inner_signs, outer_signs = (
        np.sign(samples.states[0][:, mask].mean(axis=1)) for mask in (is_inside, ~is_inside)
    )
    assert abs((inner_signs * outer_signs).mean()) < 0.2
    curve = ll.sweep(model, [1.0], sweeps=2000, seed=0)
    assert curve.order_parameter.value[0] == pytest.approx(1 - is_inside.mean(), abs=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_annealing_is_not_converged_on_copies_of_one_frozen_chain(seed):
    rng = np.random.default_rng(seed)
    grid = ll.Grid((13, 15))
    model = ll.ising(grid, rng.normal(size=len(grid.edges)), 0.1 * rng.normal(size=grid.shape))
    result = ll.log_partition(model, temperature=0.3, method="ais", sweeps=128, seed=seed)
    assert not result.converged
    assert abs(result.value - ll.log_partition(model, temperature=0.3).value) < 4 * result.error
