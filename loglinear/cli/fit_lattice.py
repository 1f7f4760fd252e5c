"""The lattice of `loglinear fit`: from the options where they are given, and otherwise from the samples."""

import argparse
from dataclasses import replace

import numpy as np

from ..domains import Grid
from .disorder_detection import detect_disordered_lattice, has_mixed_signs
from .lattice_detection import LatticeChoice, detect_uniform_model

_DIMENSIONS = {"chain": 1, "triangular": 2, "cubic": 3}


def get_dimension(options: argparse.Namespace) -> int | None:
    implied = _DIMENSIONS.get(options.lattice)
    if implied and options.dimension not in (None, implied):
        raise ValueError(f"--lattice {options.lattice} has {implied} dimensions, not {options.dimension}")
    return implied or options.dimension


def choose_lattice(states: np.ndarray, label_count: int, options: argparse.Namespace) -> LatticeChoice:
    """`states` are label indices, shape (sample, *shape)."""
    is_triangular: bool | None = options.lattice == "triangular"
    if options.lattice is None and states.ndim == 3 and min(states.shape[1:]) > 1:
        is_triangular = None
    model, choice = detect_uniform_model(states, label_count, options.periodic, is_triangular)
    is_binary = label_count == 2
    per_bond = is_binary and has_mixed_signs(states, model) if options.per_bond is None else options.per_bond
    if not (per_bond and is_binary):
        return replace(choice, per_bond=per_bond)
    choice = detect_disordered_lattice(states, options.periodic, is_triangular)
    if options.per_bond is None and not (options.l1 or options.l2):
        _check_bonds_vary(states, choice.grid)
    return choice


def describe_lattice(choice: LatticeChoice, options: argparse.Namespace) -> str:
    grid = choice.grid
    name = {1: "chain", 2: "square", 3: "cubic"}.get(grid.ndim, "hypercubic")
    if len(grid.offsets) > grid.ndim:
        name = "triangular"
    if choice.is_lattice_ambiguous:
        name += " (uncertain; pass --lattice)"
    elif options.lattice is None and grid.ndim == 2:
        name += " (inferred)"
    boundaries = ["periodic" if is_periodic else "open" for is_periodic in grid.periodic]
    boundary = boundaries[0] if len(set(boundaries)) == 1 else " x ".join(boundaries)
    if choice.is_boundary_ambiguous:
        boundary += " (uncertain; pass --periodic or --open)"
    elif options.periodic is None:
        boundary += " (inferred)"
    couplings = "one per bond" if choice.per_bond else "one for all bonds"
    if choice.per_bond and options.per_bond is None:
        couplings += " (inferred: they have both signs)"
    return f"Lattice: {name}. Boundary: {boundary}. Couplings: {couplings}."


def _check_bonds_vary(states: np.ndarray, grid: Grid) -> None:
    """The estimate of a bond's coupling is infinite if its spins always agree or always differ."""
    first, second = grid.edges.positions.T
    rows = states.reshape(len(states), -1)
    initial = rows[0, first] ^ rows[0, second]
    for row in rows[1:]:
        is_constant = row[first] ^ row[second] == initial
        first = first[is_constant]
        second = second[is_constant]
        initial = initial[is_constant]
        if not len(first):
            return
    raise ValueError(
        f"the couplings have both signs, as in a spin glass, but {len(first):,} of {len(grid.edges):,} bonds "
        f"never change in these {len(states):,} samples, so their couplings cannot be estimated; draw more "
        "samples or at a higher temperature, pass --l2 0.1, or fit one coupling with --no-per-bond"
    )
