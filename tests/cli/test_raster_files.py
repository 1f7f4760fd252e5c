"""PNG, JPEG 2000 and animations keep their bit depth, frames and metadata."""

import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

import loglinear as ll
from loglinear.cli.nade_data import from_folder
from loglinear.io.crops import read_gray_planes, read_grey
from loglinear.io.images import read_image, read_images, write_images

from .test_tiff_files import ICC_PROFILE, create_noise, run_cli

DURATIONS = [40, 250, 1200]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_animation(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=DURATIONS, loop=3, lossless=True)


@pytest.mark.parametrize("suffix", [".png", ".jp2"])
@pytest.mark.parametrize("shape", [(12, 14), (12, 14, 2), (12, 14, 3), (12, 14, 4)])
def test_denoise_preserves_16_bits(suffix, shape):
    array = 257 * create_noise(shape, "uint16") + create_noise(shape, "uint16", seed=1)
    imagecodecs.imwrite("input" + suffix, array)
    assert run_cli(f"denoise input{suffix}") == 0
    expected = (
        np.dstack([ll.vision.denoise(array[..., 0]), array[..., 1]])
        if shape[-1] == 2
        else ll.vision.denoise(array)
    )
    np.testing.assert_array_equal(imagecodecs.imread("input-denoised.png"), expected, strict=True)


def test_12_bit_values_are_not_rescaled():
    array = 30 * create_noise((12, 14), "uint16")
    Path("input.jp2").write_bytes(imagecodecs.jpeg2k_encode(array, bitspersample=12))
    Path("input.pgm").write_bytes(b"P5 14 12 4095\n" + array.astype(">u2").tobytes())
    for path in "input.jp2", "input.pgm":
        np.testing.assert_array_equal(read_image(path).array, array, strict=True)
        np.testing.assert_allclose(read_grey(path), array / 4095, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_resolution_and_icc_profile_are_preserved(suffix):
    Image.fromarray(create_noise((12, 14, 3))).save("input.jpg", dpi=(300, 150), icc_profile=ICC_PROFILE)
    write_images(read_images("input.jpg"), Path("output" + suffix))
    info = Image.open("output" + suffix).info
    assert info["icc_profile"] == ICC_PROFILE
    assert list(map(float, info["dpi"])) == pytest.approx([300, 150], abs=0.02)


@pytest.mark.parametrize("suffix", [".png", ".gif", ".webp"])
def test_denoise_preserves_animation(suffix, capsys):
    frames = create_noise((3, 12, 14))
    save_animation("input" + suffix, frames)
    assert run_cli(f"denoise input{suffix}") == 0
    with Image.open("input-denoised.png") as output:
        assert (output.n_frames, output.info["loop"]) == (3, 3)
        for frame, source, duration in zip(ImageSequence.Iterator(output), frames, DURATIONS, strict=True):
            assert frame.info["duration"] == duration
            source = np.dstack([source] * 3) if suffix == ".webp" else source
            np.testing.assert_array_equal(
                frame.convert("RGB") if suffix == ".webp" else frame, ll.vision.denoise(source)
            )
    assert run_cli(f"denoise input{suffix} -o output.jpg") == 1
    assert "output.jpg cannot store" in capsys.readouterr().err


def test_animation_keeps_identical_16_bit_frames():
    frames = np.stack([300 * create_noise((12, 14, 3), "uint16")] * 3)
    Path("input.png").write_bytes(imagecodecs.apng_encode(frames, delay=50))
    write_images(read_images("input.png"), Path("output.png"))
    write_images(read_images("input.png"), Path("output.tif"))
    np.testing.assert_array_equal(imagecodecs.apng_decode(Path("output.png").read_bytes()), frames)
    with tifffile.TiffFile("output.tif") as file:
        np.testing.assert_array_equal(file.asarray(), frames)
        assert file.series[0].coord_scales["T"] == pytest.approx(0.05)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".jp2", ".gif", ".webp", ".bmp"])
def test_truncated_file_is_rejected(suffix, capfd):
    path = Path("input" + suffix)
    Image.fromarray(create_noise((40, 50, 3))).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert run_cli(f"denoise {path}") == 1
    [line] = capfd.readouterr().err.splitlines()
    assert f"cannot read {path}" in line


@pytest.mark.parametrize("height", [41, 2_000_000, 2**31 - 1])
def test_png_with_missing_rows_is_rejected(height):
    data = bytearray(imagecodecs.png_encode(create_noise((40, 50))))
    struct.pack_into(">I", data, 20, height)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    Path("input.png").write_bytes(data)
    with pytest.raises(ValueError, match=r"cannot read input\.png"):
        read_image("input.png")


def test_read_gray_planes_returns_every_plane():
    array = create_noise((2, 3, 9, 11), "int16") - 100
    tifffile.imwrite("input.tif", array, photometric="minisblack", metadata={"axes": "ZCYX"})
    expected = (array - array.min()) / np.ptp(array)
    np.testing.assert_allclose(read_gray_planes("input.tif"), expected.reshape(6, 9, 11), rtol=1e-6)


def test_nade_directory_uses_every_plane():
    Path("images").mkdir()
    levels = np.array([[0, 85], [170, 255]], np.uint8)
    array = np.broadcast_to(levels[..., None, None], (2, 2, 8, 8))
    tifffile.imwrite("images/stack.tif", array, imagej=True, metadata={"axes": "TCYX"})
    states, _, _ = from_folder("images", None, 4, None, np.random.default_rng(0))
    np.testing.assert_array_equal(states, array.reshape(4, 8, 8))
