"""The options for reading a table, shared by `loglinear fit` and `loglinear nade train`."""

import argparse
from pathlib import Path

lazy from ..io.tables import SampleTable, read_table, read_validation_table


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("tables")
    group.add_argument(
        "--columns",
        nargs="+",
        metavar="COLUMN",
        help="names, numbers from 1, or ranges such as 2-5 (default: all but indices and constants)",
    )
    group.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the table has a row of names (default: detect)",
    )
    group.add_argument(
        "--allow-rare", action="store_true", help="accept values that look like typing errors as categories"
    )


def is_array_file(path: str) -> bool:
    return Path(path).suffix.lower() == ".npy"


def load_training_table(path: str, options: argparse.Namespace) -> SampleTable:
    return _print_notes(read_table(path, options.header, options.columns, options.allow_rare))


def load_validation_table(
    path: str, options: argparse.Namespace, training: SampleTable | None, variable_count: int
) -> SampleTable:
    return _print_notes(read_validation_table(path, options.header, training, variable_count))


def _print_notes(table: SampleTable) -> SampleTable:
    for note in table.notes:
        print(f"{table.layout.cells.path}: {note}")
    return table
