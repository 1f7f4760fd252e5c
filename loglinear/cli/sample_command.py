"""`loglinear sample`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.files import replacing
from ..runtime.memory import require_memory
from .models import add_model_options, build_model, describe, transition
from .options import METHODS, add_command, add_run_options, chosen_seed, count, output_paths
lazy from ..plot.animation import save_snapshot
lazy from ..sampling import sample

_EXAMPLES = """\
  loglinear sample                                  a snapshot of the critical Ising model
  loglinear sample --model potts --labels 5 -T 0.8 -o potts.png
  loglinear sample -T 1.5 --quench -o quench.gif    domains that grow from a random start
  loglinear sample --draws 1000 --thin 50 --size 32 -o states.npy
"""
_QUENCH_BYTES_PER_SITE = 10  # An int64 index and an int16 label
_FORMATS = (".png", ".gif", ".npy")


def add_to(commands: Any) -> None:
    summary = "Draw states of a lattice model; write a snapshot, an animation or an array."
    parser = add_command(commands, "sample", summary, _EXAMPLES)
    parser.add_argument("-T", "--temperature", type=float, metavar="T", help="default: the transition")
    parser.add_argument(
        "--draws", type=count, default=100, metavar="N", help="frames or states (default: 100)"
    )
    parser.add_argument(
        "--thin", type=count, default=1, metavar="N", help="sweeps between draws (default: 1)"
    )
    parser.add_argument(
        "--method", choices=METHODS, help="default: one that mixes; gibbs with --quench or --burn-in"
    )
    parser.add_argument("--quench", action="store_true", help="start at random, with no burn-in")
    add_model_options(parser, sizes=None)
    add_run_options(
        parser, "a .png, .gif or .npy file (default: both sample.png and sample.gif, then sample-2, ...)"
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    seed, suffix = chosen_seed(options), Path(options.output or "").suffix.lower()
    model = build_model(options, options.size, seed, default_sites=128**2)
    paths = output_paths(options.output, "sample", [suffix] if suffix in _FORMATS else _FORMATS[:2])
    temperature = transition(options) if options.temperature is None else options.temperature
    rng, burn_in = np.random.default_rng(seed), options.burn_in
    start: Any = None
    if options.quench:
        require_memory(_QUENCH_BYTES_PER_SITE * model.domain.size, "--quench", "use a smaller lattice")
        start = rng.choice(np.array(model.labels, np.int16), model.domain.shape)
        burn_in = burn_in or 0
    dtype, keep = np.min_scalar_type(-len(model.labels)), suffix != ".png"
    result = sample(
        model,
        options.draws,
        temperature=temperature,
        thin=options.thin,
        method=options.method,
        burn_in=burn_in,
        init=start,
        keep_states=keep,
        dtype=dtype,
        seed=rng,
        threads=options.threads,
        progress=options.progress,
    )
    for path in paths:
        if path.suffix == ".png":
            save_snapshot(model, result.last[0], path)
        elif path.suffix == ".gif":
            result.animate(path)
        else:
            with replacing(path) as temporary:
                np.save(temporary, result.states[0])
    print(f"{describe(options, model)}, T = {temperature:g}, seed {seed}")
    energy = result.energy[0, -1] / model.domain.size
    order = result.order_parameter[0, -1]
    print(f"Last draw: energy per site {energy:.4f}, |m| {order:.4f}.")
    status = "converged" if result.converged else "not converged"
    print(f"Method {result.method}: {status}, effective sample size {result.ess:,.0f}.")
    if options.quench and suffix == ".npy":
        print("A quench is out of equilibrium: `loglinear fit` cannot recover J and h from these states.")
    print("Wrote", " and ".join(map(str, paths)))
