"""`loglinear sweep`."""

import argparse
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..model import Model
from ..runtime.files import write_csv
from .models import add_model_options, build_model, describe, transition
from .options import METHODS, add_command, add_run_options, count, output_paths, save_figure, spare_checkpoint
lazy from ..physics import study
lazy from ..physics.crossings import NoCrossingError
lazy from ..physics.curve import stacked_columns
lazy from ..physics.measuring import FORMS
lazy from ..physics.request import Request
lazy from ..physics.scaling import refine_crossing
lazy from ..plot.scaling import plot_sizes
lazy from ..runtime.checkpoints import checkpointing
lazy from ..runtime.tasks import running

_EXAMPLES = """\
  loglinear sweep                                   the 2D Ising transition
  loglinear sweep --size 16 32 64                   and its Tc, from Binder crossings
  loglinear sweep --model potts --labels 3
  loglinear sweep --lattice triangular --size 48 --temperatures 3.4:3.9:21
  loglinear sweep --dimension 3 --size 12 --target-error 0.02 --seed 0 --output cubic
  loglinear sweep --coupling -1 --field 0.5         an antiferromagnet in a field
  loglinear sweep --model spin-glass --dimension 3 --size 6
"""
_SITES = 64**2  # By default.
_MAX_TEMPERATURES = 10_000
# The defaults, relative to the transition temperature.
_GLASS_TEMPERATURES = np.linspace(0.4, 2.2, 16)
_FERROMAGNET_TEMPERATURES = np.linspace(1.5, 3.5, 32) / 2.26919


def add_to(commands: Any) -> None:
    summary = "Measure a lattice model across temperatures; print a table, write a CSV and a figure."
    parser = add_command(commands, "sweep", summary, _EXAMPLES)
    around = "values, or FIRST:LAST:COUNT (default: 32 around the transition)"
    parser.add_argument("-T", "--temperatures", type=_temperatures, nargs="+", metavar="T", help=around)
    parser.add_argument(
        "--sweeps", type=count, metavar="N", help="at each temperature (default: up to 20,000, by size)"
    )
    parser.add_argument("--method", choices=("auto", *METHODS), default="auto", help="default: auto")
    target = (
        "sweep until the specific heat and susceptibility, or with several sizes Tc, have this relative error"
    )
    parser.add_argument("--target-error", type=float, metavar="E", help=target)
    parser.add_argument(
        "--samples", type=count, metavar="N", help="average over this many samples of disorder"
    )
    parser.add_argument(
        "--checkpoint", metavar="FILE", help="keep the work so far; the same command continues"
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://head:8786"
    )
    add_model_options(parser, sizes="+")
    add_run_options(parser, "writes NAME.csv and NAME.png (default: sweep, then sweep-2, ...)")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    paths = output_paths(options.output, "sweep", (".csv", ".png"))
    spare_checkpoint(paths, options.checkpoint)
    if options.target_error is not None and not 0 < options.target_error < 1:
        raise ValueError(f"--target-error must be between 0 and 1, got {options.target_error:g}")
    with _cluster(options.scheduler) as executor:
        (_sweep if options.samples is None else _study)(options, executor, *paths)


def _cluster(address: str | None) -> AbstractContextManager[Any]:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask: pip install 'loglinear[dask]'") from None
    return Client(address, timeout=10, set_as_default=False)


def _chosen_temperatures(options: argparse.Namespace, model: Model) -> np.ndarray:
    if options.temperatures:
        return np.concatenate(options.temperatures)
    # The choice lowers the model, which allocates memory, so the shorter default is checked first.
    Request.checked(_GLASS_TEMPERATURES, options.sweeps).check_memory(model.domain.size)
    is_glassy = model.lowered.order.is_frustrated
    relative_temperatures = _GLASS_TEMPERATURES if is_glassy else _FERROMAGNET_TEMPERATURES
    return (relative_temperatures * transition(options)).round(6)


def _sweep(options: argparse.Namespace, executor: Any, table: Path, figure: Path) -> None:
    def describe_run() -> dict[str, Any]:
        ignored = "run", "seed", "output", "threads", "progress", "checkpoint", "scheduler"
        chosen = {
            f"--{name.replace('_', '-')}": value
            for name, value in vars(options).items()
            if name not in ignored
        }
        return {"call": "loglinear sweep", **chosen}

    sizes = sorted(set(options.size or [None]))
    shared = {"method": options.method, "burn_in": options.burn_in}
    with (
        checkpointing(options.checkpoint, describe_run, options.seed, FORMS) as (journal, seed),
        running("sweeping", journal, executor, options.threads, options.progress) as context,
    ):
        assert isinstance(seed, int)
        models = [build_model(options, size, seed, _SITES) for size in sizes]
        rng = np.random.default_rng(seed)
        target, requests = options.target_error if len(models) == 1 else None, []
        for model in models:
            budget = int(np.clip(20_000 * _SITES // model.domain.size // len(models), 2000, 20_000))
            sweeps = options.sweeps or (None if target else budget)
            requests.append(
                Request.checked(
                    _chosen_temperatures(options, models[-1]), sweeps, target_error=target, **shared
                )
            )
            requests[-1].require_room(model)
        curves = [request.run(model, rng, context) for request, model in zip(requests, models, strict=True)]
        _report(options, curves, seed, table)
        plot, verdict = (
            (curves[0].plot, "") if len(curves) == 1 else _find_tc(options, curves, rng, context, shared)
        )
    save_figure(plot, figure)
    print(f"{verdict}Wrote {table} and {figure}")


def _study(options: argparse.Namespace, executor: Any, table: Path, figure: Path) -> None:
    def build(size: int, rng: np.random.Generator) -> Model:
        return build_model(options, size, int(rng.integers(2**63)), _SITES)

    model = build_model(options, max(options.size or [None]), 0, _SITES)
    names = "samples", "sweeps", "burn_in", "method", "target_error", "checkpoint"
    settings = {name: getattr(options, name) for name in (*names, "seed", "threads", "progress")}
    sizes = options.size or model.domain.shape[:1]
    result = study(build, sizes, _chosen_temperatures(options, model), executor=executor, **settings)
    try:
        result.to_csv(table)
    finally:  # The numbers are not lost if the disk is full.
        print(f"{result}, seed {result.seed}\n\n{result.table()}")
    save_figure(result.plot, figure)
    print(f"Wrote {table} and {figure}")


def _report(options: argparse.Namespace, curves: list[Any], seed: int, table: Path) -> None:
    try:
        write_csv(table, stacked_columns(curves, [curve.model.domain.shape[0] for curve in curves]))
    finally:  # The numbers are not lost if the disk is full.
        for curve in curves:
            print(f"{describe(options, curve.model)}\n{curve.duration}, seed {seed}\n\n{curve.table()}\n")


def _find_tc(
    options: argparse.Namespace,
    curves: list[Any],
    rng: np.random.Generator,
    context: Any,
    shared: dict[str, Any],
) -> tuple[Any, str]:
    """What draws the figure, and what to print."""
    if not curves[-1].model.lowered.order.is_clear:
        return partial(
            plot_sizes, curves
        ), "No Tc: this model has no simple order, and a glass needs many samples of disorder.\n"
    try:
        scaling = refine_crossing(
            curves, sorted(set(options.size)), options.target_error or 5e-4, 1_000_000, rng, context, **shared
        )
    except NoCrossingError as error:
        return partial(plot_sizes, curves), f"No Tc: {error}.\n"
    critical = scaling.critical_temperature
    mark = f" ({scaling.caveat})" if scaling.caveat else ""
    return (
        scaling.plot,
        f"Binder crossings: {scaling.crossings}\nTc = {critical.value:.5f} ± {critical.error:.5f}{mark}\n",
    )


def _temperatures(text: str) -> np.ndarray:
    try:
        if ":" not in text:
            return np.array([float(text)])
        first, last, number = text.split(":")
        if not float(number).is_integer():
            raise argparse.ArgumentTypeError(
                f"a range is FIRST:LAST:COUNT, with a count and no step; got {text!r}"
            )
        if count(number) > _MAX_TEMPERATURES:
            raise argparse.ArgumentTypeError(
                f"a range has at most {_MAX_TEMPERATURES:,} temperatures, got {text!r}"
            )
        return np.linspace(float(first), float(last), count(number))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected numbers such as 2.1 2.3, or 1.5:3.5:32; got {text!r}"
        ) from None
