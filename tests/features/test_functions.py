import pickle

import numpy as np
import pytest

import loglinear as ll
from loglinear import features as f


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (f.step, lambda a, b: a != b),
        (f.equal, lambda a, b: a == b),
        (f.linear, lambda a, b: abs(a - b)),
        (f.quadratic, lambda a, b: (a - b) ** 2),
        (f.truncated_linear(2.5), lambda a, b: min(abs(a - b), 2.5)),
        (f.truncated_quadratic(5), lambda a, b: min((a - b) ** 2, 5)),
        (f.product, lambda a, b: a * b),
        (-f.product, lambda a, b: -a * b),
        (f.indicator(3, -1), lambda a, b: (a, b) == (3, -1)),
    ],
)
def test_functions_act_on_label_values(function, formula):
    labels = (3, -1, 0.5, 0)
    model = ll.Model(["a", "b"], labels, [ll.Feature(("a", "b"), function)])
    for a in labels:
        for b in labels:
            assert model.energy([a, b]) == function(a, b) == formula(a, b)


def test_tables_follow_label_position():
    model = ll.Model(["a"], (1, -1), [ll.Feature(["a"], f.energy_table([10, 20]))])
    assert model.energy([[1], [-1]]).tolist() == [10, 20]


@pytest.mark.parametrize(
    "distance", [f.step, f.linear, f.truncated_quadratic(900), lambda a, t: (a - t) ** 3]
)
def test_distance_to_equals_its_cost_volume_and_bytes_do_not_wrap(distance):
    grid, image = ll.Grid((2, 2)), np.array([[0, 255], [7, 100]], np.uint8)
    volume = [[[distance(label, int(pixel)) for label in range(256)] for pixel in row] for row in image]
    states = np.random.default_rng(0).integers(0, 256, (20, 2, 2)).astype(np.uint8)
    expected = ll.Model(grid, 256, [ll.Feature(grid.sites, f.costs(volume))]).energy(states)
    for target in image, image.astype(float):
        model = ll.Model(grid, 256, [ll.Feature(grid.sites, f.distance_to(target, distance))])
        np.testing.assert_array_equal(model.energy(states), expected)


def test_distance_to_stores_no_volume():
    grid, target = ll.Grid((100, 100)), np.random.default_rng(0).random((100, 100))
    model = ll.Model(grid, 256, [ll.Feature(grid.sites, f.distance_to(target, f.quadratic))])
    assert len(pickle.dumps(model)) < 4 * target.nbytes


def test_callables_get_python_scalars_once_and_pickle():
    seen = []
    model = ll.Model(
        [0, 1], np.arange(2), [ll.Feature((0, 1), lambda a, b: seen.append((a, b)) or a + 2 * b)] * 3
    )
    assert len(seen) == 4 and {type(value) for pair in seen for value in pair} == {int}
    restored = pickle.loads(pickle.dumps(model))
    assert restored.energy([1, 1]) == ll.Model([0, 1], 2, restored.features).energy([1, 1]) == 9


@pytest.mark.parametrize(
    ("function", "labels", "message"),
    [
        (lambda a, b: np.nan, 2, r"returned nan for \(0, 0\)"),
        (lambda a, b: None, 2, "returned None"),
        (lambda a, b: -np.inf, 2, "returned -inf"),
        (lambda a, b: 0, 5000, "25,000,000 entries"),
        (f.indicator(0, 2), 2, "asks for 2"),
        (f.value, 2, "takes 1 labels, not 2"),
        (f.linear, ("x", "y"), "numbers"),
        (f.energy_table(np.zeros((2, 3))), 2, r"shape \(2, 2\), got \(2, 3\)"),
        (f.costs(np.zeros((4, 2, 2))), 2, "one entry per scope"),
    ],
)
def test_bad_functions_are_refused_when_the_model_is_built(function, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ll.Model([0, 1], labels, [ll.Feature((0, 1), function)])


@pytest.mark.parametrize(
    ("distance", "kind", "witness"),
    [
        (f.step, "metric", None),
        (f.truncated_linear(2), "metric", None),
        (lambda a, b: 0.1 * abs(a - b), "metric", None),
        (f.quadratic, "semimetric", (0, 1, 2)),
        (lambda a, b: 1, "neither", (0, 0)),
        (lambda a, b: max(a - b, 2 * (b - a)), "neither", (0, 1)),
        (np.zeros((8, 8)), "neither", (0, 1)),
    ],
)
def test_classify_distance(distance, kind, witness):
    found = ll.classify_distance(distance, 8)
    assert (found.kind, found.witness) == (kind, witness)
    assert (found.is_metric, found.is_semimetric) == (kind == "metric", kind != "neither")
