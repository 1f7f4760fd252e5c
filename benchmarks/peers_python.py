"""Calling functions under the interpreter of `--peers-python`."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

# Holds the path, so that the process of each suite inherits it.
INTERPRETER_VARIABLE = "LOGLINEAR_PEERS_PYTHON"

_PROJECT_ROOT = Path(__file__).parents[1]


class WorkerError(Exception):
    """The worker process gave no result."""


def get_interpreter() -> str:
    return os.environ.get(INTERPRETER_VARIABLE, sys.executable)


def run_in_worker[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """`function(*arguments)` in a new process, which inherits this thread's CPU affinity.

    That interpreter must be able to import `function` and the types of `arguments`.
    """
    interpreter = get_interpreter()
    process = subprocess.run(
        [interpreter, "-E", "-m", "benchmarks.worker"],  # -E: PYTHONPATH is for this interpreter only.
        input=pickle.dumps((function, arguments)),
        capture_output=True,
        cwd=_PROJECT_ROOT,
        check=False,
    )
    if process.returncode or not process.stdout:
        raise WorkerError(
            f"{function.__name__} gave no result under {interpreter} (exit status {process.returncode})\n"
            f"{process.stderr.decode(errors='replace')}".rstrip()
        )
    return pickle.loads(process.stdout)
