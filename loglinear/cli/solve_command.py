"""`loglinear solve`."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from ..model import Model
from ..runtime.checks import number_in
from ..runtime.text_files import write_output
from .options import add_command, add_run_options, chosen_seed, spare_inputs, writable
lazy from ..inference import log_partition, marginals, minimize
lazy from ..io import read_uai

_EXAMPLES = """\
  loglinear solve model.uai                          the marginals
  loglinear solve model.uai --task pr --evidence model.uai.evid
  loglinear solve model.uai.gz --task map --time-limit 10 -o model.MAP
  loglinear solve model.LG.xz --task mpe             entries are natural logarithms
"""
_MAP_TASKS = ("map", "mpe")


def add_to(commands: Any) -> None:
    summary = "Solve a model in a UAI file, and print the answer in the competition's format."
    parser = add_command(commands, "solve", summary, _EXAMPLES)
    parser.add_argument("model", help="a MARKOV or BAYES file: .uai or .LG, optionally .gz, .bz2 or .xz")
    parser.add_argument(
        "--task",
        choices=("pr", "mar", *_MAP_TASKS),
        type=str.lower,
        default="mar",
        help="pr: log10 of Z or of the evidence's probability; mar (default): the marginals; "
        "map or mpe: the most probable state",
    )
    parser.add_argument("--evidence", metavar="FILE", help="a count, then pairs of a variable and its label")
    parser.add_argument(
        "--method", default="auto", help="as in Python; default: auto, which is exact if it can be"
    )
    parser.add_argument(
        "--max-memory", type=float, default=4, metavar="GB", help="for exact inference (default: 4)"
    )
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="for --task map or mpe")
    add_run_options(parser, "a file for the answer (default: print it)", burn_in=False)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    if options.time_limit is not None and options.task not in _MAP_TASKS:
        raise ValueError("--time-limit is for --task map or mpe")
    path = options.output and writable(Path(options.output).expanduser())
    spare_inputs([path] if path else [], [options.model, options.evidence])
    model, seed = read_uai(options.model, options.evidence), chosen_seed(options)
    shared = {name: getattr(options, name) for name in ("method", "threads", "progress")}
    shared |= {"max_memory": 1e9 * number_in("--max-memory", options.max_memory, "(0, inf]"), "seed": seed}
    if options.task in _MAP_TASKS:
        words, verdict, is_exact = _likeliest(model, time_limit=options.time_limit, **shared)
    else:
        words, verdict, is_exact = (_partition if options.task == "pr" else _marginals)(model, **shared)
    write_output(f"{options.task.upper()}\n{' '.join(words)}\n", path)
    verdict += f", given {len(model.evidence):,} observed variables" if options.evidence else ""
    print(f"loglinear: {verdict}{'' if is_exact else f', seed {seed}'}", file=sys.stderr)


def _partition(model: Model, **options: Any) -> tuple[list[str], str, bool]:
    result = log_partition(model, **options)
    error = f", standard error {result.error / math.log(10):.2g}" if 0 < result.error < math.inf else ""
    return [f"{result.value / math.log(10):.12g}"], result.verdict + error, result.exact


def _marginals(model: Model, **options: Any) -> tuple[list[str], str, bool]:
    result, words = marginals(model, **options), [str(model.domain.size)]
    for row, count in zip(result.probabilities.tolist(), model.lowered.labels.counts.tolist(), strict=True):
        words += [str(count), *(f"{chance:.10g}" for chance in row[:count])]
    return words, result.verdict, result.exact


def _likeliest(model: Model, **options: Any) -> tuple[list[str], str, bool]:
    result = minimize(model, **options)
    return list(map(str, [model.domain.size, *result.state.tolist()])), result.verdict, result.optimal
