import tracemalloc

import numpy as np
import pytest

from loglinear.io.arrays import read_npy


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((10**6, 10**6), "<f8", "truncated"),
        ((10**8,), "<f8", "truncated"),
        ((2**40, 2**40, 2**40), "|u1", "truncated"),
        ((10**30,), "|u1", "truncated"),
        ((3,), "<f8", "only 16 bytes"),
        ((-1, -2), "<f8", "no data"),
        ((10**15, 0), "<f8", "no data"),
        ((10**15,), "<U0", "no data"),
        ((2,), "|O", "unpickling"),
        ((2,), "nonsense", "descr"),
    ],
)
def test_invalid_header_is_rejected_before_allocation(tmp_path, shape, dtype, message):
    with open(tmp_path / "bad.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
        file.write(bytes(16))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=rf"bad\.npy.*{message}"):
            read_npy(tmp_path / "bad.npy")
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content", [b"", b"1,0\n0,1\n", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", b"\x93NUMPY\x01\x00\x02\x00{("]
)
def test_corrupt_file_error_names_file(tmp_path, content):
    (tmp_path / "bad.npy").write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.npy"):
        read_npy(tmp_path / "bad.npy")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_format_version_is_read(tmp_path, version):
    expected = np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3))
    with open(tmp_path / "good.npy", "wb") as file:
        np.lib.format.write_array(file, expected, version)
    np.testing.assert_array_equal(read_npy(tmp_path / "good.npy"), expected)
