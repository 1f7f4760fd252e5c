"""The data of `loglinear nade train`: states, those to validate on, and their labels."""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..io.arrays import read_npy
from ..io.crops import nearest, picture_paths, picture_size, random_crops, read_gray_planes
from ..io.table_cells import Value
from ..io.table_columns import select_array_columns
from ..io.tables import SampleTable
from ..runtime.checks import brief
from .table_options import is_array_file, load_training_table, load_validation_table

MOST_LABELS = 256

_LEVELS, _SIDE = 16, 64
_LARGEST_WHOLE = 128**2  # Pixels. Larger pictures are cropped.
_CROPS = 20_000


@dataclass(frozen=True)
class TrainingData:
    states: np.ndarray
    valid: np.ndarray | Literal[False] | None  # As for `OrderlessNADE.fit`.
    label_sets: list[list[Value]]  # One per variable, or one that all share.
    names: list[str] | None = None


def load_training_data(options: argparse.Namespace, rng: np.random.Generator) -> TrainingData:
    if Path(options.data).is_dir():
        if options.columns:
            raise ValueError("--columns is for a table, not a directory of images")
        states, valid, levels = from_folder(options.data, options.valid, options.levels, options.crop, rng)
        return TrainingData(states, valid, [levels])
    if options.crop:
        raise ValueError("--crop is for a folder of pictures")
    if is_array_file(options.data):
        table = None
        states = select_array_columns(options.data, read_npy(options.data), options.columns)
    else:
        table = load_training_table(options.data, options)
        if any(isinstance(value, str) for value in table.values):
            return _load_categorical_data(table, options)
        states = np.array(table.values)[table.codes]
    return _prepare_numeric_data(states, table, options)


def _prepare_numeric_data(
    states: np.ndarray, table: SampleTable | None, options: argparse.Namespace
) -> TrainingData:
    _check_numeric_states(options.data, states)
    arrays = (
        [states, _load_numeric_validation(options, table, states.shape[1:])] if options.valid else [states]
    )
    labels = np.unique(np.concatenate(list(map(np.unique, arrays))))
    if options.levels:
        labels = np.unique(np.linspace(float(labels[0]), float(labels[-1]), options.levels))
        arrays = [nearest(array, labels.tolist()) for array in arrays]
    if len(labels) > MOST_LABELS:
        raise ValueError(f"{options.data} has {len(labels):,} different values; round them with --levels 16")
    valid = arrays[1] if options.valid else None
    return TrainingData(arrays[0], valid, [labels.tolist()], table.names if table else None)


def _check_numeric_states(path: str, states: np.ndarray) -> None:
    if states.ndim < 2 or states.dtype.kind not in "biuf" or not np.isfinite(states).all():
        raise ValueError(
            f"{path} must hold finite numbers of shape (sample, ...), got {states.dtype} {states.shape}"
        )


def _load_numeric_validation(
    options: argparse.Namespace, training: SampleTable | None, shape: tuple[int, ...]
) -> np.ndarray:
    if is_array_file(options.valid):
        states = select_array_columns(
            options.valid, read_npy(options.valid), None if training else options.columns
        )
    else:
        table = load_validation_table(options.valid, options, training, shape[0])
        if training and not options.levels:  # A value that training lacks is reported with its line.
            table.encode_labels([training.values] * shape[0])
        states = np.array(table.values)[table.codes]
    _check_numeric_states(options.valid, states)
    if states.shape[1:] != shape:
        raise ValueError(
            f"{options.valid} has samples of shape {states.shape[1:]}, and {options.data} of {shape}"
        )
    return states


def _load_categorical_data(table: SampleTable, options: argparse.Namespace) -> TrainingData:
    """Numbers become text too, so that samples have a string dtype, which `.npy` stores unpickled."""
    if options.levels:
        word = next(value for value in table.values if isinstance(value, str))
        raise ValueError(f"--levels rounds numbers, and {options.data} holds {brief(word)}")
    label_sets = _find_label_sets(table)
    if max(map(len, label_sets)) > MOST_LABELS:
        raise ValueError(
            f"{options.data} has a column with over {MOST_LABELS} categories; omit it with --columns"
        )
    text_sets: list[list[Value]] = [list(map(str, labels)) for labels in label_sets]

    def decode_states(source: SampleTable) -> np.ndarray:
        columns = zip(text_sets, source.encode_labels(label_sets).T, strict=True)
        return np.stack([np.array(labels, object)[indices] for labels, indices in columns], axis=1)

    valid = None
    if options.valid:
        valid = decode_states(load_validation_table(options.valid, options, table, len(table.columns)))
    return TrainingData(decode_states(table), valid, text_sets, table.names)


def _find_label_sets(table: SampleTable) -> list[list[Value]]:
    """A column takes the largest set of values in any column that includes its own."""
    code_sets = [frozenset(np.unique(column).tolist()) for column in table.codes.T]
    candidates = sorted(dict.fromkeys(code_sets), key=len, reverse=True)
    supersets = (next(candidate for candidate in candidates if codes <= candidate) for codes in code_sets)
    return [[table.values[code] for code in sorted(codes)] for codes in supersets]


def from_folder(
    folder: str, valid: str | None, levels: int | None, side: int | None, rng: np.random.Generator
) -> tuple[np.ndarray, Any, list[Any]]:
    """Crops of one picture overlap, so whole pictures are set aside for validation."""
    labels = np.linspace(0, 255, levels or _LEVELS).round().astype(np.uint8).tolist()
    paths = picture_paths(Path(folder))
    paths = [paths[place] for place in rng.permutation(len(paths))]
    count = 0 if valid else min((len(paths) + 5) // 10, 1000)
    paths, held = paths[count:], picture_paths(Path(valid)) if valid else paths[:count]
    sizes = set(map(picture_size, paths + held))
    if side is None and (len(sizes) > 1 or math.prod(min(sizes)) > _LARGEST_WHOLE):
        side = _SIDE

    def states(own: list[Path], crops: int) -> np.ndarray:
        parts = []
        for path in own:
            planes = read_gray_planes(path)
            crop_count = math.ceil(crops / (len(own) * len(planes)))
            for plane in planes:
                if min(plane.shape) < side if side else plane.shape not in sizes:
                    raise ValueError(f"{path} has a plane of shape {plane.shape}; choose a size with --crop")
                state = nearest(255 * plane, labels).astype(np.uint8)
                parts.append(random_crops(state, side, crop_count, rng) if side else state[None])
        return np.concatenate(parts)

    return states(paths, _CROPS), states(held, _CROPS // 20) if held else False, labels
