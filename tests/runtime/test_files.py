"""Overwriting files, and writing through FIFOs, devices and file descriptors."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import loglinear as ll
from loglinear.runtime.files import replacing, write_csv

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and FIFOs")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o400, 0o664, 0o755])
def test_overwrite_keeps_mode_and_hides_partial_content(mode, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with replacing(path) as temporary_path:
        temporary_path.write_text("new")
        assert get_mode(temporary_path) == 0o600
    assert (get_mode(path), path.read_text()) == (mode, "new")
    assert path.stat().st_mtime > 0


def test_new_file_has_default_mode_and_maximum_name_length(tmp_path):
    path = tmp_path / f"{'é' * 125}.csv"
    write_csv(path, {"a": [1]})
    (tmp_path / "reference").touch()
    assert get_mode(path) == get_mode(tmp_path / "reference")


def test_failed_write_keeps_old_content(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary_path:
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_symlink_is_kept_and_selects_suffix(tmp_path):
    link = tmp_path / "figure.png"
    link.symlink_to("blob")
    with replacing(link) as temporary_path:
        temporary_path.write_text(temporary_path.suffix)
    assert link.is_symlink()
    assert (tmp_path / "blob").read_text() == ".png"


def test_mount_point_is_overwritten_in_place(tmp_path, monkeypatch):
    def fail_rename(source, target):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", fail_rename)
    write_csv(tmp_path / "table.csv", {"a": [1]})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a\n1\n"]


def test_archive_is_written_through_fifo(tmp_path):
    path = tmp_path / "model.npz"
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(ll.load, path)
        ll.save(ll.ising(ll.Grid(3), 0.25), path)
    assert path.is_fifo()
    assert future.result().weights[0] == 0.25


def test_descriptor_keeps_earlier_output(tmp_path):
    path = tmp_path / "log.txt"
    with path.open("wb", buffering=0) as log:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before\n")
        write_csv(tmp_path / "stdout", {"a": [1]})
        log.write(b"after\n")
    assert path.read_text() == "before\na\n1\nafter\n"
