"""TIFF files keep their structure, values and calibration. tifffile itself is the reference reader."""

import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

import loglinear as ll
from loglinear.cli import main
from loglinear.io.images import read_image, read_image_size, read_images, write_images

ICC_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IMAGEJ_CALIBRATION = {"unit": "um", "spacing": 3.5, "finterval": 0.25}
DTYPES = ["bool", "int8", "int16", "int32", "uint16", "uint32", "float16", "float32", "float64"]
LAYOUTS = {
    "hyperstack": ((2, 3, 2, 9, 11), "uint16", {"imagej": True, "metadata": {"axes": "TZCYX"}}),
    "single_page_stack": (
        (5, 9, 11),
        "uint16",
        {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
    ),
    "imagej_rgb": ((2, 9, 11, 3), "uint8", {"imagej": True, "metadata": {"axes": "TYXS"}}),
    "ome": ((2, 3, 2, 9, 11), "int16", {"ome": True, "metadata": {"axes": "CTZYX"}}),
    "ome_rgb": ((2, 9, 11, 3), "uint8", {"ome": True, "metadata": {"axes": "ZYXS"}}),
    "plain_pages": ((5, 9, 11), "uint8", {"metadata": None}),
    "unit_axes": ((1, 5, 9, 11, 1), "uint8", {}),
    "channels_last": ((9, 11, 5), "uint8", {"metadata": {"axes": "YXC"}}),
    "planar_rgb": ((3, 9, 11), "uint16", {"photometric": "rgb", "planarconfig": "separate"}),
    "planar_bands": ((6, 9, 11), "float32", {"photometric": "minisblack", "planarconfig": "separate"}),
    "bands": ((9, 11, 2), "uint8", {"photometric": "minisblack", "planarconfig": "contig"}),
    "extra_samples": ((9, 11, 5), "uint8", {"photometric": "rgb", "extrasamples": [0, 2]}),
    "associated_alpha": ((9, 11, 4), "float32", {"photometric": "rgb", "extrasamples": [1]}),
    "miniswhite": ((9, 11), "uint16", {"photometric": "miniswhite"}),
    "cmyk": ((9, 11, 4), "uint8", {"photometric": "separated"}),
    "packed": ((9, 11), "uint16", {"bitspersample": 12}),
    "bigtiff": ((2, 9, 11), "uint16", {"bigtiff": True, "byteorder": ">", "tile": (16, 16)}),
    "volumetric": ((5, 16, 16), "uint8", {"volumetric": True, "tile": (16, 16, 16)}),
    "jpeg": ((16, 24, 3), "uint8", {"compression": "jpeg", "iccprofile": ICC_PROFILE}),
    **{name: ((2, 9, 11), "uint16", {"compression": name}) for name in ("lzw", "zlib", "zstd")},
    **{dtype: ((9, 11), dtype, {"resolution": (20, 40), "resolutionunit": "centimeter"}) for dtype in DTYPES},
}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_noise(shape, dtype="uint8", seed=0):
    values = np.random.default_rng(seed).normal(80, 8, shape)
    return values > 80 if dtype == "bool" else values.astype(dtype)


def describe_series(path):
    with tifffile.TiffFile(path) as file:
        return [
            (
                (series.shape, series.axes, series.dtype, series.coord_scales, series.coord_units),
                (series.keyframe.extrasamples, series.keyframe.planarconfig, series.keyframe.iccprofile),
            )
            for series in file.series
        ]


def run_cli(command):
    return main(command.split())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_round_trip_preserves_layout(layout):
    shape, dtype, options = LAYOUTS[layout]
    tifffile.imwrite("input.tif", create_noise(shape, dtype), **options)
    image = read_image("input.tif")
    write_images([image.with_stack(image.to_stack())], Path("output.tif"))
    assert describe_series("output.tif") == describe_series("input.tif")
    np.testing.assert_array_equal(tifffile.imread("output.tif"), tifffile.imread("input.tif"), strict=True)


@pytest.mark.parametrize("dtype", ["int8", "uint32", "float16", "float64"])
def test_denoise_preserves_dtype_and_mean(dtype):
    tifffile.imwrite("input.tif", create_noise((16, 20), dtype))
    assert run_cli("denoise input.tif") == 0
    output = tifffile.imread("input-denoised.tif")
    assert output.dtype == dtype
    assert output.astype(float).mean() == pytest.approx(80, abs=2)
    assert output.astype(float).std() < 4


def test_denoise_treats_only_z_as_depth():
    array = create_noise((2, 3, 2, 12, 14))
    metadata = {"axes": "TZCYX", "Ranges": (0.0, 90.0, 5.0, 200.0)} | IMAGEJ_CALIBRATION
    tifffile.imwrite("input.tif", array, imagej=True, resolution=(2, 4), metadata=metadata)
    assert run_cli("denoise input.tif -o output.tif") == 0
    output = tifffile.imread("output.tif")
    for time, channel in np.ndindex(2, 2):
        np.testing.assert_array_equal(output[time, :, channel], ll.vision.denoise(array[time, :, channel]))
    assert describe_series("output.tif") == describe_series("input.tif")
    with tifffile.TiffFile("input.tif") as source, tifffile.TiffFile("output.tif") as result:
        assert result.imagej_metadata == source.imagej_metadata


def test_denoise_changes_extra_samples_but_not_alpha():
    array = create_noise((12, 14, 5))
    tifffile.imwrite("input.tif", array, photometric="rgb", extrasamples=["unspecified", "unassalpha"])
    assert run_cli("denoise input.tif") == 0
    output = tifffile.imread("input-denoised.tif")
    np.testing.assert_array_equal(output[..., :3], ll.vision.denoise(array[..., :3]))
    np.testing.assert_array_equal(output[..., 3], ll.vision.denoise(array[..., 3]))
    np.testing.assert_array_equal(output[..., 4], array[..., 4])


def test_posterior_covers_every_ome_series():
    arrays = create_noise((2, 10, 12), "uint16"), create_noise((9, 8), "float32")
    metadata = {"axes": "CYX", "Name": "cells", "PhysicalSizeX": 65.0, "PhysicalSizeXUnit": "nm"}
    with tifffile.TiffWriter("input.ome.tif") as writer:
        writer.write(arrays[0], metadata=metadata | {"Channel": {"Name": ["DAPI", "<GFP>"]}})
        writer.write(arrays[1], metadata={"Name": "overview", "Plane": {"DeltaT": [7.5]}})
    assert run_cli("denoise input.ome.tif --posterior -o output.tif") == 0
    assert describe_series("output.tif") == describe_series("input.ome.tif")
    with tifffile.TiffFile("input.ome.tif") as source, tifffile.TiffFile("output.tif") as result:
        expected, actual = (tifffile.xml2dict(file.ome_metadata)["OME"]["Image"] for file in (source, result))
    assert actual == expected
    posterior = ll.vision.denoise_posterior(arrays[0][1], seed=0)
    np.testing.assert_array_equal(np.load("output-std-1.npy")[1], posterior.std)
    assert np.load("output-std-2.npy").shape == (9, 8)


@pytest.mark.parametrize("options", [{}, {"shaped": False}, {"ome": True}])
@pytest.mark.parametrize("use_subifds", [False, True])
def test_pyramid_gives_full_resolution(options, use_subifds):
    array = create_noise((32, 48))
    with tifffile.TiffWriter("input.tif", **options) as writer:
        writer.write(array, subifds=2 if use_subifds else None)
        writer.write(array[::2, ::2], subfiletype=1)
        writer.write(array[::7, ::7], subfiletype=1)
    np.testing.assert_array_equal(read_image("input.tif").array, array)


def test_pages_of_different_sizes_keep_their_order():
    pages = [create_noise(shape, seed=seed) for seed, shape in enumerate([(32, 32), (16, 16), (32, 32)])]
    with tifffile.TiffWriter("input.tif", shaped=False) as writer:
        for page in pages:
            writer.write(page)
    write_images(read_images("input.tif"), Path("output.tif"))
    for index, page in enumerate(pages):
        np.testing.assert_array_equal(tifffile.imread("output.tif", key=index), page)


def test_appended_pages_are_a_volume():
    volume = create_noise((5, 9, 11))
    for page in volume:
        tifffile.imwrite("input.tif", page, append=True)
    assert run_cli("denoise input.tif -o output.tif") == 0
    np.testing.assert_array_equal(tifffile.imread("output.tif", key=range(5)), ll.vision.denoise(volume))
    assert describe_series("output.tif") == describe_series("input.tif")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(orientation):
    array = create_noise((9, 11))
    tifffile.imwrite("input.tif", array, resolution=(2, 4), extratags=[(274, "H", 1, orientation)])
    reference = Image.fromarray(array)
    reference.getexif()[274] = orientation
    expected = np.asarray(ImageOps.exif_transpose(reference))
    image = read_image("input.tif")
    np.testing.assert_array_equal(image.array, expected)
    assert image.resolution == ((4, 2) if orientation > 4 else (2, 4))
    assert read_image_size(Path("input.tif")) == expected.shape


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "LAB", "1"])
def test_color_spaces_convert_as_in_pillow(mode):
    source = Image.fromarray(3 * create_noise((9, 11, 3))).convert(mode)
    source.save("input.tif")
    write_images(read_images("input.tif"), Path("output.png"))
    np.testing.assert_array_equal(Image.open("output.png").convert("RGB"), source.convert("RGB"))


def test_miniswhite_is_inverted_for_png():
    array = create_noise((9, 11), "uint16")
    tifffile.imwrite("input.tif", array, photometric="miniswhite")
    write_images(read_images("input.tif"), Path("output.png"))
    np.testing.assert_array_equal(Image.open("output.png"), ~array)


def test_imagej_lookup_table_leaves_intensities():
    array = create_noise((9, 11))
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite("input.tif", array, imagej=True, colormap=green)
    write_images(read_images("input.tif"), Path("output.tif"))
    with tifffile.TiffFile("output.tif") as file:
        np.testing.assert_array_equal(file.asarray(), array)
        np.testing.assert_array_equal(file.pages.first.colormap, green)


def test_georeference_is_preserved():
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0)), (34735, "H", 4, (1, 1, 0, 0)), (42113, "s", 0, "-9999")]
    tifffile.imwrite("input.tif", create_noise((9, 11), "int16"), extratags=tags, metadata=None)
    write_images(read_images("input.tif"), Path("output.tif"))
    with tifffile.TiffFile("output.tif") as file:
        assert [file.pages.first.tags.valueof(tag[0]) for tag in tags] == [tag[3] for tag in tags]


@pytest.mark.parametrize("layout", ["hyperstack", "single_page_stack", "ome", "plain_pages", "lzw", "jpeg"])
def test_truncated_file_is_rejected_or_complete(layout, caplog):
    shape, dtype, options = LAYOUTS[layout]
    tifffile.imwrite("input.tif", create_noise(shape, dtype), **options)
    expected = read_image("input.tif")
    data = Path("input.tif").read_bytes()
    for length in range(0, len(data), len(data) // 25):
        Path("cut.tif").write_bytes(data[:length])
        try:
            image = read_image("cut.tif")
        except ValueError as error:
            assert "cut.tif" in str(error) and "\n" not in str(error)
        else:
            np.testing.assert_array_equal(image.array, expected.array)
            assert image.axes == expected.axes
    assert not caplog.records


@pytest.mark.parametrize("side", [300, 20_000, 2**31 - 1])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_wrong_dimensions_are_rejected(side, compression, capsys):
    tifffile.imwrite("input.tif", create_noise((9, 11)), compression=compression, metadata=None)
    data = bytearray(Path("input.tif").read_bytes())
    with tifffile.TiffFile("input.tif") as file:
        for name in "ImageWidth", "ImageLength", "RowsPerStrip":
            struct.pack_into("<I", data, file.pages.first.tags[name].valueoffset, side)
    Path("input.tif").write_bytes(data)
    assert run_cli("denoise input.tif") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "cannot read input.tif" in line


@pytest.mark.parametrize("layout", ["hyperstack", "bands", "extra_samples", "float32", "int16"])
def test_lossy_output_format_is_rejected(layout, capsys):
    shape, dtype, options = LAYOUTS[layout]
    tifffile.imwrite("input.tif", create_noise(shape, dtype), **options)
    assert run_cli("denoise input.tif -o output.png") == 1
    assert "output.png cannot store" in capsys.readouterr().err


def test_calibrated_plane_defaults_to_tiff():
    tifffile.imwrite(
        "input.tif", create_noise((9, 11)), imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    assert run_cli("denoise input.tif") == 0
    assert describe_series("input-denoised.tif") == describe_series("input.tif")
    with pytest.warns(UserWarning, match="calibration"):
        assert run_cli("denoise input.tif -o output.png") == 0


@pytest.mark.parametrize("mask_shape", [(10, 12), (3, 10, 12), (2, 3, 10, 12), (2, 3, 2, 10, 12)])
def test_inpaint_broadcasts_mask(mask_shape):
    levels = np.array([[40, 90], [140, 190]], np.uint8)
    expected = np.broadcast_to(levels[:, None, :, None, None], (2, 3, 2, 10, 12))
    damaged = expected.copy()
    damaged[..., 4:6, 3:8] = 0
    mask = np.full(mask_shape, 255, np.uint8)
    mask[..., 4:6, 3:8] = 0
    tifffile.imwrite("input.tif", damaged, imagej=True, metadata={"axes": "TZCYX"} | IMAGEJ_CALIBRATION)
    tifffile.imwrite("mask.tif", mask, photometric="minisblack")
    assert run_cli("inpaint input.tif mask.tif") == 0
    np.testing.assert_array_equal(tifffile.imread("input-inpainted.tif"), expected)
    assert describe_series("input-inpainted.tif") == describe_series("input.tif")


def test_segment_uses_all_channels_of_each_frame(capsys):
    expected = np.ones((2, 16, 24), np.uint8)
    expected[0, :, 8:] = 2
    expected[1, :, 16:] = 2
    array = create_noise((2, 2, 16, 24), "uint16")
    array[:, 1] += 100 * expected
    scribbles = np.zeros_like(expected)
    scribbles[:, 2:14, 2] = 1
    scribbles[:, 2:14, 21] = 2
    metadata = {"axes": "TCYX", "finterval": 0.25, "unit": "um"}
    tifffile.imwrite("input.tif", array, imagej=True, resolution=(2, 2), metadata=metadata)
    tifffile.imwrite("scribbles.tif", scribbles)
    assert run_cli("segment input.tif scribbles.tif") == 0
    with tifffile.TiffFile("input-segments.tif") as file:
        np.testing.assert_array_equal(file.asarray(), expected, strict=True)
        assert file.series[0].coord_scales == {"T": 0.25, "Y": 0.5, "X": 0.5}
    scribbles[1] = 0
    tifffile.imwrite("scribbles.tif", scribbles)
    assert run_cli("segment input.tif scribbles.tif") == 1
    assert "no scribbles in frame 1" in capsys.readouterr().err


def test_inpaint_reads_planar_mask_as_stack():
    array = create_noise((3, 10, 12))
    mask = np.full(array.shape, 255, np.uint8)
    mask[1, 4:6, 3:8] = 0
    tifffile.imwrite("input.tif", np.minimum(array, mask), imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite("mask.tif", mask, photometric="rgb", planarconfig="separate")
    assert run_cli("inpaint input.tif mask.tif") == 0
    array[1] = ll.vision.inpaint(array[1], mask[1] > 0)
    np.testing.assert_array_equal(tifffile.imread("input-inpainted.tif"), array)


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("int16", 3000), ("float64", 1)])
def test_nade_inpaint_fills_every_plane(dtype, white):
    ll.save(ll.nade.OrderlessNADE(ll.Grid((6, 6)), [0, 1], channels=8, seed=0), "nade.npz")
    array = (white * np.linspace(0, 1, 2 * 2 * 8 * 10)).astype(dtype).reshape(2, 2, 8, 10)
    tifffile.imwrite("input.tif", array, ome=True, metadata={"axes": "ZCYX", "PhysicalSizeZ": 2.0})
    assert run_cli("nade inpaint nade.npz input.tif --hole 2 --seed 0") == 0
    assert describe_series("input-inpainted.tif") == describe_series("input.tif")
    output = tifffile.imread("input-inpainted.tif")
    assert np.isin(output[..., 3:5, 4:6], [0, white]).all()
    output[..., 3:5, 4:6] = array[..., 3:5, 4:6]
    np.testing.assert_array_equal(output, array)


def test_stereo_matches_each_frame():
    right = create_noise((2, 20, 40), "int16")
    left = np.stack([np.roll(right[0], 2, axis=1), np.roll(right[1], 5, axis=1)])
    for name, array in ("left.tif", left), ("right.tif", right):
        tifffile.imwrite(name, array, metadata={"axes": "TYX"})
    assert run_cli("stereo left.tif right.tif -d 8") == 0
    assert np.median(np.load("disparity.npy"), axis=(1, 2)).tolist() == [2, 5]
    assert Image.open("disparity.png").n_frames == 2
