"""The course. `pytest -m notebooks` runs it in Jupyter's kernel."""

import json
import os
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


def cells_of(path):
    return json.loads(path.read_text("utf-8"))["cells"]


def run(sources, folder):
    """The messages of each cell. An error inside a slider is among them too."""
    from jupyter_client.manager import start_new_kernel

    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    manager, client = start_new_kernel(cwd=folder, env=environment)
    try:
        for source in sources:
            messages = []
            client.execute_interactive(source, output_hook=messages.append, timeout=200)
            yield messages
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_there_are_seven():
    assert [path.name[0] for path in NOTEBOOKS] == list("1234567")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_is_stored_with_small_outputs_and_solutions(path):
    cells = cells_of(path)
    counts = [cell["execution_count"] for cell in cells if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1)) and path.stat().st_size < 500_000
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert not [each for each in outputs if each["output_type"] == "error" or each.get("name") == "stderr"]
    assert any(kind.startswith("image/") for output in outputs for kind in output.get("data", ()))
    solved = ["solution" in cell["metadata"].get("tags", ()) for cell in cells]
    assert solved == sorted(solved) and "## Exercises" in "".join(cells[solved.index(True) - 1]["source"])


@pytest.mark.notebooks
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs(path, tmp_path):
    sources = ["".join(cell["source"]) for cell in cells_of(path) if cell["cell_type"] == "code"]
    for source, messages in zip(sources, run(sources, tmp_path), strict=True):
        for content in (message["content"] for message in messages):
            assert "traceback" not in content and "Warning" not in content.get("text", ""), source
        assert "interact(" not in source.split("try:")[0] or "comm_open" in [
            each["msg_type"] for each in messages
        ]


@pytest.mark.notebooks
def test_a_figure_appears_once(tmp_path):
    plot = "ll.features.step.plot(3)"
    sources = ["import loglinear as ll", plot, f"figure = {plot}", "figure"]
    shown = [
        sum("image/png" in message["content"].get("data", ()) for message in messages)
        for messages in run(sources, tmp_path)
    ]
    assert shown == [0, 1, 1, 1]
