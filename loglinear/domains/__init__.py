"""Variables, their labels, and families of scopes over them."""

from .domain import Domain, Names
from .graph import Graph, as_domain, as_sites
from .grid import Bonds, Grid
from .labels import Labels
from .scopes import Scopes, Sites

__all__ = ["Bonds", "Domain", "Graph", "Grid", "Labels", "Names", "Scopes", "Sites", "as_domain", "as_sites"]
