"""The net, against a plain float64 version of it and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.special import log_softmax

import loglinear as ll
from loglinear.nade import OrderlessNADE
from loglinear.nade.batches import Batches
from loglinear.nade.losses import LOSSES
from loglinear.runtime.threads import Workers
from tests.strategies import grids, seeds


def shifted(array, step, grid, fill):
    """`array[example, site + step]`."""
    for axis, (move, length, wraps) in enumerate(zip(step, grid.shape, grid.periodic, strict=True), start=1):
        array, places = np.roll(array, -move, axis), np.arange(length) + move
        if not wraps:
            np.moveaxis(array, axis, 0)[(places < 0) | (places >= length)] = fill
    return array


def plain_logits(architecture, flat, states, observed):
    grid, labels, count = architecture.domain, architecture.labels, len(states)
    (table, places), layers = architecture.parameters(flat)[1:]
    codes = np.where(observed, states, labels)
    if architecture.is_dense:
        active = table[np.arange(grid.size), codes].sum(axis=1) + places
    else:
        codes = codes.reshape(count, *grid.shape)
        active = sum(
            own[shifted(codes, tap, grid, labels + 1)]
            for own, tap in zip(table, architecture.stencil, strict=True)
        )
        active = active + places.reshape(*grid.shape, -1)
    for dilation, (weights, bias) in zip([*architecture.dilations, 0], layers, strict=True):
        active, matrices = np.maximum(active, 0), np.concatenate(weights, axis=2)
        inputs = (
            [shifted(active, dilation * tap, grid, 0) for tap in architecture.stencil]
            if dilation
            else [active]
        )
        output = bias + sum(map(np.matmul, inputs, matrices, strict=True))
        active = active + output if bias is not layers[-1].bias else output
    return active[..., : architecture.outputs].reshape(count, -1, labels)


def plain_loss(name, logits, states, observed):
    logs, is_past = log_softmax(logits, axis=2), np.arange(logits.shape[2]) >= states[..., None]
    gaps = np.abs(np.exp(logs).cumsum(axis=2) - is_past)
    losses = {
        "cross-entropy": -np.take_along_axis(logs, states[..., None], 2),
        "squared-emd": gaps**2,
        "absolute-emd": gaps,
    }
    return sum(
        own[~mask].sum(axis=1).mean() * len(mask)
        for own, mask in zip(losses[name], observed, strict=True)
        if not mask.all()
    )


def random_net(grid, seed):
    rng = np.random.default_rng(seed)
    options = {"depth": 1 + seed % 3} if seed % 4 == 0 else {"dilations": rng.integers(0, 4, seed % 5)}
    nade = OrderlessNADE(
        grid, int(rng.choice([2, 3, 35])), channels=int(rng.choice([32, 64])), seed=seed, **options
    )
    nade.parameters.flat[:] += 0.05 * rng.normal(size=nade.architecture.size)
    return (
        nade,
        rng.integers(len(nade.labels), size=(3, grid.size)),
        rng.random((3, grid.size)) < [[0], [0.5], [1]],
    )


@given(grid=grids(), seed=seeds)
def test_losses_and_gradients(grid, seed):
    (nade, states, observed), name = random_net(grid, seed), list(LOSSES)[seed % 7 % 3]
    architecture, flat = nade.architecture, nade.parameters.flat.astype(float)
    gradients = [architecture.parameters() for _ in range(2)]
    found = Batches(architecture, Workers(1), 2).losses(
        LOSSES[name], nade.parameters, states, observed, gradients
    )

    def truth(weights):
        return plain_loss(name, plain_logits(architecture, weights, states, observed), states, observed)

    assert found.sum() == pytest.approx(truth(flat), rel=1e-4) and found[2] == 0
    gradient, rng = sum(each.flat for each in gradients), np.random.default_rng(seed)
    for part in np.array_split(np.arange(len(flat)), 3):
        direction = np.zeros(len(flat))
        direction[part] = rng.normal(size=len(part))
        slope = (truth(flat + 1e-9 * direction) - truth(flat - 1e-9 * direction)) / 2e-9
        assert gradient @ direction == pytest.approx(slope, abs=1e-3 * float(np.linalg.norm(gradient)))


@settings(max_examples=25)
@given(grid=grids(), seed=seeds)
def test_a_walk_that_reuses_activations_agrees_with_whole_passes(grid, seed):
    (nade, states, observed), rng = random_net(grid, seed), np.random.default_rng(seed)
    asks_all = seed % 2 == 0
    walk = nade.walk(states, observed, asks_all)
    while not observed.all():
        examples = np.flatnonzero(~observed.all(axis=1))
        variables = np.array([rng.choice(np.flatnonzero(~row)) for row in observed[examples]])
        asked = (~observed).nonzero() if asks_all else (examples, variables)
        np.testing.assert_allclose(walk.logits(*asked), nade.logits(states, observed)[asked], atol=1e-4)
        walk.reveal(examples, variables, states[examples, variables])
        observed[examples, variables] = True


@pytest.mark.parametrize(
    ("grid", "taps"),
    [
        (ll.Grid(99), 3),
        (ll.Grid((9, 9)), 9),
        (ll.Grid((9, 9), offsets=[(1, 0), (0, 1), (1, 1)]), 9),
        (ll.Grid((5, 5, 5)), 19),
    ],
)
def test_the_stencil_follows_the_grid(grid, taps):
    stencil = OrderlessNADE(grid, 2).architecture.stencil
    assert len(stencil) == taps and set(grid.offsets) < set(map(tuple, stencil.tolist()))
