import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import minimize
from scipy.special import logsumexp

import loglinear as ll
from loglinear.runtime.threads import Workers
from loglinear.text import ChainCRF, Gazetteer, among, at, default_features
from loglinear.text.attributes import Vocabulary
from loglinear.text.tags import allowed_steps, convert_to_bio
from loglinear.text.training import TaggedCorpus
from loglinear.text.word_features import as_features, feature_values
from tests.strategies import seeds
from tests.text.sentences import SENTENCES, TAGS


@pytest.fixture(scope="module")
def crf():
    return ChainCRF().fit(SENTENCES, TAGS)


def random_data(seed, labels=("B-X", "I-X", "O"), longest=4):
    rng = np.random.default_rng(seed)
    lengths = [longest, *rng.integers(0, longest, 5)]
    word = lambda: {"w": str(rng.integers(8)), "flag": bool(rng.integers(2)), "size": rng.normal()}  # noqa: E731
    tags = convert_to_bio([rng.choice(labels, length).tolist() for length in lengths])
    return [[word() for _ in range(length)] for length in lengths], tags


def by_enumeration(sentences, tags, labels, weight, step, spans_only):
    """The negative log-likelihood, from `weight(attribute, label)` and `step(label, next)`."""

    def score(words, row):
        total = sum(itertools.starmap(step, itertools.pairwise(row)))
        for word, tag in zip(words, row, strict=True):
            for name, value in word.items():
                total += (
                    weight((name, value), tag)
                    if isinstance(value, str)
                    else value * weight((name, True), tag)
                )
        return total

    loss = 0.0
    for words, row in zip(sentences, tags, strict=True):
        rows = itertools.product(labels, repeat=len(words))
        loss += logsumexp(
            [score(words, each) for each in rows if not spans_only or convert_to_bio([each]) == [list(each)]]
        )
        loss -= score(words, row)
    return loss


def objective_of(sentences, tags, spans_only, l2):
    labels, vocabulary = sorted({tag for row in tags for tag in row}), Vocabulary(None)
    corpus, gold = vocabulary.encode(sentences), np.array([labels.index(tag) for row in tags for tag in row])
    data = TaggedCorpus(corpus, len(vocabulary.attributes), gold, allowed_steps(labels, spans_only), l2)
    return labels, vocabulary, data


@given(seed=seeds)
def test_the_objective_matches_enumeration_and_its_gradient_finite_differences(seed):
    is_wide, spans_only = seed % 4 == 0, seed % 3 > 0
    sentences, tags = random_data(seed, longest=2 if is_wide else 4)
    if is_wide:  # More labels than a vector has lanes.
        sentences, tags = sentences + [[{"w": "0"}]] * 17, tags + [[f"B-{kind}"] for kind in range(17)]
    labels, vocabulary, data = objective_of(sentences, tags, spans_only, l2=0.3)
    point, direction = np.random.default_rng(seed).normal(size=(2, len(data.units)))
    weights, found = point * data.units, data.pattern.tocoo()
    steps = dict(zip(itertools.product(labels, repeat=2), weights, strict=False))
    keys = [
        (vocabulary.attributes[row], labels[column]) for row, column in zip(found.row, found.col, strict=True)
    ]
    own = dict(zip(keys, weights[len(steps) :], strict=True))
    truth = by_enumeration(
        sentences, tags, labels, lambda *key: own.get(key, 0), lambda *key: steps[key], spans_only
    )
    value, gradient = data.objective(point, Workers(1))
    assert value == pytest.approx(truth + 0.3 * weights @ weights)
    ahead, behind = (data.objective(point + h * direction, Workers(1))[0] for h in (1e-6, -1e-6))
    assert gradient @ direction == pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("l1", [0, 0.3])
def test_training_reaches_the_optimum_that_scipy_finds(l1):
    sentences, tags = random_data(0, longest=30)
    data = objective_of(sentences, tags, True, l2=0.05)[2]
    prices = l1 * np.tile(data.units, 2)

    def split(parts):
        value, gradient = data.objective(np.subtract(*np.split(parts, 2)), Workers(1))
        return value + prices @ parts, np.r_[gradient, -gradient] + prices

    best = minimize(split, 0 * prices, jac=True, bounds=[(0, None)] * len(prices), tol=1e-13)
    crf = ChainCRF(l1=l1, l2=0.05).fit(sentences, tags)
    assert crf.converged_ and crf.history_[-1] == pytest.approx(best.fun, rel=1e-6)
    assert (crf.tagger_.weights.nnz < data.pattern.nnz) == (l1 > 0)


def test_a_sentence_is_an_ordinary_model(crf):
    for sentence in ["Zed", "Marsh", "flew", "to", "New", "Rome"], ["Oslo"], ["ü", "∑", "unseen"]:
        model = crf.model(sentence)
        truth = ll.marginals(model, method="enumerate" if len(sentence) < 5 else "exact").probabilities
        np.testing.assert_allclose(crf.predict_proba([sentence])[0], truth, atol=1e-12)
        assert model.labels == tuple(crf.classes_)
        assert crf.predict([sentence]) == [ll.minimize(model, method="exact").state.tolist()]


def test_it_learns_and_generalises(crf):
    assert crf.predict(SENTENCES) == TAGS and crf.score(SENTENCES, TAGS) == 1
    assert crf.predict([["Fay", "Stone", "flew", "to", "Quito", "."]]) == [
        ["B-PER", "I-PER", "O", "O", "B-LOC", "O"]
    ]
    assert pickle.loads(pickle.dumps(crf)).predict(SENTENCES) == TAGS


@pytest.mark.parametrize("size", [1, 1e4])
def test_only_valid_spans_however_strong_the_words(size):
    tags = [["B-PER", "I-PER"], ["B-LOC", "I-LOC"], ["O", "O"]]
    words = [[{tag: 1} for tag in row] for row in tags]
    trap = [[{"B-PER": size}, {"I-LOC": 1.1 * size}, {"I-PER": 0.1 * size}]]
    crf = ChainCRF().fit(words, tags)
    (predicted,), (chances,) = crf.predict(trap), crf.predict_proba(trap)
    assert convert_to_bio([predicted]) == [predicted] and not chances[0, crf.classes_.index("I-LOC")]
    np.testing.assert_allclose(
        chances, ll.marginals(crf.model(trap[0]), method="enumerate").probabilities, atol=1e-9
    )
    if size > 1:
        assert ChainCRF(valid_spans=False).fit(words, tags).predict(trap)[0][:2] == ["B-PER", "I-LOC"]


def test_sentences_of_no_words_one_word_and_ten_thousand(crf):
    sentences = [[], ["Lima"], SENTENCES[2] * 1250, []]
    assert list(map(len, crf.predict(sentences))) == [0, 1, 10_000, 0] and crf.predict([]) == []
    chances = crf.predict_proba(sentences)
    assert chances[0].shape == (0, len(crf.classes_))
    np.testing.assert_allclose(chances[2], ll.marginals(crf.model(sentences[2])).probabilities, atol=1e-9)


def test_a_tagger_whose_weights_are_all_zero_still_tags():
    crf = ChainCRF(l1=1e6, valid_spans=False).fit(SENTENCES, TAGS)
    np.testing.assert_allclose(crf.predict_proba(SENTENCES)[0], 1 / len(crf.classes_))


def test_threads_change_no_bit():
    sentences, tags = (2000 * rows for rows in random_data(0, longest=9))
    one, three = (ChainCRF(threads=n, tolerance=0.1).fit(sentences, tags) for n in (1, 3))
    np.testing.assert_array_equal(one.history_, three.history_)
    assert one.predict(sentences) == three.predict(sentences)


def test_textbook_features_have_one_weight_each():
    features = {
        "capitalised": str.istitle,
        "in atlas": {"Lima", "New Haven", "Oslo", "Rome", "San Remo", "Cape Town"},
    }
    crf = ChainCRF(features).fit(SENTENCES, TAGS)
    assert crf.predict([["we", "saw", "Cape", "Town"]]) == [["O", "O", "B-LOC", "I-LOC"]]
    label, feature, weight = crf.strongest_features(1, label="B-LOC")[0]
    assert (label, feature) == ("B-LOC", "in atlas") and weight > 1
    assert {each.feature for each in crf.strongest_features(99)} >= {"capitalised", "follows B-PER"}
    assert ChainCRF([str.istitle, len]).fit(SENTENCES, TAGS).tagger_.vocabulary.features.keys() == {
        "istitle",
        "len",
    }


def test_features_of_other_words():
    names = Gazetteer(["a b", "A B C", "c"], ignore_case=True)
    features = {"pair": at((-1, 0), str.upper), "next": among([1, 2], len), "atlas": names}
    found = feature_values(as_features(features), [["a", "B", "c", "cc"], ["a"], ["b"]])
    assert [(name, list(values)) for name, values in found] == [
        ("pair", ["<none> A", "A B", "B C", "C CC", "<none> A", "<none> B"]),
        ("next", [1, 1, 2, "<none>", "<none>", "<none>"]),
        ("next", [1, 2, "<none>", "<none>", "<none>", "<none>"]),
        ("atlas", [True, "continued", "continued", False, False, False]),
    ]


def test_nested_dicts_mean_what_flat_ones_do():
    nested = [[{"a": {"b": 2.0, "c": "x"}, "d": ["p", "q"]}, {"d": {"q"}, "e": None}]]
    flat = [[{"a:b": 2.0, "a:c": "x", "d:p": True, "d:q": 1.0}, {"d:q": np.True_}]]
    first, second = (ChainCRF().fit(words, [["N", "V"]]) for words in (nested, flat))
    np.testing.assert_array_equal(first.predict_proba(nested), second.predict_proba(flat))
    assert first.score(nested, [["N", "N"]]) == 0.5


def test_it_works_in_a_grid_search():
    selection = pytest.importorskip("sklearn.model_selection")
    search = selection.GridSearchCV(
        ChainCRF(default_features()), {"l2": [0.1, 1e4]}, cv=2, error_score="raise"
    )
    assert search.fit(SENTENCES * 2, TAGS * 2).best_params_ == {"l2": 0.1}
    assert repr(ChainCRF().set_params(l1=2)) == "ChainCRF(l1=2)"


def test_trouble_in_training_is_reported():
    for options, message in ({"l2": 0}, "at infinity"), ({"iterations": 2}, "not reached in 2"):
        with pytest.warns(ll.ConvergenceWarning, match=message):
            crf = ChainCRF(**options).fit(SENTENCES, TAGS)
        assert not crf.converged_ and np.isfinite(crf.predict_proba(SENTENCES)[0]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf: ChainCRF().predict([["a"]]), "has not been trained"),
        (lambda crf: crf.predict(["a sentence"]), "each a list of words"),
        (lambda crf: crf.predict([[{"w": "a"}]]), "each word as a string"),
        (lambda crf: crf.model([]), "no words"),
        (lambda crf: ChainCRF().fit([["a", "b"]], [["O"]]), "sentence 0 has 2 words but 1 tags"),
        (lambda crf: ChainCRF().fit([[]], [[]]), "no words"),
        (lambda crf: ChainCRF().fit([["a"]], [[1.5]]), "all strings or all integers, got 1.5"),
        (lambda crf: ChainCRF().fit([["a", "b"]], [[1, "O"]]), "all strings or all integers"),
        (lambda crf: ChainCRF().fit([["a", "b"]], [[1, True]]), "all strings or all integers"),
        (lambda crf: ChainCRF().fit([["a"]], [[""]]), "not empty"),
        (lambda crf: ChainCRF().fit([list("abc")], [["B-X", "O", "0"]]), "'0' does not"),
        (lambda crf: ChainCRF().fit([[{"x": np.nan}]], [["O"]]), "'x' must be finite"),
        (lambda crf: ChainCRF(str.istitle).fit([["a"]], [["O"]]), "features must map names"),
        (lambda crf: ChainCRF({"x": str.split}).fit([["a"]], [["O"]]), "'x' must give a string"),
        (lambda crf: ChainCRF([len]).fit([[{"x": 1}]], [["O"]]), "features= must be None"),
        (lambda crf: ChainCRF(l2=-1).fit([["a"]], [["O"]]), "l2 must be at least 0"),
        (lambda crf: crf.set_params(c1=1), "no parameter 'c1'"),
    ],
)
def test_bad_input_names_its_cause(crf, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(crf)
