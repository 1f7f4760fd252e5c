"""Imports point down the layers of docs/architecture.md."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import loglinear

ROOT = Path(loglinear.__file__).parent
ARCHITECTURE = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
ROWS = ARCHITECTURE.split("| --- |\n")[1].split("\n\n")[0].splitlines()
# From the top. Within a layer, a package may import only those that are listed after it.
PACKAGES = [name for row in ROWS for name in re.findall(r"`(\w+)/?`", row.split("|")[2])]
# Results import these lazily, for their methods `plot`, `animate` and `to_arviz`.
EXPORT_MODULES = ("loglinear.plot.", "loglinear.io.arviz.")


def upward_imports(module, source):
    tree, rank = ast.parse(source), PACKAGES.index(module.split(".")[1])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
            base = resolve_name(start, module.rpartition(".")[0]) + "." if start else ""
            for name in (base + alias.name for alias in node.names):
                if node.is_lazy and name.startswith(EXPORT_MODULES):
                    continue
                package, inner, *_ = *name.split("."), ""
                if package == "loglinear" and inner != "__version__" and inner not in PACKAGES[rank:]:
                    yield f"{module} imports {name}"


def test_every_package_has_a_layer():
    found = {path.stem for path in ROOT.iterdir() if not path.name.startswith(("_", ".", "py.typed"))}
    assert sorted(found) == sorted(PACKAGES)


def test_imports_point_down():
    paths = [path for path in ROOT.rglob("*.py") if path.parent != ROOT or not path.name.startswith("_")]
    modules = {".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path for path in paths}
    assert len(modules) > 100
    assert not [
        each for name, path in modules.items() for each in upward_imports(name, path.read_text("utf-8"))
    ]


@pytest.mark.parametrize(
    "source",
    [
        "from ..sampling import sample",
        "from .. import model",
        "from .. import sample",
        "import loglinear.plot",
        "lazy from ..sampling import sample",
        "def draw():\n    from ..plot import draw_network",
    ],
)
def test_an_import_that_points_up_is_found(source):
    assert len(list(upward_imports("loglinear.structure.spins", source))) == 1
