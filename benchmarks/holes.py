"""Which masks, loss and strategy fill a 32² hole in 64² photographs best? It writes holes.png.

Nets train on Set12, and are tested on scikit-image's photographs.
"""

import argparse
import itertools

import matplotlib.pyplot as plt
import numpy as np

import loglinear as ll
from loglinear.features import truncated_linear
from loglinear.io.crops import picture_paths, random_crops, read_grey
from loglinear.nade import OrderlessNADE, complete
from loglinear.nade.completing import STRATEGIES

from .needs import require
from .report import header, row

GRID, LEVELS, SEEDS = ll.Grid((64, 64)), 16, range(3)
OBSERVED = np.pad(np.zeros((32, 32), bool), 16, constant_values=True)
TRAINING_CROPS, TEST_CROPS = 4800, 3  # In all; from each picture
SHOWN = 3  # The crops with the most contrast in the hole


def crops(pictures: list[np.ndarray], each: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return np.concatenate(
        [random_crops(np.round((LEVELS - 1) * one).astype(int), 64, each, rng) for one in pictures]
    )


def photographs() -> list[np.ndarray]:
    """All are in the public domain, so the contact sheet may show them."""
    from skimage import color, data

    coloured = data.astronaut(), data.chelsea(), data.coffee(), data.rocket()
    return [*map(color.rgb2gray, coloured), data.camera() / 255]


def measures(filled: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The mean error in levels, and the mean step between neighbours, both in the hole."""
    hole = filled[:, 16:48, 16:48]
    steps = np.mean([np.abs(np.diff(hole, axis=axis)).mean() for axis in (1, 2)])
    return np.abs(filled - truth)[:, ~OBSERVED].mean(), steps


def baselines(train: np.ndarray, test: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """A truncated-linear MRF, with the cap and weight of best pseudolikelihood."""
    priors = (ll.Model(GRID, LEVELS, [ll.Feature(GRID.edges, truncated_linear(cap))]) for cap in (1, 2, 4, 8))
    prior = min((ll.fit(each, train[::50]) for each in priors), key=lambda fit: fit.history[-1]).model
    models = [prior.condition(each, OBSERVED) for each in test]
    return {
        "sampled": np.array([ll.sample(each, 1, burn_in=2000, seed=seed).last[0] for each in models]),
        "most probable": np.array([ll.minimize(each).state for each in models]),
    }


def draw(sheet: dict[str, list[np.ndarray]]) -> None:
    figure, cells = plt.subplots(
        len(sheet), 4 * SHOWN, figsize=(12.5, 0.95 * len(sheet)), layout="constrained"
    )
    shown = np.argsort(-sheet[""][0][:, ~OBSERVED].std(axis=1))[:SHOWN]
    for axes, (name, results) in zip(cells, sheet.items(), strict=True):
        for cell, (crop, place) in zip(axes, itertools.product(shown, range(4)), strict=True):
            cell.imshow(results[place][crop], cmap="gray", vmin=0, vmax=LEVELS - 1)
            cell.set(xticks=[], yticks=[])
            titles = ("truth", "hole", "MRF, sampled", "MRF, best") if name == "" else STRATEGIES
            cell.set_title(titles[place] if axes[0] in cells[:2, 0] else "", fontsize=8)
        axes[0].set_ylabel(name.replace(", ", "\n"), fontsize=8, rotation=0, ha="right", va="center")
    figure.savefig("holes.png", dpi=100)


def spread(values: np.ndarray) -> str:
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2f}"


def run(options: argparse.Namespace) -> None:
    require("skimage", data=options)
    pictures = list(map(read_grey, picture_paths(options.data / "set12")))
    test = crops(photographs(), TEST_CROPS, 0)
    trains = [crops(pictures, TRAINING_CROPS // len(pictures), seed) for seed in SEEDS]
    plain = [baselines(train, test, seed) for seed, train in zip(SEEDS, trains, strict=True)]
    sheet = {"": [test, test * OBSERVED, *plain[0].values()]}

    header("masks, loss", "nats per pixel", *(f"{strategy}: error, step" for strategy in STRATEGIES))
    for masks, loss in itertools.product(
        ("bernoulli", "rectangle", "contiguous"), ("cross-entropy", "squared-emd")
    ):
        nats, scores = [], []
        for seed, train in zip(SEEDS, trains, strict=True):
            nade = OrderlessNADE(GRID, LEVELS, seed=seed).fit(train, False, masks=masks, loss=loss, epochs=1)
            fills = [complete(nade, test, OBSERVED, strategy, seed=seed) for strategy in STRATEGIES]
            nats.append(-nade.log_likelihood(test, observed=OBSERVED, seed=seed).mean() / 32**2)
            scores.append([measures(each, test) for each in fills])
            sheet.setdefault(f"{masks}, {loss}", fills)
        cells = (
            f"{spread(errors)}, {np.mean(steps):.2f}" for errors, steps in np.transpose(scores, (1, 2, 0))
        )
        row(f"{masks}, {loss}", spread(np.array(nats)), *cells)
        draw(sheet)
    header("baseline", "error", "step")
    row("the truth", 0, measures(test, test)[1])
    for name in plain[0]:
        errors, steps = np.transpose([measures(each[name], test) for each in plain])
        row(f"truncated linear, {name}", spread(errors), np.mean(steps))
