"""Segmentation from scribbles: a Potts model whose edges are weak across contours.

See Boykov and Jolly, "Interactive graph cuts for optimal boundary and region segmentation of objects in N-D
images" (2001).
"""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter
lazy import networkx

from ..domains import Graph
from ..features import Feature, costs, step
from ..inference import minimize
from ..model import Model
from ..runtime.checks import brief, number_in, whole_number
from ..runtime.memory import require_memory
from .likeness import by_length, dense_grid, differences, per_edge
from .pixels import as_picture, require_same_size, usual_range

MAX_REGIONS = 256
_BINS = {1: 64, 2: 32, 3: 24}  # Along each axis of colour. More channels are reduced to three.
_WEIGHT = 80.0
_FLOOR = 0.05  # The share of its weight that the sharpest edge keeps.
_SUREST = 4.0  # No colour counts for more, so that a highlight does not become a region.
_STRAY = 0.05  # The share of a region whose colour its scribbles may have missed.


def segment(
    image: Any,
    scribbles: Any,
    *,
    superpixels: Any = None,
    strength: float = 1.0,
    channel_axis: Any = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> np.ndarray:
    """Give every pixel one of the labels in `scribbles`. Scribbled pixels keep their own.

    Args:
        image: A grey or colour image or volume, of any real dtype.
        scribbles: Whole numbers, one per pixel. 0 is unlabelled.
        superpixels: To label these in place of pixels: an array with a number for each pixel's superpixel,
            or how many to make with SLIC, which needs the extra `loglinear[superpixels]`.
        strength: Multiplies the weight of smoothness.
        channel_axis, threads, progress: As for `denoise`.

    >>> segment([0.1, 0.2, 0.1, 0.9, 0.8, 0.9], [1, 0, 0, 0, 0, 7])
    array([1, 1, 1, 7, 7, 7])
    """
    model, members, marks = _build(image, scribbles, superpixels, strength, channel_axis)
    method = "auto" if len(model.labels) <= 2 else "expansion"
    state = minimize(model, method=method, iterations=4, seed=0, threads=threads, progress=progress).state
    return np.where(marks != 0, marks, state if members is None else state[members]).astype(marks.dtype)


def segment_model(
    image: Any, scribbles: Any, *, superpixels: Any = None, strength: float = 1.0, channel_axis: Any = "auto"
) -> Model:
    """The model that `segment` minimizes: "data" and "smoothness", given the scribbles.

    With superpixels, variable `i` is the one with the `i`-th smallest number, and its commonest scribble
    clamps it.
    """
    return _build(image, scribbles, superpixels, strength, channel_axis)[0]


def _build(
    image: Any, scribbles: Any, superpixels: Any, strength: float, channel_axis: Any
) -> tuple[Model, np.ndarray | None, np.ndarray]:
    """The model, each pixel's variable if there are superpixels, and the scribbles."""
    picture = as_picture("image", image, channel_axis)
    weight = _WEIGHT * number_in("strength", strength, "[0, inf)")
    marks = _whole_numbers("scribbles", scribbles, picture.shape)
    labels = np.unique(marks[marks != 0])
    if not 1 <= len(labels) <= MAX_REGIONS:
        raise ValueError(f"scribbles need 1 to {MAX_REGIONS} labels besides 0, got {len(labels):,}")
    require_memory(marks.size * (300 + 30 * len(labels)), "this segmentation", "use a smaller image")
    ranges = list(map(usual_range, picture.planes))
    span = max(high - low for low, high in ranges) or 1
    planes = np.array(
        [
            (plane.astype(np.float64).clip(low, high) - low) / span
            for plane, (low, high) in zip(picture.planes, ranges, strict=True)
        ],
        np.float32,
    )
    grid, data = dense_grid(marks.shape), _colour_costs(planes, marks, labels)
    squares = differences(grid, gaussian_filter(planes, (0, *[0.6] * marks.ndim)))
    usual = 2 * float(per_edge(squares).mean()) if marks.size > 1 else 0
    scale = per_edge(by_length(grid, [_FLOOR + np.exp(-each / (usual or 1)) for each in squares]))
    if superpixels is None:
        features = [
            Feature(grid.sites, costs(data), name="data"),
            Feature(grid.edges, step, weight, scale, "smoothness"),
        ]
        return Model(grid, labels.tolist(), features).condition(marks, marks != 0), None, marks
    members = _members(superpixels, planes)
    graph, scale = _adjacency(members, grid.edges.gather(members), scale)
    sums = [
        [np.bincount(members.ravel(), each.ravel()) for each in (data[..., number], marks == label)]
        for number, label in enumerate(labels)
    ]
    data, votes = np.moveaxis(np.array(sums), 0, 2)
    features = [
        Feature(graph.sites, costs(data), name="data"),
        Feature(graph.edges, step, weight, scale, "smoothness"),
    ]
    return (
        Model(graph, labels.tolist(), features).condition(labels[votes.argmax(axis=1)], votes.any(axis=1)),
        members,
        marks,
    )


def _whole_numbers(name: str, given: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf" or (
        array.dtype.kind == "f" and not (np.isfinite(array).all() and (array % 1 == 0).all())
    ):
        raise TypeError(f"{name} must be whole numbers, one per pixel, got {brief(given)}")
    require_same_size("image", shape, name, array.shape)
    return array.astype(np.int64) if array.dtype.kind in "bf" else array


def _colour_costs(planes: np.ndarray, marks: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`-log P(colour | label)`, shape (*shape, label), from smoothed histograms of the scribbles."""
    colours = planes.reshape(len(planes), -1)
    if len(planes) > 3:
        colours = np.linalg.eigh(np.cov(colours))[1][:, -3:].T @ colours
    bins, lowest = _BINS[len(colours)], colours.min(axis=1, keepdims=True)
    cells = np.ravel_multi_index(
        tuple(
            ((colours - lowest) * ((bins - 1) / (np.ptp(colours) or 1)))
            .round()
            .astype(np.intp)
            .clip(0, bins - 1)
        ),
        (bins,) * len(colours),
    )
    table = np.empty((bins ** len(colours), len(labels)), np.float32)
    for column, label in zip(table.T, labels, strict=True):
        counts = np.bincount(cells[marks.ravel() == label], minlength=len(table)).reshape(
            (bins,) * len(colours)
        )
        near, far = (gaussian_filter(counts / counts.sum(), width * bins) for width in (0.03, 0.15))
        column[:] = -np.log((1 - _STRAY) * near + _STRAY * far + 1e-3 * _STRAY / len(table)).ravel()
    table = np.minimum(table - table.min(axis=1, keepdims=True), _SUREST)
    return table[cells].reshape(*marks.shape, len(labels))


def _members(superpixels: Any, planes: np.ndarray) -> np.ndarray:
    """Each pixel's superpixel, numbered from 0."""
    if not np.ndim(superpixels):
        count = whole_number("superpixels", superpixels)
        try:
            from skimage.segmentation import slic
        except ImportError:
            raise ImportError(
                "making superpixels needs scikit-image: pip install 'loglinear[superpixels]'"
            ) from None
        superpixels = slic(planes, count, compactness=0.15, sigma=1, convert2lab=False, channel_axis=0)
    given = _whole_numbers("superpixels", superpixels, planes.shape[1:])
    return np.unique(given, return_inverse=True)[1].reshape(given.shape)


def _adjacency(
    members: np.ndarray, ends: tuple[np.ndarray, ...], scale: np.ndarray
) -> tuple[Graph, np.ndarray]:
    """The graph of superpixels that touch, and for each edge the summed scale of the pixels' edges."""
    count, crosses = int(members.max()) + 1, ends[0] != ends[1]
    keys, which = np.unique((np.minimum(*ends) * count + np.maximum(*ends))[crosses], return_inverse=True)
    graph = networkx.empty_graph(count)
    graph.add_weighted_edges_from(
        zip(
            *(each.tolist() for each in (*np.divmod(keys, count), np.bincount(which, scale[crosses]))),
            strict=True,
        )
    )
    domain = Graph(graph)
    return domain, np.array(domain.attribute(domain.edges, "weight"), np.float64)
