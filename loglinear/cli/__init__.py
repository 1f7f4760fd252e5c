"""The `loglinear` command."""

import argparse
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from .. import __version__
from . import (
    denoise_command,
    fit_command,
    nade_command,
    sample_command,
    segment_command,
    solve_command,
    stereo_command,
    sweep_command,
    tag_command,
)
from .reservations import release_reservations

_SIGNAL_EXIT_BASE = 128
_SIZE_OPTIONS = ("size", "dimension", "labels", "temperatures", "draws", "samples", "count", "channels")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"loglinear: error: {message} (see {self.prog} --help)\n")


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Raise SystemExit on SIGTERM, so that checkpoints are flushed and temporary files are removed."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(_SIGNAL_EXIT_BASE + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _describe_memory_error(error: MemoryError, options: argparse.Namespace) -> str:
    """The library's advice names parameters, so append the options of this command that set them."""
    message = str(error) or "out of memory"
    flags = [f"--{name}" for name in _SIZE_OPTIONS if name in options]
    return f"{message} (see {', '.join(flags)})" if flags else message


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="loglinear", description="Log-linear Markov random fields.")
    parser.add_argument("--version", action="version", version=f"loglinear {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (
        sweep_command,
        sample_command,
        solve_command,
        fit_command,
        tag_command,
        nade_command,
        denoise_command,
        stereo_command,
        segment_command,
    ):
        module.add_to(commands)
    options = parser.parse_args(arguments)
    warnings.formatwarning = lambda message, *rest, **named: f"loglinear: warning: {message}\n"
    try:
        with _exit_on_sigterm(), release_reservations():
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # As in `loglinear sweep | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError as error:
        print(f"loglinear: error: {_describe_memory_error(error, options)}", file=sys.stderr)
        return 1
    except (ValueError, OSError, OverflowError, TypeError, ImportError) as error:
        print(f"loglinear: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("loglinear: interrupted", file=sys.stderr)
        return 130
    return 0
