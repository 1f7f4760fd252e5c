"""A function's hash changes with every edit, and with nothing else."""

import itertools
import os
import subprocess
import sys

import pytest

from loglinear.runtime.function_hashes import hash_function

IMPORTS = "import dataclasses, functools, operator, numba, numpy as np, networkx as nx, loglinear as ll\n"
# Each defines `f`, and has a placeholder for the edited value.
SOURCES = {
    "constant": "f = lambda x: x[0] + VALUE",
    "nested-code": "f = lambda x: sum(v + VALUE for v in x)",
    "default": "def f(x, k=VALUE): return k",
    "keyword-default": "def f(x, *, k=VALUE): return k",
    "closure": "f = (lambda k: lambda x: k)(VALUE)",
    "global": "k = {'a': [VALUE]}\nf = lambda x: sum(k['a'][0] for _ in x)",
    "set": "f = lambda x: str(x) in {'a', 'b', 'c', 'd', 'VALUE'}",
    "array": "w = np.zeros(5000)\nw[2500] = VALUE\nf = lambda x: w[::-1][:3] @ x",
    "masked-array": "w = np.ma.masked_equal([1, 2], VALUE)\nf = lambda x: w.sum()",
    "library-function": "g = [np.sum, np.mean, np.std][VALUE]\nf = lambda x: g(x)",
    "ufunc": "g = [np.sin, np.cos, np.tan][VALUE]\nf = lambda x: g(x)",
    "recursion": "def g(n): return n and g(n - 1) + VALUE\nf = lambda x: g(3)",
    "partial": "f = functools.partial(np.multiply, VALUE)",
    "itemgetter": "f = operator.itemgetter(VALUE)",
    "bound-builtin": "f = np.full(3, VALUE).dot",
    "cached": "g = functools.cache(lambda n: n + VALUE)\nf = lambda x: g(0)",
    "vectorized": "f = np.vectorize(lambda v: v + VALUE)",
    "jit": "g = numba.njit(lambda: VALUE)\nf = lambda x: g.py_func()",
    "instance": "@dataclasses.dataclass\nclass C:\n k: int\n def __call__(s, x): return s.k\nf = C(VALUE)",
    "property": "class B:\n k = property(lambda s: VALUE)\nclass C(B):\n def m(s, x): return s.k\nf = C().m",
    "model": "m = ll.ising(ll.Grid(3), VALUE)\nf = lambda x: m.energy(x) + len(m.domain.edges)",
    "model-function": "m = ll.Model(range(3), 2, [ll.Feature([0], lambda a: a * VALUE)])\nf = m.energy",
    "graph": "g = nx.path_graph(VALUE + 1)\nf = lambda x: len(g.edges) + g.degree[0] + len(nx.triangles(g))",
}


def define_function(source, value=1):
    namespace = {"__name__": "user_script"}
    exec(IMPORTS + source.replace("VALUE", str(value)), namespace)
    return namespace["f"]


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_hash_changes_with_edit_but_not_with_line_numbers_or_calls(source):
    function = define_function(source)
    expected = hash_function(function)
    function([1, 1, 1])
    assert hash_function(function) == expected
    assert hash_function(define_function("\n\nunrelated = 5\n" + source)) == expected
    assert hash_function(define_function(source, value=2)) != expected


def test_hash_ignores_docstrings_and_comments():
    plain = define_function("def f(x): return x + 0.5")
    documented = define_function("def f(x):\n 'Docstring.'\n # Comment\n return (x\n + 0.5)")
    assert hash_function(plain) == hash_function(documented)


@pytest.mark.parametrize(
    "source",
    [
        "import user_helpers\nf = lambda x: user_helpers.scale(x)",
        "lazy from user_helpers import scale\nf = lambda x: scale(x)",
        "def f(x):\n from user_helpers import scale\n return scale(x)",
    ],
)
def test_hash_follows_used_functions_of_user_modules(source, tmp_path, monkeypatch):
    hashes = []
    for factor, unused in itertools.product((1, 2), repeat=2):
        directory = tmp_path / f"{factor}-{unused}"
        directory.mkdir()
        (directory / "user_helpers.py").write_text(f"K = {factor}\nU = {unused}\ndef scale(x): return K * x")
        monkeypatch.syspath_prepend(directory)
        hashes.append(hash_function(define_function(source)))
        del sys.modules["user_helpers"]
    assert hashes[0] == hashes[1] != hashes[2] == hashes[3]


def test_hash_is_stable_across_processes():
    code = (
        "from tests.runtime.test_function_hashes import *\n"
        "print(*(hash_function(define_function(source)) for source in SOURCES.values()))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    expected = {name: hash_function(define_function(source)) for name, source in SOURCES.items()}
    assert dict(zip(SOURCES, output.split(), strict=True)) == expected
