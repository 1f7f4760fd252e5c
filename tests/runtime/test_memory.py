"""Memory limits, and checks that precede allocation."""

import importlib
import sys
import tracemalloc

import networkx as nx
import pytest

import loglinear as ll
from loglinear.cli import main
from loglinear.exact import MAX_MEMORY, plan_tree, split_into_cases
from loglinear.runtime import memory, memory_limits

resource = pytest.importorskip("resource")
GB = 10**9


@pytest.fixture
def one_gigabyte_limit(monkeypatch):
    monkeypatch.setattr(memory, "find_tightest_limit", lambda: memory_limits.MemoryLimit("the limit", GB, 0))


@pytest.mark.parametrize(
    ("cgroup", "mount_root", "file_system", "files"),
    [
        ("0::/job/step", "/", "cgroup2", {"job/step/memory.max": "max", "job/memory.max": GB}),
        ("0::/", "/", "cgroup2", {"memory.max": GB}),
        (
            "4:cpu,memory:/job/step\n3:pids:/other\n0::/",
            "/",
            "cgroup",
            {"job/step/memory.limit_in_bytes": GB, "job/memory.limit_in_bytes": 2**63 - 4096},
        ),
        ("4:memory:/docker/id/task", "/docker/id", "cgroup", {"task/memory.limit_in_bytes": GB}),
    ],
    ids=["v2-ancestor", "v2-namespace", "v1", "v1-container"],
)
def test_cgroup_limit_is_enforced(cgroup, mount_root, file_system, files, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(cgroup + "\n")
    mount = f"37 36 0:33 {mount_root} {tmp_path}/mount rw shared:9 - {file_system} cgroup rw\n"
    (tmp_path / "mountinfo").write_text("1 0 8:1 / / rw - ext4 /dev/sda rw\n" + mount)
    for name, content in files.items():
        path = tmp_path / "mount" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    monkeypatch.setattr(memory_limits, "_PROCESS_DIRECTORY", tmp_path)
    memory.require_memory(0.9 * GB, "this", "advice")
    with pytest.raises(MemoryError, match=r"this would need 1\.10 GB.*cgroup.*\(1\.00 GB\).*advice"):
        memory.require_memory(1.1 * GB, "this", "advice")


@pytest.mark.skipif(sys.platform != "linux", reason="needs procfs")
def test_address_space_limit_counts_existing_mappings():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    virtual_bytes, _, _ = memory_limits._read_memory_usage()
    resource.setrlimit(resource.RLIMIT_AS, (virtual_bytes + GB // 2, limits[1]))
    try:
        memory.require_memory(0.4 * GB, "this", "advice")
        with pytest.raises(MemoryError, match="ulimit -v"):
            memory.require_memory(0.51 * GB, "this", "advice")
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_budget_is_clamped_to_limit(one_gigabyte_limit):
    assert memory.clamp_memory_budget(0.1 * GB) == 0.1 * GB
    assert memory.clamp_memory_budget(4 * GB) == memory.clamp_memory_budget(float("inf")) == 2**29


@pytest.mark.parametrize(
    "command",
    [
        "sweep --dimension 16 --size 3",
        "sweep --size 8000",
        "sweep --size 4000 -T 1 --labels 3",
        "sweep --size 4000 --model spin-glass --samples 2",
        "sample --size 20000",
        "sample --size 20000 --quench",
        "sample --size 4000 --model spin-glass",
    ],
)
def test_command_checks_memory_before_allocating(command, one_gigabyte_limit, tmp_path, capsys):
    importlib.import_module("loglinear.physics")  # Imports must not count toward the peak.
    tracemalloc.start()
    try:
        assert main([*command.split(), "-o", str(tmp_path)]) == 1
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 0.03 * GB
    assert "--size" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperatures": range(1, 10**30)}, "temperatures would need"),
        ({"chains": 10**400}, "fewer temperatures or chains"),
        ({"sweeps": 10**30}, "sweeps must be at most"),
        ({"burn_in": 10**30}, "burn_in must be at most"),
        ({"threads": 10**9}, "threads must be at most"),
    ],
)
def test_sweep_names_excessive_count(options, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        ll.sweep(ll.ising(ll.Grid(3)), **({"temperatures": 1} | options))


def test_exact_inference_respects_memory_limit(monkeypatch):
    limit = memory_limits.MemoryLimit("the limit", 0.1 * GB, 0)
    monkeypatch.setattr(memory, "find_tightest_limit", lambda: limit)
    lowered = ll.potts(nx.complete_graph(9), 8).lowered  # Its largest message has 8**8 entries, or 134 MB.
    plan, _, _ = split_into_cases(lowered, MAX_MEMORY)
    assert plan.memory < limit.total_bytes
    with pytest.raises(MemoryError, match="this process's memory limit"):
        plan_tree(lowered)


def test_grid_rejects_excessive_sizes(one_gigabyte_limit):
    with pytest.raises(ValueError, match="at most 64 axes"):
        ll.Grid((1,) * 10**5)
    with pytest.raises(MemoryError, match="smaller grid"):
        len(ll.Grid((10**4, 10**4)).edges.positions)


def test_runs_of_grid_with_short_axes_take_little_memory():
    grid = ll.Grid((3,) * 10, periodic=True)
    assert grid.edges.runs.nbytes < 4 * len(grid.edges)
