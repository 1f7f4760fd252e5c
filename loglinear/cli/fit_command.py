"""`loglinear fit`."""

import argparse
import math
from typing import Any

import numpy as np

from ..runtime.files import write_csv
from .options import add_command, add_run_options, chosen_seed, count, output_paths, spare_inputs
from .table_options import add_table_options
lazy from ..analysis.errors import with_error
lazy from ..learning import fit
lazy from .couplings import ModelTemplate, WeightRow, build_lattice_template, build_table_template
lazy from .fit_data import (
    Dataset,
    get_state_shape,
    has_serial_correlation,
    load_training_data,
    load_validation_data,
)
lazy from .fit_lattice import choose_lattice, describe_lattice, get_dimension
lazy from .label_coding import LabelCoding, choose_label_coding

_EXAMPLES = """\
  loglinear fit samples.csv                      a coupling for every pair of columns; writes fit.csv
  loglinear fit samples.csv --l1 300 -o graph    most couplings become 0, and the rest are the graph
  loglinear fit survey.csv --columns 2-9         only these columns
  loglinear fit states.npy                       lattices, shape (sample, *shape): one coupling
"""
_MAX_PRINTED_ROWS = 20
_MAX_ERROR_COUNT = 1000  # The standard errors of more weights would take far longer than the fit.


def add_to(commands: Any) -> None:
    summary = "Learn the couplings and fields of an Ising model (two values) or a Potts model (more)."
    parser = add_command(commands, "fit", summary, _EXAMPLES)
    parser.add_argument("samples", help="a .npy array, or a CSV file with a row for each sample")
    parser.add_argument("--method", choices=("auto", "exact", "pseudolikelihood", "pcd"), default="auto")
    parser.add_argument(
        "--l1", type=float, default=0.0, metavar="X", help="a penalty on the couplings' absolute values"
    )
    parser.add_argument("--l2", type=float, default=0.0, metavar="X", help="a penalty on all squared weights")
    parser.add_argument("--valid", metavar="FILE", help="held-out samples to score")
    parser.add_argument(
        "--independent",
        action=argparse.BooleanOptionalAction,
        help="whether the standard errors assume independent samples (default: for uncorrelated table rows)",
    )
    add_table_options(parser)
    _add_lattice_options(parser)
    add_run_options(parser, "a .csv file (default: fit.csv, then fit-2.csv, ...)", burn_in=False)
    parser.set_defaults(run=_run)


def _add_lattice_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("lattices (by default inferred from the samples)")
    group.add_argument("--lattice", choices=("chain", "square", "triangular", "cubic"))
    group.add_argument(
        "--dimension", type=count, metavar="D", help="the last D axes of an array are a sample"
    )
    boundary = group.add_mutually_exclusive_group()
    boundary.add_argument("--periodic", action="store_true", default=None, help="periodic boundaries")
    boundary.add_argument(
        "--open", action="store_false", default=None, dest="periodic", help="open boundaries"
    )
    group.add_argument(
        "--per-bond",
        action=argparse.BooleanOptionalAction,
        help="a coupling for each bond, as in a spin glass",
    )


def _run(options: argparse.Namespace) -> None:
    (path,) = spare_inputs(output_paths(options.output, "fit", [".csv"]), [options.samples, options.valid])
    dataset = load_training_data(options)
    shape = get_state_shape(dataset.codes.shape, get_dimension(options))
    is_lattice = len(shape) > 1 or options.periodic is not None or options.lattice is not None
    coding = choose_label_coding(dataset, is_lattice, has_l2_penalty=options.l2 > 0)
    valid = coding.encode_states(load_validation_data(options, dataset)) if options.valid else None
    sample_count = dataset.codes.size // math.prod(shape)
    print(f"{coding.describe_model()}, from {sample_count:,} samples of shape {shape}")
    template = _build_template(dataset, shape, coding, is_lattice, options)
    has_tied_coupling = not np.ndim(template.model.features[0].weight)
    # Exact standard errors would take two passes over the lattice's junction tree for each bond.
    prefers_pseudolikelihood = options.method == "auto" and is_lattice and not has_tied_coupling
    seed = chosen_seed(options)
    result = fit(
        template.model,
        _arrange_chains(coding.encode_states(dataset), shape, is_lattice, options.independent),
        method="pseudolikelihood" if prefers_pseudolikelihood else options.method,
        l1={"coupling": options.l1},
        l2=options.l2,
        valid=valid,
        seed=seed,
        threads=options.threads,
        progress=options.progress,
    )
    errors = result.errors if len(result.weights) <= _MAX_ERROR_COUNT else None
    rows = template.build_rows(result.weights, errors)
    write_csv(path, dict(zip(WeightRow._fields, zip(*rows, strict=True), strict=True)))

    method = {"exact": "exact likelihood", "pcd": f"pcd with seed {seed}"}.get(result.method, result.method)
    print(f"Fitted by {method}{'' if result.converged else '; not converged'}")
    _print_weights(rows, has_tied_coupling)
    if not (is_lattice or result.converged or dataset.table):
        print("If the columns are the sites of a chain, pass --lattice chain to fit one coupling")
    if result.held_out:
        print(f"Held-out {result.held_out}")
    print("Wrote", path)


def _build_template(
    dataset: Dataset,
    shape: tuple[int, ...],
    coding: LabelCoding,
    is_lattice: bool,
    options: argparse.Namespace,
) -> ModelTemplate:
    if not is_lattice:
        return build_table_template(dataset.names, shape[0], coding)
    choice = choose_lattice(dataset.codes.reshape(-1, *shape), len(dataset.values), options)
    print(describe_lattice(choice, options))
    return build_lattice_template(choice.grid, coding, choice.per_bond)


def _arrange_chains(
    states: np.ndarray, shape: tuple[int, ...], is_lattice: bool, independent: bool | None
) -> np.ndarray:
    """`fit` allows for autocorrelation only in states of shape (chain, draw, *shape)."""
    batch_shape = states.shape[: -len(shape)]
    if independent is None and not is_lattice and len(batch_shape) == 1:
        independent = not has_serial_correlation(states)
        if not independent:
            print(
                "The errors allow for correlated successive rows; if they are only sorted, pass --independent"
            )
    if independent or not batch_shape:
        return states.reshape(-1, *shape)
    return states.reshape(-1, batch_shape[-1], *shape)


def _print_weights(rows: list[WeightRow], has_tied_coupling: bool) -> None:
    if not has_tied_coupling:
        rows = sorted((row for row in rows if row.kind == "coupling"), key=lambda row: -abs(row.weight))
        suffix = f". The {_MAX_PRINTED_ROWS} strongest:" if len(rows) > _MAX_PRINTED_ROWS else ""
        print(f"Couplings that are not 0: {len(rows):,}{suffix}")
    for row in rows[:_MAX_PRINTED_ROWS]:
        number = with_error(row.weight, row.error) if row.error else f"{row.weight:.4g}"
        name = row.kind if has_tied_coupling else f"{row.a} - {row.b}"
        print(f"  {number:>12}  {name} {row.label}".rstrip())
