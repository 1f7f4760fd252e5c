"""The models that the commands build."""

import argparse
import math
from functools import partial

import numpy as np

from ..constructors import ising, potts
from ..domains import Grid
from ..domains.grid import MAX_SITES
from ..features import Feature, indicator
from ..model import Model
from ..runtime.memory import require_memory
from .options import count

_MAX_DIMENSION = 16
_MAX_POTTS_LABELS = 4096  # The table of a bond has the square of this many entries.
_PEAK_BYTES_PER_BOND = {"potts": 100, "spin-glass": 132}  # Measured while building and lowering a model
_OFFSETS = {"triangular": [(1, 0), (0, 1), (1, 1)]}
# Critical temperatures of the Ising model at J = 1.
_KNOWN = {("square", 2): 2.26919, ("triangular", 2): 3.64096, ("square", 3): 4.5115, ("square", 1): 1.0}


def add_model_options(parser: argparse.ArgumentParser, sizes: str | None) -> None:
    group = parser.add_argument_group("model")
    several = "; with several, Tc is found" if sizes else ""
    group.add_argument(
        "--model", choices=("ising", "potts", "spin-glass"), help="default: ising, or potts with --labels"
    )
    group.add_argument(
        "--labels",
        type=partial(count, maximum=_MAX_POTTS_LABELS),
        metavar="K",
        help="of the Potts model (default: 3)",
    )
    group.add_argument(
        "--lattice", choices=("square", "triangular", "cubic"), default="square", help="default: square"
    )
    group.add_argument("--size", type=count, nargs=sizes, metavar="L", help=f"sites along each axis{several}")
    group.add_argument("--dimension", type=count, metavar="D", help="number of axes (default: 2)")
    group.add_argument(
        "--coupling",
        type=float,
        default=1.0,
        metavar="J",
        help="negative for an antiferromagnet (default: 1)",
    )
    group.add_argument(
        "--field", type=float, default=0.0, metavar="H", help="for Potts, it favours label 0 (default: 0)"
    )
    group.add_argument(
        "--disorder", choices=("bimodal", "gaussian"), help="a spin glass's couplings (default: bimodal, ±J)"
    )
    group.add_argument("--open", action="store_true", help="open edges instead of periodic ones")


def build_model(options: argparse.Namespace, size: int | None, seed: int, default_sites: int) -> Model:
    kind, dimension = _kind(options), _dimension(options)
    sites = 256 if kind == "spin-glass" and default_sites <= 4096 else default_sites
    side = size or max(2, 2 * round(sites ** (1 / dimension) / 2))
    if side**dimension > MAX_SITES:
        raise ValueError(
            f"--size {side} with --dimension {dimension} is too large: a grid has at most {MAX_SITES:,} sites"
        )
    grid = Grid((side,) * dimension, periodic=not options.open, offsets=_OFFSETS.get(options.lattice))
    if kind != "ising" and options.labels != 2:  # Two labels and one coupling need no storage per bond.
        require_memory(_PEAK_BYTES_PER_BOND[kind] * len(grid.edges), "this model", "use a smaller lattice")
    if kind == "potts":
        model = potts(grid, options.labels or 3, options.coupling)
        field = [Feature(grid.sites, -indicator(0), options.field, name="field")] if options.field else []
        return Model(grid, model.labels, [*model.features, *field])
    if kind == "ising":
        return ising(grid, options.coupling, options.field)
    rng, bonds = np.random.default_rng([seed, side]), len(grid.edges)
    draws = rng.normal(size=bonds) if options.disorder == "gaussian" else rng.choice([-1.0, 1.0], bonds)
    return ising(grid, options.coupling * draws, options.field)


def describe(options: argparse.Namespace, model: Model) -> str:
    names = {
        "ising": "Ising model",
        "potts": f"{options.labels or 3}-state Potts model",
        "spin-glass": "Spin glass",
    }
    return f"{names[_kind(options)]} on {model.domain!r}, J = {options.coupling:g}, h = {options.field:g}"


def transition(options: argparse.Namespace) -> float:
    """Roughly where the model orders, to centre default temperatures on. A chain or a 2D glass never does."""
    kind = _kind(options)
    dimension = _dimension(options)
    strength = abs(options.coupling) or 1
    if kind == "spin-glass":
        return 1.1 * strength
    lattice = "triangular" if options.lattice == "triangular" else "square"
    critical = strength * _KNOWN.get((lattice, dimension), 2 * dimension - 1.25)
    # The square lattice's exact dependence on the number of labels is close for the others too.
    return (
        critical * math.asinh(1) / 2 / math.log(1 + math.sqrt(options.labels or 3))
        if kind == "potts"
        else critical
    )


def _kind(options: argparse.Namespace) -> str:
    kind = options.model or ("potts" if options.labels else "spin-glass" if options.disorder else "ising")
    for option, owner in ("labels", "potts"), ("disorder", "spin-glass"):
        if getattr(options, option) and kind != owner:
            raise ValueError(f"--{option} goes with --model {owner}, not {kind}")
    return kind


def _dimension(options: argparse.Namespace) -> int:
    fixed = {"triangular": 2, "cubic": 3}.get(options.lattice)
    if fixed and options.dimension not in (None, fixed):
        raise ValueError(f"a {options.lattice} lattice has {fixed} dimensions, not {options.dimension}")
    if (dimension := fixed or options.dimension or 2) > _MAX_DIMENSION:
        raise ValueError(f"--dimension can be at most {_MAX_DIMENSION}, got {dimension}")
    return dimension
