"""States as bare pictures, one pixel or more to a site: snapshots and animations."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image

from ..model import Model
from ..runtime.checks import real_array, whole_number
from ..runtime.files import replacing
from ..sampling import Samples
from ..sampling.factory import SamplerConfig
from ..structure.symmetry import find_interaction_symmetry
from .states import is_drawable, palette, picture

_SIDE = 384  # Small lattices are enlarged to about this many pixels.


def save_gif(samples: Samples, path: str | os.PathLike[str], chain: int, fps: float) -> None:
    model, states = samples.model, samples.kept_states("an animation")
    if not is_drawable(model):
        raise ValueError("an animation needs a model on a Grid")
    if whole_number("chain", chain, minimum=0) >= len(states):
        raise ValueError(f"chain must be below {len(states)}, got {chain}")
    if not 0.01 <= real_array("fps", fps) <= 50:
        raise ValueError(f"fps must be from 0.01 to 50, the most that viewers show; got {fps}")
    draws = (
        _undo_global_flips(model, states[chain]) if SamplerConfig(samples.method).has_flips else states[chain]
    )
    frames = map(partial(_image, model), draws)
    first = next(frames)
    with replacing(path) as temporary:
        first.save(
            temporary, "GIF", save_all=True, append_images=frames, duration=1000 / fps, loop=0, optimize=False
        )


def save_snapshot(model: Model, state: np.ndarray, path: str | os.PathLike[str]) -> None:
    with replacing(path) as temporary:
        _image(model, state).save(temporary, "PNG")


def _undo_global_flips(model: Model, draws: np.ndarray) -> Iterator[np.ndarray]:
    """Relabel each draw to match the one before, or the animation would flicker."""
    labels = model.lowered.labels
    group = find_interaction_symmetry(model.lowered)
    previous = None
    for draw in draws:
        state = labels.encode(draw.reshape(1, -1))[0]
        if previous is not None:
            state = group.relabel_states(state, group.find_alignments(state, previous))
        previous = state
        yield labels.decode(state).reshape(draw.shape)


def _image(model: Model, state: np.ndarray) -> Image.Image:
    labels = model.lowered.labels.most
    colours = palette(model)(np.linspace(0, 1, min(labels, 256)), bytes=True)[:, :3]
    shades = picture(model, state).astype(int) * len(colours) // labels
    zoom = max(1, _SIDE // max(shades.shape))
    image = Image.fromarray(shades.astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1))
    image.putpalette(colours.tobytes())
    return image
