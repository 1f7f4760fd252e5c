import itertools

import numpy as np
import pytest
from hypothesis import given

import loglinear as ll
from tests.strategies import grids


def edges_by_definition(grid):
    for offset in grid.offsets:
        for site in itertools.product(*map(range, grid.shape)):
            moved = np.add(site, offset)
            other = tuple(np.where(grid.periodic, moved % grid.shape, moved).tolist())
            if other != site and all(0 <= x < n for x, n in zip(other, grid.shape, strict=True)):
                yield site, other


@given(grids())
def test_edges_follow_the_definition(grid):
    assert list(grid.edges) == list(edges_by_definition(grid))
    assert len(grid.edges) == len(list(grid.edges))


@given(grids())
def test_runs_cover_every_edge_once(grid):
    found = sorted(
        (s + i, a + i, b + i) for s, length, a, b in grid.edges.runs.tolist() for i in range(length)
    )
    assert found == [(scope, *ends) for scope, ends in enumerate(grid.edges.positions.tolist())]


def test_short_periodic_axes():
    assert len(ll.Grid((2, 2), periodic=True).edges) == 8
    assert len(ll.Grid((1, 5), periodic=True).edges) == 5
    assert len(ll.Grid(1, periodic=True).edges) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (0, 3)}, "at least 1"),
        ({"shape": (2.5, 3)}, "whole number"),
        ({"shape": ()}, "at least one axis"),
        ({"shape": (10**6, 10**6)}, "at most"),
        ({"shape": (3, 3), "periodic": (True,)}, "periodic"),
        ({"shape": (3, 3), "periodic": "no"}, "periodic"),
        ({"shape": (3, 3), "offsets": [(1, 0), (-1, 0)]}, "both"),
        ({"shape": (3, 3), "offsets": [(1, 0), (1, 0)]}, "twice"),
        ({"shape": (3, 3), "offsets": [(0, 0)]}, "not all 0"),
        ({"shape": (3, 3), "offsets": [(1, 0, 0)]}, "2 whole numbers"),
    ],
)
def test_bad_grids_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ll.Grid(**arguments)


def test_gather_takes_batches_and_channels():
    grid = ll.Grid((2, 3))
    image = np.arange(6).reshape(2, 3)
    assert [side.tolist() for side in grid.along((0, 1)).gather(image)] == [[0, 1, 3, 4], [1, 2, 4, 5]]
    assert grid.edges.gather(np.zeros((5, 2, 3)))[0].shape == (5, 7)
    assert grid.edges.gather(np.zeros((2, 3, 4)))[0].shape == (7, 4)
    with pytest.raises(ValueError, match=r"\(2, 3\), got \(3, 2\)"):
        grid.edges.gather(image.T)


def test_gathered_bytes_do_not_wrap():
    here, there = ll.Grid((1, 2)).edges.gather(np.array([[0, 255]], np.uint8))
    assert ((here - there) ** 2).tolist() == [255**2]
