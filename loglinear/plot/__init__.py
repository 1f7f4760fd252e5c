"""Drawings on your own matplotlib axes. For whole figures, models and results have a `plot` method."""

from .distances import draw_distance
from .graphs import draw_factor_graph, draw_network

__all__ = ["draw_distance", "draw_factor_graph", "draw_network"]
