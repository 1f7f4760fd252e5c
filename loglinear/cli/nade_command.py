"""The options of `loglinear nade`, and its training."""

import argparse
from typing import Any

import numpy as np

from .. import masks
from .nade_filling import run_inpaint, run_sample
from .options import (
    add_action,
    add_command,
    add_run_options,
    chosen_seed,
    count,
    output_paths,
    spare_checkpoint,
    spare_inputs,
)
from .table_options import add_table_options
lazy from ..domains import Grid, Names
lazy from ..io import save
lazy from ..nade import OrderlessNADE
lazy from .nade_data import MOST_LABELS, load_training_data

# As in `nade`, which would load Numba before `--help` could answer.
STRATEGIES = ("orderless", "greedy", "antigreedy", "gibbs")
LOSSES = ("cross-entropy", "squared-emd", "absolute-emd")

_EXAMPLES = """\
  loglinear nade train digits.npy -o digits.npz --time-limit 300
  loglinear nade train survey.csv --columns 2-9
  loglinear nade train photos/ --masks contiguous --crop 64 --levels 16
  loglinear nade sample digits.npz --count 16 -o new.png
  loglinear nade inpaint nade.npz photo.png --hole 32 --strategy greedy
  loglinear nade inpaint digits.npz test.npy --mask observed.npy
"""


def add_to(commands: Any) -> None:
    summary = "Train an orderless NADE on arrays, tables or images; draw from it; fill holes with it."
    actions = add_command(commands, "nade", summary, _EXAMPLES).add_subparsers(
        metavar="ACTION", required=True
    )

    train = add_action(actions, "nade train", "Learn from samples.", _EXAMPLES, _train)
    train.add_argument("data", help="a .npy array of shape (sample, ...), a table, or a directory of images")
    train.add_argument("--valid", metavar="DATA", help="for early stopping (default: a tenth of the data)")
    train.add_argument(
        "--levels", type=count, metavar="N", help="round to N levels (default: 16 for pictures)"
    )
    train.add_argument(
        "--crop", type=count, metavar="SIDE", help="random squares (default: 64 for large pictures)"
    )
    train.add_argument("--periodic", action="store_true", help="the lattice wraps round")
    train.add_argument("--network", choices=("auto", "convolutional", "dense"), default="auto")
    train.add_argument("--channels", type=count, metavar="N", help="default: 32, or 512 if dense")
    train.add_argument("--masks", choices=masks.__all__, default="orderless")
    train.add_argument("--loss", choices=LOSSES, default=LOSSES[0])
    train.add_argument("--epochs", type=float, metavar="N", help="default: up to about twenty minutes' work")
    train.add_argument("--time-limit", type=float, metavar="SECONDS")
    train.add_argument(
        "--checkpoint",
        metavar="FILE",
        help="keep the work so far; the same command continues (default seed: 0)",
    )
    add_table_options(train)
    add_run_options(train, "a .npz file (default: nade.npz, then nade-2.npz, ...)", burn_in=False)

    sample = add_action(actions, "nade sample", "Draw new states.", _EXAMPLES, run_sample)
    inpaint = add_action(
        actions, "nade inpaint", "Fill the hidden sites of states or a picture.", _EXAMPLES, run_inpaint
    )
    for action in sample, inpaint:
        action.add_argument("net", help="a file from `nade train`")
        action.add_argument("--strategy", choices=STRATEGIES, default=STRATEGIES[0])
        action.add_argument("-T", "--temperature", type=float, default=1.0, metavar="T", help="default: 1")
        add_run_options(action, "a .png or .npy file", burn_in=False)
    sample.add_argument("--count", type=count, default=16, metavar="N", help="default: 16")
    inpaint.add_argument("input", help="a .npy array of states, or a picture")
    hidden = inpaint.add_mutually_exclusive_group(required=True)
    hidden.add_argument("--mask", metavar="FILE", help="a picture or .npy array; light or True means known")
    hidden.add_argument("--hole", type=count, metavar="SIDE", help="hide a box in the middle")


def _train(options: argparse.Namespace) -> None:
    (path,) = spare_inputs(output_paths(options.output, "nade", [".npz"]), [options.data, options.valid])
    spare_checkpoint([path], options.checkpoint)
    # The crops are drawn before the checkpoint is opened, so it cannot supply the seed.
    seed = 0 if options.checkpoint and options.seed is None else chosen_seed(options)
    rng = np.random.default_rng(seed)
    if options.levels is not None and not 2 <= options.levels <= MOST_LABELS:
        raise ValueError(f"--levels must be from 2 to {MOST_LABELS}, got {options.levels}")
    data = load_training_data(options, rng)
    is_table = data.states.ndim == 2 and not options.periodic and options.network != "convolutional"
    domain = Names(data.names) if is_table and data.names else Grid(data.states.shape[1:], options.periodic)
    labels = (
        data.label_sets[0] if len(data.label_sets) == 1 else dict(zip(domain, data.label_sets, strict=True))
    )
    network = "dense" if is_table else options.network
    nade = OrderlessNADE(domain, labels, network=network, channels=options.channels, seed=rng)
    names = "masks", "loss", "epochs", "time_limit", "checkpoint", "threads", "progress"
    try:
        nade.fit(data.states, data.valid, **{name: getattr(options, name) for name in names})
    except KeyboardInterrupt:
        if len(nade.history):
            save(nade, path)
            print(f"Wrote the best net so far to {path}")
        raise
    save(nade, path)
    print(f"{nade}, from {len(data.states):,} samples with seed {seed}")
    if not np.isnan(best := nade.history[:, 2].min()):
        print(f"Validation loss ({options.loss}, {options.masks} masks): {best:.5g} per sample")
    print("Wrote", path)
