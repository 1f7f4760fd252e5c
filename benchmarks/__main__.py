import argparse
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from . import report
from .needs import inspect_worker_environment
from .peers_python import INTERPRETER_VARIABLE, WorkerError

# Peers size their thread pools when they are imported.
os.environ |= {
    "RAYON_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}

SUITES = (
    "machine",
    "verbs",
    "first_calls",
    "ising",
    "energy",
    "labels",
    "graphs",
    "clusters",
    "annealing",
    "scaling",
    "accuracy",
    "critical",
    "cuts",
    "moves",
    "messages",
    "uai",
    "denoising",
    "stereo",
    "learning",
    "tagging",
    "nets",
    "densities",
    "studies",
)
LONG = ("tuning", "digits", "holes")  # Run only by name.


def select_peers_python(parser: argparse.ArgumentParser, path: str) -> None:
    """Use this interpreter for the worker processes, or exit if it cannot run them."""
    executable = shutil.which(path)
    if executable is None:
        parser.error(f"--peers-python: {path!r} is not an executable file")
    # Symbolic links stay unresolved: a virtual environment's interpreter is one.
    os.environ[INTERPRETER_VARIABLE] = os.path.abspath(executable)
    try:
        inspect_worker_environment()
    except (WorkerError, OSError) as error:
        parser.error(f"--peers-python needs Python 3.13 or later: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Measure the tables of docs/benchmarks.md."
    )
    listed = f"any of {', '.join(SUITES)} (default: all), or {', '.join(LONG)}"
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=listed)
    parser.add_argument("--data", type=Path, help="a folder of public data; see docs/benchmarks.md")
    parser.add_argument(
        "--peers-python",
        metavar="PATH",
        help="the Python interpreter that has benchmarks/requirements-peers.txt (default: this one)",
    )
    parser.add_argument("--write", action="store_true", help="put the new tables in the manual")
    options = parser.parse_args()
    if unknown := set(options.suites) - {*SUITES, *LONG}:
        parser.error(f"there is no suite {unknown.pop()!r}")
    if options.peers_python is not None:
        select_peers_python(parser, options.peers_python)
    for suite in options.suites or SUITES:
        # A new process for each, so that none inherits another's threads or peak of memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            tables = process.submit(report.measure, suite, options).result()
        if options.write:
            report.write(suite, tables)


if __name__ == "__main__":  # Dask's workers import this module again.
    main()
