"""The model and evidence files of the UAI inference competitions."""

import math
import os
from collections.abc import Iterator, Mapping

import numpy as np

from ..domains import Scopes
from ..domains.labels import MAX_LABELS
from ..features import Feature, costs, energy_table
from ..model import Model, require_model
from ..runtime.text_files import get_format_suffix, open_text_output
from ..structure.tables import LARGEST_EXPONENT
from .numbers import Numbers

MAX_ARITY = 60  # NumPy's arrays have 64 axes at most.
_MAX_LISTED_LABELS = 2**21
_MAX_LABELS_PER_NUMBER = 16
_MAX_COPIES = 1000
_LOGARITHMIC_SUFFIX = ".lg"


def read_uai(
    path: str | os.PathLike[str], evidence: str | os.PathLike[str] | Mapping[int, int] | None = None
) -> Model:
    """Read a MARKOV or BAYES file. Variables and labels count from 0, and an energy is `-log(entry)`.

    Args:
        path: The model. With the suffix .LG, entries are natural logarithms, and an energy is `-entry`.
            A further suffix .gz, .bz2 or .xz means that the file is compressed.
        evidence: An evidence file, or a mapping from variables to labels, to condition on.
    """
    numbers = Numbers(path, ("MARKOV", "BAYES"), get_format_suffix(path) == _LOGARITHMIC_SUFFIX)
    counts = [
        numbers.whole(f"the number of labels of variable {variable}", 1, MAX_LABELS)
        for variable in range(numbers.count("the number of variables", 1))
    ]
    _check_label_counts(numbers, counts)
    scopes = [
        _scope(numbers, factor, len(counts)) for factor in range(numbers.count("the number of factors"))
    ]
    features = list(_features(numbers, scopes, counts))
    if numbers.left:
        numbers.refuse(f"{numbers.left:,} more numbers follow the last of the {len(scopes):,} tables")
    model = Model(
        range(len(counts)), counts[0] if len(set(counts)) == 1 else dict(enumerate(counts)), features
    )
    if evidence is None:
        return model
    return model.condition(evidence if isinstance(evidence, Mapping) else _read_evidence(evidence, counts))


def write_uai(model: Model, path: str | os.PathLike[str]) -> None:
    """Write any model as a MARKOV file with the same energies, in the format that the suffix of `path` names.

    Variables and labels become their positions, and evidence becomes tables of zeros and a one. Where
    `exp(-energy)` would not fit a float, the factor is written as several equal ones. With the suffix .LG,
    entries are `-energy` itself. A further suffix .gz, .bz2 or .xz compresses the file.

    >>> import tempfile
    >>> import loglinear as ll
    >>> path = f"{tempfile.mkdtemp()}/chain.uai"
    >>> write_uai(ll.ising(ll.Grid(3)), path)
    >>> round(read_uai(path).energy([0, 0, 0]), 12)
    -2.0
    """
    label_counts = require_model(model).lowered.labels.counts.tolist()
    if get_format_suffix(path) == _LOGARITHMIC_SUFFIX:
        factors = [(scope, 0.0 - table) for scope, table in model.energy_tables().items()]
    else:
        factors = list(_compute_potentials(model))
    with open_text_output(path) as file:
        print(
            "MARKOV", len(label_counts), " ".join(map(str, label_counts)), len(factors), sep="\n", file=file
        )
        for scope, _ in factors:
            print(len(scope), *scope, file=file)
        for _, table in factors:
            print("", table.size, " ".join(map(repr, table.ravel().tolist())), sep="\n", file=file)


def _compute_potentials(model: Model) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Yield scopes with tables of `exp(-energy)`, split into equal factors that fit float64."""
    for scope, table in model.energy_tables().items():
        max_energy = np.abs(table).max(where=table < np.inf, initial=1)
        copy_count = math.ceil(max_energy / LARGEST_EXPONENT)
        if copy_count > _MAX_COPIES:
            raise OverflowError(
                f"scope {tuple(map(model.domain.variable, scope))} has an energy of magnitude "
                f"{max_energy:g}, too large for a table of exp(-energy); "
                "end the file's name in .LG to write logarithms"
            )
        yield from [(scope, np.exp(-table / copy_count))] * copy_count


def _check_label_counts(numbers: Numbers, label_counts: list[int]) -> None:
    """Raise ValueError if listing the labels would cost far more time or memory than parsing the file."""
    distinct_count = len(set(label_counts))
    if distinct_count * max(label_counts) > _MAX_LISTED_LABELS:
        numbers.refuse(
            f"{distinct_count:,} different numbers of labels, up to {max(label_counts):,}, are too many", 1
        )
    # A variable in a factor has at least one table entry per label, so only unused variables can exceed this.
    limit = _MAX_LISTED_LABELS + _MAX_LABELS_PER_NUMBER * len(numbers.values)
    if sum(label_counts) > limit:
        numbers.refuse(
            f"the variables have {sum(label_counts):,} labels in total, but the limit for a file of "
            f"{len(numbers.values):,} numbers is {limit:,}",
            1,
        )


def _scope(numbers: Numbers, factor: int, size: int) -> list[int]:
    arity = numbers.whole(f"the number of variables of factor {factor}", 0, min(size, MAX_ARITY))
    scope = [numbers.whole(f"a variable of factor {factor}", 0, size - 1) for _ in range(arity)]
    if len(set(scope)) < arity:
        numbers.refuse(f"factor {factor} has a variable twice: {scope}", numbers.at - 1)
    return scope


def _features(numbers: Numbers, scopes: list[list[int]], counts: list[int]) -> Iterator[Feature]:
    """One feature for all the tables of each shape. The last variable of a scope varies fastest."""
    by_shape: dict[tuple[int, ...], list[tuple[list[int], int]]] = {}
    for factor, scope in enumerate(scopes):
        shape = tuple(counts[variable] for variable in scope)
        size = numbers.count(f"the size of table {factor}")
        if size != math.prod(shape):
            numbers.refuse(
                f"the size of table {factor} is {size:,}, but its variables {scope} need "
                f"{math.prod(shape):,}; the table before it may be too short or too long",
                numbers.at - 1,
            )
        by_shape.setdefault(shape, []).append((scope, numbers.at))
        numbers.at += size
    for shape, rows in by_shape.items():
        positions, firsts = zip(*rows, strict=True)
        energies = 0.0 - numbers.logarithms(np.add.outer(firsts, np.arange(math.prod(shape))))
        if shape:
            yield Feature(Scopes.from_positions(positions), costs(energies.reshape(-1, *shape)))
        else:
            yield Feature((), energy_table(energies.sum()))


def _read_evidence(path: str | os.PathLike[str], counts: list[int]) -> dict[int, int]:
    """A count, then pairs of a variable and its label. Older files start with the number of samples."""
    numbers = Numbers(path)
    evidence: dict[int, int] = {}
    if not numbers.left:
        return {}
    if numbers.left % 2 == 0 and numbers.values[0] == 1:
        numbers.at = 1
    pairs = numbers.whole("the number of observed variables", 0)
    if numbers.left != 2 * pairs:
        numbers.refuse(
            f"{pairs:,.15g} observed variables need {2.0 * pairs:,.15g} more numbers, but {numbers.left:,} "
            "follow; an evidence file holds one sample: a count, then pairs of a variable and its label",
            numbers.at - 1,
        )
    for _ in range(pairs):
        variable = numbers.whole("an observed variable", 0, len(counts) - 1)
        label = numbers.whole(f"the label of variable {variable}", 0, counts[variable] - 1)
        if evidence.setdefault(variable, label) != label:
            numbers.refuse(
                f"variable {variable} is observed as both {evidence[variable]} and {label}", numbers.at - 1
            )
    return evidence
