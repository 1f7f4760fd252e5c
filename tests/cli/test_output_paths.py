"""The choice and reservation of output names."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loglinear.cli import main, sweep_command
from loglinear.cli.options import output_paths
from loglinear.cli.reservations import release_reservations

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, flock and FIFOs")
SUFFIXES = (".csv", ".png")


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_concurrent_commands_reserve_distinct_names():
    command_count = 8
    barrier = threading.Barrier(command_count, timeout=10)

    def reserve_name(_):
        with release_reservations():
            barrier.wait()
            paths = output_paths(None, "sweep", SUFFIXES)
            barrier.wait()
        return paths[0]

    with ThreadPoolExecutor(command_count) as pool:
        assert len(set(pool.map(reserve_name, range(command_count)))) == command_count
    assert not os.listdir()


@posix_only
def test_default_name_skips_any_existing_output_and_reuses_stale_lock():
    Path("sweep.png").touch()
    Path("sweep-2.csv").symlink_to("missing")
    Path(".sweep-3.lock").touch()
    with release_reservations():
        assert output_paths(None, "sweep", SUFFIXES) == [Path("sweep-3.csv"), Path("sweep-3.png")]
    assert sorted(os.listdir()) == ["sweep-2.csv", "sweep.png"]


@posix_only
def test_sigterm_leaves_no_file(monkeypatch):
    def terminate(*arguments):
        assert callable(signal.getsignal(signal.SIGTERM))
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(sweep_command, "build_model", terminate)
    with pytest.raises(SystemExit, match="143"):
        main(["sweep"])
    assert not os.listdir()


@posix_only
def test_stream_without_suffix_receives_first_output():
    os.mkfifo("pipe")
    assert output_paths("pipe", "sweep", SUFFIXES) == [Path("pipe"), Path(os.devnull)]
    with pytest.raises(ValueError, match=r"--output pipe .* must end in \.png"):
        output_paths("pipe", "sample", [".png"])
