"""`stereo` with its defaults against OpenCV's SGBM, not tuned, on one thread.

SGBM's unmatched pixels are filled from their farther side, as ours are.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import loglinear as ll
from loglinear.vision.matching import from_farther_side

from .harness import one_core, seconds
from .needs import require
from .problems import picture
from .report import header, row


class Pair(NamedTuple):
    name: str
    left: np.ndarray
    right: np.ndarray
    truth: np.ndarray  # Infinite where it is not known
    disparities: int
    slack: int

    def errors(self, found: np.ndarray) -> float:
        """The percentage of known pixels that are off by more than the slack."""
        return float(100 * (np.abs(found - self.truth) > self.slack)[np.isfinite(self.truth)].mean())


def pairs(data: Path) -> list[Pair]:
    from skimage.data import stereo_motorcycle

    left, right, truth = (
        picture(data / f"middlebury/tsukuba-{name}.png") for name in ("imL", "imR", "truedispL")
    )
    tsukuba = Pair(
        "Tsukuba", left.astype(np.uint8), right.astype(np.uint8), np.where(truth, truth / 16, np.inf), 16, 1
    )
    return [tsukuba, Pair("motorcycle", *stereo_motorcycle(), 64, 2)]


def semi_global(pair: Pair) -> np.ndarray:
    import cv2

    cv2.setNumThreads(1)
    matcher = cv2.StereoSGBM_create(0, pair.disparities, blockSize=5, P1=8 * 3 * 25, P2=32 * 3 * 25)
    found = matcher.compute(pair.left, pair.right).astype(np.int32)
    return from_farther_side(found, found >= 0) / 16


@one_core()
def run(options: argparse.Namespace) -> None:
    require("cv2", "skimage", data=options)
    header("pair", "off by more than", "% wrong", "seconds", "SGBM: % wrong", "seconds")
    for pair in pairs(options.data):
        darker = pair._replace(
            name=f"{pair.name}, right darker", right=(200 * (pair.right / 255) ** 1.3).astype(np.uint8)
        )
        for each in pair, darker:
            jobs = (
                partial(ll.vision.stereo, each.left, each.right, each.disparities, threads=1),
                partial(semi_global, each),
            )
            row(
                each.name,
                each.slack,
                *(cell for job in jobs for cell in (each.errors(job()), seconds(job, 1))),
            )
