"""The command that regenerates the tables. No test times anything."""

import ast
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest

from benchmarks import comparison, harness, needs, peers_python, report, worker_peers

EMPTY_ENVIRONMENT = worker_peers.Environment("3.13.0", {})


@pytest.fixture
def command(tmp_path, monkeypatch):
    """It works on a copy of the manual, and finds no peer."""
    monkeypatch.setattr(report, "DOCS", shutil.copytree(report.DOCS, tmp_path / "docs"))
    monkeypatch.setattr(needs, "inspect_environment", lambda packages: EMPTY_ENVIRONMENT)
    monkeypatch.setattr(needs, "_inspect_interpreter", lambda interpreter: EMPTY_ENVIRONMENT)
    with patch.dict("os.environ"):  # The command sets the peers' thread counts and interpreter.
        module = import_module("benchmarks.__main__")
        monkeypatch.setattr(module, "ProcessPoolExecutor", lambda count, context: ThreadPoolExecutor(count))
        yield module, lambda *words: monkeypatch.setattr(sys, "argv", ["benchmarks", *words]) or module.main()


def test_a_table_is_replaced_and_a_missing_peer_is_named(command, capsys):
    page = report.DOCS / "benchmarks.md"
    before = re.sub(r"\| processor \|.*", "| processor | an abacus |", page.read_text("utf-8"))
    page.write_text(before, "utf-8")
    command[1]("machine", "cuts", "moves", "--write")
    printed, after = capsys.readouterr().out, page.read_text("utf-8")
    assert "Skipped: PyMaxflow is not installed under --peers-python." in printed
    assert (
        "bkgco is not installed under --peers-python; scikit-image is not installed; --data is not given"
        in printed
    )
    assert "| peers under `--peers-python` | Python 3.13.0 |" in after
    assert "abacus" not in after and printed.split("\n\n")[1] in after
    assert after.split("\n## ")[2:] == before.split("\n## ")[2:]


def test_the_documented_commands_are_accepted(command, monkeypatch):
    module, run = command
    for suite in *module.SUITES, *module.LONG:
        monkeypatch.setattr(import_module(f"benchmarks.{suite}"), "run", lambda options: ran.append(options))
    pages = "".join(page.read_text("utf-8") for page in report.DOCS.glob("*.md"))
    ran = []
    for line in re.findall(r"(?m)^python -m benchmarks ([^#\n]*)", pages):
        run(*[sys.executable if word.endswith("bin/python") else word for word in line.split()])
    assert len(ran) > len(module.SUITES)


def test_a_table_with_no_place_is_an_error():
    with pytest.raises(LookupError, match="no section on `ising`"):
        report.with_tables("## Cuts (`cuts`)\n\n| a |\n| --- |\n", "ising", [["| a |"]])


@pytest.mark.parametrize(
    ("versions", "expected_cell"),
    [
        ({"mcising": "1.10.0"}, "mcising 2 | 3.0x"),
        ({"mcising": "0.13.0"}, "mcising 0.13.0 is installed under --peers-python, but mcising>=1.1"),
        ({}, "not timed: mcising is not installed under --peers-python"),
    ],
)
def test_only_current_peer_is_timed(monkeypatch, versions, expected_cell):
    environment = worker_peers.Environment("3.13.0", versions)
    monkeypatch.setattr(needs, "_inspect_interpreter", lambda interpreter: environment)
    monkeypatch.setattr(report, "tables", [])
    report.header("work")
    comparison.versus("sweeps", 6.0, {"mcising": lambda: 2.0})
    assert expected_cell in report.tables[0][-1]
    page = "## Lattices (`ising`)\n\n| work |\n| --- |\n"
    is_replaced = report.with_tables(page, "ising", report.tables) != page
    assert is_replaced == (versions.get("mcising") == "1.10.0")


def test_invalid_peers_python_is_rejected(command, tmp_path, capsys):
    with pytest.raises(SystemExit):
        command[1]("machine", "--peers-python", str(tmp_path / "missing"))
    assert "is not an executable file" in capsys.readouterr().err


def test_worker_returns_result_or_reports_failure():
    assert peers_python.run_in_worker(print, "output of a peer") is None
    environment = peers_python.run_in_worker(worker_peers.inspect_environment, ["pytest", "mcising-absent"])
    assert environment.versions == {"pytest": pytest.__version__}
    with pytest.raises(peers_python.WorkerError, match="invalid literal"):
        peers_python.run_in_worker(int, "text")


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
def test_worker_runs_on_same_core():
    with harness.one_core():
        assert peers_python.run_in_worker(os.sched_getaffinity, 0) == os.sched_getaffinity(0)


@pytest.mark.parametrize("module", ["__init__", "harness", "worker", "worker_peers"])
def test_worker_module_needs_neither_new_syntax_nor_loglinear(module):
    source = Path(harness.__file__).with_name(f"{module}.py").read_text("utf-8")
    for node in ast.walk(ast.parse(source, feature_version=(3, 13))):
        if isinstance(node, ast.ImportFrom) and node.level:
            assert node.module == "harness"
        elif isinstance(node, ast.Import | ast.ImportFrom):
            assert "loglinear" not in ast.unparse(node)
