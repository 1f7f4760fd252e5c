"""The disk cache of kernels, on a small kernel that compiles in milliseconds."""

import errno
import os
import runpy
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import numba
import pytest
from numba.core.codegen import JITCPUCodegen

from loglinear.runtime import kernel_cache

KERNEL_SOURCE = """
from loglinear.kernels.compiling import kernel

@kernel
def add_one(value):
    return value + 1

@kernel
def get_left(pair):
    return pair.left
"""


@pytest.fixture
def source_path(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    path = tmp_path / "small_kernels.py"
    path.write_text(KERNEL_SOURCE)
    return path


def load_kernel(source_path, name="add_one"):
    """Return a new dispatcher, as a new process would."""
    kernel_cache._hash_sources.cache_clear()
    return runpy.run_path(str(source_path), run_name="__main__")[name]


def is_cache_hit(source_path, value=1):
    add_one = load_kernel(source_path)
    assert add_one(value) == value + 1
    return bool(add_one.stats.cache_hits)


def list_entries(source_path):
    return sorted(source_path.parent.rglob("*.nbc"))


def test_key_is_stable_across_processes(source_path):
    code = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')['add_one'](1)"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", code, source_path], env=environment, check=True)
    assert is_cache_hit(source_path)


def test_entry_of_another_signature_is_rejected(source_path):
    assert not is_cache_hit(source_path, 1)
    assert not is_cache_hit(source_path, 0.5)
    first_path, second_path = list_entries(source_path)
    first_content = first_path.read_bytes()
    first_path.write_bytes(second_path.read_bytes())
    second_path.write_bytes(first_content)
    assert [is_cache_hit(source_path, value) for value in (1, 0.5, 1, 0.5)] == [False, False, True, True]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:1000] + bytes([content[1000] ^ 1]) + content[1001:],
    ],
    ids=["empty", "truncated", "flipped-bit"],
)
def test_damaged_entry_is_rebuilt(source_path, damage):
    assert not is_cache_hit(source_path)
    (path,) = list_entries(source_path)
    path.write_bytes(damage(path.read_bytes()))
    assert not is_cache_hit(source_path)
    assert is_cache_hit(source_path)


def test_key_covers_sources_versions_and_cpu(source_path, monkeypatch):
    assert not is_cache_hit(source_path)
    source_path.with_name("helpers.py").write_text("LIMIT = 2")
    assert not is_cache_hit(source_path)
    monkeypatch.setattr(numba, "__version__", "99.0")
    assert not is_cache_hit(source_path)
    monkeypatch.setattr(JITCPUCodegen, "magic_tuple", lambda codegen: ("triple", "another-cpu", ""))
    assert not is_cache_hit(source_path)
    assert is_cache_hit(source_path)


def test_key_covers_field_order_of_named_tuples(source_path):
    assert load_kernel(source_path, "get_left")(namedtuple("Pair", "left right")(1, 2)) == 1
    assert load_kernel(source_path, "get_left")(namedtuple("Pair", "right left")(1, 2)) == 2


def test_unwritable_install_uses_user_directory(source_path):
    source_path.with_name("__pycache__").touch()  # Permissions would not stop the root user.
    assert not is_cache_hit(source_path)
    assert is_cache_hit(source_path)


def test_full_disk_is_cache_miss(source_path, monkeypatch):
    def write_partially(path, content):
        path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_partially)
    assert not is_cache_hit(source_path)
    assert not list_entries(source_path)


def test_oldest_entries_are_evicted(source_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "MAX_CACHE_BYTES", 250)
    directory = source_path.with_name("__pycache__")
    directory.mkdir()
    paths = [directory / name for name in ("module.pyc", "old.nbi", "old.nbc", "new.nbc", "newest.nbc")]
    for timestamp, path in enumerate(paths):
        path.write_bytes(bytes(100))
        os.utime(path, (timestamp, timestamp))
    assert not is_cache_hit(source_path)
    assert [path.exists() for path in paths] == [True, False, False, True, True]
