"""Scribbles and masks as paint programs save them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from loglinear.cli.mask_images import threshold_mask
from loglinear.cli.scribbles import extract_scribbles
from loglinear.io.image_data import ImageData

from ..vision.scenes import colours, noisy

SIDE = 96
SUPERSAMPLING = 4
PHOTO = noisy(0.6 * colours(SIDE) + 40, sigma=6).clip(0, 255).astype(np.uint8)
# Polyline and width: a long stroke, a short one, a thin one, and a thick one that touches the first.
STROKES = [
    ([(6, 6), (88, 10), (86, 88), (8, 84)], 5),
    ([(40, 40), (45, 42)], 4),
    ([(20, 62), (70, 68)], 2),
    ([(20, 8), (20, 40)], 7),
]


def to_image_data(array):
    array = np.asarray(array)
    return ImageData.from_pixels(array, "YXS"[: array.ndim])


def draw_coverage(points, width, style):
    canvas = Image.new("L", (SUPERSAMPLING * SIDE,) * 2)
    scaled_points = [(SUPERSAMPLING * (x + 0.5), SUPERSAMPLING * (y + 0.5)) for x, y in points]
    ImageDraw.Draw(canvas).line(scaled_points, 255, SUPERSAMPLING * width)
    coverage = canvas.resize((SIDE, SIDE), Image.NEAREST if style == "hard" else Image.LANCZOS)
    return coverage.filter(ImageFilter.GaussianBlur(1.5)) if style == "soft" else coverage


def paint_strokes(canvas, colors, style):
    for (points, width), color in zip(STROKES, colors, strict=False):
        layer = Image.new("RGBA", canvas.size, color)
        layer.putalpha(draw_coverage(points, width, style))
        canvas = Image.alpha_composite(canvas.convert("RGBA"), layer).convert(canvas.mode)
    if style == "jpeg":
        buffer = io.BytesIO()
        canvas.save(buffer, "JPEG", quality=75)
        canvas = Image.open(buffer)
    if style == "resampled":
        canvas = canvas.resize((70, 70), Image.LANCZOS).resize(canvas.size, Image.LANCZOS)
    return canvas.filter(ImageFilter.GaussianBlur(1.2)) if style == "blurred" else canvas


def assert_regions_match(drawing, colors):
    labels, values = extract_scribbles(to_image_data(drawing), to_image_data(PHOTO), "scribbles.png")
    assert len(values) == len(set(colors))
    found_labels = set()
    for color in set(colors):
        strokes = [stroke for stroke, brush in zip(STROKES, colors, strict=False) if brush == color]
        is_painted = np.any([draw_coverage(*stroke, "hard") for stroke in strokes], axis=0)
        is_near = np.any([draw_coverage(*stroke, "soft") for stroke in strokes], axis=0)
        label = np.bincount(labels.array[is_painted])[1:].argmax() + 1
        assert np.mean(labels.array[is_painted] == label) > 0.6
        assert not (labels.array[~is_near] == label).any()
        found_labels.add(label)
    assert len(found_labels) == len(values)


CANVASES = {
    "white": Image.new("RGB", (SIDE, SIDE), "white"),
    "transparent": Image.new("RGBA", (SIDE, SIDE)),
    "photo": Image.fromarray(PHOTO),
    "gray_photo": Image.fromarray(PHOTO).convert("L").convert("RGB"),
}
CASES = [
    (canvas, style)
    for canvas in CANVASES
    for style in ("hard", "antialiased", "soft", "resampled", "jpeg", "blurred")
    if (canvas, style) != ("transparent", "jpeg") and not ("photo" in canvas and style == "blurred")
]


@pytest.mark.parametrize(("canvas", "style"), CASES)
def test_strokes_keep_their_regions(canvas, style):
    colors = ["red", "blue", "red", "lime"]
    assert_regions_match(paint_strokes(CANVASES[canvas], colors, style), colors)


@pytest.mark.parametrize("style", ["hard", "antialiased", "soft", "jpeg"])
@pytest.mark.parametrize(
    ("mode", "background", "colors"),
    [
        ("L", "white", ["black", "gray"]),
        ("L", "gray", ["black", "white"]),
        ("RGB", "black", ["red", "darkred"]),
        ("RGB", "white", ["red", "orange"]),
    ],
)
def test_similar_brushes_are_separated(mode, background, colors, style):
    assert_regions_match(paint_strokes(Image.new(mode, (SIDE, SIDE), background), colors, style), colors)


@pytest.mark.parametrize("style", ["antialiased", "jpeg"])
def test_gray_is_separated_from_black_beside_another_hue(style):
    colors = ["black", "red", "red", "gray"]
    assert_regions_match(paint_strokes(CANVASES["white"], colors, style), colors)


@pytest.mark.parametrize("canvas", ["transparent", "photo"])
def test_hairline_is_kept_beside_thick_stroke(canvas):
    layer = Image.new("RGBA", (SUPERSAMPLING * SIDE,) * 2)
    ImageDraw.Draw(layer).line([20, 24, 350, 60], "red", 6 * SUPERSAMPLING)
    ImageDraw.Draw(layer).line([100, 230, 200, 250], "lime", SUPERSAMPLING)
    drawing = Image.alpha_composite(
        CANVASES[canvas].convert("RGBA"), layer.resize((SIDE, SIDE), Image.LANCZOS)
    )
    _, values = extract_scribbles(to_image_data(drawing), to_image_data(PHOTO), "scribbles.png")
    assert values.argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(("dtype", "step"), [("uint8", 1), ("uint8", 20), ("uint16", 300), ("int32", -1)])
@pytest.mark.parametrize("height", [1, 80])
def test_label_images_are_exact(dtype, step, height):
    drawing = np.zeros((SIDE, SIDE), dtype)
    drawing[:height] = step * (1 + np.arange(SIDE) // 8)
    labels, values = extract_scribbles(to_image_data(drawing), to_image_data(PHOTO), "labels.tif")
    np.testing.assert_array_equal(np.append(0, values)[labels.array], drawing)


def test_dense_labels_are_not_a_copy_of_the_image():
    drawing = np.repeat([[0] * 4 + [1] * 46 + [2] * 46], SIDE, axis=0).astype(np.int32)
    image = noisy(100.0 * drawing, sigma=2)
    labels, _ = extract_scribbles(to_image_data(drawing), to_image_data(image), "labels.tif")
    np.testing.assert_array_equal(labels.array, drawing)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
def test_strokes_on_a_copy_of_a_measurement(dtype):
    image = noisy(np.full((SIDE, SIDE), 500.0)).astype(dtype)
    drawing = image.copy()
    drawing[10:13, 5:50] = 0
    drawing[60:63, 5:50] = 4000
    _, values = extract_scribbles(to_image_data(drawing), to_image_data(image), "scribbles.tif")
    assert values.tolist() == [[0], [4000]]


@pytest.mark.parametrize("alpha", [254, 128, 0])
@pytest.mark.parametrize("region", [np.s_[-1, -1], np.s_[-1]])
def test_nearly_opaque_mask_is_read_by_color(alpha, region):
    mask = np.full((SIDE, SIDE, 4), 255, np.uint8)
    mask[10:14, 10:80, :3] = 0
    mask[..., 3][region] = alpha
    np.testing.assert_array_equal(threshold_mask(to_image_data(mask), "mask.png").array, mask[..., 0] > 0)


@pytest.mark.parametrize(
    ("colors", "background_alpha", "stroke_alpha"), [(0, 0, 255), (0, 0, 90), (255, 255, 0), (PHOTO, 255, 0)]
)
def test_painted_or_erased_mask_is_read_by_alpha(colors, background_alpha, stroke_alpha):
    mask = np.full((SIDE, SIDE, 4), background_alpha, np.uint8)
    mask[..., :3] = colors
    mask[10:12, 10:30, 3] = stroke_alpha
    np.testing.assert_array_equal(threshold_mask(to_image_data(mask), "mask.png").array, mask[..., 3] > 0)
