"""What is decided about a whole noisy image, and the models of its tiles."""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from ..domains.grid import Box
from ..inference import minimize
from ..model import Model
from ..runtime.checks import number_in, one_of
from .filling import fill_smoothly
from .impulses import impulse_values, impulses
from .noise import plane_sigma, sample_of, unclipped
from .pixels import Picture, intensity_labels, nearest
from .smoothness import PRIORS, TUNING, Evidence, Tuning, smoothing_model, weigh_evidence
from .tiles import by_tiles
from .two_levels import flip_rate, two_level_model

NOISES = ("auto", "gaussian", "salt-and-pepper")
_SIDES, _MARGINS = (2**16, 256, 56), (16, 12, 6)  # Of tiles, by the number of axes.
_FINE = 8  # Labels per sigma.


class Piece(NamedTuple):
    """One channel of one tile."""

    model: Model
    start: np.ndarray
    seen: np.ndarray
    leaning: float  # Where the labels are too coarse for the noise, what was seen is the better guess.

    def result(self, state: np.ndarray) -> np.ndarray:
        return state + self.leaning * (self.seen - state) if self.leaning else state


class Denoiser:
    def __init__(
        self,
        picture: Picture,
        sigma: float | None,
        noise: str,
        prior: str,
        strength: float,
        tuning: Tuning = TUNING,
    ) -> None:
        self._tuning, self._prior = tuning, one_of("prior", prior, PRIORS)
        self._strength = number_in("strength", strength, "[0, inf)")
        sigma = None if sigma is None else number_in("sigma", sigma, "[0, inf)")
        one_of("noise", noise, NOISES)
        is_grey = all(np.array_equal(plane, picture.planes[0]) for plane in picture.planes[1:])
        self._planes, self._copies = (picture.planes[:1], picture.colours) if is_grey else (picture.planes, 1)
        self._ranges = [(float(plane.min()), float(plane.max())) for plane in self._planes]
        _doubt_units(sigma, max(high - low for low, high in self._ranges), self._planes.dtype)
        sample = sample_of(self._planes)
        is_binary = is_grey and bool(np.isin(self._planes[0], self._ranges[0]).all())
        self._flips = flip_rate(sample[0]) if is_binary else None
        self._impulses = self._find_impulses(sample, "gaussian" if is_binary else noise)
        spoiled = (
            list(map(impulses, sample, self._impulses, strict=True))
            if self._impulses
            else [None] * len(sample)
        )
        sigmas = np.array(list(map(plane_sigma, sample, spoiled, strict=True)))
        self._is_clipped = [
            not self._impulses and np.isin(plane, ends).mean() > 0.002 + 2 / plane.size
            for plane, ends in zip(sample, self._ranges, strict=True)
        ]
        # Brightness and colour differences are far less alike than red and green, so they are smoothed apart.
        self.mixing = np.eye(len(sample))
        if not self._impulses and sigmas.min() > 0.1 * sigmas.max():
            self.mixing = dct(self.mixing, axis=0, norm="ortho")
            sigmas = np.array(list(map(plane_sigma, np.tensordot(self.mixing, sample, 1))))
        self._sigmas = sigmas if sigma is None else np.full(len(sample), sigma)
        kept = sample[~np.array(spoiled)] if self._impulses else np.array(self._ranges)
        self._least_sigma = (np.ptp(kept) if kept.size else 0) / (256 if self._impulses else 1e5) or 1.0

    def by_tiles(
        self, solve: Callable[[Box], np.ndarray], results: int, threads: int | None, progress: bool | None
    ) -> np.ndarray:
        """`solve` gives this many planes for each channel. The first are clipped to the image's range."""
        (channels, *shape), dtype = self._planes.shape, np.result_type(self._planes.dtype, np.float32)
        axes = max(sum(length > 8 for length in shape), 1) - 1
        out = np.zeros((results * channels, *shape), dtype)
        by_tiles(solve, out, [_SIDES[axes]] * len(shape), [_MARGINS[axes]] * len(shape), threads, progress)
        for plane, ends in zip(out, self._ranges, strict=False):
            plane.clip(*ends, out=plane)
        return out.repeat(self._copies, axis=0) if self._copies > 1 else out

    def most_probable(self, box: Box) -> np.ndarray:
        method = "auto" if self._flips else "expansion" if self._prior == "potts" else "jump"
        results = [
            piece.result(
                minimize(
                    piece.model, method=method, init=piece.start, iterations=1, threads=1, progress=False
                ).state
            )
            for piece in self.pieces(box, 3 if method == "expansion" else _FINE)
        ]
        return np.tensordot(self.mixing.T, results, 1)

    def pieces(self, box: Box, labels_per_sigma: float = _FINE) -> list[Piece]:
        planes, tuning = self._planes[:, *box], self._tuning
        if self._flips:
            return [
                Piece(
                    two_level_model(planes[0], self._ranges[0], self._flips, self._strength),
                    planes[0],
                    planes[0],
                    0,
                )
            ]
        evidence, pieces = self._evidence(planes.astype(np.float64)), []
        is_whole = planes.dtype.kind != "f" and len(planes) == 1
        for channel, (sigma, seen) in enumerate(zip(evidence.sigmas.tolist(), evidence.targets, strict=True)):
            ends = np.array([seen.min(), seen.max()])
            ends = ends.clip(*self._ranges[0]) if len(planes) == 1 else ends
            is_bytes = is_whole and planes.dtype == np.uint8 and labels_per_sigma == _FINE
            labels = (
                np.arange(256)
                if is_bytes
                else intensity_labels(ends[0], ends[1], sigma / labels_per_sigma, is_whole)
            )
            is_chroma = channel > 0 and self.mixing[0, 1] != 0
            strength = self._strength * tuning.strength * (tuning.chroma if is_chroma else 1)
            model = smoothing_model(evidence, channel, labels, self._prior, strength, tuning.cap)
            start = nearest(labels, evidence.first_look[channel].clip(seen - 3.5 * sigma, seen + 3.5 * sigma))
            rounding = (labels[1] - labels[0]) / math.sqrt(6)
            leaning = 0 if self._impulses else (rounding / math.hypot(rounding, self._sigmas[channel])) ** 2
            pieces.append(Piece(model, start, seen, leaning))
        return pieces

    def _find_impulses(self, sample: np.ndarray, noise: str) -> list[list[float]]:
        """For each channel, the values that impulses have; empty if there are none."""
        if noise != "auto":
            return [list(ends) for ends in self._ranges if noise == "salt-and-pepper"]
        found = [impulse_values(plane, *ends) for plane, ends in zip(sample, self._ranges, strict=True)]
        sides = [
            side
            for side in (0, 1)
            if any(ends[side] in each for ends, each in zip(self._ranges, found, strict=True))
        ]
        return [[ends[side] for side in sides] for ends in self._ranges if sides]

    def _evidence(self, planes: np.ndarray) -> Evidence:
        sigmas, trusted = self._sigmas.clip(min=self._least_sigma), None
        if self._impulses:
            trusted = ~np.array(list(map(impulses, planes, self._impulses, strict=True)))
            planes = np.array(list(map(fill_smoothly, planes, trusted, strict=True)))
        for channel in np.flatnonzero(self._is_clipped):
            planes[channel] = unclipped(
                planes[channel], *self._ranges[channel], math.sqrt(np.mean(sigmas**2))
            )
        return weigh_evidence(np.tensordot(self.mixing, planes, 1), trusted, sigmas, self._tuning)


def _doubt_units(sigma: float | None, span: float, dtype: np.dtype) -> None:
    if sigma and (0 < span < sigma or (dtype.kind in "iu" and sigma < 0.5 and span > 16)):
        doubt = f"{sigma:g} is unlikely for {dtype} values that span {span:g}"
        warnings.warn(f"sigma is in the image's own units, and {doubt}", stacklevel=4)
