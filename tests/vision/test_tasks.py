import numpy as np
import pytest

import loglinear as ll
from loglinear.vision import inpaint, inpaint_model, segment, segment_model, stereo, stereo_model

from .scenes import colours, noisy, rms, shapes


def test_inpainting_keeps_what_is_known_and_ignores_the_rest():
    observed = np.ones((64, 64), bool)
    observed[2:10, 40:60] = observed[40:60, 30:33] = False
    image = np.where(observed[..., None], colours(), np.nan)
    found = inpaint(image, observed)
    np.testing.assert_array_equal(found[observed], colours()[observed])
    assert rms(found[~observed], colours()[~observed]) < 12
    assert np.isnan(image).any()


def test_a_hole_that_spans_tiles_has_no_seam(monkeypatch):
    monkeypatch.setattr("loglinear.vision.inpainting._SIDES", (0, 40, 0))
    ramp, observed = np.indices((40, 200))[1].astype(np.uint8), np.zeros((40, 200), bool)
    observed[:, :10] = observed[:, -10:] = True
    with pytest.warns(UserWarning, match="90% of the picture will be repainted"):
        steps = np.diff(inpaint(ramp, observed).astype(int), axis=1)
    assert 0 <= steps.min() <= steps.max() <= 3


def test_one_bright_pixel_spoils_nothing():
    image, observed = shapes().astype(np.uint16), np.random.default_rng(0).random((64, 64)) < 0.8
    scribbles = regions()[1]
    before = inpaint(image, observed), segment(image, scribbles)
    image[0, 0], observed[0, 0] = 65535, True
    assert np.abs(inpaint(image, observed).astype(int) - before[0])[9:, 9:].mean() < 0.5
    assert np.mean(segment(image, scribbles) != before[1]) < 0.01


def test_inpainting_scattered_pixels_and_its_model():
    clean, observed = shapes(32).astype(np.uint8), np.random.default_rng(0).random((32, 32)) < 0.5
    found, model = inpaint(clean * observed, observed), inpaint_model(clean * observed, observed)
    best = ll.minimize(model, method="jump")
    assert best.optimal
    assert model.energy(found) < 1.01 * best.energy
    assert rms(found, clean) < 15
    np.testing.assert_array_equal(inpaint(clean, np.ones((32, 32), bool)), clean)


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        (np.ones((3, 4), bool), r"shape \(4, 4\), but observed has shape \(3, 4\)"),
        (np.zeros((4, 4), bool), "no pixel"),
        (np.ones((4, 4)), "booleans"),
    ],
)
def test_bad_masks(observed, message):
    with pytest.raises((ValueError, TypeError), match=message):
        inpaint(np.zeros((4, 4)), observed)


def stereogram():
    """A square at disparity 9 in front of a wall at 2."""
    wall, square = np.random.default_rng(0).integers(0, 256, (2, 60, 90, 3)).astype(np.uint8)
    left, right, truth = wall.copy(), np.roll(wall, -2, axis=1), np.full((60, 90), 2)
    left[15:45, 40:70] = right[15:45, 31:61] = square[15:45, 40:70]
    truth[15:45, 40:70] = 9
    return left, right, truth


def test_stereo_finds_depth_and_what_is_hidden_whatever_the_exposure():
    left, right, truth = stereogram()
    found, occluded = stereo(left, 0.3 * (right / 255) ** 1.4, 12, return_occluded=True)
    assert np.mean(found != truth) < 0.02
    assert occluded[17:43, 34:39].mean() > 0.9
    assert occluded[:, 75:].mean() < 0.01
    assert np.mean(ll.minimize(stereo_model(left, right, [9, -1, 2])).state != truth) < 0.05


def test_stereo_in_strips_and_with_negative_disparities(monkeypatch):
    left, right, truth = (np.concatenate([each] * 3) for each in stereogram())
    monkeypatch.setattr("loglinear.vision.matching._STRIP", 1)
    assert np.mean(stereo(left, np.roll(right, 5, axis=1), range(-4, 6)) != truth - 5) < 0.02


@pytest.mark.parametrize(
    ("width", "disparities", "message"),
    [
        (80, 4, "but right has shape"),
        (90, 200, "width of 90"),
        (90, [0.5], "whole numbers"),
        (90, 0, "at least 1"),
    ],
)
def test_bad_pairs(width, disparities, message):
    left, right, _ = stereogram()
    with pytest.raises(ValueError, match=message):
        stereo(left, right[:, :width], disparities)


def regions():
    truth = np.select([shapes() == 200, shapes() == 30], [7, 3], 1)
    scribbles = np.zeros_like(truth)
    scribbles[24, 18:30], scribbles[50, 12:40], scribbles[3, 3:60] = 7, 3, 1
    return (
        noisy(
            np.array(
                [[90, 120, 60], [0, 0, 0], [40, 60, 160], [0, 0, 0], [0, 0, 0], [0, 0, 0], [180, 90, 60]]
            )[truth - 1],
            25,
        ),
        scribbles,
        truth,
    )


@pytest.mark.parametrize(
    "superpixels", [None, 300, np.add.outer(np.arange(64) // 2 * 100, np.arange(64) // 2)], ids=np.ndim
)
def test_segmentation_from_scribbles(superpixels):
    image, scribbles, truth = regions()
    found = segment(image, scribbles, superpixels=superpixels)
    assert np.mean(found != truth) < (0.01 if superpixels is None else 0.08)
    np.testing.assert_array_equal(found[scribbles > 0], scribbles[scribbles > 0])


def test_two_regions_are_cut_exactly_and_one_fills_the_picture():
    image, scribbles, truth = regions()
    best = ll.minimize(segment_model(image, np.where(scribbles == 3, 1, scribbles)))
    assert (best.method, best.optimal) == ("cut", True)
    assert np.mean((best.state == 7) != (truth == 7)) < 0.01
    assert (segment(image[..., 0], scribbles == 7) == 1).all()
    for marks, message in (0 * scribbles, "1 to 256 labels"), (scribbles[1:], "scribbles has shape"):
        with pytest.raises(ValueError, match=message):
            segment(image, marks)


def test_two_disparities_in_a_tuple_are_not_taken_for_a_range():
    with pytest.raises(TypeError, match=r"write range\(0, 16\)"):
        stereo(shapes(), shapes(), (0, 16))
