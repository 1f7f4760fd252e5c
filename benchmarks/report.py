"""Tables: printed as they are measured, and put in place of their older selves in the manual."""

import argparse
import re
from importlib import import_module
from pathlib import Path

from .needs import Skipped

DOCS = Path(__file__).parents[1] / "docs"
NOT_TIMED = "not timed"  # Marks the cell of a peer that is missing or too old.

tables: list[list[str]] = []  # The lines of those that the present suite has printed


def header(*names: str) -> None:
    print()
    tables.append([])
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    tables[-1].append(f"| {' | '.join(texts)} |")
    print(tables[-1][-1], flush=True)


def measure(suite: str, options: argparse.Namespace) -> list[list[str]]:
    print(f"\n## {suite}", flush=True)
    tables.clear()
    try:
        import_module(f"benchmarks.{suite}").run(options)
    except Skipped as reason:
        print(f"\nSkipped: {reason}.", flush=True)
    return tables


def write(suite: str, new_tables: list[list[str]]) -> None:
    page = DOCS / ("holes.md" if suite == "holes" else "benchmarks.md")
    page.write_text(with_tables(page.read_text("utf-8"), suite, new_tables), "utf-8")


def with_tables(page: str, suite: str, new_tables: list[list[str]]) -> str:
    """Each replaces the table with the same first line, in the section whose heading names the suite."""
    sections = re.split(r"(?m)^(?=## )", page)
    places = [at for at, section in enumerate(sections) if f"`{suite}`" in section.partition("\n")[0]]
    for lines in new_tables:
        if any(NOT_TIMED in line for line in lines):
            continue  # The older table says more.
        table, old = "\n".join(lines) + "\n", re.compile(rf"(?m)^{re.escape(lines[0])}\n(\|.*\n)*")
        found = old.search(sections[places[0]]) if places else None
        if found is None:
            raise LookupError(f"no section on `{suite}` has a table that begins {lines[0]}")
        sections[places[0]] = found.string[: found.start()] + table + found.string[found.end() :]
    return "".join(sections)
