"""Options and outputs that the commands share."""

import argparse
import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

lazy import matplotlib

from ..runtime.checks import MAX_COUNT
from ..runtime.files import is_stream, replacing
from ..runtime.threads import MAX_THREADS
from .reservations import reserve_stem

# As in `sampling.choosing`, which would load Numba before `--help` could answer.
METHODS = ("gibbs", "metropolis", "swendsen-wang", "largest-cluster", "wolff", "blocks", "tempering", "exact")

# Formats whose writers do not depend on the suffix of the path.
_STREAM_SUFFIXES = (".csv", ".npz")


def add_command(commands: Any, name: str, summary: str, examples: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"examples:\n{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    return parser


def add_action(actions: Any, name: str, summary: str, examples: str, run: Any) -> argparse.ArgumentParser:
    """The second word of a command, such as "tag train", with those of the examples that use it."""
    own = "".join(line for line in examples.splitlines(keepends=True) if name in line)
    parser = add_command(actions, name.split()[-1], summary, own)
    parser.set_defaults(run=run)
    return parser


def add_run_options(parser: argparse.ArgumentParser, output: str, burn_in: bool = True) -> None:
    group = parser.add_argument_group("run")
    if burn_in:
        group.add_argument(
            "--burn-in",
            type=partial(count, least=0, maximum=MAX_COUNT),
            metavar="N",
            help="sweeps to discard first",
        )
    group.add_argument(
        "--seed",
        type=partial(count, least=0),
        help="the same seed gives the same numbers (default: a new one, printed)",
    )
    add_common_options(group, output)


def add_common_options(group: Any, output: str) -> None:
    group.add_argument(
        "--threads", type=partial(count, maximum=MAX_THREADS), metavar="N", help="default: all cores"
    )
    group.add_argument("-o", "--output", metavar="NAME", help=output)
    group.add_argument("--progress", action=argparse.BooleanOptionalAction, help="default: on a terminal")


def count(text: str, least: int = 1, maximum: int | None = None) -> int:
    """Parse an integer option; `1e6` is accepted.

    By default a positive count is at most MAX_COUNT, while one that may be 0, such as a seed, is unbounded.
    """
    if maximum is None and least > 0:
        maximum = MAX_COUNT
    with suppress(ValueError):
        if (number := float(text)) >= least and number.is_integer():
            if maximum is not None and number > maximum:
                raise argparse.ArgumentTypeError(f"expected at most {maximum:,}, got {text!r}")
            return int(text) if text.isdigit() else int(number)
    raise argparse.ArgumentTypeError(f"expected a whole number of at least {least}, got {text!r}")


def chosen_seed(options: argparse.Namespace) -> int:
    return int.from_bytes(os.urandom(4)) if options.seed is None else options.seed


def output_paths(name: str | None, default: str, suffixes: Sequence[str]) -> list[Path]:
    """Return a path per suffix, checked before the run.

    If `name` is None or a directory, the paths are new and are reserved until the command ends. If it is
    a stream such as /dev/stdout, that receives the first output and the others are discarded.
    """
    stem = Path(name or ".").expanduser()
    if stem.is_dir() or (name or "").endswith(("/", os.sep)):
        _check_directory_writable(stem)
        stem = reserve_stem(stem / default, suffixes)
    elif stem.suffix.lower() in suffixes:
        stem = stem.with_suffix("")
    elif is_stream(stem):
        if suffixes[0] not in _STREAM_SUFFIXES:
            raise ValueError(f"--output {name} is a pipe or device; its name must end in {suffixes[0]}")
        return [writable(stem)] + [Path(os.devnull)] * (len(suffixes) - 1)
    elif stem.suffix[1:].isalpha():
        raise ValueError(f"--output takes a name, or a file that ends in {' or '.join(suffixes)}; got {name}")
    return [writable(Path(f"{stem}{suffix}")) for suffix in suffixes]


def writable(path: Path) -> Path:
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a directory")
    if not is_stream(path):
        _check_directory_writable((path.resolve() if path.is_symlink() else path).parent)
    return path


def _check_directory_writable(directory: Path) -> None:
    if not directory.is_dir():
        raise FileNotFoundError(f"there is no folder {directory} to write into")
    if not os.access(directory, os.W_OK):
        raise PermissionError(f"cannot write into {directory.resolve()}; choose another --output")


def spare_inputs(paths: list[Path], inputs: Sequence[Any]) -> list[Path]:
    for path, given in itertools.product(paths, filter(None, inputs)):
        if path.is_file() and path.samefile(given):
            raise ValueError(f"writing {path} would overwrite an input; choose another --output")
    return paths


def spare_checkpoint(paths: Sequence[Path], checkpoint: str | None) -> None:
    for path in paths if checkpoint else ():
        if path.resolve() == Path(str(checkpoint)).expanduser().resolve():
            raise ValueError(f"the result would overwrite the checkpoint {path}; choose another --output")


def save_figure(plot: Callable[[], Any], path: Path) -> None:
    matplotlib.use("Agg")
    with replacing(path) as temporary:
        plot().savefig(temporary, format=path.suffix[1:] or "png", dpi=110)
