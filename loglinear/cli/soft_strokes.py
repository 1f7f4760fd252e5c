"""Grouping antialiased, blurred or JPEG-compressed strokes by the color of their brush.

A pixel that a brush covers in part is `background + coverage * (brush - background)`. So its offset from the
background points at the brush's color, whatever the coverage. Brushes are chosen greedily, each to explain
the most stroke pixels that are left.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..vision.segmenting import MAX_REGIONS

# Finding strokes. Contrast is the length of an offset, in units of the range of one channel.
_SMOOTHING_SIGMA = 1.0  # Pixels. Averages out ringing, and restores the hue after chroma subsampling.
_MIN_CONTRAST = 0.06
_COPY_NOISE_QUANTILE = 0.9
_NOISE_FACTOR = 4
_MIN_PEAK_TO_THRESHOLD = 1.5
_RINGING_WINDOW = 33  # JPEG artifacts extend over a block of 16 pixels.
_MAX_RINGING = 0.15  # Of the largest contrast in that window.
_PEAK_WINDOW = 9
_CORE_FRACTION = 0.6  # Of the largest contrast in the window.
_RIDGE_FRACTION = 0.85

# Choosing brushes.
_MIN_TOLERANCE = np.radians(7)  # Of the angle between an offset and the direction to its brush.
_MAX_TOLERANCE = np.radians(16)
_SCATTER_QUANTILE = 0.25
_TOLERANCE_TO_SCATTER = 14
_MIN_COVERAGE = 0.15
_MAX_COVERAGE = 1.25
_BLEND_DISTANCE = 5  # Pixels within which the colors of two strokes blend.
_MIN_DISTANT_FRACTION = 0.7
_MIN_BRUSH_PIXELS = 3
_RAY_COUNT = 48
_POINTS_PER_RAY = 8
_MAX_SCORED_PIXELS = 1024

# Separating shades of one hue.
_LEVEL_QUANTILE = 0.7
_MIN_RELATIVE_LEVEL = 0.15
_PLATEAU_TOLERANCE = 0.04
_MIN_PLATEAU_FRACTION = 0.25
_MAX_SHADE_RATIO = 0.85
_THICKNESS_SIGMA = 2.0
_MIN_RELATIVE_THICKNESS = 0.95
_MAX_PALE_RATIO = 0.65  # Of the darkest level, for a shade that has no plateau.


@dataclass(frozen=True)
class _Strokes:
    """The pixels in the cores of strokes, in the order of `np.nonzero(is_core)`."""

    is_core: np.ndarray
    offsets: np.ndarray  # Shape (pixel, channel), smoothed.
    backgrounds: np.ndarray  # Shape (pixel, channel), smoothed.
    has_plain_background: bool
    is_ridge: np.ndarray  # In the middle of a stroke, and well above the noise.
    is_flat: np.ndarray  # Unchanged by smoothing.
    thickness: np.ndarray  # The fraction of the neighborhood that lies in a core.
    components: np.ndarray  # Index of the connected stroke.
    coordinates: np.ndarray  # Shape (pixel, axis). Planes are more than `_BLEND_DISTANCE` apart.

    def measure_fit(
        self, brushes: np.ndarray, indices: np.ndarray | slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the angles between the offsets at `indices` and the brushes, and the implied coverages."""
        offsets = self.offsets[indices]
        directions = brushes - self.backgrounds[indices]
        full_contrasts = np.linalg.norm(directions, axis=-1).clip(min=np.finfo(np.float32).eps)
        projections = np.vecdot(directions, offsets) / full_contrasts
        angles = np.arccos((projections / np.linalg.norm(offsets, axis=-1)).clip(-1, 1))
        coverages = projections / full_contrasts
        if not self.has_plain_background:
            angles[(coverages < _MIN_COVERAGE) | (coverages > _MAX_COVERAGE)] = np.pi
        return angles, coverages

    def find_distant(self, selected: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return for each selected pixel whether it is too far from all `others` to be a blend with them."""
        tree = KDTree(self.coordinates[others])
        return np.isinf(tree.query(self.coordinates[selected], distance_upper_bound=_BLEND_DISTANCE)[0])


def label_soft_strokes(pixels: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return a positive label for each brush in the cores of its strokes, and 0 elsewhere.

    `pixels` has shape (..., row, column, channel) and values of about 0 to 1. `background` is one color, or
    has the same shape.
    """
    strokes = _find_strokes(pixels - background, background)
    labels = np.zeros(strokes.is_core.shape, np.int32)
    if strokes.is_ridge.any():
        hues, coverages = _assign_brushes(strokes)
        labels[strokes.is_core] = _split_shades(strokes, _remove_blends(strokes, hues), coverages)
    return labels


def _smooth_planes(pixels: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(pixels, _SMOOTHING_SIGMA, axes=(-3, -2))


def _find_strokes(offsets: np.ndarray, background: np.ndarray) -> _Strokes:
    smoothed = _smooth_planes(offsets)
    contrast = np.sqrt(np.vecdot(smoothed, smoothed))
    peaks = ndimage.maximum_filter(contrast, _PEAK_WINDOW, axes=(-2, -1))
    threshold = _estimate_threshold(contrast, peaks, is_plain=background.ndim == 1)
    is_core = (contrast > threshold) & (contrast >= _CORE_FRACTION * peaks)
    is_core &= contrast > _MAX_RINGING * ndimage.maximum_filter(contrast, _RINGING_WINDOW, axes=(-2, -1))
    core_contrast = contrast[is_core]
    connectivity = np.zeros((3,) * is_core.ndim, bool)
    connectivity[(1,) * (is_core.ndim - 2)] = True  # Within each plane.
    backgrounds = background if background.ndim == 1 else _smooth_planes(background)
    smoothing_errors = np.linalg.norm(offsets[is_core] - smoothed[is_core], axis=-1)
    return _Strokes(
        is_core=is_core,
        offsets=smoothed[is_core],
        backgrounds=np.broadcast_to(backgrounds, offsets.shape)[is_core],
        has_plain_background=background.ndim == 1,
        is_ridge=core_contrast
        >= np.maximum(_RIDGE_FRACTION * peaks[is_core], _MIN_PEAK_TO_THRESHOLD * threshold),
        is_flat=smoothing_errors <= _PLATEAU_TOLERANCE * core_contrast,
        thickness=ndimage.gaussian_filter(is_core, _THICKNESS_SIGMA, output=np.float32, axes=(-2, -1))[
            is_core
        ],
        components=ndimage.label(is_core, connectivity)[0][is_core],
        coordinates=np.argwhere(is_core) * ([2 * _BLEND_DISTANCE] * (is_core.ndim - 2) + [1, 1]),
    )


def _estimate_threshold(contrast: np.ndarray, peaks: np.ndarray, is_plain: bool) -> float:
    """Return a contrast that noise does not reach, measured away from the strongest strokes.

    The artifacts in a copy of a photograph concentrate at its edges, so they need a higher quantile.
    """
    max_threshold = float(peaks.max()) / 4
    noise = contrast[peaks < max_threshold]
    noise_level = np.quantile(noise, 0.5 if is_plain else _COPY_NOISE_QUANTILE) if noise.size else np.inf
    return max(_MIN_CONTRAST, min(_NOISE_FACTOR * float(noise_level), max_threshold))


def _assign_brushes(strokes: _Strokes) -> tuple[np.ndarray, np.ndarray]:
    """Return the label and coverage of each core pixel. Noise and blends of two brushes get the label 0."""
    is_pending = strokes.is_ridge.copy()
    tolerance = _estimate_tolerance(strokes)
    labels = np.zeros(len(is_pending), np.int32)
    best_angles = np.full(len(labels), np.pi)
    best_coverages = np.zeros(len(labels))
    for label in range(1, 2 * MAX_REGIONS):
        angles, coverages = strokes.measure_fit(_choose_brush(strokes, is_pending))
        is_explained = is_pending & (angles < tolerance)
        if not is_explained.any():
            break
        is_distant = strokes.find_distant(is_explained, labels > 0)
        # JPEG shifts the hue of parts of a stroke.
        is_shifted = (
            is_distant.mean() < _MIN_DISTANT_FRACTION and np.median(best_angles[is_explained]) < 2 * tolerance
        )
        if is_distant.any() and not is_shifted:
            is_closer = angles < best_angles
            labels[is_closer & (angles < tolerance)] = label
            best_coverages[is_closer] = coverages[is_closer]
            best_angles[is_closer] = angles[is_closer]
        is_pending &= ~is_explained
        if not is_pending.any():
            break
    labels[~np.isin(strokes.components, strokes.components[strokes.is_ridge & (labels > 0)])] = 0
    labels[np.bincount(labels)[labels] < _MIN_BRUSH_PIXELS] = 0
    return labels, best_coverages


def _estimate_tolerance(strokes: _Strokes) -> float:
    """Return an angle that covers the scatter around the most frequent brush."""
    angles, _ = strokes.measure_fit(_choose_brush(strokes, strokes.is_ridge))
    scatter = np.quantile(angles[angles <= max(_MAX_TOLERANCE, angles.min())], _SCATTER_QUANTILE)
    return float(np.clip(_TOLERANCE_TO_SCATTER * scatter, _MIN_TOLERANCE, _MAX_TOLERANCE))


def _choose_brush(strokes: _Strokes, is_selected: np.ndarray) -> np.ndarray:
    """Return the color that best explains the selected pixels, among points on the rays of their offsets."""
    indices = np.flatnonzero(is_selected)
    sources = np.random.default_rng(0).choice(indices, _RAY_COUNT)
    offsets = strokes.offsets[sources]
    backgrounds = strokes.backgrounds[sources]
    candidates = backgrounds + offsets
    if not strokes.has_plain_background:  # Rays from different backgrounds meet only at the true coverage.
        distances_to_limit = np.where(offsets > 0, 1 - backgrounds, backgrounds)
        max_scales = distances_to_limit / np.abs(offsets).clip(min=_MIN_CONTRAST)
        max_scales[np.abs(offsets) <= _MIN_CONTRAST] = np.inf
        scales = np.geomspace(1, max_scales.min(axis=-1).clip(1, 1 / _MIN_COVERAGE), _POINTS_PER_RAY)
        candidates = (backgrounds + scales[..., None] * offsets).reshape(-1, offsets.shape[-1])
    angles, _ = strokes.measure_fit(candidates[:, None], indices[:: 1 + len(indices) // _MAX_SCORED_PIXELS])
    return candidates[np.exp(-angles / _MIN_TOLERANCE).sum(axis=1).argmax()]


def _remove_blends(strokes: _Strokes, labels: np.ndarray) -> np.ndarray:
    """In each connected stroke, clear the labels that occur only next to more frequent ones."""
    for (indices,) in ndimage.value_indices(strokes.components).values():
        component_labels = labels[indices]
        values, counts = np.unique(component_labels[component_labels > 0], return_counts=True)
        is_accepted = np.zeros(len(indices), bool)
        for label in values[np.argsort(-counts)] if len(values) > 1 else ():
            is_member = component_labels == label
            if strokes.find_distant(indices[is_member], indices[is_accepted]).any():
                is_accepted |= is_member
            else:
                labels[indices[is_member]] = 0
    return labels


def _split_shades(strokes: _Strokes, hues: np.ndarray, coverages: np.ndarray) -> np.ndarray:
    """Separate brushes of one hue, such as black and gray on white, by the coverage of their strokes.

    A thin stroke is pale too. So a shade needs a plateau of constant coverage or the greatest thickness
    in its hue, unless there is no other hue.
    """
    labels = np.zeros_like(hues)
    hue_indices = ndimage.value_indices(hues, ignore_value=0)
    for (members,) in hue_indices.values():
        parts = [members[part] for (part,) in ndimage.value_indices(strokes.components[members]).values()]
        levels = np.array([np.quantile(coverages[part], _LEVEL_QUANTILE) for part in parts])
        is_visible = levels >= _MIN_RELATIVE_LEVEL * levels.max()
        has_plateau = np.array([_has_plateau(strokes, part, coverages) for part in parts])
        thickness = np.array([strokes.thickness[part].mean() for part in parts])
        is_thick = thickness >= _MIN_RELATIVE_THICKNESS * thickness.max()
        is_shade = has_plateau | (is_thick & (levels <= _MAX_PALE_RATIO * levels.max()))
        shades = _find_shades(np.append(levels[is_shade & is_visible], levels.max()))
        if len(shades) == len(hue_indices) == 1:
            shades = _find_shades(levels[is_visible])
        first_label = labels.max()
        for index in np.flatnonzero(is_visible):
            # The palest shade that reaches the level of this stroke.
            labels[parts[index]] = first_label + np.count_nonzero(
                shades >= _MAX_SHADE_RATIO**0.5 * levels[index]
            )
    return labels


def _has_plateau(strokes: _Strokes, indices: np.ndarray, coverages: np.ndarray) -> bool:
    level = np.quantile(coverages[indices], _LEVEL_QUANTILE)
    is_level = strokes.is_flat[indices] & (np.abs(coverages[indices] - level) <= _PLATEAU_TOLERANCE * level)
    return bool(is_level.mean() >= _MIN_PLATEAU_FRACTION)


def _find_shades(levels: np.ndarray) -> np.ndarray:
    """Return the highest of each group of similar levels, in descending order."""
    levels = np.sort(levels)[::-1]
    return levels[np.append(True, levels[1:] < _MAX_SHADE_RATIO * levels[:-1])]
