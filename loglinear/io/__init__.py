"""Files: the package's own, and other programs' formats."""

from .saving import load, save
from .uai import read_uai, write_uai

__all__ = ["load", "read_uai", "save", "write_uai"]
