"""Choosing the labels of each variable, and with them the kind of model that `loglinear fit` learns."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..io.table_cells import Value
from ..io.table_validation import group_columns
from ..runtime.checks import brief
from .fit_data import MAX_LABEL_COUNT, Dataset

_MAX_DESCRIBED_LABEL_SETS = 6


@dataclass(frozen=True)
class LabelCoding:
    """`kind` is "categorical" if the columns have unrelated categories, so that equality means nothing."""

    kind: Literal["ising", "potts", "categorical"]
    label_sets: list[list[Value]]  # One per variable, or one that all share.

    def get_labels(self, variable: int) -> list[Value]:
        return self.label_sets[variable if len(self.label_sets) > 1 else 0]

    def get_model_labels(self) -> list[list[int]]:
        """The integers that stand for `label_sets` in the model."""
        if self.kind == "ising":
            return [[-1, 1]]
        if self.kind == "categorical":
            return [list(range(len(labels))) for labels in self.label_sets]
        distinct = dict.fromkeys(label for labels in self.label_sets for label in labels)
        number_by_label = {label: number for number, label in enumerate(distinct)}
        return [[number_by_label[label] for label in labels] for labels in self.label_sets]

    def encode_states(self, dataset: Dataset) -> np.ndarray:
        indices = dataset.encode_labels(self.label_sets)
        model_labels = self.get_model_labels()
        if len(model_labels) == 1:
            return np.asarray(np.array(model_labels[0], np.int8)[indices])
        columns = zip(model_labels, indices.T, strict=True)
        return np.stack([np.array(labels, np.int8)[column] for labels, column in columns], axis=1)

    def describe_model(self) -> str:
        if self.kind == "ising":
            pairs = [
                f"{low} as -1 and {high} as +1" for low, high in dict.fromkeys(map(tuple, self.label_sets))
            ]
            if len(pairs) > _MAX_DESCRIBED_LABEL_SETS:
                pairs[_MAX_DESCRIBED_LABEL_SETS:] = ["..."]
            return f"Ising model with {'; '.join(pairs)}"
        if self.kind == "potts":
            return f"{len(set().union(*self.label_sets))}-state Potts model"
        return "Pairwise model with each column's own categories"


def choose_label_coding(dataset: Dataset, is_lattice: bool, has_l2_penalty: bool) -> LabelCoding:
    values = dataset.values
    if len(values) < 2 or (is_lattice and len(values) > MAX_LABEL_COUNT):
        raise ValueError(
            f"the samples need 2 to {MAX_LABEL_COUNT} different values, and {dataset.path} has "
            f"{len(values):,}: {brief(values)}"
        )
    if is_lattice or len(values) == 2:
        return LabelCoding("ising" if len(values) == 2 else "potts", [values])
    code_sets = [
        np.unique(column).tolist() for column in dataset.codes.reshape(-1, dataset.codes.shape[-1]).T
    ]
    label_sets = [[values[code] for code in codes] for codes in code_sets]
    for variable, labels in enumerate(label_sets):
        if len(labels) > MAX_LABEL_COUNT:
            raise ValueError(
                f"{dataset.path}: {dataset.describe_variable(variable)} has {len(labels):,} values, "
                f"and the limit is {MAX_LABEL_COUNT}; choose other columns with --columns"
            )
    if max(map(len, label_sets)) <= 2:
        return LabelCoding("ising", _complete_pairs(dataset, label_sets))
    if len(values) > MAX_LABEL_COUNT or not _has_common_categories(code_sets):
        return LabelCoding("categorical", label_sets)
    # Without a penalty, the field of a label that a column lacks is -inf, which is the same as omitting it.
    is_shared = has_l2_penalty or all(labels == values for labels in label_sets)
    return LabelCoding("potts", [values] if is_shared else label_sets)


def _complete_pairs(dataset: Dataset, label_sets: list[list[Value]]) -> list[list[Value]]:
    """A constant column takes the pair of labels of another column that has its value."""
    pair_by_label = {label: labels for labels in label_sets if len(labels) == 2 for label in labels}
    for variable, labels in enumerate(label_sets):
        if labels[0] not in pair_by_label:
            raise ValueError(
                f"{dataset.path}: {dataset.describe_variable(variable)} is always {brief(labels[0])}; "
                "choose other columns with --columns"
            )
    return [labels if len(labels) == 2 else pair_by_label[labels[0]] for labels in label_sets]


def _has_common_categories(code_sets: list[list[int]]) -> bool:
    """Whether shared values connect all columns, and at least half of the values are shared."""
    column_counts = Counter(code for codes in code_sets for code in codes)
    shared_count = sum(count > 1 for count in column_counts.values())
    return len(set(group_columns(code_sets))) == 1 and 2 * shared_count >= len(column_counts)
