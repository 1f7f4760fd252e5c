import numpy as np
import pytest
from PIL import Image, ImageFilter

from loglinear.cli import main
from loglinear.io.images import read_image
from loglinear.vision import denoise, inpaint

from ..vision.scenes import colours, noisy, rms, shapes
from ..vision.test_tasks import regions, stereogram

GREY, COLOUR = (noisy(each).clip(0, 255).astype(np.uint8) for each in (shapes(), colours()))
ALPHA = np.arange(64 * 64).reshape(64, 64).astype(np.uint8)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def deep(pixels):
    return pixels.astype(np.uint16) * 256 + 7


@pytest.mark.parametrize("shape", [(12, 14), (5, 12, 14), (12, 14, 4), (5, 12, 14, 3)])
def test_denoise_npy_matches_library(shape):
    array = noisy(np.full(shape, 100.0))
    np.save("array.npy", array)
    assert main(["denoise", "array.npy"]) == 0
    np.testing.assert_array_equal(np.load("array-denoised.npy"), denoise(array), strict=True)


def test_inpaint_restores_erased_holes():
    erased = np.dstack([COLOUR, np.where(ALPHA == 100, 0, 255).astype(np.uint8)])
    Image.fromarray(erased).save("erased.png")
    assert main(["inpaint", "erased.png", "erased.png"]) == 0
    filled = np.array(Image.open("erased-inpainted.png"))
    np.testing.assert_array_equal(filled[..., :3], inpaint(COLOUR, ALPHA != 100))
    assert filled[..., 3].min() == 255


def test_palettes_cmyk_and_rotation():
    image, exif = Image.fromarray(COLOUR[:40]), Image.Exif()
    exif[0x0112] = 6
    image.save("turned.png", exif=exif)
    image.convert("CMYK").save("print.jpg", quality=100)
    image.quantize(16).save("palette.png", transparency=3)
    np.testing.assert_array_equal(read_image("turned.png").array, np.rot90(COLOUR[:40], -1))
    np.testing.assert_array_equal(read_image("print.jpg").array, Image.open("print.jpg").convert("RGB"))
    np.testing.assert_array_equal(
        read_image("palette.png").drop_alpha().array, image.quantize(16).convert("RGB")
    )
    np.testing.assert_array_equal(
        read_image("palette.png").get_alpha() == 0, np.array(image.quantize(16)) == 3
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("denoise deep.png -o deep.png", "would overwrite an input"),
        ("denoise deep.png -o flat.jpg", "flat.jpg cannot store uint16"),
        ("denoise text.png", "cannot read text.png as an image"),
        ("denoise nothing.png", "No such file"),
        ("inpaint deep.png small.png", "but small.png has shape"),
        ("stereo deep.png small.png", "but small.png has shape"),
        ("segment deep.png small.png", "but small.png has shape"),
        ("segment deep.png deep.png -o labels.jpg", "cannot store labels exactly"),
    ],
)
def test_mistakes_get_one_line(tmp_path, capsys, arguments, message):
    Image.fromarray(deep(GREY)).save("deep.png")
    Image.fromarray(GREY[:9]).save("small.png")
    (tmp_path / "text.png").write_text("hello")
    assert main(arguments.split()) == 1
    assert message in capsys.readouterr().err
    np.testing.assert_array_equal(Image.open("deep.png"), deep(GREY))


def test_the_demonstration_gains_decibels(capsys):
    assert main(["denoise"]) == 0
    before, after = (float(part.split()[0]) for part in capsys.readouterr().out.split("PSNR ")[1:])
    assert after > before + 8
    assert Image.open("denoise.png").width > 1000


def test_posterior_inpaint_and_stereo():
    Image.fromarray(GREY).save("grey.png")
    assert main(["denoise", "grey.png", "--posterior", "-o", "mean.png"]) == 0
    assert rms(Image.open("mean.png"), shapes()) < 8 > np.load("mean-std.npy").min()
    Image.fromarray(ALPHA == 100).save("holes.png")
    assert main(["inpaint", "grey.png", "holes.png", "--missing"]) == 0
    changed = np.array(Image.open("grey-inpainted.png")) != GREY
    assert changed.any() and not changed[ALPHA != 100].any()
    left, right, truth = stereogram()
    for name, pixels in ("left.png", left), ("right.png", right):
        Image.fromarray(pixels).save(name)
    assert main(["stereo", "left.png", "right.png", "-d", "12"]) == 0
    assert np.mean(np.load("disparity.npy") != truth) < 0.02
    assert Image.open("disparity.png").size == (90, 60)


@pytest.mark.parametrize("paper", ["black", "white", "clear", "photo", "soft", "jpeg"])
def test_scribbles_as_people_draw_them(paper):
    image, scribbles, truth = regions()
    image, pens = image.clip(0, 255).astype(np.uint8), np.zeros((8, 3), np.uint8)
    pens[[1, 3, 7]] = 255 * np.diag([1, 1, paper != "white"])
    drawn = np.where(
        scribbles[..., None] > 0, pens[scribbles], {"white": 255, "jpeg": 255, "photo": image}.get(paper, 0)
    )
    drawn = np.dstack([drawn, 255 * (scribbles > 0)]) if paper == "clear" else drawn
    for name, pixels in ("photo.png", image), ("marks.png", drawn):
        Image.fromarray(pixels.astype(np.uint8)).save(name)
    if paper in ("soft", "jpeg"):
        marks = Image.open("marks.png").filter(
            ImageFilter.MinFilter(3) if paper == "jpeg" else ImageFilter.GaussianBlur(1)
        )
        marks.save("marks.png", format="JPEG" if paper == "jpeg" else "PNG")
    assert main(["segment", "photo.png", "marks.png"]) == 0
    found = np.array(Image.open("photo-segments.png"))
    assert len(np.unique(found.reshape(-1, 3), axis=0)) == 3
    assert np.mean(found.argmax(axis=2) != pens[truth].argmax(axis=2)) < 0.02
    assert Image.open("photo-segments-overlay.png").size == (64, 64)
