import numpy as np
import pytest

import loglinear as ll
from loglinear.vision import denoise, denoise_model, denoise_posterior, estimate_sigma
from loglinear.vision.tiles import by_tiles

from .scenes import colours, noisy, rms, shapes


@pytest.mark.parametrize("prior", ["truncated-linear", "linear", "quadratic"])
def test_every_prior_removes_most_of_the_noise(prior):
    assert rms(denoise(noisy(shapes()), prior=prior), shapes()) < 8


def test_the_potts_prior_restores_a_drawing():
    drawing = np.where(shapes() > 150, 200, 60)
    assert rms(denoise(noisy(drawing), prior="potts"), drawing) < 8


@pytest.mark.parametrize(
    "clean",
    [colours(), np.stack([shapes(32)] * 12), shapes()[24].repeat(8)],
    ids=["colour", "volume", "signal"],
)
def test_colour_volumes_and_signals(clean):
    assert rms(denoise(noisy(clean)), clean) < 10


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        (np.uint8, 1, 0),
        (np.uint16, 200, 0),
        (np.int16, 100, -12000),
        (np.float32, 1e-9, 0),
        (float, 1, 1e9),
        (np.float16, 1 / 255, 0),
        (np.int64, 1e6, 0),
    ],
)
def test_the_dtype_and_range_are_kept(dtype, scale, offset):
    image = (noisy(shapes()).clip(0, 255) * scale + offset).astype(dtype)
    image.flags.writeable = False
    found = denoise(image)
    assert found.dtype == dtype
    assert image.min() <= found.min() <= found.max() <= image.max()
    assert rms((found.astype(float) - offset) / scale, shapes()) < 6


def test_strides_axes_and_alpha():
    image = noisy(colours()).clip(0, 255).astype(np.uint8)
    found, alpha = denoise(image), np.random.default_rng(0).integers(256, size=(64, 64, 1), dtype=np.uint8)
    np.testing.assert_array_equal(denoise(np.asfortranarray(image)), found)
    np.testing.assert_array_equal(denoise(image.transpose(2, 0, 1), channel_axis=0), found.transpose(2, 0, 1))
    np.testing.assert_array_equal(denoise(np.dstack([image, alpha])), np.dstack([found, alpha]))
    assert (denoise(np.dstack([image, 0 * alpha + 255]), channel_axis=-1)[..., 3] == 255).all()


@pytest.mark.parametrize("density", [0.03, 0.4])
@pytest.mark.parametrize("sigma", [0, 8])
def test_salt_and_pepper_is_recognised(density, sigma):
    rng = np.random.default_rng(0)
    image = np.where(
        rng.random((64, 64)) < density, 255 * rng.integers(2, size=(64, 64)), noisy(shapes(), sigma)
    )
    assert rms(denoise(image.round().astype(np.uint8)), shapes()) < 5 + 20 * density


@pytest.mark.parametrize("sigma", [0, 0.5, 5, 25])
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("paper", [230, 255])
def test_thin_lines_are_neither_pepper_nor_faded(sigma, channels, paper):
    clean = np.full((64, 64, *channels), float(paper))
    clean[::8] = 255 - paper
    for image in noisy(clean, sigma), noisy(clean, sigma).round().clip(0, 255).astype(np.uint8):
        assert rms(denoise(image), clean) <= rms(image, clean) + 0.1


def test_heavy_noise_is_not_salt_and_pepper():
    assert rms(denoise(noisy(shapes(), 80).clip(0, 255).astype(np.uint8)), shapes()) < 20


def test_hot_pixels_go():
    image = noisy(shapes(), 10).clip(0).astype(np.uint16)
    image[3::13, 5::17] = 65535
    assert rms(denoise(image), shapes()) < 6


@pytest.mark.parametrize("levels", [(False, True), (0, 255), (-1.0, 1.0)])
def test_two_levels_stay_two_levels(levels):
    clean = shapes() > 100
    found = denoise(np.array(levels)[1 * (clean ^ (np.random.default_rng(0).random((64, 64)) < 0.15))])
    assert set(found.ravel().tolist()) == set(levels)
    assert np.mean((found == levels[1]) != clean) < 0.02


def test_what_has_no_noise_comes_back_unchanged():
    for image in (
        shapes().astype(np.uint8),
        np.full((5, 5), 0.3),
        np.array([[0, 255]], np.uint8),
        np.ones((1, 1), bool),
        colours(),
    ):
        np.testing.assert_allclose(denoise(image), image, atol=1e-9)
    np.testing.assert_allclose(denoise(noisy(shapes()), sigma=0), noisy(shapes()), atol=1e-9)


def test_faint_noise_on_a_wide_range_is_never_made_worse():
    clean = 250 * shapes()
    assert rms(denoise(noisy(clean, 2)), clean) < 2.05
    assert rms(denoise(noisy(clean, 100)), clean) < 90


def test_clipping_does_not_lighten_the_shadows():
    assert denoise(noisy(np.full((64, 64), 10), 40).clip(0, 255).astype(np.uint8), 40).mean() < 14


def test_sigma_is_estimated():
    for sigma in 2, 25:
        assert estimate_sigma(noisy(colours(), sigma)) == pytest.approx(sigma, rel=0.1)


def test_tiles_add_up_to_the_whole_and_leave_no_seam():
    image = np.random.default_rng(0).random((1, 50, 70))
    np.testing.assert_allclose(
        by_tiles(lambda box: image[:, *box], 0 * image, (16, 20), (4, 6), 2, False), image, 1e-6
    )
    image = noisy(np.full((48, 520), 128))
    one, two = (denoise(image, threads=count) for count in (1, 2))
    np.testing.assert_array_equal(one, two)
    steps = np.abs(np.diff(one, axis=1)).mean(axis=0)
    assert steps[250:270].max() < np.delete(steps, np.s_[250:270]).max()


def test_the_model_is_what_is_minimized_and_can_be_changed():
    image = noisy(shapes(40)).clip(0, 255).astype(np.uint8)
    model = denoise_model(image)
    assert model.labels == tuple(range(256))
    assert model.energy(denoise(image)) < 1.01 * ll.minimize(model).energy
    np.testing.assert_array_equal(
        ll.minimize(denoise_model(image[:4, :4], 5, strength=0)).state, image[:4, :4]
    )


def test_the_posterior_is_near_the_truth_and_knows_its_doubt():
    posterior = denoise_posterior(noisy(shapes()), seed=0)
    assert rms(posterior.mean, shapes()) < 7
    assert np.mean(np.abs(posterior.mean - shapes()) < 2 * posterior.std) > 0.9
    assert posterior.std.max() < 40
    again = denoise_posterior(noisy(shapes()), seed=0, threads=1)
    np.testing.assert_array_equal(again.std, posterior.std)
    assert denoise_posterior(noisy(colours(16)), sweeps=5).std.shape == (16, 16, 3)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ([[0, np.nan]], {}, r"NaN or infinity at \(0, 1\)"),
        (np.zeros((0, 3)), {}, "at least one pixel"),
        ([["a"]], {}, "real numbers"),
        ([[0, 1]], {"sigma": -1}, "sigma must be at least 0"),
        ([[0, 1]], {"channel_axis": 2}, "channel_axis is 2"),
        ([[0, 1]], {"prior": "cubic"}, "prior must be one of"),
    ],
)
def test_bad_input_is_named(image, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        denoise(image, **options)


@pytest.mark.parametrize(
    ("image", "sigma"), [(shapes().astype(np.uint8), 0.1), (shapes() / 255, 25)], ids=["bytes", "floats"]
)
def test_a_sigma_in_other_units_is_questioned(image, sigma):
    with pytest.warns(UserWarning, match="the image's own units") as caught:
        denoise(image, sigma=sigma)
    assert caught[0].filename == __file__
