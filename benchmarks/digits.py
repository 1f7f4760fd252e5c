"""`OrderlessNADE` with its defaults on binarized MNIST."""

import argparse

import numpy as np

import loglinear as ll

from .harness import timed
from .needs import require
from .report import header, row

IMAGES, ORDERINGS = 200, 16


def run(options: argparse.Namespace) -> None:
    require(data=options)
    with np.load(options.data / "density" / "binarized_mnist_packed.npz") as packed:
        train, valid, test = (
            np.unpackbits(packed[part], axis=1).reshape(-1, 28, 28) for part in ("train", "valid", "test")
        )
    nade = ll.nade.OrderlessNADE(ll.Grid((28, 28)), 2, seed=0)
    minutes, score = timed(lambda: nade.fit(train, valid))[1] / 60, nade.score(test)
    header("minutes", "epochs", "mean over orderings", f"ensemble of {ORDERINGS}")

    # An ensemble on all the test images would take hours, but its gain varies little from image to image.
    rng = np.random.default_rng(0)
    images = rng.choice(test, IMAGES, replace=False)
    logs = np.array([nade.log_likelihood(images, rng.permutation(28 * 28)) for _ in range(ORDERINGS)])
    gains = np.logaddexp.reduce(logs, axis=0) - np.log(ORDERINGS) - logs.mean(axis=0)
    error = gains.std(ddof=1) / IMAGES**0.5
    ensemble = f"{score.value + gains.mean():.2f} ± {np.hypot(score.error, error):.2f}"
    row(
        minutes,
        nade.history[-1, 0],
        f"{score.value:.2f} ± {score.error:.2f}",
        f"{ensemble}, a gain of {gains.mean():.2f} ± {error:.2f}",
    )
