"""Studies over sizes, temperatures and samples of disorder."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..analysis import Estimate
from ..model import Model, require_model
from ..runtime.checkpoints import checkpointing, digest
from ..runtime.checks import whole_number
from ..runtime.display import Table
from ..runtime.memory import require_memory
from ..runtime.results import Recorded
from ..runtime.seeds import Seed, generator, recorded
from ..runtime.tasks import Context, require_executor, running
from ..runtime.threads import Workers
from ..structure.fingerprints import fingerprint
from .measuring import FORMS
from .request import Request
from .thermodynamics import NAMES
lazy from ..plot.studies import plot_study

QUANTITIES = (*NAMES, "overlap", "overlap_binder")


@dataclass(frozen=True, eq=False, repr=False)
class Study(Recorded):
    """`study["energy"]` is a mean over the samples, with `.value` and `.error` (size, temperature).

    The names are those of `Curve`. The error is from the scatter of the samples, which holds their Monte
    Carlo noise too; for a single sample it is that noise. A sample that is not frustrated has NaN for its
    overlap.

    Attributes:
        by_sample: The same before averaging, each of shape (size, sample, temperature).
        converged: Of that shape too.
    """

    sizes: tuple[int, ...]
    temperatures: np.ndarray
    by_sample: dict[str, Estimate]
    converged: np.ndarray

    _axes = "size", "temperature"

    def __getitem__(self, name: str) -> Estimate:
        if name not in self.by_sample:
            raise KeyError(f"this study has no {name!r}; it has {', '.join(self.by_sample)}")
        each, samples = self.by_sample[name], self.converged.shape[1]
        error = each.value.std(axis=1, ddof=1) / samples**0.5 if samples > 1 else each.error[:, 0]
        return Estimate(each.value.mean(axis=1), error, name)

    def columns(self) -> dict[str, Any]:
        """A row for each size and temperature. "converged" is the share of the samples that did."""
        columns = dict(
            zip(self._axes, np.meshgrid(self.sizes, self.temperatures, indexing="ij"), strict=True)
        )
        for name in self.by_sample:
            columns |= {name: self[name].value, f"{name}_error": self[name].error}
        return {
            name: each.ravel()
            for name, each in (columns | {"converged": self.converged.mean(axis=1)}).items()
        }

    def plot(self) -> Any:
        """A matplotlib figure of the means, with a curve for each size."""
        return plot_study(self)

    def table(self) -> str:
        """The main means as text. `1.234(56)` is 1.234 ± 0.056."""
        return self._as_table().text()

    def _as_table(self) -> Table:
        columns = self.columns()
        means = {name: Estimate(columns[name], columns[f"{name}_error"]) for name in self.main_quantities}
        return Table.of_columns(repr(self), {"size": columns["size"], "T": columns["temperature"], **means})

    @property
    def main_quantities(self) -> tuple[str, ...]:
        """Those that tables and figures show."""
        order = (
            ("overlap", "overlap_binder") if "overlap" in self.by_sample else ("order_parameter", "binder")
        )
        return "energy", "specific_heat", *order

    def __repr__(self) -> str:
        _, samples, temperatures = self.converged.shape
        failures = int(np.count_nonzero(~self.converged))
        verdict = f", {failures:,} of {self.converged.size:,} points not converged" if failures else ""
        return f"Study(sizes {list(self.sizes)}, {samples:,} samples, {temperatures} temperatures{verdict})"


def study(
    build: Callable[[int, np.random.Generator], Model],
    sizes: Sequence[int],
    temperatures: Any,
    *,
    samples: int = 1,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: Any = None,
    seed: Seed = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Study:
    """Sweep many samples of disorder at each size, and average over them (Edwards and Anderson, 1975).

    Args:
        build: `build(size, rng)` makes one sample's model, with all its randomness from `rng`.
        samples: At each size. Each is one task, which returns only its estimates.
        options: `sweeps`, `burn_in`, `method`, `chains`, `target_error` and `max_sweeps`, as for `sweep`.
        checkpoint, executor, seed, threads, progress: As for `sweep`.

    >>> import loglinear as ll
    >>> def glass(side, rng):
    ...     grid = ll.Grid((side, side), periodic=True)
    ...     return ll.ising(grid, rng.choice([-1, 1], len(grid.edges)))
    >>> study(glass, [4, 6], [2.0, 3.0], samples=5, sweeps=2000, seed=0)["energy"].value.round(0)
    array([[-1., -1.],
           [-1., -1.]])
    """
    if not callable(build):
        raise TypeError("build must be a function from a size and a generator to a Model")
    if "observables" in options:
        raise TypeError("a study takes no observables; use sweep")
    if not (sizes := tuple(sorted({whole_number("a size", size) for size in sizes}))):
        raise ValueError("a study needs at least one size")
    samples, request = whole_number("samples", samples), Request.checked(temperatures, **options)
    require_executor(executor)
    require_memory(
        600 * len(sizes) * samples * (8 + len(request.temperatures)), "this study", "use fewer samples"
    )
    parameters = {"sizes": sizes, "samples": samples, **request.parameters()}
    largest = require_model(build(sizes[-1], np.random.default_rng(0)))
    request.require_room(largest, 1 if executor else min(samples, Workers(threads).count))

    with checkpointing(checkpoint, lambda: {"call": "study", **parameters}, seed, FORMS) as (journal, seed):
        record, entropy = recorded(seed), int(generator(seed).integers(2**63))

        def built() -> Iterator[tuple[Model, np.random.Generator]]:
            for size in reversed(sizes):  # The longest first, so that none is left to run alone.
                for sample in range(samples):
                    rng = np.random.default_rng([entropy, size, sample])
                    yield require_model(build(size, rng)), rng

        journal.require("models", lambda: digest([fingerprint(model.lowered) for model, _ in built()]))
        with running("study", journal, executor, threads, progress) as context:
            tasks = (partial(_summarise, request, *each) for each in built())
            summaries = np.array(context.run(tasks, len(sizes) * samples))
    # To (measure, size, sample, temperature).
    *estimates, converged = np.moveaxis(
        summaries.reshape(len(sizes), samples, *summaries.shape[1:])[::-1], 2, 0
    )
    by_sample = {
        name: Estimate(values, errors, name)
        for name, values, errors in zip(QUANTITIES, estimates[::2], estimates[1::2], strict=True)
        if not np.isnan(values).all()
    }
    return Study(sizes, request.temperatures, by_sample, converged > 0, seed=record, parameters=parameters)


def _summarise(request: Request, model: Model, rng: np.random.Generator, context: Context) -> np.ndarray:
    """Rows of each quantity's value and error, NaN if it has none, and last whether it converged."""
    columns = request.run(model, rng, context).columns()
    headings = [*(name + ending for name in QUANTITIES for ending in ("", "_error")), "converged"]
    return np.array([columns.get(heading, request.temperatures * np.nan) for heading in headings], float)
