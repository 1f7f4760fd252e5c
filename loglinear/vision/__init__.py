"""Denoising, inpainting, stereo and segmentation. Each builds features and calls a verb.

Every function has a `*_model` twin that returns the `Model`, to change and solve again.
"""

from .denoising import denoise, denoise_model
from .inpainting import inpaint, inpaint_model
from .matching import stereo, stereo_model
from .noise import estimate_sigma
from .posterior import Posterior, denoise_posterior
from .segmenting import segment, segment_model

__all__ = [
    "Posterior",
    "denoise",
    "denoise_model",
    "denoise_posterior",
    "estimate_sigma",
    "inpaint",
    "inpaint_model",
    "segment",
    "segment_model",
    "stereo",
    "stereo_model",
]
